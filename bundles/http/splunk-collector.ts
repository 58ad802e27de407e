// The paths of Splunk's HTTP Event Collector. Its clients judge an answer by the `code` in it.
import { HttpError, bytesIn, type HttpExchange, type InputContext } from 'keelson';
import { Charset } from 'keelson/codec';
import type { BodyDecoder } from './body-decoder.js';
import type { Logins } from './logins.js';
import type { Reception } from './reception.js';
import { BODY_BYTES, type HttpInputSettings } from './settings.js';
import { eventsIn, firstWithoutEvent, linesIn } from './splunk-events.js';

const PATH = /^\/services\/collector(?:\/(event|raw|health|ack))?(?:\/1\.0)?\/?$/;
const CODES = { success: 0, noToken: 2, wrongToken: 4, noData: 5, badData: 6, busy: 9, noEvent: 12, healthy: 17 };
const MAX_POLL_BYTES = 2 ** 20;

const refusal = (status: number, code: number, message: string) =>
  new HttpError(status, message, { details: { code } });

let nextAckId = 0;

export function splunkCollector(ctx: InputContext<HttpInputSettings>, decoder: BodyDecoder, logins: Logins) {
  const received = bytesIn(ctx);
  const { 'body.max': limit = BODY_BYTES } = ctx.config;
  const charset = new Charset(ctx.config.charset);

  async function serve(exchange: HttpExchange, { submit }: Reception): Promise<void> {
    const [path, action = 'event'] = PATH.exec(exchange.path) ?? [];
    if (!path) throw new HttpError(404, `there is no ${exchange.path}; post events to /services/collector`);
    const { request, query } = exchange;
    if (action === 'health') return exchange.json(200, { text: 'HEC is healthy', code: CODES.healthy });
    // Docker's driver asks this before it starts a container.
    if (request.method === 'OPTIONS') return exchange.reply(200, undefined, '', { allow: 'POST, OPTIONS' });
    exchange.allow('POST');
    if (!logins.isEmpty && !logins.hasToken(exchange)) {
      throw request.headers.authorization === undefined
        ? refusal(401, CODES.noToken, 'a token is needed')
        : refusal(403, CODES.wrongToken, "the token is not the password of one of this input's logins");
    }
    if (action === 'ack') return answerPoll(exchange);

    const chunks = await exchange.chunks(limit);
    for (const { length } of chunks) received.add(length);
    const envelopes = action === 'raw' ? linesIn(Buffer.concat(chunks), charset) : decoder.decode(chunks);
    if (envelopes.length === 0) throw refusal(400, CODES.noData, 'the body has no events');
    let before = 0;
    for (const batch of envelopes) {
      const row = firstWithoutEvent(batch);
      if (row !== undefined) throw refusal(400, CODES.noEvent, `record ${before + row + 1} has no field "event"`);
      before += batch.length;
    }
    await submit(envelopes.map((batch) => eventsIn(batch, query)));
    const hasChannel = 'x-splunk-request-channel' in request.headers || query.has('channel');
    exchange.json(200, { text: 'Success', code: CODES.success, ackId: hasChannel ? nextAckId++ : undefined });
  }

  /** An ID is given out only for records that are safe, so every one is confirmed, also after a restart. */
  async function answerPoll(exchange: HttpExchange): Promise<void> {
    const ids = decoder
      .decode(await exchange.chunks(MAX_POLL_BYTES))
      .at(0)
      ?.column('acks')
      ?.get(0);
    if (!Array.isArray(ids) || !ids.every(Number.isInteger)) throw new HttpError(400, 'expected { "acks": [numbers] }');
    exchange.json(200, { acks: Object.fromEntries(ids.map((id) => [id as number, true])) });
  }

  return (exchange: HttpExchange, reception: Reception) =>
    serve(exchange, reception).catch((error: unknown) => {
      if (!(error instanceof HttpError)) throw error;
      // A client would drop its events after a 408.
      const { status, message, extras } =
        error.status === 408 ? HttpError.tryAgain(error.message, error.extras.headers) : error;
      if (status < 500) ctx.warn(`refused a Splunk client at ${exchange.sender}: ${message}`);
      // No `invalid-event-number`, which would tell the client that the events before it were taken.
      const code = extras.details?.code ?? (status === 503 ? CODES.busy : CODES.badData);
      exchange.json(status, { text: message, code }, extras.headers);
    });
}
