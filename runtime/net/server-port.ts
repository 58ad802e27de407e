import { AsyncResource } from 'node:async_hooks';
import { once } from 'node:events';
import { createServer } from 'node:net';
import type { AddressInfo, Server, ServerOpts, Socket } from 'node:net';
import type { TLSSocket, TlsOptions } from 'node:tls';
import { descriptorShortage } from '../common/descriptors.js';
import { bindError } from './addresses.js';
import { explainConnectionError, isVouchedFor } from './tls.js';

/** How many connections may wait in the kernel. */
export const LISTEN_BACKLOG = 4096;
/** @limit Listeners | A TLS handshake | {time} | The connection is closed. */
const HANDSHAKE_TIMEOUT_MS = 30_000;

/** The part of a component's context that a port needs in order to follow its versions. */
export interface PortContext {
  source(this: void, produce: () => void): void;
  onStop(this: void, undo: () => unknown): void;
  readonly log: { warn(message: string): void };
  warn(this: void, message: string): void;
}

export interface PortSettings {
  host: string;
  /** From `serverTls`. */
  tls?: TlsOptions;
}

/**
 * A listening TCP port that outlives reloads. Keep it under a key that holds only the port number, and call `prepare`
 * in each version's start: the host and TLS then change without closing a connection.
 */
export class ServerPort {
  /**
   * Connections in their handshake count too.
   * @limit Listeners | Connections to a listener that has no `max.connections` | {count} | Further ones are closed at
   *   once.
   */
  maxSockets = 10_000;
  /** How many connections it has taken from the kernel. */
  accepted = 0;
  private server: Server | undefined;
  private host: string | undefined;
  private closed = false;
  private live: { host: string; accept(socket: Socket): void; warn: PortContext['warn'] } | undefined;
  /** Connections that came in on a host that no live version asked for. They get its settings, or nothing. */
  private readonly held = new Set<Socket>();
  /** Every connection, including those whose handshake is not over. */
  private readonly sockets = new Set<Socket>();
  /** The socket belongs to whoever keeps the port, not to the version that happened to bind it. */
  private readonly keeperScope = new AsyncResource('ServerPort');

  /** `onConnection` gets each socket, after the handshake if TLS is on. Port 0 becomes the port that was bound. */
  constructor(
    public port: number,
    private readonly onConnection: (socket: Socket) => void,
    private readonly options: ServerOpts = {},
  ) {}

  /**
   * Binds now, so that a failure fails the start and leaves the port where it was. The settings apply from the switch
   * to this version, when `onSwitch` is called too. If it is discarded instead, the port moves back.
   */
  async prepare(ctx: PortContext, { host, tls }: PortSettings, onSwitch?: () => void): Promise<void> {
    const accept = tls ? await this.handshaker(tls) : (socket: Socket) => this.onConnection(socket.resume());
    await this.moveTo(host);
    let switched = false;
    ctx.source(() => {
      switched = true;
      this.live = { host, accept, warn: ctx.warn };
      onSwitch?.();
      for (const socket of this.held) accept(socket);
      this.held.clear();
    });
    ctx.onStop(async () => {
      if (switched || !this.live) return;
      await this.moveTo(this.live.host);
      for (const socket of this.held) socket.destroy();
    });
  }

  /** Accepts no more connections. Those that are open stay. */
  stopAccepting(): void {
    this.closed = true;
    this.server?.close();
  }

  /** Also destroys every connection that is still open. */
  close(): void {
    this.stopAccepting();
    for (const socket of this.sockets) socket.destroy();
  }

  private async moveTo(host: string): Promise<void> {
    const { server: previous, host: previousHost } = this;
    if (host === previousHost || this.closed) return;
    try {
      await this.listen(host);
      previous?.close();
    } catch (error) {
      if (!previous || (error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
      // A wildcard address overlaps all others, so what is in the way may be our own socket.
      previous.close();
      await this.listen(host).catch(async (failure: unknown) => {
        await this.listen(previousHost!);
        throw failure;
      });
    }
  }

  private async listen(host: string): Promise<void> {
    const server = createServer({ ...this.options, pauseOnConnect: true }, (socket) => this.admit(socket, host));
    try {
      this.keeperScope.runInAsyncScope(() => server.listen({ host, port: this.port, backlog: LISTEN_BACKLOG }));
      await once(server, 'listening');
    } catch (error) {
      throw bindError(error, host, this.port);
    }
    server.on('error', (error) => this.warn(`cannot accept a connection: ${error.message}`));
    [this.server, this.host, this.port] = [server, host, (server.address() as AddressInfo).port];
    if (this.closed) server.close();
  }

  private admit(socket: Socket, host: string): void {
    this.accepted++;
    const isFull = this.sockets.size >= this.maxSockets;
    const refusal = isFull ? `${this.maxSockets} connections are open, which is the limit` : descriptorShortage(socket);
    if (refusal) {
      this.warn(`refused ${socket.remoteAddress}: ${refusal}`);
      return void socket.destroy();
    }
    this.sockets.add(socket);
    socket.on('error', () => {});
    socket.once('close', () => {
      this.sockets.delete(socket);
      this.held.delete(socket);
    });
    if (this.live?.host === host) this.live.accept(socket);
    else this.held.add(socket);
  }

  /** A TLS server that does not listen itself, so that each version can bring its own. */
  private async handshaker(options: TlsOptions): Promise<(socket: Socket) => void> {
    const tls = await import('node:tls');
    const server = tls.createServer({ handshakeTimeout: HANDSHAKE_TIMEOUT_MS, ...options }, (socket) => {
      if (isVouchedFor(socket, options)) return this.onConnection(socket);
      this.warn(`ssl.ca does not vouch for the certificate of ${socket.remoteAddress}`);
      socket.destroy();
    });
    server.on('tlsClientError', (error: NodeJS.ErrnoException, socket: TLSSocket) => {
      const { remoteAddress = 'a client', authorizationError } = socket;
      socket.destroy();
      // A health check connects and leaves, which is no news.
      if (error.code === 'ECONNRESET' && !authorizationError) return;
      const reason = authorizationError
        ? `ssl.ca does not vouch for its certificate (${String(authorizationError)})`
        : explainConnectionError(error);
      this.warn(`the TLS handshake with ${remoteAddress} failed: ${reason}`);
    });
    return (socket) => server.emit('connection', socket);
  }

  private warn(message: string): void {
    this.live?.warn(message);
  }
}
