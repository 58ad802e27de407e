import { HttpError, bytesIn, useDecoder, type InputContext, type Intake } from 'keelson';
import { BodyDecoder } from './body-decoder.js';
import { Logins } from './logins.js';
import { receive } from './reception.js';
import type { HttpEndpoints } from './service.js';
import { BODY_BYTES, type HttpInputSettings } from './settings.js';

export async function openInput(ctx: InputContext<HttpInputSettings>): Promise<AsyncIterable<Intake>> {
  const { config } = ctx;
  const endpoints = ctx.use<HttpEndpoints>('http.endpoints');
  const json = await (await useDecoder(ctx, 'json', { charset: config.charset }))();
  const received = bytesIn(ctx);
  const logins = new Logins(config['user.*']);

  return receive(ctx, new BodyDecoder(json, config['keep.raw']), async (exchange, { submit, takeJson, overdue }) => {
    const endpoint = exchange.path === '/' ? undefined : endpoints.find(exchange.path);
    if (!endpoint && exchange.path !== '/') throw new HttpError(404, `there is no ${exchange.path}; post JSON to /`);
    try {
      exchange.allow('POST');
      if (!logins.isEmpty) logins.check(exchange);
      if (!endpoint) return exchange.json(200, { accepted: await takeJson(exchange) });
      const { maxBytes = BODY_BYTES, patienceMs } = endpoint;
      const body = await exchange.body(config['body.max'] ?? maxBytes, patienceMs);
      received.add(body.length);
      await endpoint({
        exchange,
        body,
        keepRaw: config['keep.raw'],
        submit: (batches) => (patienceMs ? overdue.submit(body, patienceMs, () => submit(batches)) : submit(batches)),
      });
    } catch (error) {
      if (!endpoint?.refuse || !(error instanceof HttpError)) throw error;
      await endpoint.refuse(exchange, error);
    }
  });
}
