import type { ByteWriter } from '../byte-writer.js';
import type { Value } from '../value.js';

/** How a `CellStyle` writes, quotes and escapes a value. */
export interface CellStyleOptions {
  /** Any value in full, with its quotes and escapes. The options below only tell when text can be copied instead. */
  render(this: void, value: Value): string;
  /** What stands before and after text. */
  quote?: string;
  /** Characters below this code are special. At most 0x80. */
  specialBelow?: number;
  /** More special ASCII characters. The fewer, the faster. */
  special?: string;
  /** A column with DEL or a character outside ASCII goes through `render`. */
  asciiOnly?: boolean;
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
const SPACE = 0x20;
const QUOTE = 0x22;
const DEL = 0x7f;

/** How a format writes one cell. It lets text go from the received bytes to the output without becoming a string. */
export class CellStyle {
  readonly render: (value: Value) => string;
  readonly quote: string;
  /** Whether numbers and times need no escaping. */
  readonly passesDigits: boolean;
  private readonly asciiOnly: boolean;
  readonly minBytes: number;
  readonly maxBytes: number;
  private readonly isSpecialFirst: Uint8Array | undefined;
  private readonly specials: readonly string[];
  /** For each ASCII character, eight bytes to write in its place, and how many of them count. 0 asks for `render`. */
  private readonly replacements = new DataView(new ArrayBuffer(8 * ASCII.length));
  private readonly replacementLengths = new Uint8Array(ASCII.length);
  /** The scan stops at each byte for which `(byte ^ flip) < bound` or `(byte | mask) === match`, four at a time. */
  private readonly flip: number = 0;
  private readonly bound: number = 0;
  private readonly mask: number = 0;
  private readonly match: number = 0;

  constructor(options: CellStyleOptions) {
    const { specialBelow = 0, special = '', specialFirst = '', escape } = options;
    if (Buffer.byteLength(special) > special.length) throw new RangeError('special: only ASCII characters');
    const isSpecial = (character: string) => character.charCodeAt(0) < specialBelow || special.includes(character);
    this.specials = ASCII.filter(isSpecial);
    this.render = options.render;
    this.asciiOnly = options.asciiOnly ?? false;
    this.quote = options.quote ?? '';
    this.minBytes = options.minBytes ?? 0;
    this.maxBytes = options.maxBytes ?? 0x3fffffff;
    this.passesDigits = this.maxBytes >= 27 && !'0123456789+-.:eTZ'.split('').some(isSpecial);
    this.isSpecialFirst = specialFirst ? new Uint8Array(256) : undefined;
    for (const first of specialFirst) this.isSpecialFirst![Buffer.from(first)[0]] = 1;
    const replacements = Buffer.from(this.replacements.buffer);
    ASCII.forEach((character, code) => {
      const replacement = isSpecial(character) ? (escape?.(character) ?? '') : character;
      if (Buffer.byteLength(replacement) <= 8)
        this.replacementLengths[code] = replacements.write(replacement, 8 * code);
    });
    const tests = testsFor(this.specials.map((character) => character.charCodeAt(0)));
    [this.flip, this.bound, this.mask, this.match] = tests.map((byte) => Math.imul(byte, EACH_BYTE));
  }

  /** Whether text without any of these characters needs no scan. */
  passesTextWithout(lacking: string): boolean {
    return this.specials.every((character) => lacking.includes(character));
  }

  /** False if `asciiOnly` calls for `render`. This is a pass of its own, so that the scan of other styles stays as fast. */
  admitsAll(source: DataView, offsets: Int32Array): boolean {
    if (!this.asciiOnly) return true;
    const lastWholeStart = source.byteLength - 16;
    for (let index = 0; index < offsets.length; index += 2) {
      const end = offsets[index + 1];
      let at = offsets[index];
      // Most words fit one look, whatever their length. It also sees what follows them, so a hit is only a suspicion.
      while (at < end && at <= lastWholeStart && areBelowDel(source, at)) at = (at + 16) | 0;
      for (; at < end; at++) if (source.getUint8(at) >= DEL) return false;
    }
    return true;
  }

