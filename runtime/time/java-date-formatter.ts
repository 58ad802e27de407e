import { epochDay, fractionOf } from '../records/time.js';
import { MONTHS, WEEKDAYS, claimsUtc, dateTokens, type DateToken } from './java-date-pattern.js';
import { TimeZone } from './time-zone.js';

const DAY_MS = 86_400_000;

interface Moment {
  /** Its UTC fields show the zone's wall clock. */
  clock: Date;
  micros: number;
  offsetMinutes: number;
}

/**
 * Writes microseconds since 1970 to a `SimpleDateFormat` pattern, in a zone that defaults to the machine's. Names are
 * English, weeks are ISO 8601's, and `z` is written like `GMT+01:00`. It throws if the pattern makes no sense.
 */
export function dateFormatter(pattern: string, zoneName?: string): (micros: number) => string {
  const tokens = dateTokens(pattern);
  const zone = TimeZone.named(claimsUtc(tokens) ? 'UTC' : zoneName);
  return (micros) => {
    const second = Math.floor(micros / 1e6);
    const offset = zone.toLocal(second) - second;
    const clock = new Date((second + offset) * 1000);
    const moment = { clock, micros: fractionOf(micros, second), offsetMinutes: Math.trunc(offset / 60) };
    return tokens.map((token) => write(token, moment)).join('');
  };
}

function write({ letter, text }: DateToken, { clock, micros, offsetMinutes }: Moment): string {
  const { length } = text;
  const named = (name: string) => (length > 3 ? name : name.slice(0, 3));
  if (letter === '') return text;
  if (letter === 'G') return 'AD';
  if (letter === 'a') return clock.getUTCHours() < 12 ? 'AM' : 'PM';
  if (letter === 'E') return named(WEEKDAYS[weekdayOf(clock) - 1]);
  if (letter === 'M' && length > 2) return named(MONTHS[clock.getUTCMonth()]);
  if (letter === 'S') return padded(micros, 6).padEnd(length, '0').slice(0, length);
  if ('zZX'.includes(letter)) return writeOffset(letter, length, offsetMinutes);
  const number = NUMBERS[letter](clock);
  return padded(length === 2 && 'yY'.includes(letter) ? number % 100 : number, length);
}

const NUMBERS: Readonly<Record<string, (clock: Date) => number>> = {
  y: (clock) => clock.getUTCFullYear(),
  Y: (clock) => thursdayOf(clock).getUTCFullYear(),
  M: (clock) => clock.getUTCMonth() + 1,
  w: (clock) => Math.ceil(dayOfYear(thursdayOf(clock)) / 7),
  W: (clock) => Math.floor((clock.getUTCDate() - weekdayOf(clock) + 10) / 7),
  D: dayOfYear,
  d: (clock) => clock.getUTCDate(),
  F: (clock) => Math.ceil(clock.getUTCDate() / 7),
  u: weekdayOf,
  H: (clock) => clock.getUTCHours(),
  k: (clock) => clock.getUTCHours() || 24,
  K: (clock) => clock.getUTCHours() % 12,
  h: (clock) => clock.getUTCHours() % 12 || 12,
  m: (clock) => clock.getUTCMinutes(),
  s: (clock) => clock.getUTCSeconds(),
};

function weekdayOf(clock: Date): number {
  return clock.getUTCDay() || 7;
}

function dayOfYear(clock: Date): number {
  return Math.floor(clock.getTime() / DAY_MS) - epochDay(clock.getUTCFullYear(), 1, 1) + 1;
}

/** A week belongs to the year in which its Thursday lies. */
function thursdayOf(clock: Date): Date {
  return new Date(clock.getTime() + (4 - weekdayOf(clock)) * DAY_MS);
}

function writeOffset(letter: string, length: number, minutes: number): string {
  const hours = `${minutes < 0 ? '-' : '+'}${padded(Math.floor(Math.abs(minutes) / 60), 2)}`;
  const rest = padded(Math.abs(minutes) % 60, 2);
  if (letter === 'Z') return hours + rest;
  if (letter === 'z') return minutes === 0 ? 'UTC' : `GMT${hours}:${rest}`;
  if (minutes === 0) return 'Z';
  return length === 1 ? hours : length === 2 ? hours + rest : `${hours}:${rest}`;
}

function padded(number: number, length: number): string {
  return String(number).padStart(length, '0');
}
