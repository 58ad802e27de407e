import { promisify } from 'node:util';
import { deflate } from 'node:zlib';
import { messageOf, type ByteWriter } from 'keelson';
import { settlesWithin } from 'keelson/tasks';
import { ACK, COMPRESSED, JSON_DATA, LONG_HEADER, SHORT_HEADER, VERSION_1, VERSION_2 } from './frames.js';
import { WINDOW, shortFrame } from './frames.js';
import { PEER_CLOSED, SocketTransport } from '../output/socket-transport.js';
import { addPrefixes } from '../output/transport.js';

/** As many as Beats send, so every server takes it. */
export const MAX_WINDOW_EVENTS = 2048;
const FAREWELL_MS = 250;

/** Lumberjack v2. Each send is one window, numbered from 1, and several may be unacknowledged. */
export class LumberjackTransport extends SocketTransport {
  /** The sizes of the windows in flight, and how much of the first has been acknowledged. */
  private readonly windows: number[] = [];
  private acknowledged = 0;
  private partialFrame: Buffer = Buffer.alloc(0);
  /** Windows are compressed side by side, and written in order. */
  private written = Promise.resolve();

  send(out: ByteWriter, ends: Uint32Array): void {
    const { compression, 'compression.level': level, counters } = this.owner.target;
    addPrefixes(
      out,
      ends,
      () => LONG_HEADER,
      (at, length, row) => {
        out.view.setUint16(at, (VERSION_2 << 8) | JSON_DATA);
        out.view.setUint32(at + 2, row + 1);
        out.view.setUint32(at + SHORT_HEADER, length);
      },
    );
    const frames = out.take();
    const window = shortFrame(VERSION_2, WINDOW, ends.length);
    counters.plainBytes.add(window.length + frames.length);
    this.windows.push(ends.length);
    if (!compression) return this.writeAll(window, frames);
    this.written = Promise.all([
      promisify(deflate)(frames, { level, chunkSize: frames.length + 64 }),
      this.written,
    ]).then(
      ([packed]) => this.writeAll(window, shortFrame(VERSION_2, COMPRESSED, packed.length), packed),
      (error: unknown) => this.fail(messageOf(error)),
    );
  }

  async close(): Promise<boolean> {
    this.closed = true;
    if (this.windows.length === 0)
      await settlesWithin(new Promise<void>((resolve) => this.socket.end(resolve)), FAREWELL_MS);
    this.destroy();
    return true;
  }

  protected onEnd(): void {
    this.fail(PEER_CLOSED);
  }

  protected onConnect(): void {
    this.owner.onConnected();
  }

  protected onData(received: Buffer): void {
    const bytes = Buffer.concat([this.partialFrame, received]);
    let at = 0;
    for (; at + SHORT_HEADER <= bytes.length && !this.closed; at += SHORT_HEADER) {
      const isAck = (bytes[at] === VERSION_2 || bytes[at] === VERSION_1) && bytes[at + 1] === ACK;
      if (isAck) this.onAck(bytes.readUInt32BE(at + 2));
      else this.fail('the answer is no Lumberjack acknowledgement; is this a Lumberjack port, and is ssl right?');
    }
    this.partialFrame = bytes.subarray(at);
  }

  private onAck(sequence: number): void {
    const size = this.windows[0] ?? 0;
    if (sequence > size) return this.fail(`the peer acknowledged event ${sequence} of a window of ${size}`);
    const more = Math.max(sequence - this.acknowledged, 0);
    if (more === 0) return this.owner.onSignOfLife();
    this.acknowledged += more;
    if (sequence === size) {
      this.windows.shift();
      this.acknowledged = 0;
    }
    this.owner.onConfirmed(more);
  }

  private writeAll(...parts: Buffer[]): void {
    for (const part of parts) this.write(part);
  }
}
