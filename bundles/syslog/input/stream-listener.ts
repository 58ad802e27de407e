import type { Socket } from 'node:net';
import { setImmediate as nextTurn, setTimeout as delay } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { ServerPort, type Inbox, type Listener } from 'keelson';
import { LISTEN_BACKLOG } from 'keelson/net';
import { Connection, plainAddress, type ConnectionHost, type StreamArrival, type StreamKind } from './connection.js';
import { HoldingRoom } from './held-bytes.js';
import { untilQuiet } from './quiet.js';
import { Warnings } from './warnings.js';

/** More than the kernels at both ends of a connection hold. Who sends more during a stop is not going to end. */
const KERNEL_BYTES_EACH = 32 * 2 ** 20;
const MAX_BACKLOG_BYTES = 2 ** 30;
const HELD_UP_MS = 100;

export interface StreamRules {
  kind: StreamKind;
  maxConnections: number;
  onRefused(): void;
}

/** A TCP port and its connections, for syslog or Lumberjack. */
export class StreamListener implements Listener, ConnectionHost {
  readonly port: ServerPort;
  readonly connections = new Set<Connection>();
  readonly room = new HoldingRoom();
  readonly warnings = new Warnings();
  spokeLumberjack = false;
  private rules: StreamRules | undefined;
  private received = 0;
  private heldUpAt = -Infinity;

  constructor(
    port: number,
    readonly inbox: Inbox<StreamArrival>,
  ) {
    this.port = new ServerPort(port, (socket) => this.accept(socket), { allowHalfOpen: true, noDelay: true });
  }

  /** Connections stay, unless they speak what the port no longer does. */
  follow(rules: StreamRules): void {
    this.rules = rules;
    // This leaves room for handshakes, and for refusals that name the setting.
    this.port.maxSockets = rules.maxConnections + 1000;
    this.spokeLumberjack ||= rules.kind.lumberjack;
    for (const connection of this.connections)
      if (!isDeepStrictEqual(connection.kind, rules.kind)) connection.dismiss();
  }

  onBytes(count: number): void {
    this.received += count;
  }

  onHeldUp(): void {
    this.heldUpAt = performance.now();
  }

  onGone(connection: Connection): void {
    this.connections.delete(connection);
  }

  warn(message: string): void {
    this.warnings.warn(message);
  }

  async finish(cut: AbortSignal): Promise<void> {
    await this.acceptWaiting();
    this.port.stopAccepting();
    for (const connection of this.connections) {
      // A Lumberjack sender repeats whatever was not acknowledged. Any other is told to stop, and heard out.
      if (connection.kind.lumberjack) connection.end();
      else connection.socket.end();
    }
    const most = this.received + Math.min(this.connections.size * KERNEL_BYTES_EACH, MAX_BACKLOG_BYTES);
    const quiet = await untilQuiet(() => this.received, {
      cut,
      isBusy: () => !this.inbox.isEmpty || [...this.connections].some((connection) => connection.isBusy),
      hasBacklog: () => this.received < most && (this.inbox.isFull || performance.now() - this.heldUpAt < HELD_UP_MS),
    });
    if (!quiet)
      this.warnings.log?.warn(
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
    const { kind, maxConnections } = this.rules!;
    if (this.connections.size >= maxConnections) {
      this.warn(`refused ${plainAddress(socket.remoteAddress)}: max.connections is ${maxConnections}`);
      this.rules!.onRefused();
      return void socket.destroy();
    }
    const connection = new Connection(socket, kind, this);
    this.connections.add(connection);
    this.received++;
  }
}
