import { connect, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { StompSocketState, type IStompSocket } from '@stomp/stompjs';
import { messageOf } from 'keelson';
import { explainConnectionError, formatAddress, servernameFor } from 'keelson/net';
import type { Broker } from './link.js';

const TICK_MS = 5000;
const NO_BYTES = Buffer.alloc(0);
/**
 * The largest message that is sent or read.
 * @limit ActiveMQ | A message | {bytes} | A sender makes a dead letter of the event, and a collector refuses the
 *   message.
 */
export const MAX_MESSAGE_BYTES = 8 * 2 ** 20;
const MAX_HEAD_BYTES = 2 ** 18;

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
  /** Takes the MESSAGE frames, which go round stompjs: it needs longer for one than the whole pipeline does. */
  onDelivery: ((frame: Frame) => void) | undefined;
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

  send(frame: unknown, encoding?: BufferEncoding): void {
    if (!this.socket.writable) return;
    // The frames of one turn leave in one write.
    if (!this.socket.writableCorked) {
      this.socket.cork();
      process.nextTick(() => this.socket.uncork());
    }
    this.socket.write(frame as string, encoding);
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
      for (const frame of this.splitter.feed(chunk)) {
        if (this.socket.destroyed) return;
        this.body = frame.body;
        if (frame.head.startsWith('MESSAGE')) this.onDelivery?.(frame);
        else this.onmessage?.({ data: Buffer.from(`${frame.head}\0`, 'latin1') });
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

// stompjs reads a frame a byte at a time, into a list of numbers. So it is given only the heads, and the bodies go round it.

const [NUL, LF, CR] = [0x00, 0x0a, 0x0d];
const END_OF_HEAD = /\n\r?\n/g;
const CONTENT_LENGTH = /\ncontent-length:(\d*)[^\n]*/g;

export interface Frame {
  /** The command and the headers, but for the body's length, as Latin-1. */
  head: string;
  /** Nothing, if it was over the limit. */
  body: Buffer | undefined;
}

/** The first header of that name, as it was written. */
export function headerIn({ head }: Frame, name: string): string | undefined {
  const at = head.indexOf(`\n${name}:`);
  if (at < 0) return undefined;
  const end = head.indexOf('\n', at + 1);
  return head.slice(at + name.length + 2, head[end - 1] === '\r' ? end - 1 : end);
}

/** Finds the frames in a stream of STOMP, wherever its chunks were cut. */
export class FrameSplitter {
  /** As Latin-1, so that each byte is a character. */
  private head = '';
  private isInBody = false;
  private parts: Buffer[] = [];
  private bodyBytes = 0;
  private statedBytes: number | undefined;

  constructor(private readonly maxBodyBytes = MAX_MESSAGE_BYTES) {}

  *feed(chunk: Buffer): Generator<Frame> {
    for (let at = 0; at < chunk.length;) {
      if (!this.isInBody) {
        at = this.readHead(chunk, at);
        continue;
      }
      const end = this.statedBytes === undefined ? chunk.indexOf(NUL, at) : at + this.statedBytes - this.bodyBytes;
      const isWhole = end >= 0 && end < chunk.length;
      this.addToBody(chunk.subarray(at, isWhole ? end : chunk.length));
      if (!isWhole) return;
      at = end + 1;
      yield this.take();
    }
  }

  private readHead(chunk: Buffer, start: number): number {
    // Heartbeats stand between frames.
    if (this.head === '' && [NUL, LF, CR].includes(chunk[start])) return start + 1;
    const known = this.head.length;
    const stop = Math.min(start + 1024, chunk.length);
    this.head += chunk.toString('latin1', start, stop);
    END_OF_HEAD.lastIndex = Math.max(known - 2, 0);
    if (!END_OF_HEAD.test(this.head)) {
      if (this.head.length > MAX_HEAD_BYTES) throw new Error(`the headers of a frame are over ${MAX_HEAD_BYTES} bytes`);
      return stop;
    }
    const length = END_OF_HEAD.lastIndex;
    this.isInBody = true;
    this.head = this.head.slice(0, length).replace(CONTENT_LENGTH, (_, digits: string) => {
      this.statedBytes ??= Number(digits);
      return '';
    });
    return start + length - known;
  }

  private addToBody(part: Buffer): void {
    this.bodyBytes += part.length;
    if (this.bodyBytes > this.maxBodyBytes) this.parts = [];
    else if (part.length > 0) this.parts.push(part);
  }

  private take(): Frame {
    const { head, parts, bodyBytes } = this;
    [this.head, this.isInBody, this.parts, this.bodyBytes, this.statedBytes] = ['', false, [], 0, undefined];
    const body = parts.length > 1 ? Buffer.concat(parts) : (parts[0] ?? NO_BYTES);
    return { head, body: bodyBytes > this.maxBodyBytes ? undefined : body };
  }
}
