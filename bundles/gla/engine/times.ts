import { Clocks, DateParser, parseTime } from 'keelson/time';
import type { DateSettings } from '../adapter/adapter.js';
import { englishNames } from './local-names.js';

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
