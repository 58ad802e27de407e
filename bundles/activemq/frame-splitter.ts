// stompjs reads a frame a byte at a time, into a list of numbers. So it is given only the heads, and the bodies go round it.

/** The largest message that is sent or read. */
export const MAX_MESSAGE_BYTES = 8 * 2 ** 20;
const MAX_HEAD_BYTES = 2 ** 18;

const [NUL, LF, CR] = [0x00, 0x0a, 0x0d];
const NO_BYTES = Buffer.alloc(0);
const END_OF_HEAD = /\n\r?\n/g;
const CONTENT_LENGTH = /\ncontent-length:(\d*)[^\n]*/g;

export interface Frame {
  /** The frame without its body, and without the length of that. */
  head: Buffer;
  /** Nothing, if it was over the limit. */
  body: Buffer | undefined;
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
    return { head: Buffer.from(`${head}\0`, 'latin1'), body: bodyBytes > this.maxBodyBytes ? undefined : body };
  }
}
