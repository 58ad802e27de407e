const DAY = 86_400;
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

  /** As in Java, a time that occurs twice is the earlier one, and a skipped time moves forward by the gap. */
  toUtc(local: number): number {
    if (Number.isNaN(local)) return NaN;
    const day = this.dayAt(local);
    return local - (local < day.change ? day.before : day.after);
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
