// Times are microseconds since 1970 UTC, because syslog carries microseconds and a relay must keep them.

const EARLIEST = -62_167_219_200e6;
const LATEST = 253_402_300_800e6;

/** Whether ISO 8601 can write this time with a four-digit year. False for NaN. */
export function isTime(micros: number): boolean {
  return micros >= EARLIEST && micros < LATEST;
}

/** The microseconds past `second`. Beyond the year 2255 a double only holds the milliseconds exactly. */
export function fractionOf(micros: number, second: number): number {
  const fraction = Math.floor(micros - second * 1e6);
  return Math.abs(micros) <= Number.MAX_SAFE_INTEGER ? fraction : Math.min(Math.round(fraction / 1e3), 999) * 1e3;
}

/** Days since 1970-01-01, or NaN if the calendar has no such date. Months count from 1. */
export function epochDay(year: number, month: number, day: number): number {
  const leap = year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);
  const monthLength = month === 2 ? (leap ? 29 : 28) : 30 + ((month + (month >> 3)) & 1);
  if (!(month >= 1 && month <= 12 && day >= 1 && day <= monthLength)) return NaN;
  // Counting from March puts the leap day last.
  const years = month > 2 ? year : year - 1;
  const dayOfYear = Math.floor((153 * ((month + 9) % 12) + 2) / 5) + day - 1;
  const leapDays = Math.floor(years / 4) - Math.floor(years / 100) + Math.floor(years / 400);
  return years * 365 + leapDays + dayOfYear - 719_468;
}

const ISO_TIME = /^(\d{4})-(\d\d)-(\d\d)[T ](\d\d):(\d\d):(\d\d)(?:[.,](\d{1,9}))?(?:Z|([+-])(\d\d)(?::?(\d\d))?)$/i;

/** Reads ISO 8601 with a zone (`Z`, `+01:00` or `+0100`). NaN for anything else. */
export function parseTime(text: string): number {
  const parts = ISO_TIME.exec(text);
  if (!parts) return NaN;
  const [, year, month, day, hour, minute, second, fraction = '', sign, zoneHours = '0', zoneMinutes = '0'] = parts;
  if (+hour > 23 || +minute > 59 || +second > 60 || +zoneHours > 23 || +zoneMinutes > 59) return NaN;
  const offset = (sign === '-' ? -1 : 1) * (+zoneHours * 60 + +zoneMinutes);
  const minutes = (epochDay(+year, +month, +day) * 24 + +hour) * 60 + +minute - offset;
  const micros = (minutes * 60 + +second) * 1e6 + +fraction.padEnd(6, '0').slice(0, 6);
  return isTime(micros) ? micros : NaN;
}

const FORMATTED = Buffer.from('0000-00-00T00:00:00.');

/** Reads what `formatTime` writes, which is how times come from another container, without making a string. Else NaN. */
export function readFormattedTime(bytes: Uint8Array, start: number, end: number): number {
  const places = end - start - FORMATTED.length - 1;
  if ((places !== 3 && places !== 6) || bytes[end - 1] !== 0x5a) return NaN;
  for (let at = 4; at < FORMATTED.length; at += 3) if (bytes[start + at] !== FORMATTED[at]) return NaN;
  const day = epochDay(digitsAt(bytes, start, 4), digitsAt(bytes, start + 5, 2), digitsAt(bytes, start + 8, 2));
  const hour = digitsAt(bytes, start + 11, 2);
  const minute = digitsAt(bytes, start + 14, 2);
  const second = digitsAt(bytes, start + 17, 2);
  if (hour > 23 || minute > 59 || second > 59) return NaN;
  const fraction = digitsAt(bytes, start + FORMATTED.length, places) * (places === 3 ? 1e3 : 1);
  const micros = (((day * 24 + hour) * 60 + minute) * 60 + second) * 1e6 + fraction;
  return isTime(micros) ? micros : NaN;
}

function digitsAt(bytes: Uint8Array, start: number, count: number): number {
  let value = 0;
  for (let at = start; at < start + count; at++) {
    const digit = bytes[at] - 0x30;
    if (digit < 0 || digit > 9) return NaN;
    value = value * 10 + digit;
  }
  return value;
}