  /** Whether `admits` looks at more than the length. */
  get checksFirst(): boolean {
    return this.isSpecialFirst !== undefined;
  }

  /** False if the length or the first byte of a span calls for `render`. */
  admits(source: DataView, start: number, end: number): boolean {
    const { isSpecialFirst } = this;
    const length = (end - start) | 0;
    if (length < this.minBytes || length > this.maxBytes) return false;
    return isSpecialFirst === undefined || start === end || isSpecialFirst[source.getUint8(start)] === 0;
  }

  /**
   * Copies the bytes from `at` to `at + shift` as `copyWords` does. Returns the position of the first that may be
   * special, or else one that is not before `end`.
   */
  copyOrdinary(source: DataView, target: DataView, shift: number, at: number, end: number): number {
    const { flip, bound, mask, match } = this;
    for (; at < end; at = (at + 8) | 0) {
      const low = source.getInt32(at, true);
      const high = source.getInt32((at + 4) | 0, true);
      target.setFloat64((at + shift) | 0, source.getFloat64(at, true), true);
      // A subtraction borrows into the high bit of each byte that is below the bound, or zero after the XOR.
      const lowHits = (((low ^ flip) - bound) | (((low | mask) ^ match) - EACH_BYTE)) & ~low;
      const highHits = (((high ^ flip) - bound) | (((high | mask) ^ match) - EACH_BYTE)) & ~high;
      if (((lowHits | highHits) & HIGH_BITS) === 0) continue;
      const inLow = (lowHits & HIGH_BITS) !== 0;
      const hits = (inLow ? lowHits : highHits) & HIGH_BITS;
      return (at + (inLow ? 3 : 7) - (Math.clz32(hits & (0 - hits)) >> 3)) | 0;
    }
    return at;
  }

  /** Appends text with its special characters replaced. False means that it needs `render`. */
  copyEscaping(out: ByteWriter, source: DataView, lastSafeEnd: number, at: number, end: number): boolean {
    const lastWhole = Math.min(end, lastSafeEnd) | 0;
    while (at < end) {
      if (out.position + end - at + 8 > out.limit) out.reserve(end - at + 8);
      const byte = source.getUint8(at++);
      if (byte > 0x7f) out.view.setUint8(out.position++, byte);
      else if (this.replacementLengths[byte] === 0) return false;
      else {
        out.view.setFloat64(out.position, this.replacements.getFloat64(8 * byte, true), true);
        out.position += this.replacementLengths[byte];
      }
      const shift = (out.position - at) | 0;
      at = Math.min(this.copyOrdinary(source, out.view, shift, at, lastWhole), end);
      out.position = at + shift;
    }
    return true;
  }
}

/** Tests sixteen bytes. Adding one carries DEL into the high bit. */
function areBelowDel(source: DataView, at: number): boolean {
  const a = source.getInt32(at, true);
  const b = source.getInt32((at + 4) | 0, true);
  const c = source.getInt32((at + 8) | 0, true);
  const d = source.getInt32((at + 12) | 0, true);
  return ((a | b | c | d | (a + EACH_BYTE) | (b + EACH_BYTE) | (c + EACH_BYTE) | (d + EACH_BYTE)) & HIGH_BITS) === 0;
}

/**
 * Two tests that together catch all of these codes, and a few others, which are then copied one by one. The first takes
 * the controls and the double quote, which a flipped bit moves next to them.
 */
function testsFor(codes: readonly number[]): [flip: number, bound: number, mask: number, match: number] {
  const flip = codes.includes(QUOTE) && !codes.includes(SPACE) ? QUOTE ^ SPACE : 0;
  const isLow = (code: number) => (code ^ flip) <= (flip ? SPACE : QUOTE);
  const bound = Math.max(0, ...codes.filter(isLow).map((code) => (code ^ flip) + 1));
  const [first = 0, ...others] = codes.filter((code) => !isLow(code));
  const mask = others.reduce((differing, code) => differing | (code ^ first), 0);
  return [flip, bound, mask, first | mask];
}
