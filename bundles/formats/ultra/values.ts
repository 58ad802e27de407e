// Reads the content of one external field that is no nested record.
import { ByteWriter } from 'keelson';
import { Charset } from 'keelson/codec';
import { plainNumber, type Cell } from 'keelson/records';
import { EBCDIC, FROM_EBCDIC } from './ebcdic.js';
import { narrowed } from '../field-types.js';
import type { ExternalField } from './model.js';

/** The most bytes of a binary integer that a double always holds exactly. */
export const EXACT_BYTES = 6;
const MAX_NUMBER_BYTES = 128;
export const BCD_FILLER = 0xf;

/** A field whose place is clear, but whose content is not of its type. */
export class CorruptField extends Error {
  constructor(
    field: ExternalField,
    reason: string,
    /** For the error's excerpt, since its message goes to the log. */
    readonly value?: string,
  ) {
    super(`${field.name.text} ${reason}`);
  }
}

export function paddingOf({ padding, kind, charset }: ExternalField): number {
  return padding ?? (kind === 'text' ? (charset === EBCDIC ? 0x40 : 0x20) : kind === 'bcd' ? 0xff : 0);
}

/** Leading zeros can only stand before a number. */
export function isPaddedInFront(field: ExternalField): boolean {
  return field.alignment ? field.alignment === 'right' : field.padding === (field.charset === EBCDIC ? 0xf0 : 0x30);
}

/** Appends a text or BCD field as UTF-8, without its padding unless that is a number's leading zeros. */
export function putText(
  field: ExternalField,
  bytes: Buffer,
  from: number,
  to: number,
  out: ByteWriter,
  isNumber: boolean,
): void {
  if (field.kind === 'bcd') return putDigits(field, bytes, from, to, out);
  let start = from;
  let end = to;
  if (field.staticSize !== undefined || field.padding !== undefined) {
    const padding = paddingOf(field);
    if (!isPaddedInFront(field)) while (end > start && bytes[end - 1] === padding) end--;
    else if (!isNumber || field.padding === undefined || (padding & 0x3f) !== 0x30)
      while (start < end && bytes[start] === padding) start++;
  }
  if (field.charset !== 'latin1' && field.charset !== EBCDIC)
    return putInCharset(field, bytes.subarray(start, end), out);
  const isEbcdic = field.charset === EBCDIC;
  out.reserve(2 * (end - start));
  const target = out.bytes;
  let { position } = out;
  for (let at = start; at < end; at++) {
    const code = isEbcdic ? FROM_EBCDIC[bytes[at]] : bytes[at];
    if (code >= 0x80) target[position++] = 0xc0 | (code >> 6);
    target[position++] = code >= 0x80 ? 0x80 | (code & 0x3f) : code;
  }
  out.position = position;
}

function putInCharset(field: ExternalField, bytes: Buffer, out: ByteWriter): void {
  const charset = new Charset(field.charset);
  const utf8 = charset.isUtf8 ? bytes : Buffer.from(charset.decode(bytes));
  if (!charset.wasValid(utf8)) throw new CorruptField(field, `is not valid ${field.charset}`);
  out.append(utf8);
}

function putDigits(field: ExternalField, bytes: Buffer, start: number, end: number, out: ByteWriter): void {
  out.reserve(2 * (end - start));
  const target = out.bytes;
  const first = out.position;
  let position = first;
  let hasEnded = false;
  const firstShift = field.isLittleEndian ? 0 : 4;
  for (let half = 2 * start; half < 2 * end; half++) {
    const digit = (bytes[half >> 1] >> (half & 1 ? 4 - firstShift : firstShift)) & 0xf;
    if (digit === BCD_FILLER) hasEnded = position > first;
    else if (digit <= 9 && !hasEnded) target[position++] = 0x30 + digit;
    else throw new CorruptField(field, 'is not BCD', bytes.toString('hex', start, end));
  }
  out.position = position;
}

const scratch = new ByteWriter();

/** What the field holds by its own type. `isNumber` asks for the text of a number. */
export function readValue(field: ExternalField, bytes: Buffer, start: number, end: number, isNumber = false): Cell {
  if (field.kind === 'integer') return readInteger(field, bytes, start, end);
  if (field.kind === 'bytes') return Buffer.from(bytes.subarray(start, end));
  if (field.kind === 'float') return readFloat(field, bytes, start, end);
  scratch.clear();
  putText(field, bytes, start, end, scratch, isNumber || field.radix !== undefined);
  const { position: length } = scratch;
  const plain = field.radix === 10 || (isNumber && !field.radix) ? plainNumber(scratch.bytes, 0, length, false) : NaN;
  if (!Number.isNaN(plain)) return plain;
  const text = length === 1 ? String.fromCharCode(scratch.bytes[0]) : scratch.bytes.toString('utf8', 0, length);
  return field.radix ? parseInteger(field, text.trim()) : text;
}

function parseInteger(field: ExternalField, text: string): Cell {
  if (text === '') return undefined;
  const [, sign, digits] = (field.radix === 10 ? /^([+-]?)(\d+)$/ : /^([+-]?)([\da-f]+)$/i).exec(text) ?? [];
  if (!digits || digits.length > 2 * MAX_NUMBER_BYTES) {
    throw new CorruptField(field, `is not a whole number in base ${field.radix}`, text);
  }
  const magnitude = BigInt(field.radix === 10 ? digits : `0x${digits}`);
  return narrowed(sign === '-' ? -magnitude : magnitude);
}

function readInteger(field: ExternalField, bytes: Buffer, start: number, end: number): Cell {
  const size = end - start;
  if (size === 0) return undefined;
  if (size > MAX_NUMBER_BYTES) throw new CorruptField(field, `has more than ${MAX_NUMBER_BYTES} bytes`);
  const step = field.isLittleEndian ? -1 : 1;
  const first = field.isLittleEndian ? end - 1 : start;
  let value = field.isSigned ? (bytes[first] << 24) >> 24 : bytes[first];
  for (let index = 1; index < size; index++) value = value * 256 + bytes[first + step * index];
  if (size <= EXACT_BYTES || Math.abs(value) < 2 ** 52) return value;
  let exact = 0n;
  for (let index = 0; index < size; index++) exact = (exact << 8n) | BigInt(bytes[first + step * index]);
  return narrowed(field.isSigned ? BigInt.asIntN(8 * size, exact) : exact);
}

function readFloat(field: ExternalField, bytes: Buffer, start: number, end: number): number {
  const { isLittleEndian } = field;
  let value: number;
  if (end - start === 4) value = isLittleEndian ? bytes.readFloatLE(start) : bytes.readFloatBE(start);
  else value = isLittleEndian ? bytes.readDoubleLE(start) : bytes.readDoubleBE(start);
  if (Number.isFinite(value)) return value;
  throw new CorruptField(field, 'is not a finite number');
}
