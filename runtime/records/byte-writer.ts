import { TIME_BYTES, putTime } from './time-text.js';

const INITIAL_BYTES = 16 * 1024;
const LARGEST_KEPT_BYTES = 8 * 1024 * 1024;
/** Room past every reservation, so that a copy may finish its last words. */
export const SLACK = 16;
/** Below this, a loop over words is faster than the call into `Buffer.copy`. */
const NATIVE_COPY_BYTES = 256;

const SMALLEST_LENT_BYTES = 64 * 1024;
const MOST_SPARE_BYTES = 16 * 1024 * 1024;
const lent = new WeakMap<Buffer, { whole: Buffer; spares: Buffer[] }>();

/** A `DataView` of the same bytes. */
export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

/**
 * Fills the target from `to` until `end`, and up to `SLACK` bytes further, which both views must have. UTF-8 never makes
 * a NaN, the one double whose bits may change. The loads come first because V8 checks a view again after each store.
 */
export function copyWords(source: DataView, from: number, target: DataView, to: number, end: number): void {
  for (; to < end; to = (to + 16) | 0, from = (from + 16) | 0) {
    const first = source.getFloat64(from, true);
    const second = source.getFloat64((from + 8) | 0, true);
    target.setFloat64(to, first, true);
    target.setFloat64((to + 8) | 0, second, true);
  }
}

/** A growing buffer that is filled, emptied by `take`, and filled again. Numbers are little-endian. */
export class ByteWriter {
  bytes: Buffer;
  view: DataView;
  position = 0;
  /** How far `position` may go without another `reserve`. */
  limit = 0;
  /** What was lent and has come back. Each writer keeps its own, which are of the size that it needs. */
  private readonly spares: Buffer[] = [];

  constructor(size = INITIAL_BYTES) {
    this.bytes = Buffer.allocUnsafeSlow(size);
    this.view = viewOf(this.bytes);
    this.limit = size - SLACK;
  }

  /** Makes room for `count` more bytes. It may replace `bytes` and `view`. */
  reserve(count: number): void {
    if (this.position + count > this.limit) this.resize(2 * (this.position + count + SLACK));
  }

  /** The same for a caller that has written up to `position` itself. */
  reserveAt(position: number, count: number): void {
    this.position = position;
    this.reserve(count);
  }

  /** Hands over a copy of what was written, and starts again. */
  take(): Buffer {
    const taken = Buffer.allocUnsafe(this.position);
    this.bytes.copy(taken, 0, 0, this.position);
    this.clear();
    return taken;
  }

  /**
   * Like `take`, for bytes that are needed only until a write has finished: pass them to `giveBack` then. That spares
   * a copy, and the garbage collector the hundreds of megabytes a second that make it mark the whole heap.
   */
  lend(): Buffer {
    if (this.position < SMALLEST_LENT_BYTES || this.bytes.length > LARGEST_KEPT_BYTES) return this.take();
    const written = this.bytes.subarray(0, this.position);
    lent.set(written, { whole: this.bytes, spares: this.spares });
    this.position = 0;
    this.adopt(this.spares.pop() ?? Buffer.allocUnsafeSlow(this.bytes.length));
    return written;
  }

  /** Nobody may look at the bytes afterwards. Any that `lend` did not hand out are left alone. */
  static giveBack(written: Buffer): void {
    const loan = lent.get(written);
    if (!loan) return;
    lent.delete(written);
    const bytesWithIt = loan.spares.reduce((sum, spare) => sum + spare.length, loan.whole.length);
    if (bytesWithIt <= MOST_SPARE_BYTES) loan.spares.push(loan.whole);
  }

  clear(): void {
    this.position = 0;
    if (this.bytes.length > LARGEST_KEPT_BYTES) this.resize(INITIAL_BYTES);
  }

  byte(value: number): void {
    this.reserve(1);
    this.bytes[this.position++] = value;
  }

  uint32(value: number): void {
    this.reserve(4);
    this.view.setUint32(this.position, value, true);
    this.position += 4;
  }

  float64(value: number): void {
    this.reserve(8);
    this.view.setFloat64(this.position, value, true);
    this.position += 8;
  }

  append(bytes: Uint8Array): void {
    this.reserve(bytes.length);
    this.bytes.set(bytes, this.position);
    this.position += bytes.length;
  }

  /** Writes UTF-8. */
  text(text: string): void {
    this.reserve(text.length * 3);
    if (text.length <= 24 && this.shortAscii(text)) return;
    this.position += this.bytes.write(text, this.position);
  }

  /** Copies a stretch of valid UTF-8. */
  copyText(source: DataView, start: number, end: number): void {
    const length = end - start;
    if (length >= NATIVE_COPY_BYTES)
      return this.append(new Uint8Array(source.buffer, source.byteOffset + start, length));
    this.reserve(length);
    const { view, position } = this;
    if (length < 8) {
      for (let i = 0; i < length; i++) view.setUint8(position + i, source.getUint8(start + i));
    } else {
      // Eight bytes of UTF-8 are never a NaN, the one double whose bits an engine may change.
      for (let i = 0; i < length - 8; i += 8) view.setFloat64(position + i, source.getFloat64(start + i, true), true);
      view.setFloat64(position + length - 8, source.getFloat64(end - 8, true), true);
    }
    this.position = position + length;
  }

  /** Writes a number as JavaScript prints it. */
  decimal(value: number): void {
    if ((value | 0) !== value || value < 0) return this.longDecimal(value);
    this.reserve(10);
    let length = 1;
    for (let limit = 10; value >= limit; limit *= 10) length++;
    this.digits(value, length);
  }

  /** Writes a whole number of a billion or more, given its billions and the rest. */
  decimalInParts(billions: number, rest: number): void {
    this.decimal(billions);
    this.reserve(9);
    this.digits(rest, 9);
  }

  /** Writes ISO 8601 in UTC, with three fraction digits, or six where they are needed. */
  time(micros: number): void {
    this.reserve(TIME_BYTES);
    this.position = putTime(this.view, this.position, micros);
  }

  private longDecimal(value: number): void {
    if (value < 0 || !Number.isSafeInteger(value)) return this.text(String(value));
    const low = value % 1e9;
    this.decimalInParts((value - low) / 1e9, low);
  }

  private digits(number: number, length: number): void {
    const { bytes, position } = this;
    // As an integer, it is divided several times faster.
    let value = number | 0;
    for (let at = position + length - 1; at >= position; at--) {
      const rest = (value / 10) | 0;
      bytes[at] = 0x30 + value - rest * 10;
      value = rest;
    }
    this.position = position + length;
  }

  private shortAscii(text: string): boolean {
    const { bytes, position } = this;
    for (let i = 0; i < text.length; i++) {
      const code = text.charCodeAt(i);
      if (code > 0x7f) return false;
      bytes[position + i] = code;
    }
    this.position = position + text.length;
    return true;
  }

  private resize(size: number): void {
    const resized = Buffer.allocUnsafeSlow(size);
    this.bytes.copy(resized, 0, 0, this.position);
    this.adopt(resized);
  }

  private adopt(bytes: Buffer): void {
    this.bytes = bytes;
    this.view = viewOf(bytes);
    this.limit = bytes.length - SLACK;
  }
}

/** The same bytes, not copied. A Buffer that crosses to or from a worker arrives as a plain array of bytes. */
export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** A copy with twice the room. */
export function doubled(numbers: Int32Array): Int32Array<ArrayBuffer> {
  const grown = new Int32Array(2 * numbers.length);
  grown.set(numbers);
  return grown;
}
