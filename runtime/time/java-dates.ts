import { epochDay, isTime } from '../records/time.js';
import { TimeZone, latestDay, zoneOffsets, type Clock } from './time-zone.js';
import { claimsUtc, dateTokens } from './java-date-pattern.js';
import { DateScanner } from './java-date-scanner.js';

/** The options of a `DateParser`. */
export interface DateParserOptions {
  /** The zone of a time that names none. Default: the machine's. */
  zone?: string;
  /** Lets any text follow the date, as Java does. */
  allowTrailing?: boolean;
}

/** Patterns for a count since 1970, with the number of digits that make it microseconds. */
const EPOCH_PATTERNS = new Map([
  ['UNIX', 6],
  ['UNIX_MILLIS', 3],
]);

const DAY = 86_400;
/** How many seconds ahead of ours a writer's clock may be, before a time without a date counts as yesterday's. */
const LEAD_WITHOUT_DATE = 3600;
const MAX_ZONE_TEXTS = 256;

/** No date is longer than this. */
const scratch = Buffer.alloc(256);

/**
 * Reads times that are written to a `SimpleDateFormat` pattern. It is stricter than Java about the calendar, so there
 * is no 31 April, and more lenient about spelling: see docs/files.md.
 */
export class DateParser {
  /**
   * When the text was last written to, in milliseconds. A date without a year, or a time without a date, is the latest
   * such one that is at most two days, or an hour, after that. Default: now.
   */
  writtenBy: number | undefined;
  private readonly scanner: DateScanner;
  private readonly epochDigits: number | undefined;
  private readonly allowTrailing: boolean;
  private readonly zone: TimeZone;
  private readonly namedZones = new Map<string, TimeZone | readonly number[]>();

  /** Throws if the pattern makes no sense. */
  constructor(pattern: string, { zone, allowTrailing = false }: DateParserOptions = {}) {
    this.epochDigits = EPOCH_PATTERNS.get(pattern.toUpperCase());
    const tokens = this.epochDigits === undefined ? dateTokens(pattern) : [];
    const has = (wanted: string) => tokens.some(({ letter }) => letter === wanted);
    if (!has('d') && (has('w') || has('W') || has('F'))) {
      throw new Error(`the date pattern ${pattern} counts weeks, which can be written but not read`);
    }
    this.allowTrailing = allowTrailing;
    this.scanner = new DateScanner(tokens, allowTrailing);
    this.zone = TimeZone.named(claimsUtc(tokens) ? 'UTC' : zone);
  }

  /** Microseconds since 1970, or NaN if the text does not fit the pattern. `clock` follows a file's repeated hour. */
  parse(text: string, start = 0, end = text.length, clock?: Clock): number {
    const length = scratch.write(text.slice(start, end));
    return length < scratch.length - 4 || this.allowTrailing ? this.parseBytes(scratch, 0, length, clock) : NaN;
  }

  /** The same for UTF-8. */
  parseBytes(bytes: Buffer, start: number, end: number, clock?: Clock): number {
    let micros = NaN;
    if (this.epochDigits !== undefined) micros = parseEpoch(bytes.toString('latin1', start, end), this.epochDigits);
    else if (this.scanner.scan(bytes, start, end))
      micros = this.secondOnDay(this.scannedDay(), clock) * 1e6 + this.scanner.micros;
    return isTime(micros) ? micros : NaN;
  }

  private scannedDay(): number {
    const { year, month, day, dayOfYear, secondOfDay } = this.scanner;
    if (year >= 100) return this.dayIn(year);
    const now = (this.writtenBy ?? Date.now()) / 1000;
    if (year >= 0) {
      // As in Java, a year of two digits lies within 80 years before now and 20 after.
      const latest = new Date(now * 1000).getUTCFullYear() + 20;
      return this.dayIn(latest - ((latest - year) % 100));
    }
    let today = Math.floor(now / DAY);
    if (month < 0 && day < 0 && dayOfYear < 0) {
      for (today++; this.secondOnDay(today) > now + LEAD_WITHOUT_DATE;) today--;
      return today;
    }
    const offset = today * DAY + secondOfDay - this.secondOnDay(today);
    return latestDay((candidate) => this.dayIn(candidate), secondOfDay, now + offset);
  }

  private dayIn(year: number): number {
    const { month, day, dayOfYear } = this.scanner;
    if (dayOfYear < 0 || day >= 0) return epochDay(year, Math.abs(month), Math.abs(day));
    const found = epochDay(year, 1, 1) + dayOfYear - 1;
    return dayOfYear > 0 && found < epochDay(year + 1, 1, 1) ? found : NaN;
  }

  private secondOnDay(day: number, clock?: Clock): number {
    const wallClock = day * DAY + this.scanner.secondOfDay;
    if (Number.isNaN(wallClock)) return NaN;
    const named = this.scanner.zone === '' ? this.zone : this.zoneNamed(this.scanner.zone);
    if (named instanceof TimeZone) return named.toUtc(wallClock, clock);
    return wallClock - this.zone.offsetAmong(named, wallClock);
  }

  private zoneNamed(text: string): TimeZone | readonly number[] {
    let named = this.namedZones.get(text);
    if (named) return named;
    try {
      named = /^[A-Za-z]+\//.test(text) ? TimeZone.named(text) : zoneOffsets(text);
    } catch {
      named = [];
    }
    if (this.namedZones.size === MAX_ZONE_TEXTS) this.namedZones.clear();
    this.namedZones.set(text, named);
    return named;
  }
}

function parseEpoch(text: string, digits: number): number {
  const [, whole, fraction = ''] = /^\s*(\d{1,16})(?:[.,](\d+))?\s*$/.exec(text) ?? [];
  return Number(whole + fraction.padEnd(digits, '0').slice(0, digits));
}
