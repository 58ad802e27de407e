import { Clocks, DateParser, parseTime } from 'keelson/time';
import type { DateSettings } from '../adapter/adapter.js';

const FIXED_OFFSET = /^(GMT|UTC)?[+-]\d\d?(:?\d\d)?$/;

/** Gives microseconds since 1970, or NaN. */
export type TimeReader = (text: string) => number;

/** Reads a context's times, with the zone, year, month and day that it gives for those that have none. */
export class Times {
  /** Those of the file that is being read. */
  clocks = new Clocks();
  private readonly parsers: DateParser[] = [];
  private readonly zoneless: TimeReader[];

  constructor(private readonly settings: DateSettings) {
    this.zoneless = ["yyyy-MM-dd'T'HH:mm:ss.SSS", "yyyy-MM-dd'T'HH:mm:ss"].map((format) =>
      this.reader(format, 'creationtime', false),
    );
  }

  /** When the file was last written to. A date without a year is at most two days after that. */
  set writtenBy(milliseconds: number | undefined) {
    for (const parser of this.parsers) parser.writtenBy = milliseconds;
  }

  /** For a `timeFormat`, whose result is whole milliseconds. As in Java, any text may follow the date. */
  reader(format: string, attribute: string, allowTrailing = true): TimeReader {
    const { zone, language, year, month, day } = this.settings;
    const letters = format.replace(/'[^']*'/g, '');
    const offset = zone !== undefined && FIXED_OFFSET.test(zone) ? zone : undefined;
    // What the format lacks is put before both the format and each text.
    const supplied = [
      { field: 'yyyy', value: year, isThere: /[yY]/.test(letters) },
      { field: 'M', value: month, isThere: /[MLD]/.test(letters) },
      { field: 'd', value: day, isThere: /[dD]/.test(letters) },
      { field: 'z', value: offset, isThere: /[zZX]/.test(letters) || format.includes("'Z'") },
    ].filter(({ value, isThere }) => value !== undefined && !isThere && !/^UNIX/i.test(format));
    const lead = supplied.map(({ value }) => `${value}|`).join('');
    const pattern = supplied.map(({ field }) => `${field}|`).join('') + format;
    const parser = new DateParser(pattern, { zone: offset === undefined ? zone : 'UTC', allowTrailing });
    const inEnglish = englishNames(letters, language);
    this.parsers.push(parser);
    return (text) => {
      const whole = lead + (inEnglish ? inEnglish(text) : text);
      return Math.floor(parser.parse(whole, 0, whole.length, this.clocks.of(attribute)) / 1000) * 1000;
    };
  }

  /** An XML Schema dateTime, which is what a `creationTime` without a `timeFormat` must be. */
  readonly readXml: TimeReader = (text) =>
    this.zoneless.reduce((time, read) => (Number.isNaN(time) ? read(text) : time), parseTime(text));
}

type NameKind = 'month' | 'weekday';

/** Rewrites the names of months and weekdays in a date to English, which is what the date parser reads. */
function englishNames(patternLetters: string, language = 'en'): ((text: string) => string) | undefined {
  const kinds = Array.from(patternLetters.matchAll(/E+|[ML]{3,}/g), ([letters]) =>
    letters[0] === 'E' ? 'weekday' : 'month',
  );
  if (kinds.length === 0 || /^en/i.test(language)) return undefined;
  if (Intl.DateTimeFormat.supportedLocalesOf(language).length === 0)
    throw new Error(`the language ${language} is unknown`);
  const tables = kinds.map((kind) => tableOf(kind, language));
  return (text) => {
    let next = 0;
    return text.replace(/(\p{L}+)\.?/gu, (whole, word: string) => {
      const english = tables.at(next)?.get(word.toLowerCase());
      if (english !== undefined) next++;
      return english ?? whole;
    });
  };
}

function tableOf(kind: NameKind, language: string): Map<string, string> {
  const table = new Map<string, string>();
  const nameOf = (locale: string, options: Intl.DateTimeFormatOptions, date: number) =>
    new Intl.DateTimeFormat(locale, { ...options, timeZone: 'UTC' })
      .formatToParts(date)
      .find(({ type }) => type === kind)?.value ?? '';
  for (let index = 0; index < 12; index++) {
    const date = kind === 'month' ? Date.UTC(2000, index) : Date.UTC(2000, 0, index);
    const english = nameOf('en', { [kind]: 'short' }, date);
    // Some languages spell a month otherwise when a day stands next to it.
    for (const options of ['short', 'long'].flatMap((width) => [
      { [kind]: width },
      { [kind]: width, day: 'numeric' as const },
    ])) {
      table.set(nameOf(language, options, date).toLowerCase().replace('.', ''), english);
    }
  }
  return table;
}
