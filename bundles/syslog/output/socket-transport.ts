import { connect, type Socket } from 'node:net';
import { connect as connectSecurely } from 'node:tls';
import type { ByteWriter } from 'keelson';
import { explainConnectionError, servernameFor } from 'keelson/net';
import type { Ending, Transport, TransportOwner } from './transport.js';

const KEEP_ALIVE_MS = 30_000;

export const PEER_CLOSED = 'the peer closed the connection';

/** What TCP syslog, RELP and Lumberjack share: the socket, TLS, and noticing at once that the peer has gone. */
export abstract class SocketTransport implements Transport {
  /** The connection itself, and what is written to: the same, or TLS over it. */
  protected readonly tcp: Socket;
  protected socket: Socket;
  protected closed = false;

  constructor(protected readonly owner: TransportOwner) {
    const { host, port, tls } = owner.target;
    this.socket = this.tcp = connect({ host, port, allowHalfOpen: true });
    this.tcp.setNoDelay(true).setKeepAlive(true, KEEP_ALIVE_MS).on('error', this.onError);
    this.tcp.once('connect', () => {
      if (tls) {
        this.socket = connectSecurely({ socket: this.tcp, host, servername: servernameFor(host), ...tls });
        this.socket.on('error', this.onError).once('secureConnect', () => this.onConnect());
      }
      this.socket.on('data', (bytes) => this.closed || this.onData(bytes)).on('end', () => this.onEnd());
      if (!tls) this.onConnect();
    });
  }

  abstract send(out: ByteWriter, ends: Uint32Array): void;
  abstract close(): Promise<boolean>;
  protected abstract onConnect(): void;
  protected abstract onData(bytes: Buffer): void;
  protected abstract onEnd(): void;

  destroy(): void {
    this.closed = true;
    this.socket.destroy();
  }

  protected fail(reason: string, ending?: Ending): void {
    if (this.closed) return;
    this.destroy();
    this.owner.onClosed(reason, ending);
  }

  private readonly onError = (error: NodeJS.ErrnoException): void => {
    const timedOut = ['ETIMEDOUT', 'EHOSTUNREACH', 'ENETUNREACH'].includes(error.code ?? '');
    this.fail(explainConnectionError(error), timedOut ? 'timed out' : 'broken');
  };

  /** All that is written in one turn leaves in one system call. `onWritten` runs once the kernel has the bytes. */
  protected write(bytes: Buffer, onWritten?: () => void): void {
    const { socket } = this;
    if (this.closed) return;
    if (socket.writableCorked === 0) {
      socket.cork();
      process.nextTick(() => socket.uncork());
    }
    this.owner.target.counters.wireBytes.add(bytes.length);
    socket.write(bytes, (error) => error || socket.destroyed || this.closed || onWritten?.());
  }
}
