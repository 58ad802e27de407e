import { EXACT_DIGITS, MAX_DEPTH, exactNumber, viewOf } from 'keelson/records';
import { tooManyValues } from '../settings.js';

const QUOTE = 0x22;
export const COMMA = 0x2c;
export const BACKSLASH = 0x5c;
export const OPEN_LIST = 0x5b;
export const CLOSE_LIST = 0x5d;
export const OPEN_MAP = 0x7b;
export const CLOSE_MAP = 0x7d;
const END = -1;
const COLON = 0x3a;

/** What a value needs in order to become a cell. Each is one bit, so that a column can gather its kinds. */
export enum Kind {
  Text = 1,
  EscapedText = 2,
  Number = 4,
  /** true, false or null. */
  Literal = 8,
  Nested = 16,
  /** A number that a double would change, or a list or map that holds one. */
  LongNumber = 32,
  /** A number that is to stay as it was written. */
  Decimal = 64,
}

/** Made once: input that is cut in mid-record is no rare event, and a stack trace costs more than a record. */
export const STOPPED = new Error('the JSON is wrong or incomplete');

const NO_BYTES = Buffer.alloc(0);
const SIMPLE_ESCAPES = Buffer.from('"\\/bfnrt');

/** Checks JSON's grammar on bytes. Each method takes an offset and returns the one after what it read, or throws `STOPPED`. */
export class JsonSyntax {
  bytes: Buffer = NO_BYTES;
  view = viewOf(NO_BYTES);
  length = 0;
  /** Of the value or string that was read last. */
  kind = Kind.Text;
  /** Where and why it stopped. */
  stoppedAt = 0;
  /** How many values have been read inside lists and maps. Whoever reads records resets it for each. */
  nestedValues = 0;
  /** Tells offsets into these bytes from those into earlier ones. */
  loads = 0;
  private expected = '';
  private reason: string | undefined;

  constructor(private readonly maxValues = Infinity) {}

  load(bytes: Buffer): void {
    this.bytes = bytes;
    this.view = viewOf(bytes);
    this.length = bytes.length;
    this.loads++;
  }

  hasRoomFor(values: number): boolean {
    return this.nestedValues + values <= this.maxValues;
  }

  peek(at: number): number {
    return at < this.length ? this.bytes[at] : END;
  }

  space(start: number): number {
    const { bytes, length } = this;
    let at = start;
    while (at < length) {
      const byte = bytes[at];
      if (byte > 0x20 || (byte !== 0x20 && byte !== 0x0a && byte !== 0x0d && byte !== 0x09)) break;
      at++;
    }
    return at;
  }

  /** `depth` counts the lists and maps around it. */
  value(at: number, depth: number): number {
    const byte = this.peek(at);
    if (byte === QUOTE) return this.string(at);
    if (isDigit(byte) || byte === 0x2d) return this.number(at);
    if (byte === OPEN_MAP || byte === OPEN_LIST) return this.nested(at, depth + 1);
    if (byte === 0x74) return this.literal(at, 'true');
    if (byte === 0x66) return this.literal(at, 'false');
    if (byte === 0x6e) return this.literal(at, 'null');
    throw this.expect(at, 'a value');
  }

  /** The name of a member, with its quotes. */
  name(at: number): number {
    if (this.peek(at) !== QUOTE) throw this.expect(at, 'a name in double quotes');
    return this.string(at);
  }

  /** From the end of a name to the start of its value. */
  colon(start: number): number {
    const at = this.space(start);
    if (this.peek(at) !== COLON) throw this.expect(at, 'a colon');
    return this.space(at + 1);
  }

  expect(at: number, expected: string): Error {
    this.stoppedAt = at;
    this.expected = expected;
    this.reason = undefined;
    return STOPPED;
  }

  refuse(at: number, reason: string): Error {
    this.stoppedAt = at;
    this.reason = reason;
    return STOPPED;
  }

  /** Whether it stopped at the end of the bytes, or at a character that they cut off. */
  get ranOut(): boolean {
    const characterBytes = Math.clz32(~(this.peek(this.stoppedAt) << 24));
    return this.stoppedAt >= this.length || (characterBytes <= 4 && this.stoppedAt + characterBytes > this.length);
  }

  /** Why it stopped. */
  explain(): string {
    const { bytes, stoppedAt, expected } = this;
    if (this.reason) return this.reason;
    if (stoppedAt >= this.length) return `expected ${expected}, but the input ends`;
    return `expected ${expected}${bytes[stoppedAt] === 0 ? '; if this is UTF-16, set charset' : ''}`;
  }

