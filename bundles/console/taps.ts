import { once } from 'node:events';
import { HttpError, type HttpExchange } from 'keelson';
import type { Admin } from 'keelson/admin';
import type { TapSample } from './api.js';
import { listedDetailOf } from './records.js';

/** About as much as a person can follow. */
const SAMPLING = { rate: 10, everyMs: 500 };
const MAX_TAPS = 16;

/** Streams samples of a route as JSON lines, for as long as the browser stays. */
export class Taps {
  private open = 0;

  constructor(private readonly container: Admin) {}

  async stream({ query, response }: HttpExchange, signal: AbortSignal): Promise<void> {
    const route = query.get('route') ?? '';
    if (!this.container.routes(true).some(({ id }) => id === route))
      throw new HttpError(404, `there is no route ${route}`);
    if (this.open >= MAX_TAPS) throw new HttpError(429, `${MAX_TAPS} taps are open already`);
    this.open++;
    try {
      response.writeHead(200, { 'content-type': 'application/x-ndjson', 'x-accel-buffering': 'no' }).flushHeaders();
      for await (const { batches, skipped } of this.container.sample(route, { ...SAMPLING, signal })) {
        const sample: TapSample = { records: batches.flatMap((batch) => batch.records()).map(listedDetailOf), skipped };
        if (!response.write(`${JSON.stringify(sample)}\n`)) await once(response, 'drain', { signal });
      }
      response.end();
    } finally {
      this.open--;
    }
  }
}
