import { isIP } from 'node:net';
import { Decimal, isValueMap, toText, type Value } from 'keelson';
import type { Cell } from 'keelson/records';
import { formatTime } from 'keelson/time';
import type { TimeReader } from './times.js';

/** Why a value is not of its field's type. It reads on from "amount has a value …", and never quotes it. */
export class Misfit {
  constructor(readonly reason: string) {}
}

export type Converter = (value: Value) => Cell | Misfit;

/** How a file writes numbers and dates. */
export interface Spelling {
  /**
   * `either` takes both marks where that is clear. The default, `likely point`, takes `1.234` as it stands, but doubts
   * `1,234`.
   */
  decimal?: 'point' | 'comma' | 'either' | 'likely point';
  /** What to add to the message about a doubtful number. */
  decimalHint?: string;
  readTime: TimeReader;
}

export const INTEGER_BITS = { byte: 8, short: 16, int: 32, long: 64, bigint: 1024 };
const OTHER_TYPES = [
  'float',
  'double',
  'decimal',
  'string',
  'boolean',
  'date',
  'ipaddress',
  'bytearray',
  'list',
  'map',
  'any',
] as const;

export type TypeName = keyof typeof INTEGER_BITS | (typeof OTHER_TYPES)[number];
export const TYPE_NAMES = [...Object.keys(INTEGER_BITS), ...OTHER_TYPES] as readonly TypeName[];

export function isTypeName(name: string): name is TypeName {
  return (TYPE_NAMES as readonly string[]).includes(name);
}

export function isIntegerType(name: string): name is keyof typeof INTEGER_BITS {
  return Object.hasOwn(INTEGER_BITS, name);
}

const MAX_NUMBER_LENGTH = 400;
const NO_NUMBER = new Misfit('which is not a number');

/** Blank text is an absent cell in every type but `string` and `any`. */
export function converterFor(type: TypeName, spelling: Spelling): Converter {
  if (type === 'any') return (value) => value;
  if (type === 'string')
    return (value) =>
      typeof value === 'object' && !(value instanceof Decimal) ? new Misfit('which is not text') : toText(value);
  const convert = strictConverterFor(type, spelling);
  return (value) => {
    const trimmed = typeof value === 'string' ? value.trim() : value;
    return trimmed === '' ? undefined : convert(trimmed);
  };
}

function strictConverterFor(type: Exclude<TypeName, 'any' | 'string'>, spelling: Spelling): Converter {
  switch (type) {
    case 'float':
    case 'double':
      return (value) => (typeof value === 'number' ? value : toDouble(canonicalNumber(value, spelling)));
    case 'decimal':
      return (value) => canonicalNumber(value, spelling);
    case 'boolean':
      return toBoolean;
    case 'date':
      return (value) => {
        const time = spelling.readTime(toText(value));
        return time instanceof Misfit ? time : formatTime(time);
      };
    case 'ipaddress':
      return (value) =>
        typeof value === 'string' && isIP(value) !== 0 ? value : new Misfit('which is not an IP address');
    case 'bytearray':
      return toBytes;
    case 'list':
      return (value) => (Array.isArray(value) ? value : new Misfit('which is not a list'));
    case 'map':
      return (value) => (isValueMap(value) ? value : new Misfit('which is not a map'));
    default: {
      const limit = 2 ** (INTEGER_BITS[type] - 1);
      return (value) =>
        Number.isSafeInteger(value) && Math.abs(value as number) < limit ? value : toInteger(value, type, spelling);
    }
  }
}

/** A number as text with a decimal point and no grouping, from any usual spelling. */
function canonicalNumber(value: Value, { decimal = 'likely point', decimalHint = '' }: Spelling): string | Misfit {
  if (typeof value === 'number' || typeof value === 'bigint' || value instanceof Decimal) return String(value);
  if (typeof value !== 'string' || value.length > MAX_NUMBER_LENGTH) return NO_NUMBER;
  const text = value.replace(/^\u2212/, '-');
  const withPoint = decimal === 'comma' ? undefined : readWith(POINT_NUMBER, text);
  const withComma = decimal === 'point' ? undefined : readWith(COMMA_NUMBER, text);
  if (withPoint !== undefined && decimal === 'likely point' && !text.includes(',')) return withPoint;
  if (withPoint !== undefined && withComma !== undefined && withPoint !== withComma) {
    return new Misfit(`whose point or comma may set off decimals or thousands${decimalHint}`);
  }
  if (withPoint === undefined && withComma !== undefined && decimal === 'likely point') {
    return new Misfit(`which has a decimal comma${decimalHint}`);
  }
  return withPoint ?? withComma ?? NO_NUMBER;
}

/** Sign, whole part, fraction and exponent. Thousands may be grouped by the other mark, a blank or an apostrophe. */
const numberPattern = (mark: string, group: string) =>
  new RegExp(
    String.raw`^([+-]?)(\d*|[1-9]\d{0,2}(?:[${group} \u00a0\u202f'’]\d{3})+)(?:[${mark}](\d*))?(e[+-]?\d{1,4})?$`,
    'i',
  );
const POINT_NUMBER = numberPattern('.', ',');
const COMMA_NUMBER = numberPattern(',', '.');

function readWith(pattern: RegExp, text: string): string | undefined {
  const [, sign, whole = '', fraction = '', exponent = ''] = pattern.exec(text) ?? [];
  if (whole === '' && fraction === '') return undefined;
  return `${sign === '-' ? '-' : ''}${whole.replace(/\D/g, '') || '0'}${fraction && '.'}${fraction}${exponent}`;
}

function toDouble(text: string | Misfit): number | Misfit {
  if (text instanceof Misfit) return text;
  return Number.isFinite(Number(text)) ? Number(text) : new Misfit('which is too large');
}

function toInteger(value: Value, type: keyof typeof INTEGER_BITS, spelling: Spelling): Cell | Misfit {
  const text = canonicalNumber(value, spelling);
  if (text instanceof Misfit) return text;
  if (/e/i.test(text) || (typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER)) {
    return new Misfit('whose last digits were lost when it was written with an exponent or a fraction');
  }
  const [whole, fraction = ''] = text.split('.');
  if (/[1-9]/.test(fraction)) return new Misfit('which is not a whole number');
  const integer = BigInt(whole);
  return BigInt.asIntN(INTEGER_BITS[type], integer) === integer
    ? narrowed(integer)
    : new Misfit(`which is out of range for ${type}`);
}

function toBoolean(value: Value): boolean | Misfit {
  const text = toText(value);
  if (/^(true|t|yes|y|on|1)$/i.test(text)) return true;
  return /^(false|f|no|n|off|0)$/i.test(text) ? false : new Misfit('which is neither true nor false');
}

function toBytes(value: Value): Uint8Array | Misfit {
  const isBase64 = typeof value === 'string' && value.length % 4 === 0 && /^[a-z\d+/]*={0,2}$/i.test(value);
  return isBase64 ? Buffer.from(value, 'base64') : new Misfit('which is not base64');
}

/** An integer is a number wherever that is exact, and a bigint beyond. */
export function narrowed(integer: bigint): number | bigint {
  const number = Number(integer);
  return Number.isSafeInteger(number) ? number : integer;
}