  private string(start: number): number {
    const { bytes, view, length } = this;
    let kind = Kind.Text;
    let at = start + 1;
    for (;;) {
      for (; at + 4 <= length; at += 4) {
        const word = view.getInt32(at, true);
        // A subtraction borrows into the high bit of a control character, a quote or a backslash.
        const borrows = (word - 0x20202020) | ((word ^ 0x22222222) - 0x01010101) | ((word ^ 0x5c5c5c5c) - 0x01010101);
        const found = borrows & ~word & 0x80808080;
        if (found === 0) continue;
        at += (31 - Math.clz32(found & -found)) >> 3;
        break;
      }
      if (at >= length) throw this.expect(length, 'a closing quote');
      const byte = bytes[at];
      if (byte === QUOTE) break;
      if (byte < 0x20) throw this.expect(at, 'a closing quote');
      if (byte === BACKSLASH) kind = Kind.EscapedText;
      at = byte === BACKSLASH ? this.escape(at + 1) : at + 1;
    }
    this.kind = kind;
    return at + 1;
  }

  private escape(at: number): number {
    const byte = this.peek(at);
    for (let index = 0; index < SIMPLE_ESCAPES.length; index++) if (byte === SIMPLE_ESCAPES[index]) return at + 1;
    if (byte !== 0x75) throw this.expect(at, 'one of " \\ / b f n r t u after a backslash');
    for (let next = at + 1; next <= at + 4; next++) {
      if (hexDigit(this.peek(next)) < 0) throw this.expect(next, 'four hexadecimal digits after \\u');
    }
    return at + 5;
  }

  private number(start: number): number {
    const first = this.bytes[start] === 0x2d ? start + 1 : start;
    const whole = this.peek(first) === 0x30 ? first + 1 : this.digits(first);
    let at = this.peek(whole) === 0x2e ? this.digits(whole + 1) : whole;
    const hasExponent = (this.peek(at) | 0x20) === 0x65;
    if (hasExponent) {
      const sign = this.peek(at + 1);
      at = this.digits(sign === 0x2b || sign === 0x2d ? at + 2 : at + 1);
    }
    this.kind = Kind.Number;
    if (!hasExponent && at - first <= EXACT_DIGITS) return at;
    const number = exactNumber(this.bytes.toString('latin1', start, at));
    if (typeof number === 'number') return at;
    if (!Number.isFinite(Number(number)) && at < this.length)
      throw this.refuse(start, 'the number is too large to be held');
    this.kind = Kind.LongNumber;
    return at;
  }

  private digits(start: number): number {
    let at = start;
    while (isDigit(this.peek(at))) at++;
    if (at === start) throw this.expect(at, 'a digit');
    return at;
  }

  private literal(at: number, word: string): number {
    for (let index = 1; index < word.length; index++) {
      if (this.peek(at + index) !== word.charCodeAt(index)) throw this.expect(at + index, word);
    }
    this.kind = Kind.Literal;
    return at + word.length;
  }

  private nested(start: number, depth: number): number {
    if (depth > MAX_DEPTH) throw this.refuse(start, `the record nests deeper than ${MAX_DEPTH} levels`);
    const close = this.bytes[start] === OPEN_MAP ? CLOSE_MAP : CLOSE_LIST;
    let kind = Kind.Nested;
    let at = this.space(start + 1);
    for (let hasNext = this.peek(at) !== close; hasNext;) {
      if (++this.nestedValues > this.maxValues)
        throw this.refuse(at, `the record is too large: ${tooManyValues(this.maxValues)}`);
      if (close === CLOSE_MAP) at = this.colon(this.name(at));
      at = this.space(this.value(at, depth));
      if (this.kind === Kind.LongNumber) kind = Kind.LongNumber;
      hasNext = this.peek(at) === COMMA;
      if (hasNext) at = this.space(at + 1);
    }
    if (this.peek(at) !== close) throw this.expect(at, close === CLOSE_MAP ? 'a comma or }' : 'a comma or ]');
    this.kind = kind;
    return at + 1;
  }
}

export function isDigit(byte: number): boolean {
  return byte >= 0x30 && byte <= 0x39;
}

/** -1 for any other byte. */
export function hexDigit(byte: number): number {
  if (isDigit(byte)) return byte - 0x30;
  const letter = byte | 0x20;
  return letter >= 0x61 && letter <= 0x66 ? letter - 0x57 : -1;
}
