import { once } from 'node:events';
import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import type { Http2ServerRequest, Http2Session } from 'node:http2';
import { isIP } from 'node:net';
import { hostname } from 'node:os';
import type { TLSSocket } from 'node:tls';
import { z } from 'zod';
import { codeOf, messageOf } from '../common/errors.js';
import { Deferred, settlesWithin } from '../common/promises.js';
import { setting } from '../config/settings.js';
import { LISTENER_KEY } from '../container/keeper.js';
import { formatAddress, isLoopback } from './addresses.js';
import { BodyReader } from './http-body.js';
import { HttpError, HttpExchange } from './http-exchange.js';
import { ServerPort, type PortContext } from './server-port.js';
import { serverTls, tlsKeys, type TlsContext } from './tls.js';

/**
 * @limit HTTP | Receiving the headers, and the whole request | {time headersTimeout} and {time requestTimeout} | The
 *   connection is closed. Node also refuses headers of over 16 KiB.
 * @limit HTTP | An idle connection | {time keepAliveTimeout} | It is closed.
 */
const TIMEOUTS = {
  headersTimeout: 30_000,
  requestTimeout: 300_000,
  // Longer than the minute after which load balancers close, so that they never reuse a connection as we close it.
  keepAliveTimeout: 75_000,
  connectionsCheckingInterval: 5000,
};
/**
 * A stream's window is what a request that waits for room holds unread.
 * @limit OpenTelemetry | Requests under way on a gRPC connection | {count maxConcurrentStreams} | The exporter waits.
 */
const HTTP2_SETTINGS = { maxConcurrentStreams: 100, initialWindowSize: 2 ** 17 };
const HTTP2_WINDOW_BYTES = 4 * 2 ** 20;
/**
 * Each request that waits for room holds a little unread data, so their number is bounded too.
 * @limit HTTP | Requests to a listener at one time | {count} | The one that has been silent longest gets a 503.
 */
const MAX_REQUESTS = 2048;
const CLOSING_MS = 500;
const RECONNECT = { connection: 'close' };
const CROWDED = 'too many requests are waiting';

/** The keys of every HTTP listener, apart from `port`, whose default differs. */
export const httpKeys = {
  host: setting.host().describe('The address to listen on. 0.0.0.0 admits other machines.'),
  'allowed.hosts': z
    .array(setting.host().unwrap())
    .optional()
    .describe("Names besides this machine's own that requests may ask for, such as that of a reverse proxy."),
  ...tlsKeys.server,
};

/** The values of `httpKeys`, and a port. */
export type HttpSettings = z.output<z.ZodObject<typeof httpKeys>> & { port: number };

/** Answers a request, or throws an `HttpError`. Any other throw is logged and gives a 500. */
export type HttpHandler = (exchange: HttpExchange) => unknown;

/** `http` is HTTP/1.1, and `h2` is HTTP/2 alone, as gRPC needs it. */
export type HttpProtocol = 'http' | 'h2';

type HttpContext = PortContext & TlsContext;

type Connection = Partial<Pick<TLSSocket, 'localAddress' | 'encrypted' | 'authorized'>>;

interface Version {
  handler: HttpHandler;
  names: ReadonlySet<string>;
  log: HttpContext['log'];
  warn: HttpContext['warn'];
  /** False for a connection that was opened under laxer settings than these. */
  admits(this: void, socket: Connection): boolean;
}

/** An HTTP listener that outlives reloads. Its connections stay, and their next request goes to the next version. */
export class HttpServer {
  /** Where it listens, such as `http://127.0.0.1:5580`. */
  url = '';
  private readonly port: ServerPort;
  private readonly bodies = new BodyReader();
  /** For each connection, the latest request that has asked for its body and is not answered yet. */
  private readonly lastBodies = new WeakMap<object, { request: IncomingMessage; body: Promise<unknown> }>();
  private readonly sessions = new Set<Http2Session>();
  private live: Version | undefined;
  private requests = 0;
  private finished = false;
  private idle: Deferred | undefined;

  static async create(port: number, protocol: HttpProtocol = 'http'): Promise<HttpServer> {
    if (protocol === 'http') return new HttpServer((await import('node:http')).createServer(TIMEOUTS), port, protocol);
    const http2 = (await import('node:http2')).createServer({ settings: HTTP2_SETTINGS });
    // Node gives the requests of HTTP/2 the interface of HTTP/1.1.
    const server = new HttpServer(http2 as unknown as Server, port, protocol);
    http2.on('session', (session) => {
      server.sessions.add(session.once('close', () => server.sessions.delete(session)));
      session.once('connect', () => session.destroyed || session.setLocalWindowSize(HTTP2_WINDOW_BYTES));
    });
    http2.on('sessionError', (error) => {
      if (codeOf(error) === 'ERR_HTTP2_ERROR')
        server.live?.warn('a client did not speak HTTP/2; does it use gRPC, and is ssl right?');
    });
    return server;
  }

  private constructor(
    private readonly http: Server,
    port: number,
    private readonly protocol: HttpProtocol,
  ) {
    this.port = new ServerPort(port, (socket) => http.emit('connection', socket), {
      noDelay: true,
      allowHalfOpen: protocol === 'http',
    });
    http.on('request', (request, response) => void this.serve(request, response, false));
    http.on('checkContinue', (request, response) => void this.serve(request, response, true));
    // The port does the listening, and Node only enforces the timeouts once it has heard this.
    http.emit('listening');
  }

