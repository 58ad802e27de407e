import { isUtf8 } from 'node:buffer';
import { createRequire } from 'node:module';
import type Iconv from 'iconv-lite';
import { z } from 'zod';

let library: typeof Iconv | undefined;

/** Loaded at the first use, which a home that has only UTF-8 never makes. */
function iconv(): typeof Iconv {
  return (library ??= createRequire(import.meta.url)('iconv-lite') as typeof Iconv);
}

const UTF8 = /^utf-?8$/i;
/** The library knows these too, but a stream in one of them cannot be resumed at an offset. */
const STATEFUL = /^(utf-?7.*|unicode-?1-?1-?utf-?7|base64|hex)$/i;
const REPLACEMENT = Buffer.from('\ufffd');
const UTF8_MARK = Buffer.from('\ufeff');
const NO_BYTES = Buffer.alloc(0);
const SPELLINGS = Array.from({ length: 256 }, (_, byte) => `\\x${byte.toString(16).toUpperCase().padStart(2, '0')}`);
const LONGEST_CHARACTER = 4;

/** The key `charset`. */
export function charsetSetting() {
  return z
    .stringFormat('charset', (name) => UTF8.test(name) || (!STATEFUL.test(name) && iconv().encodingExists(name)), {
      error: 'expected a charset such as utf-8, utf-16, windows-1252, iso-8859-15 or shift_jis',
    })
    .default('utf-8')
    .describe('The character encoding of the text.');
}

const SIGNATURES: [start: Buffer, what: string, charset?: string][] = [
  [UTF8_MARK, 'UTF-8', 'utf-8'],
  [Buffer.from('fffe0000', 'hex'), 'UTF-32', 'utf-32le'],
  [Buffer.from('0000feff', 'hex'), 'UTF-32', 'utf-32be'],
  [Buffer.from('fffe', 'hex'), 'UTF-16', 'utf-16le'],
  [Buffer.from('feff', 'hex'), 'UTF-16', 'utf-16be'],
  [Buffer.from('1f8b08', 'hex'), 'compressed with gzip'],
  [Buffer.from('28b52ffd', 'hex'), 'compressed with zstd'],
  [Buffer.from('894c5a4f', 'hex'), 'compressed with LZO'],
  [Buffer.from('504b0304', 'hex'), 'a zip archive, or a workbook that must be saved as CSV'],
  [Buffer.from('d0cf11e0', 'hex'), 'a workbook that must be saved as CSV'],
];

/** One stream of text, cut anywhere, on its way to UTF-8. A byte order mark stays, as U+FEFF. */
export interface Utf8Stream {
  write(chunk: Buffer): Buffer;
  end(): Buffer;
}

/**
 * Converts between a charset and the UTF-8 that batches hold. For UTF-8 itself it copies nothing.
 *
 * It also holds the one policy for bytes that are not in the charset. A stream cannot be sent back, so it keeps them
 * as `read` spells them and flags the record. A whole file or request is refused. Either way the cause is `fault`.
 */
export class Charset {
  readonly isUtf8: boolean;
  /** How many bytes an ASCII character takes. */
  readonly unit: number;

  constructor(readonly name = 'utf-8') {
    this.isUtf8 = UTF8.test(name);
    this.unit = this.encode('\n').length;
  }

  get fault(): string {
    return `the text is not valid ${this.name}; set charset to what it is, such as ${this.isUtf8 ? 'windows-1252' : 'utf-8'}`;
  }

  /** One record as valid UTF-8 that loses nothing: each byte that belongs to no character becomes the text `\xE9`. */
  read(bytes: Buffer): { utf8: Buffer; isValid: boolean } {
    if (this.isUtf8) {
      const utf8 = spellOutStrayBytes(bytes);
      return { utf8, isValid: utf8 === bytes };
    }
    const whole = this.exactly(bytes);
    // A file in UTF-8 has been joined to this one.
    const isMarked = this.unit === 1 && UTF8_MARK.equals(bytes.subarray(0, UTF8_MARK.length));
    if (whole !== undefined) return { utf8: Buffer.from(whole), isValid: !isMarked };
    let text = '';
    for (let at = 0, length; at < bytes.length; at += length) {
      let character = this.unit === 1 && bytes[at] < 0x80 ? String.fromCharCode(bytes[at]) : undefined;
      for (length = character ? 1 : 0; !character && length < LONGEST_CHARACTER;)
        character = this.exactly(bytes.subarray(at, at + (length += this.unit)));
      if (!character) length = this.unit;
      text += character ?? Array.from(bytes.subarray(at, at + length), (byte) => SPELLINGS[byte]).join('');
    }
    return { utf8: Buffer.from(text), isValid: false };
  }

