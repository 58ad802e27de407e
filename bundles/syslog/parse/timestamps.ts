import { epochDay, isTime, latestDay, zoneOffsets, type Clock, type TimeZone } from 'keelson/time';
import {
  CAPITALS,
  COLON,
  COMMA,
  DIGITS,
  DOT,
  HYPHEN,
  LOWER_CASE,
  PERCENT,
  PLUS,
  SLASH,
  SPACE,
  ZERO,
  byteClass,
  isDigit,
  skip,
  skipSpaces,
} from '../ascii.js';

const DAY = 86_400;
const LOWER_T = 0x74;
export const NO_MATCH = -1;

// The pieces that timestamps are made of.

export const MONTHS = 'Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec'.split(' ');
const MONTH_NUMBERS = new Map(MONTHS.map((name, index) => [threeLetters(Buffer.from(name), 0), index + 1]));
const WEEKDAYS = new Set('Mon Tue Wed Thu Fri Sat Sun'.split(' ').map((name) => threeLetters(Buffer.from(name), 0)));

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

const PLACE_VALUES = Int32Array.of(100_000, 10_000, 1000, 100, 10, 1);
const USUAL_WORDED_MINUTE = 'Mar 14 09:26'.length;
const LOWER_Z = 0x7a;
const ADDRESS_BYTES = byteClass(/[\da-fA-F:]/);
const OFFSET_AFTER_NAME = /^(?:GMT|UTC?)[+-]\d{1,4}(?::\d\d)?/;
/** These zones are also words that people name hosts after, and it is a host that stands right before a tag. */
const LIKELY_HOSTS = new Set('Z UT ART CAT COT EAT ICT IDT PET WAT'.split(' '));
const TAG_AHEAD = /^ [^\s:[]+(?:\[|:(?!\S))/;
/** `date` writes `+03` for a zone without a name. A text may begin like that too, so a year or a host and tag must follow. */
const HOURS_IN_HEADER = /^[+-]\d\d (?:(?:19|20)\d\d[ :]|\S+ [^\s:[]+[:[])/;
const LOOK_AHEAD_BYTES = 128;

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
  /** What the name of its zone can stand for, if it has one. */
  private namedOffsets: readonly number[] | undefined = undefined;
  /** Most messages share the minute of the one before: its sixteen bytes as two numbers, and its local time. */
  private minuteHead = NaN;
  private minuteTail = NaN;
  private minute = NaN;
  /** The same for a worded time, whose year may still follow. A year of 0 stands for none. */
  private wordedHead = NaN;
  private wordedTail = 0;
  private date = { year: 0, month: 0, day: 0, clock: 0 };
  /** The day of that date, or NaN until it is needed, and the year and the offset after the time that it holds for. */
  private day = NaN;
  private dayYear = 0;
  private dayOffset = NaN;

  constructor(
    private readonly bytes: Buffer,
    private readonly view: DataView,
    private readonly zone: TimeZone,
    private readonly clock: Required<Clock>,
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
    const mayNameZone = this.bytes[start + 10] === SPACE || Number.isNaN(this.offset);
    return this.settle(this.minute, mayNameZone ? this.namedZone(end) : end);
  }

  /** `Mar 14 09:26:53`, with a weekday, a fraction, a year in any of its usual places, and a zone on either side of that. */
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
    at = this.namedZone(at);
    const { date } = this;
    const year = date.year === 0 && bytes[at] === SPACE ? this.yearAfterTime(at + 1) : 0;
    if (year > 0) at = this.namedZone(Number.isNaN(this.offset) ? this.numericZone(at + 5) : at + 5);
    const offset = this.statedOffset(this.clock.now);
    if (Number.isNaN(this.day) || year !== this.dayYear || !Object.is(offset, this.dayOffset)) {
      this.day = this.dayIn(year || date.year, offset);
      this.dayYear = year;
      this.dayOffset = offset;
    }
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
    this.day = NaN;
    return colon + 3;
  }

  /** `:53.007Z` */
  private readSeconds(start: number): number {
    const { bytes } = this;
    const second = twoDigits(bytes, start + 1);
    if (bytes[start] !== COLON || second < 0 || second > 60) return NO_MATCH;
    this.second = second;
    this.namedOffsets = undefined;
    const end = this.readFraction(start + 3);
    if ((bytes[end] | LOWER_CASE) !== LOWER_Z) return this.numericZone(end);
    this.offset = 0;
    return end + 1;
  }

  private readFraction(start: number): number {
    const { bytes } = this;
    this.fraction = 0;
    if (bytes[start] !== DOT && bytes[start] !== COMMA) return bytes[start] === COLON ? this.readMillis(start) : start;
    let at = start + 1;
    let fraction = 0;
    for (let digit; (digit = bytes[at] - ZERO) >= 0 && digit <= 9; at++) {
      if (at - start <= PLACE_VALUES.length) fraction += digit * PLACE_VALUES[at - start - 1];
    }
    this.fraction = fraction;
    return at === start + 1 ? start : at;
  }

  /** A colon is no decimal mark, so `:5` is five milliseconds. */
  private readMillis(colon: number): number {
    const end = skip(this.bytes, colon + 1, DIGITS);
    if (end === colon + 1 || end > colon + 4 || (this.bytes[end] !== SPACE && this.bytes[end] !== COLON)) return colon;
    this.fraction = 1000 * Number(this.bytes.toString('latin1', colon + 1, end));
    return end;
  }

  /** `+01:00`, `+0100`, `+01`, also after a space. */
  private numericZone(start: number): number {
    const { bytes } = this;
    this.offset = NaN;
    const at = bytes[start] === SPACE ? start + 1 : start;
    if (bytes[at] !== PLUS && bytes[at] !== HYPHEN) return start;
    const hours = twoDigits(bytes, at + 1);
    if (hours < 0 || hours > 23) return start;
    const minutesAt = bytes[at + 3] === COLON ? at + 4 : at + 3;
    const minutes = twoDigits(bytes, minutesAt);
    if (minutes > 59 || (minutes < 0 && at > start && !HOURS_IN_HEADER.test(this.textAt(at)))) return start;
    this.offset = (bytes[at] === PLUS ? 60 : -60) * (hours * 60 + Math.max(minutes, 0));
    return minutes < 0 ? at + 3 : minutesAt + 2;
  }

  /** A known name, also as in `GMT+1`, or whatever name a Cisco device puts before its `: %`. */
  private namedZone(start: number): number {
    const { bytes } = this;
    let end = bytes[start] === SPACE ? skip(bytes, start + 1, CAPITALS) : start;
    if (end - start < 2 || end - start > 6) return start;
    if (bytes[end] === PLUS || bytes[end] === HYPHEN)
      end = start + 1 + (OFFSET_AFTER_NAME.exec(this.textAt(start + 1))?.[0].length ?? 0);
    if (end === start + 1 || (bytes[end] !== SPACE && bytes[end] !== COLON)) return start;
    const name = bytes.toString('latin1', start + 1, end);
    const offsets = zoneOffsets(name);
    if (offsets.length === 0) {
      const isCisco = end - start > 3 && bytes[end] === COLON && bytes[end + 1] === SPACE && bytes[end + 2] === PERCENT;
      return isCisco ? end : start;
    }
    if (LIKELY_HOSTS.has(name) && TAG_AHEAD.test(this.textAt(end))) return start;
    this.namedOffsets = offsets;
    return end;
  }

  private textAt(start: number): string {
    return this.bytes.toString('latin1', start, start + LOOK_AHEAD_BYTES);
  }

  /** `2001:db8::53` is a host. */
  private yearAfterTime(start: number): number {
    const year = yearAt(this.bytes, start);
    return year > 0 && this.bytes[start + 4] === COLON && ADDRESS_BYTES[this.bytes[start + 5]] === 1 ? 0 : year;
  }

  private dayIn(year: number, offset: number): number {
    const { month, day, clock } = this.date;
    if (year > 0) return epochDay(year, month, day);
    const { now } = this.clock;
    const localNow = Number.isNaN(offset) ? this.zone.toLocal(now) : now + offset;
    return latestDay((candidate) => epochDay(candidate, month, day), clock, localNow);
  }

  /** NaN if the time names no zone. An offset in figures wins over a name. */
  private statedOffset(local: number): number {
    const { offset, namedOffsets } = this;
    return namedOffsets && Number.isNaN(offset) ? this.zone.offsetAmong(namedOffsets, local) : offset;
  }

  /** `minute` is the local time without its seconds. */
  private settle(minute: number, end: number): number {
    const local = minute + this.second;
    if (Number.isNaN(local)) return NO_MATCH;
    const offset = this.statedOffset(local);
    const utc = Number.isNaN(offset) ? this.zone.toUtc(local, this.clock) : local - offset;
    this.micros = utc * 1e6 + this.fraction;
    return isTime(this.micros) ? end : NO_MATCH;
  }
}
