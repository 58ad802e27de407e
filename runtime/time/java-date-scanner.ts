import { MONTHS, WEEKDAYS, type DateToken } from './java-date-pattern.js';
import { ZONE_TEXT } from './time-zone.js';

const enum Kind {
  Number,
  Character,
  Blanks,
  DateEnd,
  Fraction,
  PointAndFraction,
  MonthName,
  Word,
  HalfOfDay,
  Zone,
  ZoneIfAny,
}

const enum Slot {
  Year,
  Month,
  Day,
  DayOfYear,
  Hour,
  Minute,
  Second,
  Unused,
}

interface Step {
  kind: Kind;
  /** The slot that a number goes to, the byte that must stand here, or the digits that a fraction is padded to. */
  value: number;
  /** For a number that another follows at once, as in `yyyyMMdd`: its number of digits. Otherwise 0. */
  width: number;
}

const SLOTS: Readonly<Record<string, Slot>> = {
  y: Slot.Year,
  Y: Slot.Year,
  M: Slot.Month,
  d: Slot.Day,
  D: Slot.DayOfYear,
  H: Slot.Hour,
  k: Slot.Hour,
  K: Slot.Hour,
  h: Slot.Hour,
  m: Slot.Minute,
  s: Slot.Second,
};

const SPACE = 0x20;
const FRACTION_SCALE = [1e6, 1e5, 1e4, 1e3, 100, 10, 1];
const LOWER_MONTHS = MONTHS.map((name) => name.toLowerCase());
const WORDS = [...WEEKDAYS.map((name) => name.toLowerCase()), 'ad', 'ce'];

/** Finds the parts of a date in UTF-8, without building strings. The parts stand until the next `scan`. */
export class DateScanner {
  secondOfDay = 0;
  micros = 0;
  /** Empty if the text names none. */
  zone = '';
  private readonly steps: Step[];
  private readonly slots = Int32Array.of(-1, -1, -1, -1, 0, 0, 0, 0);
  /** With `k`, midnight is written as 24. */
  private readonly lastHour: number;
  private afternoon = -1;
  /** Most dates begin as the one before, up to their seconds. The slots still hold what these first steps made of that. */
  private readonly minuteSteps: number;
  private readonly lastMinute = new Uint8Array(32);
  private lastMinuteLength = 0;

  constructor(
    tokens: readonly DateToken[],
    private readonly allowTrailing: boolean,
  ) {
    this.steps = stepsOf(tokens);
    this.minuteSteps = stepsBeforeSeconds(this.steps);
    this.lastHour = tokens.some(({ letter }) => letter === 'k') ? 24 : 23;
  }

  /** This and the next three are -1 if the pattern lacks them. */
  get year(): number {
    return this.slots[Slot.Year];
  }

  get month(): number {
    return this.slots[Slot.Month];
  }

  get day(): number {
    return this.slots[Slot.Day];
  }

  get dayOfYear(): number {
    return this.slots[Slot.DayOfYear];
  }

  scan(text: Buffer, start: number, end: number): boolean {
    const { steps, slots } = this;
    const isKnown = this.startsWithLastMinute(text, start, end);
    let at = isKnown ? start + this.lastMinuteLength : skipBlanks(text, start, end);
    if (!isKnown) this.lastMinuteLength = 0;
    this.micros = 0;
    for (let index = isKnown ? this.minuteSteps : 0; index < steps.length && at >= 0; index++) {
      if (index === this.minuteSteps && !isKnown) this.rememberMinute(text, start, at);
      const step = steps[index];
      if (step.kind === Kind.Number) at = this.number(step, text, at, end);
      else if (step.kind === Kind.Character) at = at < end && text[at] === step.value ? at + 1 : -1;
      else at = this.other(step, text, at, end);
    }
    if (at < 0 || !(this.allowTrailing || skipBlanks(text, at, end) === end)) return false;
    let hour = slots[Slot.Hour];
    if (hour > this.lastHour || slots[Slot.Minute] > 59 || slots[Slot.Second] > 60) return false;
    // `HH:mm a` is redundant, but people write it.
    if (this.afternoon >= 0 && hour <= 12) hour = (hour % 12) + 12 * this.afternoon;
    this.secondOfDay = ((hour % 24) * 60 + slots[Slot.Minute]) * 60 + slots[Slot.Second];
    return true;
  }

