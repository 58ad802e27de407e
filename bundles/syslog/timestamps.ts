import { epochDay, isTime, type TimeZone } from 'keelson';
import { CAPITALS, COLON, COMMA, DIGITS, DOT, HYPHEN, PERCENT, PLUS, SLASH, SPACE, ZERO } from './ascii.js';
import { isDigit, skip, skipSpaces } from './ascii.js';

export const NO_MATCH = -1;
export const MONTHS = 'Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec'.split(' ');

const DAY = 86_400;
const PLACE_VALUES = Int32Array.of(100_000, 10_000, 1000, 100, 10, 1);
const LOWER_CASE = 0x20;
const LOWER_T = 0x74;
const LOWER_Z = 0x7a;
const MONTH_NUMBERS = new Map(MONTHS.map((name, index) => [threeLetters(Buffer.from(name), 0), index + 1]));
const WEEKDAYS = new Set('Mon Tue Wed Thu Fri Sat Sun'.split(' ').map((name) => threeLetters(Buffer.from(name), 0)));

/** Hours ahead of UTC. NaN marks a name that several zones share, which leaves the choice to `time.zone`. */
// prettier-ignore
const ZONE_HOURS = new Map(Object.entries({
  UTC: 0, GMT: 0, WET: 0, WEST: 1, CET: 1, CEST: 2, MET: 1, MEST: 2, MEZ: 1, MESZ: 2, EET: 2, EEST: 3, MSK: 3,
  SAST: 2, SGT: 8, HKT: 8, AWST: 8, JST: 9, KST: 9, ACST: 9.5, AEST: 10, AEDT: 11, NZST: 12, NZDT: 13,
  BRT: -3, EDT: -4, EST: -5, CDT: -5, MDT: -6, MST: -7, PDT: -7, PST: -8, AKDT: -8, AKST: -9, HST: -10,
  AST: NaN, BST: NaN, CST: NaN, GST: NaN, IST: NaN,
}));

/**
 * Reads the timestamps that devices write. Each method returns where the timestamp ends, or `NO_MATCH`, and leaves its
 * value in `micros`.
 */
export class Timestamps {
  micros = NaN;
  /** What `readSeconds` found. The offset from UTC is NaN if the time names none. */
  private second = 0;
  private fraction = 0;
  private offset = NaN;
  /** Most messages share the minute of the one before: its sixteen bytes as two numbers, and its local time. */
  private minuteHead = NaN;
  private minuteTail = NaN;
  private minute = NaN;
  /** The same for the day of a worded date. */
  private dateKey = -1;
  private day = NaN;

  constructor(
    private readonly bytes: Buffer,
    private readonly view: DataView,
    private readonly zone: TimeZone,
    private readonly nowMs: number,
  ) {}

  /** `2025-03-14T09:26:53.007+01:00`, also with a space for the T, with slashes, or as `2025:03:14-09:26:53`. */
  numeric(start: number): number {
    const head = this.view.getFloat64(start, true);
    const tail = this.view.getFloat64(start + 8, true);
    if (head !== this.minuteHead || tail !== this.minuteTail) {
      const minute = numericMinute(this.bytes, start);
      if (Number.isNaN(minute)) return NO_MATCH;
      this.minuteHead = head;
      this.minuteTail = tail;
      this.minute = minute;
    }
    const end = this.readSeconds(start + 16);
    if (end === NO_MATCH) return NO_MATCH;
    const mayNameZone = Number.isNaN(this.offset) && this.bytes[start + 10] === SPACE;
    return this.settle(this.minute, mayNameZone ? this.namedZone(end) : end);
  }

  /** `Mar 14 09:26:53`, with a weekday, a fraction, a zone, and a year in any of its three usual places. */
  worded(start: number): number {
    const { bytes } = this;
    let year = yearAt(bytes, start);
    let at = year > 0 ? start + 5 : start;
    let month = MONTH_NUMBERS.get(threeLetters(bytes, at));
    if (month === undefined && bytes[at + 3] === SPACE && WEEKDAYS.has(threeLetters(bytes, at))) {
      month = MONTH_NUMBERS.get(threeLetters(bytes, (at += 4)));
    }
    if (month === undefined || bytes[at + 3] !== SPACE) return NO_MATCH;
    at = skipSpaces(bytes, at + 4);
    if (!isDigit(bytes[at])) return NO_MATCH;
    let day = bytes[at++] - ZERO;
    if (isDigit(bytes[at])) day = day * 10 + bytes[at++] - ZERO;
    if (bytes[at++] !== SPACE) return NO_MATCH;
    if (year === 0 && (year = yearAt(bytes, at)) > 0) at += 5;
    at = skipSpaces(bytes, at);
    // An hour below ten may have one digit.
    const short = isDigit(bytes[at]) && bytes[at + 1] === COLON;
    const clock = clockAt(bytes, short ? bytes[at] - ZERO : twoDigits(bytes, at), (at += short ? 1 : 2));
    at = clock < 0 ? NO_MATCH : this.readSeconds(at + 3);
    if (at === NO_MATCH) return NO_MATCH;
    if (Number.isNaN(this.offset)) at = this.namedZone(at);
    if (year === 0 && bytes[at] === SPACE && (year = yearAt(bytes, at + 1)) > 0) at += 5;
    const key = (year * 100 + month) * 100 + day;
    if (key !== this.dateKey) this.day = year > 0 ? epochDay(year, month, day) : this.nearestDay(month, day);
    this.dateKey = key;
    return this.settle(this.day * DAY + clock, at);
  }

