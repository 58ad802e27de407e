import { connect, type Socket } from 'node:net';
import { connect as connectSecurely } from 'node:tls';
import { explainConnectionError, servernameFor, settlesWithin, type ByteWriter } from 'keelson';
import type { Transport, TransportOwner } from './transport.js';

const KEEP_ALIVE_MS = 30_000;
const FAREWELL_MS = 250;

/** What TCP syslog and Lumberjack share: the socket, TLS, and noticing at once that the peer has gone. */
export abstract class SocketTransport implements Transport {
  protected readonly socket: Socket;
  protected closed = false;

  constructor(protected readonly owner: TransportOwner) {
    const { host, port, tls } = owner.target;
    this.socket = tls
      ? connectSecurely({ host, port, servername: servernameFor(host), ...tls })
      : connect({ host, port });
    this.socket
      .setNoDelay(true)
      .setKeepAlive(true, KEEP_ALIVE_MS)
      .once(tls ? 'secureConnect' : 'connect', () => this.onConnect())
      .on('data', (bytes) => this.closed || this.onData(bytes))
      .on('end', () => this.fail('the peer closed the connection'))
      .on('error', (error) => this.fail(explainConnectionError(error)));
  }

  abstract send(out: ByteWriter, ends: Uint32Array): void;
  protected abstract onConnect(): void;
  protected abstract onData(bytes: Buffer): void;

  async close(): Promise<void> {
    this.closed = true;
    await settlesWithin(new Promise<void>((resolve) => this.socket.end(resolve)), FAREWELL_MS);
    this.destroy();
  }

  destroy(): void {
    this.closed = true;
    this.socket.destroy();
  }

  protected fail(reason: string): void {
    if (this.closed) return;
    this.destroy();
    this.owner.onClosed(reason);
  }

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
