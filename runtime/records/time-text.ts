// Times as ISO 8601 in UTC, with three fraction digits, or six where they are needed.
import { fractionOf } from './time.js';

/** The most that `putTime` writes. */
export const TIME_BYTES = 27;
const LETTER_Z = 0x5a << 24;

/** Dates as text, each in the slot of its day. The times of one record can lie on different days. */
const DATE_SLOTS = 256;
const DATE_BYTES = 12;
const cachedDays = new Float64Array(DATE_SLOTS).fill(NaN);
const cachedDates = new DataView(new ArrayBuffer(DATE_SLOTS * DATE_BYTES));

/** The digits of each number below 1000, as a little-endian word. */
const THREE_DIGITS = Int32Array.from(
  { length: 1000 },
  (_, number) => 0x303030 + Math.floor(number / 100) + ((Math.floor(number / 10) % 10) << 8) + ((number % 10) << 16),
);

/** Most times share their second with the one before: where it starts, and its text up to the dot. */
const lastSecond = Float64Array.of(NaN);
const lastSecondText = new DataView(new ArrayBuffer(24));

/** Returns where the text ends. */
export function putTime(view: DataView, at: number, micros: number): number {
  let past = micros - lastSecond[0];
  if (!(past >= 0 && past < 1e6)) past = enterSecond(micros);
  const fraction = past | 0;
  const milliseconds = (fraction / 1000) | 0;
  const rest = fraction - milliseconds * 1000;
  const head = lastSecondText.getFloat64(0, true);
  const middle = lastSecondText.getFloat64(8, true);
  const tail = lastSecondText.getInt32(16, true);
  view.setFloat64(at, head, true);
  view.setFloat64((at + 8) | 0, middle, true);
  view.setInt32((at + 16) | 0, tail, true);
  view.setInt32((at + 20) | 0, THREE_DIGITS[milliseconds] | LETTER_Z, true);
  if (rest === 0) return (at + 24) | 0;
  view.setInt32((at + 23) | 0, THREE_DIGITS[rest] | LETTER_Z, true);
  return (at + TIME_BYTES) | 0;
}

/** Returns the microseconds past the second. */
function enterSecond(micros: number): number {
  const second = Math.floor(micros / 1e6);
  const day = Math.floor(second / 86_400);
  const slot = day & (DATE_SLOTS - 1);
  const dateAt = slot * DATE_BYTES;
  if (day !== cachedDays[slot]) {
    cachedDays[slot] = day;
    Buffer.from(cachedDates.buffer).write(new Date(day * 86_400_000).toISOString(), dateAt, DATE_BYTES, 'latin1');
  }
  lastSecondText.setFloat64(0, cachedDates.getFloat64(dateAt, true), true);
  lastSecondText.setInt32(8, cachedDates.getInt32(dateAt + 8, true), true);
  const ofDay = (second - day * 86_400) | 0;
  lastSecondText.setInt32(11, twoDigitsThen((ofDay / 3600) | 0, 0x3a), true);
  lastSecondText.setInt32(14, twoDigitsThen(((ofDay / 60) | 0) % 60, 0x3a), true);
  lastSecondText.setInt32(17, twoDigitsThen(ofDay % 60, 0x2e), true);
  lastSecond[0] = Math.abs(micros) < Number.MAX_SAFE_INTEGER - 1e6 ? second * 1e6 : NaN;
  return fractionOf(micros, second);
}

function twoDigitsThen(value: number, separator: number): number {
  return (THREE_DIGITS[value] >> 8) | (separator << 16);
}

const text = Buffer.alloc(TIME_BYTES);
const textView = new DataView(text.buffer, text.byteOffset, TIME_BYTES);

/** A time in microseconds since 1970, as ISO 8601 text in UTC. */
export function formatTime(micros: number): string {
  return text.toString('latin1', 0, putTime(textView, 0, micros));
}
