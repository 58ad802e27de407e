import { connect, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { StompSocketState, type IStompSocket } from '@stomp/stompjs';
import { messageOf } from 'keelson';
import { explainConnectionError, formatAddress, servernameFor } from 'keelson/net';
import type { Broker } from './brokers.js';
import { FrameSplitter } from './frame-splitter.js';

const TICK_MS = 5000;
const NO_BYTES = Buffer.alloc(0);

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
  /** The body of the frame that stompjs is handing over, unless it was too large. */
  body: Buffer | undefined;
  private readonly socket: Socket;
  private readonly splitter = new FrameSplitter();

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

  private receive(chunk: Buffer): void {
    if (this.socket.destroyed) return;
    this.showLife();
    try {
      for (const { head, body } of this.splitter.feed(chunk)) {
        if (this.socket.destroyed) return;
        this.body = body;
        this.onmessage?.({ data: head });
      }
    } catch (error) {
      this.fail(messageOf(error));
    }
  }

  private showLife(): void {
    this.onmessage?.({ data: NO_BYTES });
  }

  private tick(): void {
    // ActiveMQ allows a heartbeat no delay at all, so they go more often than was agreed.
    if (this.socket.bytesRead > 0) this.send('\n');
    // While we do not read, silence is no sign of a dead broker.
    if (this.socket.isPaused()) this.showLife();
  }
}
