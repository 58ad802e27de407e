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
  /** The replacement for a special character, of 1 to 8 bytes. Without this, text that holds one goes through `render`. */
  escape?(this: void, character: string): string;
  /** Text that may start with one of these characters goes through `render`. */
  specialFirst?: string;
  /** Text with a length in bytes outside these goes through `render`. */
  minBytes?: number;
  maxBytes?: number;
}

const EACH_BYTE = 0x01010101;
const HIGH_BITS = 0x80808080 | 0;
const ASCII = Array.from({ length: 128 }, (_, code) => String.fromCharCode(code));
const FIRST_VISIBLE = 0x21;

/** How a format writes one cell. It lets text go from the received bytes to the output without becoming a string. */
export class CellStyle {
  readonly render: (value: Value) => string;
  readonly quote: string;
  /** Whether numbers and times need no escaping. */
  readonly passesDigits: boolean;
  private readonly isSpecialFirst: Uint8Array | undefined;
  private readonly minBytes: number;
  private readonly maxBytes: number;
  /** For each ASCII character, eight bytes to write in its place, and how many of them count. 0 asks for `render`. */
  private readonly replacements = new DataView(new ArrayBuffer(8 * ASCII.length));
  private readonly replacementLengths = new Uint8Array(ASCII.length);
  /** What the scan stops at, repeated in each byte of a word: all below a bound, and three visible characters or 0. */
  private readonly below: number = 0;
  private readonly first: number = 0;
  private readonly second: number = 0;
  private readonly third: number = 0;

  constructor(options: CellStyleOptions) {
    const { specialBelow = 0, special = '', specialFirst = '', escape } = options;
    const codes = [...Buffer.from(special)];
    if (codes.length > 3 || codes.some((code) => code > 0x7f))
      throw new RangeError('special: up to 3 ASCII characters');
    const isSpecial = (character: string) => character.charCodeAt(0) < specialBelow || special.includes(character);
    this.render = options.render;
    this.quote = options.quote ?? '';
    this.minBytes = options.minBytes ?? 0;
    this.maxBytes = options.maxBytes ?? 0x3fffffff;
    this.passesDigits = this.maxBytes >= 27 && !'0123456789+-.:eTZ'.split('').some(isSpecial);
    this.isSpecialFirst = specialFirst ? new Uint8Array(256) : undefined;
    for (const first of specialFirst) this.isSpecialFirst![Buffer.from(first)[0]] = 1;
    ASCII.forEach((character, code) => {
      const replacement = Buffer.from(isSpecial(character) ? (escape?.(character) ?? '') : character);
      if (replacement.length > 8) return;
      this.replacementLengths[code] = replacement.copy(new Uint8Array(this.replacements.buffer), 8 * code);
    });
    const bound = Math.max(specialBelow, ...codes.filter((code) => code < FIRST_VISIBLE).map((code) => code + 1));
    const visible = codes.filter((code) => code >= bound);
    const [first = 0, second = first, third = first] = visible;
    [this.below, this.first, this.second, this.third] = [bound, first, second, third].map((code) =>
      Math.imul(code, EACH_BYTE),
    );
  }

  /**
   * Copies a span, without its quotes. False means that it needs `render`, and that `out` must be wound back.
   *
   * Every encoder spends most of its time here, so this calls nothing that V8 might fail to inline. It copies eight
   * bytes at a time, also past the span's end, and then looks whether one of them was special.
   */
  copy(out: ByteWriter, source: DataView, sourceLength: number, start: number, end: number): boolean {
    if (end - start < this.minBytes || end - start > this.maxBytes) return false;
    if (this.isSpecialFirst && start < end && this.isSpecialFirst[source.getUint8(start)] === 1) return false;
    if (out.position + end - start > out.limit) out.reserve(end - start);
    const { below, first, second, third } = this;
    const lastWhole = Math.min(end, sourceLength - 7) | 0;
    let { view } = out;
    let shift = (out.position - start) | 0;
    for (let at = start | 0; at < end; at = (at + 1) | 0) {
      for (; at < lastWhole; at = (at + 8) | 0) {
        const low = source.getInt32(at, true);
        const high = source.getInt32((at + 4) | 0, true);
        view.setInt32((at + shift) | 0, low, true);
        view.setInt32((at + shift + 4) | 0, high, true);
        // A subtraction borrows into the high bit of each byte that is below the bound, or zero after the XOR.
        let lowHits = (low - below) | 0;
        let highHits = (high - below) | 0;
        if (first !== 0) {
          lowHits |= ((low ^ first) - EACH_BYTE) | ((low ^ second) - EACH_BYTE) | ((low ^ third) - EACH_BYTE);
          highHits |= ((high ^ first) - EACH_BYTE) | ((high ^ second) - EACH_BYTE) | ((high ^ third) - EACH_BYTE);
        }
        lowHits &= ~low & HIGH_BITS;
        highHits &= ~high & HIGH_BITS;
        if ((lowHits | highHits) === 0) continue;
        const hits = lowHits === 0 ? highHits : lowHits;
        at = (at + (lowHits === 0 ? 7 : 3) - (Math.clz32(hits & (0 - hits)) >> 3)) | 0;
        break;
      }
      if (at >= end) break;
      // One byte: a hit, or one of the last few in the source.
      const byte = source.getUint8(at);
      if (byte > 0x7f) {
        view.setUint8(at + shift, byte);
        continue;
      }
      const length = this.replacementLengths[byte];
      if (length === 0) return false;
      out.position = at + shift;
      if (end + shift + length > out.limit) out.reserve(end - at + length);
      view = out.view;
      view.setFloat64(at + shift, this.replacements.getFloat64(8 * byte, true), true);
      shift = (shift + length - 1) | 0;
    }
    out.position = end + shift;
    return true;
  }
}