  toUtf8(): Utf8Stream {
    if (this.isUtf8) return { write: (chunk) => chunk, end: () => NO_BYTES };
    const decoder = iconv().getDecoder(this.name, { stripBOM: false });
    return { write: (chunk) => Buffer.from(decoder.write(chunk)), end: () => Buffer.from(decoder.end() ?? '') };
  }

  /** Why a stream that starts with these bytes, four or more if it has them, cannot be text in this charset. */
  objectionTo(start: Buffer): string | undefined {
    const found = SIGNATURES.find(([bytes]) => bytes[0] === start[0] && bytes.equals(start.subarray(0, bytes.length)));
    if (!found) return this.objectionToWidth(start);
    const [mark, what, charset] = found;
    if (!charset) return `this is not text: it is ${what}`;
    if (this.decode(mark) === '\ufeff') return undefined;
    return `the byte order mark says that this is ${what}, not ${this.name}; set charset = ${charset}`;
  }

  /** Whether these whole characters from `toUtf8` came from valid text. */
  wasValid(utf8: Buffer): boolean {
    return this.isUtf8 ? isUtf8(utf8) : /^(utf|ucs)/i.test(this.name) || !utf8.includes(REPLACEMENT);
  }

  /** How many bytes these whole characters from `toUtf8` had in the stream. */
  sourceLength(utf8: Buffer): number {
    return this.isUtf8 ? utf8.length : this.encode(utf8.toString()).length;
  }

  /** Adds no byte order mark. A character that the charset lacks becomes `?`. */
  encode(text: string): Buffer {
    return this.isUtf8 ? Buffer.from(text) : iconv().encode(text, this.name, { addBOM: false });
  }

  decode(bytes: Buffer): string {
    return this.isUtf8 ? bytes.toString() : iconv().decode(bytes, this.name, { stripBOM: false });
  }

  /** Nothing if some of the bytes belong to no character. */
  private exactly(bytes: Buffer): string | undefined {
    const text = this.decode(bytes);
    if (bytes.length % this.unit !== 0 || !text.isWellFormed()) return undefined;
    const canHoldReplacement = /^(utf|ucs|gb18030)/i.test(this.name);
    return !text.includes('\ufffd') || (canHoldReplacement && this.encode(text).equals(bytes)) ? text : undefined;
  }

  /** Without a mark, UTF-16 shows in every second byte: 0 for Latin, and 3 to 6 from Greek to Arabic. */
  private objectionToWidth(start: Buffer): string | undefined {
    const opening = start.toString('latin1', 0, 1024);
    if (this.unit > 1 && /^[\t\n\r -~]{8}/.test(opening) && opening.includes('\n') && !opening.includes('\0'))
      return `the text is not ${this.name}; set charset to what it is, such as utf-8`;
    const isHigh = (at: number) =>
      (start[at] === 0 || (this.unit === 1 && start[at] >= 3 && start[at] <= 6)) && start[at ^ 1] > 8;
    const order = isHigh(1) && isHigh(3) ? 'utf-16le' : isHigh(0) && isHigh(2) ? 'utf-16be' : undefined;
    const sample = start.subarray(0, 4);
    if (!order || this.decode(sample) === new Charset(order).decode(sample)) return undefined;
    return `the text is not ${this.name}; if this is UTF-16, set charset = ${order}`;
  }
}

/** `Charset.read` for a protocol whose text is always UTF-8. Valid bytes are returned as they are. */
export function spellOutStrayBytes(bytes: Buffer, within: 'text' | 'json' = 'text'): Buffer {
  if (isUtf8(bytes)) return bytes;
  const spelt = Buffer.allocUnsafe(5 * bytes.length);
  const escape = within === 'json' ? '\\' : '';
  let to = 0;
  for (let at = 0; at < bytes.length;) {
    const end = at + characterLength(bytes, at);
    if (end === at) to += spelt.write(escape + SPELLINGS[bytes[at++]], to, 'latin1');
    while (at < end) spelt[to++] = bytes[at++];
  }
  return spelt.subarray(0, to);
}

/** 0 if no UTF-8 character starts there. */
function characterLength(bytes: Buffer, at: number): number {
  const lead = bytes[at];
  if (lead < 0x80) return 1;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  for (let next = at + 1; next < at + length; next++) if ((bytes[next] & 0xc0) !== 0x80) return 0;
  // These four leads would allow overlong forms, surrogates, or codes past U+10FFFF.
  const least = lead === 0xe0 ? 0xa0 : lead === 0xf0 ? 0x90 : 0x80;
  const most = lead === 0xed ? 0x9f : lead === 0xf4 ? 0x8f : 0xbf;
  return bytes[at + 1] >= least && bytes[at + 1] <= most ? length : 0;
}
