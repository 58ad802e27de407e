import { unescape } from 'node:querystring';
import type { ConnectionOptions } from 'node:tls';
import { setTimeout as delay } from 'node:timers/promises';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import type { Dispatcher, Pool } from 'undici';
import { Retry } from '../common/passing-failure.js';
import type { Context } from '../container/context.js';
import { fingerprint, untilStopped } from './peer.js';
import { clientTls, explainConnectionError, usesTls, type TlsContext, type TlsSettings } from './tls.js';

const CONNECT_TIMEOUT_MS = 10_000;
/** @limit HTTP | The `Retry-After` that an output honours | {time} | It tries again after that time. */
const LONGEST_RETRY_AFTER_MS = 300_000;
/**
 * An answer with a verdict for each row can be larger than its request.
 * @limit HTTP | An answer to an output | {bytes} | The rest is not read.
 */
const MAX_REPLY_BYTES = 16 * 2 ** 20;
const SHOWN_CHARACTERS = 500;
/** Smaller bodies fit one packet as they are. */
const SMALLEST_PACKED_BYTES = 1024;

const ADVICE: Readonly<Record<number, string>> = {
  401: 'check the user name and password',
  403: 'check what the login may do',
  404: 'check the URL',
  405: 'check the URL',
};

/** An HTTP peer, and how to reach it and log in. */
export interface HttpTarget {
  /** May hold `user:password@`. */
  url: string;
  username?: string;
  password?: string;
  headers?: Readonly<Record<string, string>>;
  /** The component's `tlsKeys.client` settings. */
  tls?: TlsSettings;
  gzip?: boolean;
  /** How long to wait for an answer. Default: a minute. */
  timeoutMs?: number;
  /** How many connections may be open. Default 1. */
  connections?: number;
  /** How many requests may be sent on a connection before the first is answered. They keep their order. Default 1. */
  pipelining?: number;
}

/** One request to an HTTP peer. */
export interface HttpRequest {
  body: Buffer | string;
  /** The content type. */
  type: string;
  /** Added to the path of the URL. */
  path?: string | undefined;
  /** Added to the query of the URL, whose own parameters win. */
  query?: Readonly<Record<string, string>>;
  /** Those of the target win. */
  headers?: Readonly<Record<string, string>>;
}

/** What an HTTP peer answered. */
export interface HttpReply {
  status: number;
  type: string;
  /** Cut at 16 MiB. */
  body: Buffer;
  /** A web site or a login portal may answer 200 to any path, and has stored nothing. */
  isWebPage: boolean;
  /** One line for the log: who answered with which status. It has none of the body, which may quote records. */
  outline: string;
  /** One line for a dead letter: the same, with what the peer says is wrong. */
  summary: string;
  /** The same line with these notes, such as advice that only a connector can give. */
  saying(this: void, notes: string): string;
}

/** Kept connections to one HTTP peer. */
export interface HttpClient {
  /** Without its credentials and query, fit to be shown. */
  readonly url: string;
  /** Throws `Retry` if there is no answer. After a `Retry-After`, the next call waits that long. */
  send(this: void, request: HttpRequest): Promise<HttpReply>;
  /**
   * Like `send`, but also throws `Retry` for an answer that says nothing against the body: a redirect, which is never
   * followed, 401, 404, 405, 407, 408, 429 or any 5xx.
   */
  post(body: Buffer, type: string): Promise<HttpReply>;
}

export type HttpClientContext = TlsContext & Pick<Context, 'signal' | 'keep'>;