  /** Call it in each version's start. The handler and the settings apply from the switch to that version. */
  async prepare(ctx: HttpContext, settings: HttpSettings, handler: HttpHandler): Promise<void> {
    const { host } = settings;
    const tls = await serverTls(ctx, settings);
    if (tls && this.protocol === 'h2') tls.ALPNProtocols = ['h2'];
    const names = new Set([host, hostname(), ...(settings['allowed.hosts'] ?? [])].map((name) => name.toLowerCase()));
    const localOnly = isLoopback(host);
    const admits = ({ localAddress = host, encrypted, authorized }: Connection) =>
      (!tls || Boolean(tls.requestCert ? authorized : encrypted)) &&
      (!localOnly || localAddress === host || isLoopback(localAddress));
    await this.port.prepare(
      ctx,
      { host, tls },
      () => (this.live = { handler, names, log: ctx.log, warn: ctx.warn, admits }),
    );
    this.url = `${tls ? 'https' : 'http'}://${formatAddress(host, this.port.port)}`;
  }

  /** Throws a 503 once the listener has finished. */
  checkOpen(): void {
    if (this.finished) throw HttpError.tryAgain('this listener is stopping', RECONNECT);
  }

  /** Takes no more requests. Those under way can still be answered. */
  finish(): void {
    this.finished = true;
    this.port.stopAccepting();
    for (const session of this.sessions) session.close();
  }

  async close(): Promise<void> {
    this.finish();
    if (this.requests > 0) await settlesWithin((this.idle = new Deferred()).promise, CLOSING_MS);
    const closed = once(this.http.close(), 'close');
    this.port.close();
    await closed;
  }

  private async serve(request: IncomingMessage, response: ServerResponse, asksFirst: boolean): Promise<void> {
    const { handler, names, log, admits } = this.live!;
    const { socket } = request;
    const exchange = new HttpExchange(request, response, (limit, patienceMs) =>
      this.readInTurn(request, () =>
        this.bodies.read(request, limit, patienceMs, () => asksFirst && response.writeContinue()),
      ),
    );
    this.requests++;
    try {
      this.checkOpen();
      if (!admits(socket)) throw HttpError.tryAgain('the settings have changed; connect again', RECONNECT);
      refuseOtherSites(request, names);
      if (this.requests > MAX_REQUESTS && !this.bodies.endMostSilent(HttpError.tryAgain(CROWDED, RECONNECT)))
        throw HttpError.tryAgain(CROWDED);
      await handler(exchange);
    } catch (error) {
      if (!(error instanceof HttpError)) log.warn(`${request.method} ${exchange.path} failed: ${messageOf(error)}`);
      const refusal = error instanceof HttpError ? error : new HttpError(500, 'the request failed; the log says why');
      let { headers } = refusal.extras;
      if (this.protocol === 'h2' && headers?.connection) {
        (request as unknown as Http2ServerRequest).stream.session?.close();
        headers = undefined;
      }
      if (response.headersSent) response.destroy();
      else exchange.json(refusal.status, { error: refusal.message, ...refusal.extras.details }, headers);
    } finally {
      this.bodies.release(request);
      if (this.lastBodies.get(socket)?.request === request) this.lastBodies.delete(socket);
      if (--this.requests === 0) this.idle?.resolve();
    }
  }

  /** A client may send its next request before this one is answered, and its records must keep their order. */
  private readInTurn(request: IncomingMessage, read: () => Promise<Buffer[]>): Promise<Buffer[]> {
    const body = this.lastBodies.get(request.socket)?.body.then(read, read) ?? read();
    this.lastBodies.set(request.socket, { request, body });
    return body;
  }
}

/** For the start of a component that is not an input: serves `handler` on a port that outlives its reloads. */
export async function serveHttp(
  ctx: HttpContext & { keep<Kept>(this: void, key: string, create: () => Kept): Kept },
  settings: HttpSettings,
  handler: HttpHandler,
): Promise<HttpServer> {
  const server = await ctx.keep(`${LISTENER_KEY}http ${settings.port}`, () => HttpServer.create(settings.port));
  await server.prepare(ctx, settings, handler);
  return server;
}

/**
 * Refuses what a browser sends on behalf of another site. Browsers say so in headers that a page cannot forge, and other
 * clients send none of them, so no content type or token is needed. `names` are this listener's own, in lower case.
 */
export function refuseOtherSites(request: IncomingMessage, names: ReadonlySet<string>): void {
  const { host, origin, 'sec-fetch-site': site } = request.headers;
  const foreign = site
    ? site !== 'same-origin' && site !== 'none' && !followsLink(request)
    : origin !== undefined && origin.replace(/^https?:\/\//, '') !== host;
  if (foreign) throw new HttpError(403, "a request from another site's page is refused");

  // A site that points its own name at this machine looks like the same origin. With TLS its name fails the handshake.
  if (host === undefined || isOwnName(host, names) || 'encrypted' in request.socket) return;
  if (origin !== undefined || isLoopback(request.socket.localAddress ?? '')) {
    throw new HttpError(403, `this listener does not answer to the name ${host}; add it to allowed.hosts`);
  }
}

/** The page that a link opens is shown to the user, not to the site that had the link. */
function followsLink({ method, headers }: IncomingMessage): boolean {
  return method === 'GET' && headers['sec-fetch-mode'] === 'navigate' && headers['sec-fetch-dest'] === 'document';
}

function isOwnName(host: string, names: ReadonlySet<string>): boolean {
  const name = host.replace(/\.?(:\d*)?$/, '').toLowerCase();
  return names.has(name) || isIP(name.replace(/^\[(.*)\]$/, '$1')) !== 0 || isLoopback(name);
}
