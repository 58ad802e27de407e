// The pieces that timestamps are made of.
import { epochDay } from 'keelson/time';
import { COLON, HYPHEN, LOWER_CASE, SLASH, SPACE, ZERO } from '../ascii.js';

export const DAY = 86_400;
const LOWER_T = 0x74;

export const MONTHS = 'Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec'.split(' ');
export const MONTH_NUMBERS = new Map(MONTHS.map((name, index) => [threeLetters(Buffer.from(name), 0), index + 1]));
export const WEEKDAYS = new Set(
  'Mon Tue Wed Thu Fri Sat Sun'.split(' ').map((name) => threeLetters(Buffer.from(name), 0)),
);

/** `2025-03-14T09:26` in seconds since 1970, or NaN. */
export function numericMinute(bytes: Buffer, start: number): number {
  const separator = bytes[start + 4];
  const joint = bytes[start + 10];
  if ((separator !== HYPHEN && separator !== SLASH && separator !== COLON) || separator !== bytes[start + 7])
    return NaN;
  if ((joint | LOWER_CASE) !== LOWER_T && joint !== SPACE && joint !== HYPHEN) return NaN;
  const year = twoDigits(bytes, start) * 100 + twoDigits(bytes, start + 2);
  const clock = clockAt(bytes, twoDigits(bytes, start + 11), start + 13);
  if (year <= 0 || clock < 0) return NaN;
  return epochDay(year, twoDigits(bytes, start + 5), twoDigits(bytes, start + 8)) * DAY + clock;
}

/** An hour and the `:26` after it, in seconds, or -1. */
export function clockAt(bytes: Buffer, hour: number, colon: number): number {
  const minute = twoDigits(bytes, colon + 1);
  return bytes[colon] === COLON && hour >= 0 && hour <= 23 && minute >= 0 && minute <= 59
    ? hour * 3600 + minute * 60
    : -1;
}

/** Far below zero unless both are digits. */
export function twoDigits(bytes: Buffer, at: number): number {
  const tens = bytes[at] - ZERO;
  const ones = bytes[at + 1] - ZERO;
  return tens >= 0 && tens <= 9 && ones >= 0 && ones <= 9 ? tens * 10 + ones : -10_000;
}

/** A likely year that ends its word, or 0. */
export function yearAt(bytes: Buffer, at: number): number {
  const year = twoDigits(bytes, at) * 100 + twoDigits(bytes, at + 2);
  return year >= 1970 && year < 2100 && (bytes[at + 4] === SPACE || bytes[at + 4] === COLON) ? year : 0;
}

/** Three bytes as one number, in lower case if they are letters. */
export function threeLetters(bytes: Buffer, at: number): number {
  return (bytes[at] << 16) | (bytes[at + 1] << 8) | bytes[at + 2] | 0x202020;
}
