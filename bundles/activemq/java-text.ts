// ActiveMQ Classic passes the bytes of a text message between STOMP and Java as they are. But Java's are "modified
// UTF-8", in which a character outside the BMP is two surrogates of three bytes each.
import { isAscii, isUtf8 } from 'node:buffer';

const FOUR_BYTES = /[\xf0-\xf4][\x80-\xbf]{3}/g;
const SURROGATES = /\xed[\xa0-\xaf][\x80-\xbf]\xed[\xb0-\xbf][\x80-\xbf]|\xed[\xa0-\xbf][\x80-\xbf]/g;

/** The same JSON with such characters as escapes, which is the same text in both encodings. */
export function escapeForJava(json: Buffer): Buffer {
  if (isAscii(json) || ![0xf0, 0xf1, 0xf2, 0xf3, 0xf4].some((lead) => json.includes(lead))) return json;
  return replaceBytes(json, FOUR_BYTES, (bytes) => escaped(bytes.toString()));
}

/** JSON in either encoding as UTF-8. That has no place for half a pair, which becomes an escape. */
export function fromJava(json: Buffer): Buffer {
  if (isUtf8(json)) return json;
  return replaceBytes(json, SURROGATES, (bytes) => {
    const unitAt = (at: number) => String.fromCharCode(0xd000 | ((bytes[at + 1] & 0x3f) << 6) | (bytes[at + 2] & 0x3f));
    return bytes.length > 3 ? unitAt(0) + unitAt(3) : escaped(unitAt(0));
  });
}

function escaped(surrogates: string): string {
  return surrogates.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16)}`);
}

function replaceBytes(bytes: Buffer, pattern: RegExp, textFor: (found: Buffer) => string): Buffer {
  const replacement = (found: string) => Buffer.from(textFor(Buffer.from(found, 'latin1'))).toString('latin1');
  return Buffer.from(bytes.toString('latin1').replace(pattern, replacement), 'latin1');
}
