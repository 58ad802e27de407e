import { parse, splitNumber } from 'lossless-json';
import { Decimal, type Value } from './value.js';

/** A double holds every number of this many digits exactly. */
export const EXACT_DIGITS = 15;
/** Enough to tell any two doubles apart, so C's `%.17g` prints that many. */
const DOUBLE_DIGITS = 17;

const POWERS_OF_TEN = Array.from({ length: EXACT_DIGITS + 1 }, (_, exponent) => Number(`1e${exponent}`));

/** Reads the usual number, such as `-12.5`, without making a string. NaN for any other spelling, or too many digits. */
export function plainNumber(bytes: Buffer, start: number, end: number, allowsFraction: boolean): number {
  if (start === end) return NaN;
  const first = bytes[start] === 0x2d ? start + 1 : start;
  if (first === end || end - first > EXACT_DIGITS) return NaN;
  let value = 0;
  let point = -1;
  for (let at = first; at < end; at++) {
    const digit = bytes[at] - 0x30;
    if (digit >= 0 && digit <= 9) value = value * 10 + digit;
    else if (digit === -2 && allowsFraction && point < 0 && at > first) point = at;
    else return NaN;
  }
  // Both operands are exact, so the division rounds as parsing does.
  if (point >= 0) value /= POWERS_OF_TEN[end - point - 1];
  return first > start ? -value : value;
}

// Numbers in JSON that a double would change.

/**
 * A number in JSON's grammar. It is a double if it is how programs print one. Otherwise a whole number is a bigint,
 * however it was written, and any other a `Decimal`.
 */
export function exactNumber(text: string): number | bigint | Decimal {
  const number = Number(text);
  const isSafe = Math.abs(number) <= Number.MAX_SAFE_INTEGER;
  if (isSafe && String(number) === text) return number;
  if (!Number.isFinite(number)) return new Decimal(text);
  const { sign, digits, exponent } = splitNumber(text);
  const printsAs = (precision?: number) => splitNumber(number.toExponential(precision)).digits === digits;
  if (isSafe ? printsAs() || printsAs(DOUBLE_DIGITS - 1) : /e/i.test(text) && printsAs()) return number;
  return digits.length > exponent + 1 ? new Decimal(text) : BigInt(sign + digits.padEnd(exponent + 1, '0'));
}

/** As `JSON.parse`, with `exactNumber` for each number. It is several times slower. */
export function parseExactJson(text: string): Value {
  return parse(text, null, { parseNumber: exactNumber, onDuplicateKey: ({ newValue }) => newValue }) as Value;
}
