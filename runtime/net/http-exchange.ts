import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { toJson, type Value } from '../records/value.js';
import { joined } from '../codec/gather.js';

/** Thrown by a handler to refuse a request. The client gets `{ "error": message }`, with any `details` beside it. */
export class HttpError extends Error {
  override name = 'HttpError';

  constructor(
    readonly status: number,
    message: string,
    readonly extras: { headers?: OutgoingHttpHeaders; details?: Record<string, Value> } = {},
  ) {
    super(message);
  }

  /** A 503 that asks the client to come again in a second. */
  static tryAgain(message: string, headers?: OutgoingHttpHeaders): HttpError {
    return new HttpError(503, message, { headers: { 'retry-after': '1', ...headers } });
  }
}

/** One request and its response. */
export class HttpExchange {
  /** Without the query, and still percent-encoded. */
  readonly path: string;

  constructor(
    readonly request: IncomingMessage,
    readonly response: ServerResponse,
    /**
     * The whole body, unpacked, in pieces. It waits while the listener holds too many others, and the bodies of one connection
     * come in the order of the calls. Past `limit` bytes it throws a 413. The body counts until the handler returns.
     * With `patienceMs`, it throws a 503 if it still has to wait after that time.
     */
    readonly chunks: (limit: number, patienceMs?: number) => Promise<Buffer[]>,
  ) {
    const url = request.url!;
    const query = url.indexOf('?');
    this.path = query < 0 ? url : url.slice(0, query);
  }

  /** Like `chunks`, in one piece. */
  async body(limit: number, patienceMs?: number): Promise<Buffer> {
    return joined((await this.chunks(limit, patienceMs)).splice(0));
  }

  /** The client's address. */
  get sender(): string {
    return this.request.socket.remoteAddress ?? 'a client that has gone';
  }

  get query(): URLSearchParams {
    return new URLSearchParams(this.request.url!.slice(this.path.length));
  }

  /** Throws a 405 unless the request has one of these methods. HEAD counts as GET. */
  allow(...methods: string[]): void {
    const { method } = this.request;
    if (methods.includes(method === 'HEAD' ? 'GET' : method!)) return;
    throw new HttpError(405, `${this.path} takes ${methods.join(' or ')}`, { headers: { allow: methods.join(', ') } });
  }

  /** `type` is the content type of `content`. */
  reply(status: number, type?: string, content: string | Buffer = '', headers?: OutgoingHttpHeaders): void {
    const about = type && {
      'content-type': type,
      'content-length': Buffer.byteLength(content),
      'x-content-type-options': 'nosniff',
    };
    this.response.writeHead(status, { ...about, ...headers }).end(content);
  }

  json(status: number, value: Value, headers?: OutgoingHttpHeaders): void {
    this.reply(status, 'application/json', `${toJson(value)}\n`, headers);
  }
}
