import { unescape } from 'node:querystring';
import type { ConnectionOptions } from 'node:tls';
import { Retry, clientTls, messageOf, type Context } from 'keelson';
import { usesTls } from 'keelson/net';
import { Backoff, Deferred } from 'keelson/tasks';
import { Connection } from './connection.js';
import type { BrokerQueue } from './service.js';

const LONGEST_PAUSE_MS = 2000;
/** A connection that fails sooner than this has not shown that the trouble is over. */
const STEADY_MS = 5000;
const SCHEME = /^(?:tcp|ssl|nio|stomp|auto)(?:\+nio)?(?:\+ssl)?:$/;
const STOMP_PORT = 61_613;
const STOMP_TLS_PORT = 61_614;

/** One component may have several links, and has a problem while any of them does. */
const linksOf = new WeakMap<Context['problem'], Set<Link>>();

/** Keeps up a connection to one of some brokers, from `serve` until `close`. It outlives reloads. */
export class Link {
  private readonly wanted = new Deferred();
  private readonly closing = new AbortController();
  private connection: Connection | undefined;
  /** The attempt under way or, until the next one, the last. */
  private attempt: Promise<Connection>;
  private problem: string | undefined;
  private report: (() => void) | undefined;

  /** `setUp` runs on each new connection, before anyone else gets it. */
  constructor(
    private readonly brokers: readonly Broker[],
    private readonly setUp: (connection: Connection, afterOutage: boolean) => Promise<void>,
  ) {
    this.attempt = this.wanted.promise.then(() => this.connect(brokers[0]));
    void this.keepUp();
  }

  /** Call it at the switch to a version, which hears of problems from then on. */
  serve({ problem }: Context): void {
    const links = linksOf.get(problem) ?? new Set();
    linksOf.set(problem, links.add(this));
    this.report = () => problem([...links].map((link) => link.trouble).find(Boolean));
    this.report();
    this.wanted.resolve();
  }

  /** Waits for an attempt that is under way, and otherwise throws `Retry` while the broker is away. */
  ready(): Promise<Connection> {
    this.wanted.resolve();
    return this.attempt;
  }

  async close(): Promise<void> {
    this.closing.abort();
    await this.connection?.close();
  }

  get trouble(): string | undefined {
    return (this.connection?.isOpen && this.connection.trouble) || this.problem;
  }

  private async keepUp(): Promise<void> {
    const { signal } = this.closing;
    const backoff = new Backoff(100, LONGEST_PAUSE_MS);
    for (let turn = 1; ; turn++) {
      const began = performance.now();
      const reason = await this.attempt.then((connection) => this.whileUp(connection)).catch((error: unknown) => error);
      if (signal.aborted) return;
      this.connection?.socket.close();
      this.setProblem(messageOf(reason));
      if (performance.now() - began > STEADY_MS) backoff.reset();
      await backoff.wait(signal);
      this.attempt = this.connect(this.brokers[turn % this.brokers.length]);
    }
  }

  private whileUp(connection: Connection): Promise<Retry> {
    this.setProblem(undefined);
    return connection.ended;
  }

  private async connect(broker: Broker): Promise<Connection> {
    if (this.closing.signal.aborted) throw new Retry('the connection to ActiveMQ is closed');
    const connection = (this.connection = new Connection(broker, () => this.report?.()));
    await connection.opened;
    await this.setUp(connection, this.problem !== undefined);
    return connection;
  }

  private setProblem(problem: string | undefined): void {
    this.problem = problem;
    this.report?.();
  }
}

export interface Broker {
  host: string;
  port: number;
  tls: ConnectionOptions | undefined;
  username: string;
  password: string;
}

/** The brokers that a URL names, to be tried in order. Options after `?` are for Java clients, and are ignored. */
export async function brokersOf(ctx: Context, target: BrokerQueue): Promise<Broker[]> {
  const [, inBrackets, bare] = /^failover:(?:\/\/)?(?:\((.*)\)(?:\?.*)?|(.*))$/i.exec(target.url) ?? [];
  const urls = ((inBrackets ?? bare)?.split(',') ?? [target.url]).map(parseUrl);
  const isSecure = (url: URL) => url.protocol.includes('ssl');
  if (usesTls(target.tls ?? {}) && !urls.every(isSecure)) {
    throw new Error("TLS is set up, but the broker's URL does not start with ssl://");
  }
  const tls = await clientTls(ctx, { ...target.tls, ssl: urls.some(isSecure) });
  return urls.map((url) => ({
    host: url.hostname.replace(/^\[(.*)\]$/, '$1'),
    port: Number(url.port) || (isSecure(url) ? STOMP_TLS_PORT : STOMP_PORT),
    tls: isSecure(url) ? tls : undefined,
    // Unlike decodeURIComponent, this takes a % that nobody encoded as it stands.
    username: target.username || unescape(url.username),
    password: target.password || unescape(url.password),
  }));
}

function parseUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.hostname && SCHEME.test(url.protocol)) return url;
  const hint = url?.protocol === 'vm:' ? '; vm:// exists only inside one process' : '';
  throw new Error(`the broker's URL must look like tcp://host:61613, ssl://host:61614 or failover:(url,url)${hint}`);
}