  private startsWithLastMinute(text: Buffer, start: number, end: number): boolean {
    const { lastMinute, lastMinuteLength: length } = this;
    if (length === 0 || start + length > end) return false;
    for (let at = length - 1; at >= 0; at--) if (text[start + at] !== lastMinute[at]) return false;
    return true;
  }

  private rememberMinute(text: Buffer, start: number, end: number): void {
    if (end - start > this.lastMinute.length) return;
    for (let at = start; at < end; at++) this.lastMinute[at - start] = text[at];
    this.lastMinuteLength = end - start;
  }

  // Each of these returns where the next step begins, or -1.

  private number({ value: slot, width }: Step, text: Buffer, from: number, end: number): number {
    const start = skipBlanks(text, from, end);
    const limit = Math.min(end, width > 0 ? from + width : start + 4);
    let at = start;
    let number = 0;
    for (let digit; at < limit && (digit = text[at] - 0x30) >= 0 && digit <= 9; at++) {
      number = number * 10 + digit;
    }
    this.slots[slot] = number;
    const fits = slot === Slot.Year ? at - start === 2 || number >= 1000 : width === 0 || at === from + width;
    return at > start && fits ? at : -1;
  }

  private other(step: Step, text: Buffer, at: number, end: number): number {
    const code = at < end ? text[at] : -1;
    switch (step.kind) {
      case Kind.Blanks:
        return isBlank(code) || step.value === 0 ? skipBlanks(text, at, end) : -1;
      case Kind.DateEnd:
        return code === 0x54 ? at + 1 : isBlank(code) ? skipBlanks(text, at, end) : -1;
      case Kind.PointAndFraction:
        return code === 0x2e || code === 0x2c ? Math.max(this.fraction(text, at + 1, end, 0), at) : at;
      case Kind.Fraction:
        return this.fraction(text, at, step.width > 0 ? Math.min(at + step.width, end) : end, step.value);
      case Kind.MonthName:
      case Kind.Word:
        return this.name(step.kind === Kind.MonthName, text, skipBlanks(text, at, end), end);
      case Kind.HalfOfDay: {
        // Newer Java writes a narrow no-break space before AM and PM.
        const half = /^(?:\xe2\x80\xaf)?([ap])(?:m|\.m\.)/i.exec(text.toString('latin1', at, Math.min(at + 7, end)));
        this.afternoon = half?.[1].toLowerCase() === 'p' ? 1 : 0;
        return half ? at + half[0].length : -1;
      }
      default:
        return this.zoneAt(step.kind === Kind.Zone, text, at, end);
    }
  }

  private fraction(text: Buffer, start: number, end: number, places: number): number {
    let at = start;
    let number = 0;
    for (let digit; at < end && (digit = text[at] - 0x30) >= 0 && digit <= 9; at++) {
      if (at - start < 6) number = number * 10 + digit;
    }
    const unwritten = Math.max(places - (at - start), 0);
    this.micros = number * FRACTION_SCALE[Math.min(at - start, 6)];
    if (unwritten > 0) this.micros = Math.floor(this.micros / 10 ** unwritten);
    return at > start ? at : -1;
  }

  /** A month or a weekday, in any case, from three letters to all of them. */
  private name(isMonth: boolean, text: Buffer, start: number, end: number): number {
    const names = isMonth ? LOWER_MONTHS : WORDS;
    for (let index = 0; index < names.length; index++) {
      const name = names[index];
      const most = Math.min(name.length, end - start);
      let length = 0;
      while (length < most && (text[start + length] | SPACE) === name.charCodeAt(length)) length++;
      if (length < Math.min(3, name.length)) continue;
      if (isMonth) this.slots[Slot.Month] = index + 1;
      return start + length;
    }
    return -1;
  }

