// Writes the content of one external field that is no nested record.
import { isIPv4, isIPv6 } from 'node:net';
import { Decimal, toText, type ByteWriter, type Value } from 'keelson';
import { Charset } from 'keelson/codec';
import { EBCDIC, toEbcdicByte } from './ebcdic.js';
import { encodeExactly } from '../rows.js';
import type { ExternalField } from './model.js';
import { BCD_FILLER, EXACT_BYTES, isPaddedInFront } from './values.js';

/** `size` is -1 if the field has no fixed one. What is written may be shorter or longer; the caller pads or refuses it. */
export function writeContent(field: ExternalField, value: Value | undefined, size: number, out: ByteWriter): void {
  if (field.kind === 'integer') return writeInteger(field, wholeNumber(field, value ?? 0), size, out);
  if (field.kind === 'float') return writeFloat(field, value ?? 0, out);
  if (value === undefined) return;
  if (field.kind === 'bytes') return out.append(bytesOf(field, value));
  if (typeof value === 'object') throw misfit(field, 'which is not text');
  const text = field.radix ? wholeNumber(field, value).toString(field.radix).toUpperCase() : toText(value);
  if (field.kind === 'bcd')
    return writeDigits(field, text, typeof value !== 'string' || field.radix ? 2 * size : 0, out);
  const isZeroPadded = isPaddedInFront(field) && field.padding !== undefined && (field.padding & 0x3f) === 0x30;
  writeText(field, isZeroPadded && /^-\d/.test(text) ? `-${text.slice(1).padStart(size - 1, '0')}` : text, out);
}

/** An IP address as the bytes or the integer that the field holds. */
export function addressValue(field: ExternalField, value: Value): Value {
  const text = toText(value);
  if (!isIPv4(text) && !isIPv6(text)) throw misfit(field, 'which is not an IP address');
  const groupsOf = (part = '') => (part === '' ? [] : part.split(':').map((group) => group.padStart(4, '0')));
  const [head, tail] = isIPv4(text) ? [] : new URL(`http://[${text}]`).hostname.slice(1, -1).split('::').map(groupsOf);
  const hex = head
    ?.join('')
    .padEnd(32 - 4 * (tail?.length ?? 0), '0')
    .concat(...(tail ?? []));
  const bytes = hex ? Buffer.from(hex, 'hex') : Buffer.from(text.split('.').map(Number));
  if (bytes.length !== (field.staticSize ?? bytes.length))
    throw misfit(field, `which has not ${field.staticSize} bytes`);
  return field.kind === 'bytes' ? bytes : BigInt(`0x${bytes.toString('hex')}`);
}

function misfit(field: ExternalField, reason: string): Error {
  return new Error(`${field.name.text} has a value ${reason}`);
}

function wholeNumber(field: ExternalField, value: Value): number | bigint {
  if (typeof value === 'bigint' || Number.isSafeInteger(value)) return value as number | bigint;
  if (typeof value === 'boolean') return Number(value);
  if (typeof value === 'string' && /^[+-]?\d{1,300}$/.test(value)) return BigInt(value);
  throw misfit(field, 'which is not a whole number');
}

function writeInteger(field: ExternalField, value: number | bigint, fixedSize: number, out: ByteWriter): void {
  const sizeNeeded = () =>
    Math.ceil(((value < 0 ? ~BigInt(value) : value).toString(2).length + Number(field.isSigned)) / 8);
  const size = fixedSize < 0 ? sizeNeeded() : fixedSize;
  const bound = 2 ** (8 * size - Number(field.isSigned));
  if (value >= bound || value < (field.isSigned ? -bound : 0)) {
    throw misfit(field, `which is out of range for ${size} ${field.isSigned ? 'signed' : 'unsigned'} bytes`);
  }
  out.reserve(size);
  const step = field.isLittleEndian ? 1 : -1;
  let at = field.isLittleEndian ? out.position : out.position + size - 1;
  if (typeof value === 'number' || size <= EXACT_BYTES) {
    for (let rest = Number(value), left = size; left > 0; left--, at += step, rest = Math.floor(rest / 256))
      out.bytes[at] = rest;
  } else {
    for (let rest = value, left = size; left > 0; left--, at += step, rest >>= 8n) out.bytes[at] = Number(rest & 0xffn);
  }
  out.position += size;
}

function writeFloat(field: ExternalField, value: Value, out: ByteWriter): void {
  const isOther = typeof value === 'object' && !(value instanceof Decimal);
  const number = isOther || (typeof value === 'string' && value.trim() === '') ? NaN : Number(value);
  const isSingle = field.staticSize === 4;
  if (!Number.isFinite(isSingle ? Math.fround(number) : number)) throw misfit(field, 'which is no number that fits');
  out.reserve(8);
  if (isSingle) out.view.setFloat32(out.position, number, field.isLittleEndian);
  else out.view.setFloat64(out.position, number, field.isLittleEndian);
  out.position += isSingle ? 4 : 8;
}

/** Bytes that went through JSON or CSV are base64 text. */
function bytesOf(field: ExternalField, value: Value): Uint8Array {
  if (value instanceof Uint8Array) return value;
  const bytes = typeof value === 'string' ? Buffer.from(value, 'base64') : undefined;
  if (bytes?.toString('base64') === value) return bytes!;
  throw misfit(field, 'which is neither bytes nor base64');
}

/** A number is filled up with zeros, to `minDigits`. Text is filled with F, since a zero would change a phone number. */
function writeDigits(field: ExternalField, text: string, minDigits: number, out: ByteWriter): void {
  if (!/^\d*$/.test(text)) throw misfit(field, 'which is not only digits');
  const digits = text.padStart(minDigits, '0');
  const digitAt = (index: number) =>
    index >= 0 && index < digits.length ? digits.charCodeAt(index) - 0x30 : BCD_FILLER;
  for (let index = isPaddedInFront(field) ? -(digits.length % 2) : 0; index < digits.length; index += 2) {
    const [first, second] = [digitAt(index), digitAt(index + 1)];
    out.byte(field.isLittleEndian ? (second << 4) | first : (first << 4) | second);
  }
}

function writeText(field: ExternalField, text: string, out: ByteWriter): void {
  if (field.charset !== 'latin1' && field.charset !== EBCDIC)
    return out.append(encodeExactly(new Charset(field.charset), text));
  out.reserve(text.length);
  const { bytes, position } = out;
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code > 0xff) throw misfit(field, 'which needs a character_encoding such as "UTF-8"');
    bytes[position + index] = field.charset === EBCDIC ? toEbcdicByte(code) : code;
  }
  out.position += text.length;
}
