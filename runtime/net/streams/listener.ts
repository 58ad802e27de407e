import type { Socket } from 'node:net';
import { setImmediate as nextTurn, setTimeout as delay } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Context } from '../../container/context.js';
import type { Inbox, Listener } from '../../container/host/listening.js';
import { LISTEN_BACKLOG, ServerPort } from '../server-port.js';
import {
  Connection,
  plainAddress,
  type ConnectionHost,
  type StreamArrival,
  type StreamKind,
  type StreamProtocol,
} from './connection.js';
import { HoldingRoom } from './held-bytes.js';
import { untilQuiet } from './quiet.js';
import type { InputContext } from '../../container/host/input.js';
import { formatAddress } from '../addresses.js';
import { serverTls, type TlsSettings } from '../tls.js';

/** More than the kernels at both ends of a connection hold. Who sends more during a stop is not going to end. */
const KERNEL_BYTES_EACH = 32 * 2 ** 20;
/**
 * @limit Listeners | The senders' backlog that a syslog or Forward input takes in as it stops | {bytes} | They are cut
 *   off with a warning.
 */
const MAX_BACKLOG_BYTES = 2 ** 30;
const HELD_UP_MS = 100;

export interface StreamRules<Session> {
  kind: StreamKind;
  maxConnections: number;
  onConnection?: ((connection: Connection<Session>) => void) | undefined;
  onRefused(): void;
  reporter: Pick<Context, 'log' | 'warn'>;
}

/** A TCP port and its connections. See `listenForStreams`. */
export class StreamListener<Session> implements Listener, ConnectionHost<Session> {
  readonly port: ServerPort;
  readonly connections = new Set<Connection<Session>>();
  readonly room = new HoldingRoom();
  /** The names of all the protocols that it has had. */
  readonly spoken = new Set<string>();
  private rules: StreamRules<Session> | undefined;
  private received = 0;
  private heldUpAt = -Infinity;

  constructor(
    port: number,
    readonly inbox: Inbox<StreamArrival<Session>>,
  ) {
    this.port = new ServerPort(port, (socket) => this.accept(socket), { allowHalfOpen: true, noDelay: true });
  }

  /** Connections stay, unless they speak what the port no longer does. */
  follow(rules: StreamRules<Session>): void {
    this.rules = rules;
    // This leaves room for handshakes, and for refusals that name the setting.
    this.port.maxSockets = rules.maxConnections + 1000;
    this.spoken.add(rules.kind.name);
    for (const connection of this.connections)
      if (!isDeepStrictEqual(connection.kind, rules.kind)) connection.dismiss();
  }

  onBytes(count: number): void {
    this.received += count;
  }

  onHeldUp(): void {
    this.heldUpAt = performance.now();
  }

  onGone(connection: Connection<Session>): void {
    this.connections.delete(connection);
  }

  warn(message: string): void {
    this.rules?.reporter.warn(message);
  }

  async finish(cut: AbortSignal): Promise<void> {
    await this.acceptWaiting();
    this.port.stopAccepting();
    for (const connection of this.connections) {
      // Unless a sender repeats, it is heard out. It is told to stop if it is known to need no answer.
      if (connection.repeats) connection.end();
      else if (connection.repeats === false) connection.socket.end();
    }
    const most = this.received + Math.min(this.connections.size * KERNEL_BYTES_EACH, MAX_BACKLOG_BYTES);
    const quiet = await untilQuiet(() => this.received, {
      cut,
      isBusy: () => !this.inbox.isEmpty || [...this.connections].some((connection) => connection.isBusy),
      hasBacklog: () => this.received < most && (this.inbox.isFull || performance.now() - this.heldUpAt < HELD_UP_MS),
    });
    if (!quiet)
      this.rules?.reporter.log.warn(
        'senders had more than a stop can take in, so their connections were cut and the rest is lost',
      );
    for (const connection of this.connections) {
      connection.broken ||= !quiet;
      connection.end();
    }
  }

  close(): void {
    this.port.close();
    for (const { socket } of this.connections) socket.destroy();
  }

  /** Senders may have written to connections that still wait in the kernel. A turn of the event loop accepts one. */
  private async acceptWaiting(): Promise<void> {
    const most = this.port.accepted + LISTEN_BACKLOG;
    await delay(1);
    for (let seen = -1; seen < this.port.accepted && seen < most; await nextTurn()) seen = this.port.accepted;
  }

  private accept(socket: Socket): void {
    const { kind, maxConnections, onConnection } = this.rules!;
    if (this.connections.size >= maxConnections) {
      this.warn(`refused ${plainAddress(socket.remoteAddress)}: max.connections is ${maxConnections}`);
      this.rules!.onRefused();
      return void socket.destroy();
    }
    const connection = new Connection(socket, kind, this);
    this.connections.add(connection);
    onConnection?.(connection);
    this.received++;
  }
}

/** What `listenForStreams` needs to know of an input. */
export interface StreamOptions<Session> {
  protocol: StreamProtocol;
  /** What the names of its metrics start with. */
  metrics: string;
  /** Called for each new connection, before any of its bytes arrive. */
  onConnection?(this: void, connection: Connection<Session>): void;
}

/**
 * For an input that reads a protocol from TCP or TLS connections. The port and the connections outlive reloads, senders
 * are slowed while the routes are, and a stop takes in what they have sent. `arrivals` gives the bytes of each turn.
 */
export async function listenForStreams<Session>(
  ctx: InputContext<TlsSettings & { host: string; port: number; 'max.connections': number }>,
  { protocol, metrics, onConnection }: StreamOptions<Session>,
): Promise<{ listener: StreamListener<Session>; arrivals: AsyncIterable<StreamArrival<Session>[]> }> {
  const { host, port, 'max.connections': maxConnections } = ctx.config;
  const tls = await serverTls(ctx, ctx.config);
  const listening = await ctx.listen<StreamArrival<Session>, StreamListener<Session>>(
    `tcp ${port}`,
    (inbox) => new StreamListener(port, inbox),
  );
  const { listener } = listening;
  const refused = ctx.counter(`${metrics}_refused_connections_total`, 'Connections beyond max.connections.');
  ctx.gauge(`${metrics}_connections`, 'Open connections of an input.', () => listener.connections.size);
  await listener.port.prepare(ctx, { host, tls }, () => {
    const kind = { ...protocol, secure: tls !== undefined };
    listener.follow({ kind, maxConnections, onConnection, onRefused: () => refused.add(), reporter: ctx });
    ctx.log.info(`listening on ${formatAddress(host, listener.port.port)} (${protocol.name}${tls ? ', TLS' : ''})`);
  });
  return listening;
}
