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
const NO_BYTES = Buffer.alloc(0);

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
  [Buffer.from('efbbbf', 'hex'), 'UTF-8', 'utf-8'],
  [Buffer.from('fffe0000', 'hex'), 'UTF-32', 'utf-32le'],
  [Buffer.from('0000feff', 'hex'), 'UTF-32', 'utf-32be'],
  [Buffer.from('fffe', 'hex'), 'UTF-16', 'utf-16le'],
  [Buffer.from('feff', 'hex'), 'UTF-16', 'utf-16be'],
  [Buffer.from('1f8b08', 'hex'), 'compressed with gzip'],
  [Buffer.from('894c5a4f', 'hex'), 'compressed with LZO'],
  [Buffer.from('504b0304', 'hex'), 'a zip archive, or a workbook that must be saved as CSV'],
  [Buffer.from('d0cf11e0', 'hex'), 'a workbook that must be saved as CSV'],
];

/** One stream of text, cut anywhere, on its way to UTF-8. A byte order mark stays, as U+FEFF. */
export interface Utf8Stream {
  write(chunk: Buffer): Buffer;
  end(): Buffer;
}

/** Converts between a charset and the UTF-8 that batches hold. For UTF-8 itself it copies nothing. */
export class Charset {
  readonly isUtf8: boolean;

  constructor(readonly name = 'utf-8') {
    this.isUtf8 = UTF8.test(name);
  }

  toUtf8(): Utf8Stream {
    if (this.isUtf8) return { write: (chunk) => chunk, end: () => NO_BYTES };
    const decoder = iconv().getDecoder(this.name, { stripBOM: false });
    return { write: (chunk) => Buffer.from(decoder.write(chunk)), end: () => Buffer.from(decoder.end() ?? '') };
  }

  /** Why a stream that starts with these bytes, four or more if it has them, cannot be text in this charset. */
  objectionTo(start: Buffer): string | undefined {
    const found = SIGNATURES.find(([bytes]) => bytes[0] === start[0] && bytes.equals(start.subarray(0, bytes.length)));
    if (!found) return undefined;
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
}