  private zoneAt(required: boolean, text: Buffer, from: number, end: number): number {
    const at = skipBlanks(text, from, end);
    let zone = '';
    if (at < end) {
      if (spells(text, at, end, this.zone)) return end;
      zone = ZONE_TEXT.exec(text.toString('latin1', at, Math.min(end, at + 64)))?.[0] ?? '';
    }
    // Where any text may follow the date, a word there is not taken for a zone.
    if (!required && this.allowTrailing && !/^(Z$|UTC|GMT|[+-]\d\d:?\d\d)/.test(zone)) zone = '';
    this.zone = zone;
    return zone !== '' ? at + zone.length : required ? -1 : from;
  }
}

/** -1 unless they fill nothing but slots, and end with a character that none of them looks past. */
function stepsBeforeSeconds(steps: readonly Step[]): number {
  const count = steps.findIndex(({ kind, value }) => kind === Kind.Number && value === (Slot.Second as number));
  const fillSlots = [Kind.Number, Kind.Character, Kind.Blanks, Kind.DateEnd, Kind.MonthName, Kind.Word];
  const fits =
    steps[count - 1]?.kind === Kind.Character && steps.slice(0, count).every(({ kind }) => fillSlots.includes(kind));
  return fits ? count : -1;
}

function isBlank(code: number): boolean {
  return code === SPACE || code === 0x09;
}

function spells(text: Buffer, start: number, end: number, word: string): boolean {
  let at = start;
  while (at < end && text[at] === word.charCodeAt(at - start)) at++;
  return at === end && end - start === word.length;
}

function skipBlanks(text: Buffer, start: number, end: number): number {
  let at = start;
  while (at < end && isBlank(text[at])) at++;
  return at;
}

function isNumeric(token: DateToken | undefined): boolean {
  if (token === undefined || token.letter === '') return false;
  return token.letter === 'M' ? token.text.length < 3 : !'GEazZX'.includes(token.letter);
}

function isZone(token: DateToken | undefined): boolean {
  return token !== undefined && /[zZX]/.test(token.letter);
}

function stepsOf(tokens: readonly DateToken[]): Step[] {
  const steps: Step[] = [];
  const add = (kind: Kind, value = 0, width = 0) => steps.push({ kind, value, width });
  const hasFraction = tokens.some(({ letter }) => letter === 'S');
  for (let index = 0; index < tokens.length; index++) {
    const { letter, text } = tokens[index];
    const [before, next] = [tokens[index - 1]?.letter, tokens.at(index + 1)];
    const width = isNumeric(next) ? text.length : 0;
    if (letter === '' && before === 's' && next?.letter === 'S' && /^[.,]$/.test(text)) {
      add(Kind.PointAndFraction);
      index++;
    } else if (letter === '' && before === 'd' && next?.letter === 'H' && /^[T ]$/.test(text)) {
      add(Kind.DateEnd);
    } else if (letter === '') {
      const needsBlank = next === undefined || isZone(next) || next.letter === 'a' || index === 0 ? 0 : 1;
      for (const [piece] of text.matchAll(/[ \t]+|./gsu)) {
        if (isBlank(piece.charCodeAt(0))) add(Kind.Blanks, needsBlank);
        else for (const byte of Buffer.from(piece)) add(Kind.Character, byte);
      }
    } else if (letter === 'S') {
      // Only a decimal mark makes a fraction. Otherwise the number counts milliseconds, or the finer unit of more letters.
      const isDecimal = before === '' && /[.,]$/.test(tokens[index - 1].text);
      add(Kind.Fraction, isDecimal ? 0 : Math.max(text.length, 3), width);
    } else if (isNumeric(tokens[index])) {
      add(Kind.Number, SLOTS[letter] ?? Slot.Unused, width);
      const pointFollows = next?.letter === '' && /^[.,]/.test(next.text);
      if (letter === 's' && !hasFraction && !pointFollows) add(Kind.PointAndFraction);
    } else if (isZone(tokens[index])) {
      add(Kind.Zone);
    } else {
      add(letter === 'M' ? Kind.MonthName : letter === 'a' ? Kind.HalfOfDay : Kind.Word);
    }
  }
  // To overlook a zone that the text has would give a wrong time.
  if (!tokens.some(isZone)) add(Kind.ZoneIfAny);
  return steps;
}
