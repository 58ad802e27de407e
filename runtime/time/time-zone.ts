const DAY = 86_400;
/** Lines may be this many seconds out of order, as threads write them, without the clock having stepped back. */
const DISORDER = 60;
/** How far ahead of ours a writer's clock may be, before a date without a year counts as last year's. */
const LEAD = 2 * DAY;
const MAX_CACHED_DAYS = 4096;
const OFFSET_TEXT = /([+-])(\d\d):(\d\d)(?::(\d\d))?$/;

/** The offsets around one day, and the local second from which the later one applies. */
interface Day {
  before: number;
  after: number;
  change: number;
}

const zones = new Map<string | undefined, TimeZone>();

/** Turns local times into UTC. All times and offsets are in seconds, and a local time counts from 1970 as UTC does. */
export class TimeZone {
  private readonly days = new Map<number, Day>();
  private lastNumber = NaN;
  private last: Day = { before: 0, after: 0, change: 0 };

  private constructor(private readonly lookUp: (utc: number) => number) {}

  /** `UTC`, an IANA name, or nothing for the zone of this machine. */
  static named(name?: string): TimeZone {
    let zone = zones.get(name);
    if (!zone) zones.set(name, (zone = new TimeZone(offsetsOf(name))));
    return zone;
  }

  /**
   * A skipped time moves forward by the gap. One that occurs twice is the earlier, unless that would take `clock` back, or
   * the later is about now.
   */
  toUtc(local: number, clock?: Clock): number {
    if (Number.isNaN(local)) return NaN;
    const { before, after, change } = this.dayAt(local);
    const utc = local - (local < change ? before : after);
    if (clock === undefined) return utc;
    const repeat = before - after;
    if (repeat <= 0 || local < change - repeat || local >= change + DISORDER) {
      clock.last = undefined;
      return utc;
    }
    return (clock.last = local < change && isSecondPass(utc, repeat, clock) ? utc + repeat : utc);
  }

  /**
   * For a time that names its zone, with the `offsets` in minutes that the name can stand for. CST is Chicago or China:
   * this zone decides if it is one of them, and otherwise the first counts.
   */
  offsetAmong(offsets: readonly number[], local: number): number {
    const own =
      offsets.length > 1 ? offsets.find((minutes) => this.toLocal(local - minutes * 60) === local) : undefined;
    return (own ?? offsets[0]) * 60;
  }

  toLocal(utc: number): number {
    const { before, after, change } = this.dayAt(utc);
    return utc + (utc < change - Math.max(before, after) ? before : after);
  }

  private dayAt(seconds: number): Day {
    const number = Math.floor(seconds / DAY);
    if (number === this.lastNumber) return this.last;
    if (this.days.size >= MAX_CACHED_DAYS) this.days.clear();
    const day = this.days.get(number) ?? this.survey(number);
    this.days.set(number, day);
    this.lastNumber = number;
    return (this.last = day);
  }

  /** Looks a day further on each side, which covers the day whether it is a local one or UTC's. */
  private survey(number: number): Day {
    let [early, late] = [(number - 1) * DAY, (number + 2) * DAY];
    const [before, after] = [this.lookUp(early), this.lookUp(late)];
    if (before === after) return { before, after, change: late };
    while (late - early > 1) {
      const middle = Math.floor((early + late) / 2);
      if (this.lookUp(middle) === before) early = middle;
      else late = middle;
    }
    return { before, after, change: late + Math.max(before, after) };
  }
}

function isSecondPass(earlier: number, repeat: number, { last = NaN, now = NaN }: Clock): boolean {
  const middle = earlier + repeat / 2;
  if (Math.abs(now - middle) < repeat) return now > middle;
  return last > earlier + DISORDER && last < earlier + 2 * repeat + DISORDER;
}

/**
 * The day of a date without a year: the latest that is at most two days ahead of `localNow`, or NaN. `dayIn` gives its day
 * since 1970 in a year, or NaN if that year lacks it.
 */
export function latestDay(dayIn: (year: number) => number, secondOfDay: number, localNow: number): number {
  const limit = localNow + LEAD;
  // This may be a year too late, and 29 February may lie eight years back.
  const lastYear = 1970 + Math.floor(limit / (365 * DAY));
  for (let year = lastYear; year >= lastYear - 9; year--) {
    const day = dayIn(year);
    if (day * DAY + secondOfDay <= limit) return day;
  }
  return NaN;
}

