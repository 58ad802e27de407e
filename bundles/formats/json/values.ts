// Turns stretches of JSON that were already checked into cells.
import type { Value } from 'keelson';
import { parseExactJson, plainNumber } from 'keelson/records';
import { BACKSLASH, Kind, hexDigit } from './syntax.js';

const UNESCAPED = new Uint8Array(128);
for (const [index, letter] of Buffer.from('"\\/bfnrt').entries())
  UNESCAPED[letter] = '"\\/\b\f\n\r\t'.charCodeAt(index);

export function valueAt(bytes: Buffer, kind: Kind, start: number, end: number): Value {
  switch (kind) {
    case Kind.Text:
      return bytes.toString('utf8', start + 1, end - 1);
    case Kind.Number:
      return numberAt(bytes, start, end);
    case Kind.Decimal:
      return bytes.toString('latin1', start, end);
    case Kind.Literal:
      return bytes[start] === 0x6e ? null : bytes[start] === 0x74;
    case Kind.EscapedText:
    case Kind.Nested:
      return JSON.parse(bytes.toString('utf8', start, end)) as Value;
    case Kind.LongNumber:
      return parseExactJson(bytes.toString('utf8', start, end));
  }
}

export function numberAt(bytes: Buffer, start: number, end: number): number {
  const number = plainNumber(bytes, start, end, true);
  return Number.isNaN(number) ? Number(bytes.toString('latin1', start, end)) : number;
}

/** Resolves the escapes of a string where it lies, and returns its new end: -1 if it has half a surrogate pair. */
export function unescapeInPlace(bytes: Buffer, start: number, end: number): number {
  let to = start;
  for (let at = start; at < end;) {
    const byte = bytes[at++];
    if (byte !== BACKSLASH) bytes[to++] = byte;
    else if (bytes[at] !== 0x75) bytes[to++] = UNESCAPED[bytes[at++]];
    else {
      let code = codeUnitAt(bytes, at + 1);
      at += 5;
      if (code >= 0xd800 && code <= 0xdfff) {
        const low = at < end && bytes[at] === BACKSLASH && bytes[at + 1] === 0x75 ? codeUnitAt(bytes, at + 2) : 0;
        if (code >= 0xdc00 || low < 0xdc00 || low > 0xdfff) return -1;
        code = 0x10000 + ((code - 0xd800) << 10) + low - 0xdc00;
        at += 6;
      }
      to = putUtf8(bytes, to, code);
    }
  }
  return to;
}

function codeUnitAt(bytes: Buffer, start: number): number {
  let code = 0;
  for (let at = start; at < start + 4; at++) code = (code << 4) | hexDigit(bytes[at]);
  return code;
}

function putUtf8(bytes: Buffer, at: number, code: number): number {
  const following = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  bytes[at] = following === 0 ? code : (0xff80 >> following) | (code >> (6 * following));
  for (let index = 1; index <= following; index++)
    bytes[at + index] = 0x80 | ((code >> (6 * (following - index))) & 0x3f);
  return at + following + 1;
}
