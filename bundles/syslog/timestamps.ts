import { epochDay, isTime, type TimeZone } from 'keelson';
import { CAPITALS, COLON, COMMA, DIGITS, DOT, HYPHEN, PERCENT, PLUS, SLASH, SPACE, ZERO } from './ascii.js';
import { isDigit, skip, skipSpaces } from './ascii.js';

export const NO_MATCH = -1;
export const MONTHS = 'Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec'.split(' ');

const DAY = 86_400;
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
  /** The time of day that `clock` read, and the offset from UTC that followed it, or NaN. */
  private seconds = 0;
  private fraction = 0;
  private offset = NaN;
  /** The last date, which the next message most likely shares. */
  private dateKey = -1;
  private day = NaN;

  constructor(
    private readonly bytes: Buffer,
    private readonly zone: TimeZone,
    private readonly nowMs: number,
  ) {}

  /** `2025-03-14T09:26:53.007+01:00`, also with a space for the T, with slashes, or as `2025:03:14-09:26:53`. */
  numeric(start: number): number {
    const { bytes } = this;
    const year = twoDigits(bytes, start) * 100 + twoDigits(bytes, start + 2);
    const month = twoDigits(bytes, start + 5);
    const day = twoDigits(bytes, start + 8);
    const separator = bytes[start + 4];
    const joint = bytes[start + 10];
    if (year <= 0 || month < 0 || day < 0 || separator !== bytes[start + 7]) return NO_MATCH;
    if (separator !== HYPHEN && separator !== SLASH && separator !== COLON) return NO_MATCH;
    if ((joint | LOWER_CASE) !== LOWER_T && joint !== SPACE && joint !== HYPHEN) return NO_MATCH;
    const end = this.clock(start + 11);
    if (end === NO_MATCH) return NO_MATCH;
    return this.settle(year, month, day, Number.isNaN(this.offset) && joint === SPACE ? this.namedZone(end) : end);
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
    at = this.clock(skipSpaces(bytes, at));
    if (at === NO_MATCH) return NO_MATCH;
    if (Number.isNaN(this.offset)) at = this.namedZone(at);
    if (year === 0 && bytes[at] === SPACE && (year = yearAt(bytes, at + 1)) > 0) at += 5;
    return this.settle(year, month, day, at);
  }

  /** Seconds since 1970, as `1741944413.123456789`. */
  epoch(start: number): number {
    if (skip(this.bytes, start, DIGITS) !== start + 10) return NO_MATCH;
    const end = this.readFraction(start + 10);
    this.micros = Number(this.bytes.toString('latin1', start, start + 10)) * 1e6 + this.fraction;
    return end;
  }

  private clock(start: number): number {
    const { bytes } = this;
    // An hour below ten may have one digit.
    const at = bytes[start + 1] === COLON ? start - 1 : start;
    const hour = at < start ? (isDigit(bytes[start]) ? bytes[start] - ZERO : -1) : twoDigits(bytes, at);
    const minute = twoDigits(bytes, at + 3);
    const second = twoDigits(bytes, at + 6);
    if (bytes[at + 2] !== COLON || bytes[at + 5] !== COLON || (hour | minute | second) < 0) return NO_MATCH;
    if (hour > 23 || minute > 59 || second > 60) return NO_MATCH;
    this.seconds = hour * 3600 + minute * 60 + second;
    return this.numericZone(this.readFraction(at + 8));
  }

  private readFraction(start: number): number {
    const { bytes } = this;
    this.fraction = 0;
    if ((bytes[start] !== DOT && bytes[start] !== COMMA) || !isDigit(bytes[start + 1])) return start;
    let at = start + 1;
    let fraction = 0;
    for (let place = 0; place < 6; place++) fraction = fraction * 10 + (isDigit(bytes[at]) ? bytes[at++] - ZERO : 0);
    this.fraction = fraction;
    return skip(bytes, at, DIGITS);
  }

  /** `Z`, `+01:00`, `+0100`, `+01`, or ` +0100` after a space. */
  private numericZone(start: number): number {
    const { bytes } = this;
    if ((bytes[start] | LOWER_CASE) === LOWER_Z) {
      this.offset = 0;
      return start + 1;
    }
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

  /** A year of 0 stands for none. */
  private settle(year: number, month: number, day: number, end: number): number {
    const key = (year * 100 + month) * 100 + day;
    if (key !== this.dateKey) {
      this.dateKey = key;
      this.day = year > 0 ? epochDay(year, month, day) : this.nearestDay(month, day);
    }
    const local = this.day * DAY + this.seconds;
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