/** For a component's start. It throws if the settings are wrong, and connects at the first request. */
export async function openHttpClient(ctx: HttpClientContext, target: HttpTarget): Promise<HttpClient> {
  const url = URL.canParse(target.url) ? new URL(target.url) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) throw new Error('the URL must look like http://host:port/path');
  const shown = url.origin + url.pathname;
  const secure = url.protocol === 'https:';
  if (!secure && usesTls(target.tls ?? {})) throw new Error(`TLS is set up, but ${shown} does not start with https://`);
  const tls = await clientTls(ctx, { ...target.tls, ssl: secure });
  const { timeoutMs = 60_000, connections = 1, pipelining = 1 } = target;
  const { dispatcher } = await ctx.keep(
    `http ${fingerprint(url.origin, tls, connections, pipelining, target.tls?.['ssl.servername'])}`,
    () => connect(url.origin, tls, { connections, pipelining }),
  );
  const { origin, pathname, search, searchParams } = url;
  const headers = { ...authorization(url, target), ...inLowerCase(target.headers) };
  const answered = untilStopped(ctx.signal);
  let notBefore = 0;
  let lastSent: Promise<unknown> = Promise.resolve();

  async function exchange(request: HttpRequest): Promise<HttpReply> {
    const { body, type } = request;
    const path = request.path ? pathname.replace(/\/$/, '') + request.path : pathname;
    const added = Object.entries(request.query ?? {}).filter(([name]) => !searchParams.has(name));
    const query = [search.slice(1), new URLSearchParams(added).toString()].filter(Boolean).join('&');
    const pause = notBefore - performance.now();
    if (pause > 0) await delay(pause, undefined, { signal: ctx.signal });
    const packs = target.gzip && body.length >= SMALLEST_PACKED_BYTES;
    // Packing takes longer for some, and none may overtake another.
    const ready = Promise.all([lastSent, packs ? promisify(gzip)(body, { level: 1, chunkSize: 2 ** 18 }) : body]);
    lastSent = ready.then(() => {});
    const response = await dispatcher.request({
      method: 'POST',
      path: query ? `${path}?${query}` : path,
      headers: {
        ...inLowerCase(request.headers),
        ...headers,
        'content-type': type,
        ...(packs && { 'content-encoding': 'gzip' }),
      },
      body: (await ready)[1],
      headersTimeout: timeoutMs,
      bodyTimeout: timeoutMs,
      idempotent: true,
      blocking: false,
    });
    notBefore = Math.max(notBefore, performance.now() + retryAfterMs(response.headers['retry-after']));
    return readReply(origin + path, response);
  }

  const send: HttpClient['send'] = (request) =>
    answered(exchange(request)).catch((error: unknown) => {
      throw new Retry(`cannot reach ${shown}: ${explainConnectionError(error)}`, { cause: error });
    });
  return {
    url: shown,
    send,
    async post(body, type) {
      const reply = await send({ body, type });
      if (saysNothingOfBody(reply.status)) throw new Retry(reply.outline);
      return reply;
    },
  };
}

async function connect(origin: string, tls: ConnectionOptions | undefined, lines: Pool.Options) {
  const { Pool } = await import('undici');
  const dispatcher = new Pool(origin, { ...lines, connect: { ...tls, timeout: CONNECT_TIMEOUT_MS } });
  // Its own `close` would wait for a dead peer.
  return { dispatcher, close: () => dispatcher.destroy() };
}

function inLowerCase(headers: HttpTarget['headers'] = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
}

function authorization(url: URL, target: HttpTarget): Record<string, string> {
  const { username = unescape(url.username), password = unescape(url.password) } = target;
  return username ? { authorization: `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}` } : {};
}

function saysNothingOfBody(status: number): boolean {
  return status >= 500 || (status >= 300 && status < 400) || [401, 404, 405, 407, 408, 429].includes(status);
}

function retryAfterMs(header: string | string[] | undefined): number {
  if (typeof header !== 'string') return 0;
  const pause = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Math.min(pause || 0, LONGEST_RETRY_AFTER_MS);
}

async function readReply(url: string, response: Dispatcher.ResponseData): Promise<HttpReply> {
  const { statusCode: status, headers } = response;
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response.body as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    if ((size += chunk.length) > MAX_REPLY_BYTES) break;
  }
  const body = Buffer.concat(chunks, Math.min(size, MAX_REPLY_BYTES));
  const type = String(headers['content-type'] ?? '');
  const location = String(headers.location).split('?')[0];
  const advice = status >= 300 && status < 400 ? `it redirects to ${location}, so use that URL` : ADVICE[status];
  const line = (notes = '') => `${url} answered ${status}${notes && `: ${notes}`}`;
  const isWebPage = type.includes('html') && body.length > 0;
  const [outline, summary] = [line(advice), line(excerpt(body, type) || advice)];
  return { status, type, body, isWebPage, outline, summary, saying: (notes) => line(oneLine(notes)) };
}

/** What the peer says is wrong, short and on one line. */
function excerpt(body: Buffer, type: string): string {
  if (!/json|text\/plain/.test(type)) return '';
  const text = body.toString('utf8', 0, 4 * SHOWN_CHARACTERS);
  const said = /"(?:error|message)":\s*"((?:[^"\\]|\\.)*)"/.exec(text)?.[1].replaceAll('\\"', '"') ?? text;
  return oneLine(said);
}

function oneLine(text: string): string {
  return text
    .replace(/[\s\p{C}]+/gu, ' ')
    .trim()
    .slice(0, SHOWN_CHARACTERS);
}