  /** Seconds since 1970, as `1741944413.123456789`. */
  epoch(start: number): number {
    if (skip(this.bytes, start, DIGITS) !== start + 10) return NO_MATCH;
    const end = this.readFraction(start + 10);
    this.micros = Number(this.bytes.toString('latin1', start, start + 10)) * 1e6 + this.fraction;
    return end;
  }

  /** `:53.007Z` */
  private readSeconds(start: number): number {
    const { bytes } = this;
    const second = twoDigits(bytes, start + 1);
    if (bytes[start] !== COLON || second < 0 || second > 60) return NO_MATCH;
    this.second = second;
    const end = this.readFraction(start + 3);
    if ((bytes[end] | LOWER_CASE) !== LOWER_Z) return this.numericZone(end);
    this.offset = 0;
    return end + 1;
  }

  private readFraction(start: number): number {
    const { bytes } = this;
    this.fraction = 0;
    if (bytes[start] !== DOT && bytes[start] !== COMMA) return start;
    let at = start + 1;
    let fraction = 0;
    for (let digit; (digit = bytes[at] - ZERO) >= 0 && digit <= 9; at++) {
      if (at - start <= PLACE_VALUES.length) fraction += digit * PLACE_VALUES[at - start - 1];
    }
    this.fraction = fraction;
    return at === start + 1 ? start : at;
  }

  /** `+01:00`, `+0100`, `+01`, or ` +0100` after a space. */
  private numericZone(start: number): number {
    const { bytes } = this;
    this.offset = NaN;
    const at = bytes[start] === SPACE ? start + 1 : start;
    if (bytes[at] !== PLUS && bytes[at] !== HYPHEN) return start;
    const hours = twoDigits(bytes, at + 1);
    if (hours < 0 || hours > 23) return start;
    const minutesAt = bytes[at + 3] === COLON ? at + 4 : at + 3;
    const minutes = twoDigits(bytes, minutesAt);
    if (minutes > 59 || (minutes < 0 && at > start)) return start;
    this.offset = (bytes[at] === PLUS ? 60 : -60) * (hours * 60 + Math.max(minutes, 0));
    return minutes < 0 ? at + 3 : minutesAt + 2;
  }

  /** A known name, or whatever name a Cisco device puts before its `: %`. */
  private namedZone(start: number): number {
    const { bytes } = this;
    const end = bytes[start] === SPACE ? skip(bytes, start + 1, CAPITALS) : start;
    if (end - start < 4 || end - start > 6 || (bytes[end] !== SPACE && bytes[end] !== COLON)) return start;
    const hours = ZONE_HOURS.get(bytes.toString('latin1', start + 1, end));
    const isCisco = bytes[end] === COLON && bytes[end + 1] === SPACE && bytes[end + 2] === PERCENT;
    if (hours === undefined && !isCisco) return start;
    this.offset = (hours ?? NaN) * 3600;
    return end;
  }

  /** `minute` is the local time without its seconds. */
  private settle(minute: number, end: number): number {
    const local = minute + this.second;
    this.micros = (Number.isNaN(this.offset) ? this.zone.toUtc(local) : local - this.offset) * 1e6 + this.fraction;
    return isTime(this.micros) ? end : NO_MATCH;
  }

  /** Four years each way always hold a 29 February. */
  private nearestDay(month: number, day: number): number {
    const today = this.zone.toLocal(Math.floor(this.nowMs / 1000)) / DAY;
    const thisYear = new Date(this.nowMs).getUTCFullYear();
    let nearest = NaN;
    for (let year = thisYear - 4; year <= thisYear + 4; year++) {
      const candidate = epochDay(year, month, day);
      if (Number.isNaN(nearest) || Math.abs(candidate - today) < Math.abs(nearest - today)) nearest = candidate;
    }
    return nearest;
  }
}

/** `2025-03-14T09:26` in seconds since 1970, or NaN. */
function numericMinute(bytes: Buffer, start: number): number {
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
function clockAt(bytes: Buffer, hour: number, colon: number): number {
  const minute = twoDigits(bytes, colon + 1);
  return bytes[colon] === COLON && hour >= 0 && hour <= 23 && minute >= 0 && minute <= 59
    ? hour * 3600 + minute * 60
    : -1;
}

/** Far below zero unless both are digits. */
function twoDigits(bytes: Buffer, at: number): number {
  const tens = bytes[at] - ZERO;
  const ones = bytes[at + 1] - ZERO;
  return tens >= 0 && tens <= 9 && ones >= 0 && ones <= 9 ? tens * 10 + ones : -10_000;
}

/** A likely year that ends its word, or 0. */
function yearAt(bytes: Buffer, at: number): number {
  const year = twoDigits(bytes, at) * 100 + twoDigits(bytes, at + 2);
  return year >= 1970 && year < 2100 && (bytes[at + 4] === SPACE || bytes[at + 4] === COLON) ? year : 0;
}

/** Three bytes as one number, in lower case if they are letters. */
function threeLetters(bytes: Buffer, at: number): number {
  return (bytes[at] << 16) | (bytes[at + 1] << 8) | bytes[at + 2] | 0x202020;
}
