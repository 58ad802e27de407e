// Answers that go on for as long as the browser stays: taps, live tails, previews, replays and exports.
import { once } from 'node:events';
import { HttpError, messageOf, type HttpExchange } from 'keelson';
import type { Admin } from 'keelson/admin';
import type { TapSample } from './api.js';
import { listedDetailOf } from './records.js';

/** About as much as a person can follow. */
const SAMPLING = { rate: 10, everyMs: 500 };
const MAX_STREAMS = 16;

export class Streams {
  private open = 0;

  constructor(private readonly container: Admin) {}

  /** A failure before the first piece is a refusal. A later one breaks the connection, so no part passes for the whole. */
  async text({ response }: HttpExchange, type: string, pieces: AsyncIterable<string>, signal: AbortSignal) {
    if (this.open >= MAX_STREAMS)
      throw new HttpError(429, `${MAX_STREAMS} taps, tails, previews, replays and exports are open already`);
    this.open++;
    try {
      for await (const piece of pieces) {
        if (!response.headersSent)
          response.writeHead(200, { 'content-type': type, 'x-accel-buffering': 'no' }).flushHeaders();
        if (!response.write(piece)) await once(response, 'drain', { signal });
      }
      response.end();
    } catch (error) {
      if (!response.headersSent) throw error;
      response.destroy();
    } finally {
      this.open--;
    }
  }

  /** As JSON lines, of which the last tells of a failure. */
  json(exchange: HttpExchange, items: AsyncIterable<object>, signal: AbortSignal): Promise<void> {
    const { container } = this;
    async function* lines() {
      try {
        for await (const item of items) yield `${JSON.stringify(item)}\n`;
      } catch (error) {
        if (!exchange.response.headersSent) throw error;
        yield `${JSON.stringify({ error: container.mask(messageOf(error)) })}\n`;
      }
    }
    return this.text(exchange, 'application/x-ndjson', lines(), signal);
  }
}

export async function* tapSamples(container: Admin, route: string, signal: AbortSignal): AsyncGenerator<TapSample> {
  if (!container.routes(true).some(({ id }) => id === route)) throw new HttpError(404, `there is no route ${route}`);
  yield { records: [], skipped: 0 };
  for await (const { batches, skipped } of container.sample(route, { ...SAMPLING, signal }))
    yield { records: batches.flatMap((batch) => batch.records()).map(listedDetailOf), skipped };
}
