import type { ByteWriter } from './byte-writer.js';
import type { Value } from './value.js';

export interface CellStyleOptions {
  /** Any value in full, with its quotes and escapes. The options below only tell when text can be copied instead. */
  render(this: void, value: Value): string;
  /** What stands before and after text. */
  quote?: string;
  /** Characters below this code are special. At most 0x80. */
  specialBelow?: number;
  /** Up to three more special ASCII characters. */
  special?: string;
  /** The replacement for a special character. Without this, text that holds one goes through `render`. */
  escape?(this: void, character: string): string;
  /** Text that starts with one of these ASCII characters goes through `render`. */
  specialFirst?: string;
  /** Text with a length in bytes outside these goes through `render`. */
  minBytes?: number;
  maxBytes?: number;
}

const EACH_BYTE = 0x01010101;
const HIGH_BITS = 0x80808080 | 0;

/** How a format writes one cell. It lets text go from the received bytes to the output without becoming a string. */
export class CellStyle {
  readonly render: (value: Value) => string;
  readonly quote: string;
  /** Whether numbers and times need no escaping. */
  readonly passesDigits: boolean;
  private readonly isSpecial = new Uint8Array(256);
  private readonly isSpecialFirst = new Uint8Array(256);
  private readonly escapes: string[] | undefined;
  private readonly minBytes: number;
  private readonly maxBytes: number;
  /** The bound and the three special characters, each repeated in every byte of a word. */
  private readonly words: Int32Array;

  constructor(options: CellStyleOptions) {
    const { specialBelow = 0, special = '', specialFirst = '', escape } = options;
    const codes = [...Buffer.from(special)];
    if (codes.length > 3 || codes.some((code) => code > 0x7f))
      throw new RangeError('special: up to 3 ASCII characters');
    this.render = options.render;
    this.quote = options.quote ?? '';
    this.minBytes = options.minBytes ?? 0;
    this.maxBytes = options.maxBytes ?? 0x3fffffff;
    this.isSpecial.fill(1, 0, specialBelow);
    for (const code of codes) this.isSpecial[code] = 1;
    for (const code of Buffer.from(specialFirst)) this.isSpecialFirst[code] = 1;
    this.escapes = escape && Array.from({ length: 128 }, (_, code) => escape(String.fromCharCode(code)));
    this.words = Int32Array.from(
      [specialBelow, codes[0] ?? 0, codes[1] ?? 0, codes[2] ?? 0],
      (code) => code * EACH_BYTE,
    );
    this.passesDigits = this.maxBytes >= 27 && Buffer.from('0123456789+-.:eTZ').every((code) => !this.isSpecial[code]);
  }

  /** Copies a span, without its quotes. False means that it needs `render`, and that `out` must be wound back. */
  copy(out: ByteWriter, source: DataView, start: number, end: number): boolean {
    const length = end - start;
    if (length < this.minBytes || length > this.maxBytes) return false;
    if (length > 0 && this.isSpecialFirst[source.getUint8(start)] === 1) return false;
    let at = this.copyPlain(out, source, start, end);
    while (at < end) {
      if (!this.escapes) return false;
      out.text(this.escapes[source.getUint8(at)]);
      at = this.copyPlain(out, source, at + 1, end);
    }
    return true;
  }

  /** Copies up to the first special byte, testing eight at a time, and returns where it stopped. */
  private copyPlain(out: ByteWriter, source: DataView, start: number, end: number): number {
    out.reserve(end - start);
    const { view } = out;
    const { words, isSpecial } = this;
    const below = words[0];
    const first = words[1];
    const second = words[2];
    const third = words[3];
    const shift = (out.position - start) | 0;
    const lastWord = (end - 4) | 0;
    let at = start;
    // The last two words overlap what came before, which saves a loop over the odd bytes.
    while (lastWord >= start && at < end) {
      const lowAt = Math.min(at, lastWord);
      const highAt = Math.min((at + 4) | 0, lastWord);
      const low = source.getInt32(lowAt, true);
      const high = source.getInt32(highAt, true);
      if (((flags(low, below, first, second, third) | flags(high, below, first, second, third)) & HIGH_BITS) !== 0)
        break;
      view.setInt32((lowAt + shift) | 0, low, true);
      view.setInt32((highAt + shift) | 0, high, true);
      at = (highAt + 4) | 0;
    }
    for (; at < end; at++) {
      const byte = source.getUint8(at);
      if (isSpecial[byte] === 1) break;
      view.setUint8(at + shift, byte);
    }
    out.position = at + shift;
    return at;
  }
}

/** A subtraction borrows into the high bit of each byte that is below the bound, or zero after the XOR. */
function flags(word: number, below: number, first: number, second: number, third: number): number {
  const equal = ((word ^ first) - EACH_BYTE) | ((word ^ second) - EACH_BYTE) | ((word ^ third) - EACH_BYTE);
  return ((word - below) | equal) & ~word;
}
