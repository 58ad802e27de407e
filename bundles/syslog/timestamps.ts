import { epochDay, isTime, type TimeZone } from 'keelson';
import { CAPITALS, COLON, COMMA, DIGITS, DOT, HYPHEN, PERCENT, PLUS, SPACE, ZERO } from './ascii.js';
import { LOWER_CASE, isDigit, skip, skipSpaces } from './ascii.js';
import { DAY, MONTH_NUMBERS, WEEKDAYS, ZONE_HOURS } from './date-parts.js';
import { clockAt, numericMinute, threeLetters, twoDigits, yearAt } from './date-parts.js';

export const NO_MATCH = -1;

const PLACE_VALUES = Int32Array.of(100_000, 10_000, 1000, 100, 10, 1);
const USUAL_WORDED_MINUTE = 'Mar 14 09:26'.length;
const LOWER_Z = 0x7a;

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
  /** The same for a worded time, whose year may still follow. A year of 0 stands for none. */
  private wordedHead = NaN;
  private wordedTail = 0;
  private date = { year: 0, month: 0, day: 0, clock: 0 };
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
    const { bytes, view } = this;
    const head = view.getFloat64(start, true);
    const tail = view.getInt32(start + 8, true);
    let at = start + USUAL_WORDED_MINUTE;
    if (head !== this.wordedHead || tail !== this.wordedTail) {
      at = this.readWordedMinute(start);
      if (at === NO_MATCH) return NO_MATCH;
      this.wordedHead = at === start + USUAL_WORDED_MINUTE ? head : NaN;
      this.wordedTail = tail;
    }
    at = this.readSeconds(at);
    if (at === NO_MATCH) return NO_MATCH;
    if (Number.isNaN(this.offset)) at = this.namedZone(at);
    const { date } = this;
    let { year } = date;
    if (year === 0 && bytes[at] === SPACE && (year = yearAt(bytes, at + 1)) > 0) at += 5;
    const key = (year * 100 + date.month) * 100 + date.day;
    if (key !== this.dateKey)
      this.day = year > 0 ? epochDay(year, date.month, date.day) : this.nearestDay(date.month, date.day);
    this.dateKey = key;
    return this.settle(this.day * DAY + date.clock, at);
  }

  /** Seconds since 1970, as `1741944413.123456789`. */
  epoch(start: number): number {
    if (skip(this.bytes, start, DIGITS) !== start + 10) return NO_MATCH;
    const end = this.readFraction(start + 10);
    this.micros = Number(this.bytes.toString('latin1', start, start + 10)) * 1e6 + this.fraction;
    return end;
  }

  private readWordedMinute(start: number): number {
    const { bytes } = this;
    let year = yearAt(bytes, start);
    let at = year > 0 ? start + 5 : start;
    if (bytes[at + 3] !== SPACE) return NO_MATCH;
    if (WEEKDAYS.has(threeLetters(bytes, at))) at += 4;
    const month = MONTH_NUMBERS.get(threeLetters(bytes, at));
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
    const colon = short ? at + 1 : at + 2;
    const clock = clockAt(bytes, short ? bytes[at] - ZERO : twoDigits(bytes, at), colon);
    if (clock < 0) return NO_MATCH;
    this.date = { year, month, day, clock };
    return colon + 3;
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
