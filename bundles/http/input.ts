import { HttpError, bytesIn, useDecoder, type HttpExchange, type InputContext, type Intake } from 'keelson';
import { BodyDecoder } from './body-decoder.js';
import { Logins } from './logins.js';
import { receive, type Reception } from './reception.js';
import type { Endpoint, EndpointSettings, HttpEndpoints } from './service.js';
import { BODY_BYTES, type HttpInputSettings } from './settings.js';

export async function openInput(ctx: InputContext<HttpInputSettings>): Promise<AsyncIterable<Intake>> {
  const { config } = ctx;
  const endpoints = ctx.use<HttpEndpoints>('http.endpoints');
  const json = await (await useDecoder(ctx, 'json', { charset: config.charset }))();
  const decoder = new BodyDecoder(json, config['keep.raw']);
  const logins = new Logins(config['user.*']);
  const serveEndpoint = endpointServer(ctx, logins);
  const loadCollector = async () => (await import('./splunk-collector.js')).splunkCollector(ctx, decoder, logins);
  let collector: ReturnType<typeof loadCollector> | undefined;

  return receive(ctx, decoder, async (exchange, reception) => {
    if (exchange.path === '/') {
      admit(exchange, logins);
      return exchange.json(200, { accepted: await reception.takeJson(exchange) });
    }
    const endpoint = endpoints.find(exchange.path);
    if (endpoint) return serveEndpoint(endpoint, exchange, reception);
    if (exchange.path.startsWith('/services/collector'))
      return (await (collector ??= loadCollector()))(exchange, reception);
    throw new HttpError(404, `there is no ${exchange.path}; post JSON to /`);
  });
}

export async function openHttp2Input(
  ctx: InputContext<EndpointSettings>,
  endpoint: Endpoint,
): Promise<AsyncIterable<Intake>> {
  const decoder = new BodyDecoder(await (await useDecoder(ctx, 'json'))(), false);
  const serveEndpoint = endpointServer(ctx, new Logins(ctx.config['user.*']));
  return receive(ctx, decoder, (exchange, reception) => serveEndpoint(endpoint, exchange, reception), 'h2');
}

function admit(exchange: HttpExchange, logins: Logins): void {
  exchange.allow('POST');
  if (!logins.isEmpty) logins.check(exchange);
}

function endpointServer(ctx: InputContext<EndpointSettings>, logins: Logins) {
  const { 'body.max': bodyMax, 'keep.raw': keepRaw } = ctx.config;
  const received = bytesIn(ctx);
  return async (endpoint: Endpoint, exchange: HttpExchange, { submit, overdue }: Reception) => {
    try {
      admit(exchange, logins);
      const { maxBytes = BODY_BYTES, patienceMs } = endpoint;
      const body = await exchange.body(bodyMax ?? maxBytes, patienceMs);
      received.add(body.length);
      await endpoint({
        exchange,
        body,
        keepRaw,
        submit: (batches) => (patienceMs ? overdue.submit(body, patienceMs, () => submit(batches)) : submit(batches)),
      });
    } catch (error) {
      if (!endpoint.refuse || !(error instanceof HttpError)) throw error;
      // Such senders are libraries, which drop their records without a word to anyone.
      if (error.status < 500) ctx.warn(`refused a request from ${exchange.sender}: ${error.message}`);
      await endpoint.refuse(exchange, error);
    }
  };
}
