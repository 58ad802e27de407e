// Numbers in JSON that a double would change.
import { parse, splitNumber } from 'lossless-json';
import { Decimal, type Value } from './value.js';

/** Enough to tell any two doubles apart, so C's `%.17g` prints that many. */
const DOUBLE_DIGITS = 17;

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
