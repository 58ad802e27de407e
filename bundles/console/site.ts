import { readFile } from 'node:fs/promises';
import { HttpError, messageOf, type Context, type HttpExchange, type HttpHandler } from 'keelson';
import type { Admin } from 'keelson/admin';
import type { Access } from './access.js';
import { Auditor } from './audit.js';
import {
  countTable,
  eventDetail,
  eventExport,
  eventHistogram,
  eventList,
  eventTail,
  knownFields,
  topValues,
} from './events.js';
import type { ConsoleSettings } from './index.js';
import { bundleList, deadLetterList } from './listings.js';
import { Observer } from './overview.js';
import { previewLines } from './preview.js';
import { replayLines, replayPlan } from './replay.js';
import { Streams, tapSamples } from './streams.js';

const HEADERS = Object.entries({
  'content-security-policy': [
    "default-src 'none'",
    ...['script', 'style', 'img', 'connect'].map((kind) => `${kind}-src 'self'`),
    ...['base-uri', 'form-action', 'frame-ancestors', 'trusted-types'].map((directive) => `${directive} 'none'`),
    // The browser then refuses to make markup of any string.
    "require-trusted-types-for 'script'",
  ].join('; '),
  'referrer-policy': 'no-referrer',
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'cache-control': 'no-store',
});

const VIEWS = ['/', '/events', '/preview', '/audit', '/dead-letters', '/bundles'];
const ASSETS = new Map<string, readonly [file: string, type: string]>([
  ...VIEWS.map((path) => [path, ['index.html', 'text/html; charset=utf-8']] as const),
  ['/main.js', ['main.js', 'text/javascript; charset=utf-8']],
  ['/main.css', ['main.css', 'text/css; charset=utf-8']],
  ['/icon.svg', ['icon.svg', 'image/svg+xml']],
]);

type Reader = (query: URLSearchParams, signal: AbortSignal) => unknown;
type Streamer = (exchange: HttpExchange, signal: AbortSignal) => AsyncIterable<object>;

const POSTED = new Set(['/api/preview', '/api/replay']);
/** The names of errors for which the request is at fault. */
const REFUSALS = new Set(['BadQuery', 'PreviewRefused']);

/** The pages hold no data and are open to all. Everything under /api needs the token. */
export function createSite(ctx: Context<ConsoleSettings>, container: Admin, access: Access): HttpHandler {
  const stopped = ctx.signal;
  const [observer, auditor, streams] = [
    new Observer(container),
    new Auditor(container, stopped),
    new Streams(container),
  ];
  const readers = new Map<string, Reader>([
    ['/api/overview', () => observer.overview()],
    ['/api/events', (query, signal) => eventList(container, query, signal)],
    ['/api/histogram', (query, signal) => eventHistogram(container, query, signal)],
    ['/api/event', (query, signal) => eventDetail(container, query, signal)],
    ['/api/fields', (_, signal) => knownFields(container, signal)],
    ['/api/top', (query, signal) => topValues(container, query, signal)],
    ['/api/count', (query, signal) => countTable(container, query, signal)],
    ['/api/replay-plan', (query, signal) => replayPlan(ctx, container, query, signal)],
    ['/api/audit', (query) => auditor.verification(query.has('again'))],
    ['/api/dead-letters', (query, signal) => deadLetterList(container, query, signal)],
    ['/api/bundles', () => bundleList(container)],
  ]);
  const streamers = new Map<string, Streamer>([
    ['/api/tap', ({ query }, signal) => tapSamples(container, query.get('route') ?? '', signal)],
    ['/api/tail', ({ query }, signal) => eventTail(container, query, signal)],
    ['/api/preview', (exchange, signal) => previewLines(container, exchange, signal)],
    ['/api/replay', ({ query }, signal) => replayLines(ctx, container, query, signal)],
  ]);
  const underWay = new Set<AbortController>();
  stopped.addEventListener('abort', () => underWay.forEach((request) => request.abort()));

  async function answer(exchange: HttpExchange, signal: AbortSignal): Promise<void> {
    if (exchange.path === '/api/export')
      return streams.text(
        exchange,
        'text/plain; charset=utf-8',
        eventExport(container, exchange.query, signal),
        signal,
      );
    const stream = streamers.get(exchange.path);
    if (stream) return streams.json(exchange, stream(exchange, signal), signal);
    const read = readers.get(exchange.path);
    if (!read) throw new HttpError(404, `there is no ${exchange.path}`);
    exchange.reply(200, 'application/json', JSON.stringify(await read(exchange.query, signal)));
  }

  return async (exchange) => {
    for (const [name, value] of HEADERS) exchange.response.setHeader(name, value);
    if (exchange.path === '/api/login') {
      exchange.allow('POST');
      return exchange.json(200, { token: access.redeem(exchange) });
    }
    exchange.allow(POSTED.has(exchange.path) ? 'POST' : 'GET');
    const [file, type] = ASSETS.get(exchange.path) ?? [];
    if (file) return exchange.reply(200, type, await readFile(new URL(`assets/${file}`, import.meta.url)));

    access.check(exchange);
    const request = new AbortController();
    underWay.add(request);
    exchange.response.on('close', () => request.abort());
    try {
      await answer(exchange, request.signal);
    } catch (error) {
      if (error instanceof HttpError) throw error;
      const status = error instanceof Error && REFUSALS.has(error.name) ? 400 : 503;
      throw new HttpError(status, container.mask(messageOf(error)));
    } finally {
      underWay.delete(request);
    }
  };
}