/** Intl costs several megabytes, so only a named zone loads it. */
function offsetsOf(name: string | undefined): (utc: number) => number {
  if (name === 'UTC') return () => 0;
  if (name === undefined) return (utc) => Math.round(-60 * new Date(utc * 1000).getTimezoneOffset());
  const format = new Intl.DateTimeFormat('en-US', { timeZone: name, timeZoneName: 'longOffset' });
  return (utc) => {
    const [, sign, hours = 0, minutes = 0, seconds = 0] = OFFSET_TEXT.exec(format.format(utc * 1000)) ?? [];
    return (sign === '-' ? -1 : 1) * (+hours * 3600 + +minutes * 60 + +seconds);
  };
}

/** What one series of local times has shown so far, which tells in which pass of a repeated hour the next one lies. */
export interface Clock {
  /** The last time in seconds since 1970, kept only while it lies in a repeated hour. */
  last: number | undefined;
  /** The present, for times that are read as they are written. */
  now?: number;
}

/** Plain JSON, for a checkpoint. */
export type ClockState = Record<string, number>;

/** The clocks of one file. Each field has its own, since the end of one record may lie after the start of the next. */
export class Clocks {
  private readonly byField = new Map<string, Clock>();

  constructor(state: ClockState = {}) {
    for (const [field, last] of Object.entries(state)) this.byField.set(field, { last });
  }

  of(field: string): Clock {
    let clock = this.byField.get(field);
    if (!clock) this.byField.set(field, (clock = { last: undefined }));
    return clock;
  }

  /** There is none outside a repeated hour. */
  get state(): ClockState | undefined {
    const entries = [...this.byField].flatMap(([field, { last }]) =>
      last === undefined ? [] : [[field, last] as const],
    );
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  }
}

/** Minutes east of UTC. Where a name has several meanings, the most usual comes first. */
const ABBREVIATIONS = new Map(
  Object.entries({
    'Z UT UTC GMT WET': [0],
    'CET MET MEZ WEST WAT': [60],
    BST: [60, 360],
    'CEST MEST MESZ EET SAST CAT': [120],
    'EEST MSK EAT IDT TRT': [180],
    GST: [240],
    PKT: [300],
    IST: [330, 120, 60],
    'ICT WIB': [420],
    'HKT SGT MYT PHT AWST': [480],
    'JST KST': [540],
    ACST: [570],
    AEST: [600],
    ACDT: [630],
    AEDT: [660],
    NZST: [720],
    NZDT: [780],
    NDT: [-150],
    'ADT BRT ART CLST': [-180],
    NST: [-210],
    AST: [-240, 180],
    'EDT CLT': [-240],
    'EST COT PET': [-300],
    CDT: [-300, -240],
    CST: [-360, 480, -300],
    MDT: [-360],
    'MST PDT': [-420],
    PST: [-480, 480],
    AKDT: [-480],
    AKST: [-540],
    HST: [-600],
  }).flatMap(([names, offsets]) => names.split(' ').map((name) => [name, offsets] as const)),
);

/** What a zone in a date can look like. */
export const ZONE_TEXT =
  /^(?:(?:GMT|UTC?)?[+-]\d{1,4}(?::\d\d)?(?:\[[\w/+-]+\])?|[A-Za-z]+(?:\/[\w+-]+){1,2}|[A-Za-z]{1,5}(?![A-Za-z]))/;

/** The offsets in minutes that a zone's text can stand for; none for a region such as `Europe/Paris`. */
export function zoneOffsets(text: string): readonly number[] {
  const named = ABBREVIATIONS.get(text) ?? ABBREVIATIONS.get(text.toUpperCase());
  if (named) return named;
  const parts = /^(GMT|UTC?)?([+-])(\d+)(?::(\d\d))?/.exec(text);
  if (!parts) return [];
  const [, name, sign, digits, afterColon] = parts;
  const signed = (minutes: number) => (minutes > 18 * 60 ? [] : [sign === '-' ? -minutes : minutes]);
  if (digits.length === 3 && afterColon !== undefined) return [];
  // Only DB2 writes three digits with no name before them, and they count minutes.
  if (digits.length === 3 && name === undefined) return signed(+digits);
  const hourDigits = digits.length === 3 ? 1 : 2;
  const minutes = +(afterColon ?? digits.slice(hourDigits));
  return minutes < 60 ? signed(+digits.slice(0, hourDigits) * 60 + minutes) : [];
}
