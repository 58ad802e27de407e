import { connect, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { StompSocketState, type IStompSocket } from '@stomp/stompjs';
import { explainConnectionError, formatAddress, servernameFor } from 'keelson';
import type { Broker } from './brokers.js';

/** The largest message that is sent or read. The parser needs many times that while it works. */
export const MAX_MESSAGE_BYTES = 8 * 2 ** 20;
const MAX_FRAME_BYTES = MAX_MESSAGE_BYTES + 2 ** 18;
const TICK_MS = 5000;
const FRAME_END = Buffer.of(0);

const ENABLE_STOMP =
  'add <transportConnector name="stomp" uri="stomp://HOST:61613"/> to its activemq.xml, and use that port';

/** A TCP or TLS connection in the shape of the WebSocket that stompjs expects. */
export class StompSocket implements IStompSocket {
  readonly url: string;
  readyState = StompSocketState.CONNECTING;
  onopen: IStompSocket['onopen'];
  onmessage: IStompSocket['onmessage'];
  onclose: IStompSocket['onclose'];
  onerror: IStompSocket['onerror'];
  /** Why the connection ended. The first reason counts. */
  fault: string | undefined;
  /** True while the parser hands over a frame whose body was cut off for its size. */
  isCutting = false;
  private readonly socket: Socket;
  private frameBytes = 0;
  private skipping = false;

  constructor({ host, port, tls }: Broker) {
    this.url = formatAddress(host, port);
    const socket = tls ? connectTls({ host, port, servername: servernameFor(host), ...tls }) : connect(port, host);
    const ticker = setInterval(() => this.tick(), TICK_MS).unref();
    this.socket = socket.setNoDelay();
    socket.once(tls ? 'secureConnect' : 'connect', () => {
      this.readyState = StompSocketState.OPEN;
      this.onopen?.();
    });
    socket.once('data', (greeting: Buffer) => {
      if (greeting.toString('latin1', 5, 13) === 'ActiveMQ')
        this.fail(`that port speaks only OpenWire; ${ENABLE_STOMP}`);
    });
    socket.on('data', (chunk: Buffer) => this.receive(chunk));
    socket.on('error', (error) => (this.fault ??= explainConnectionError(error)));
    socket.once('close', () => {
      clearInterval(ticker);
      this.readyState = StompSocketState.CLOSED;
      if (socket.bytesRead === 0) this.fault ??= 'it closed the connection unanswered; is that its STOMP port?';
      this.onclose?.();
    });
  }

  send(frame: unknown): void {
    if (!this.socket.writable) return;
    // The frames of one turn leave in one write.
    if (!this.socket.writableCorked) {
      this.socket.cork();
      process.nextTick(() => this.socket.uncork());
    }
    this.socket.write(frame as string);
  }

  close(): void {
    this.socket.destroy();
  }

  fail(fault: string): void {
    this.fault ??= fault;
    this.close();
  }

  setPaused(paused: boolean): void {
    if (paused) this.socket.pause();
    else this.socket.resume();
  }

  /** Call it for each frame that the parser gives. */
  frameEnded(): void {
    this.frameBytes = 0;
  }

  private receive(chunk: Buffer): void {
    if (this.skipping) {
      const end = chunk.indexOf(0);
      this.skipping = end < 0;
      chunk = chunk.subarray(this.skipping ? chunk.length : end + 1);
    }
    this.frameBytes += chunk.length;
    if (!this.socket.destroyed) this.onmessage?.({ data: chunk });
    if (this.frameBytes <= MAX_FRAME_BYTES) return;
    this.isCutting = this.skipping = true;
    this.onmessage?.({ data: FRAME_END });
    this.isCutting = false;
    // A frame that states its length cannot be ended early.
    if (this.frameBytes > 0)
      this.fail(`a binary message of over ${MAX_MESSAGE_BYTES} bytes is next in the queue; move it`);
  }

  private tick(): void {
    // ActiveMQ allows a heartbeat no delay at all, so they go more often than was agreed.
    if (this.socket.bytesRead > 0) this.send('\n');
    // While we do not read, silence is no sign of a dead broker.
    if (this.socket.isPaused()) this.onmessage?.({ data: Buffer.alloc(0) });
  }
}
