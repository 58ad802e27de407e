import type { Cell } from 'keelson/records';
import { DateParser, TimeZone, dateFormatter, isTime, parseTime, type Clock } from 'keelson/time';
import { Misfit } from './field-types.js';
import type { DateSettings } from './settings.js';

/** Gives microseconds since 1970. */
export type TimeReader = (text: string, clock?: Clock) => number | Misfit;

export type TimeWriter = (cell: Cell) => Cell;

/** Spellings whose order is never in doubt: the year first, or the day first with dots. */
const YEAR_FIRST = /^(?<year>\d{4})[-/.](?<month>\d\d?)[-/.](?<day>\d\d?)(?<rest>.*)$/;
const DOTTED = /^(?<day>\d\d?)\. ?(?<month>\d\d?)\. ?(?<year>\d{4})(?<rest>.*)$/;
const TIME_OF_DAY = /^(?:[T ](\d\d?):(\d\d)(?::(\d\d)([.,]\d{1,9})?)? ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?$/i;

export function timeReader({ 'date.format': pattern, 'time.zone': zoneName }: DateSettings): TimeReader {
  const parser = pattern ? new DateParser(pattern, { zone: zoneName }) : undefined;
  const zone = TimeZone.named(zoneName);
  const misfit = new Misfit(
    pattern
      ? `which is no date of the form ${pattern}`
      : 'which is no date in ISO 8601; set date.format, such as dd/MM/yyyy HH:mm',
  );
  return (text, clock) => {
    const time = parser
      ? parser.parse(text, 0, text.length, clock)
      : parseTime(text) || readClearDate(text, zone, clock);
    return isTime(time) ? time : misfit;
  };
}

function readClearDate(text: string, zone: TimeZone, clock: Clock | undefined): number {
  const date = (YEAR_FIRST.exec(text) ?? DOTTED.exec(text))?.groups;
  const time = date && TIME_OF_DAY.exec(date.rest);
  if (!time) return NaN;
  const [, hour = '0', minute = '00', second = '00', fraction = '', offset = ''] = time;
  const two = (digits: string) => digits.padStart(2, '0');
  const local = `${date.year}-${two(date.month)}-${two(date.day)}T${two(hour)}:${minute}:${second}${fraction}`;
  const micros = parseTime(local + (/^[+-]/.test(offset) ? offset : 'Z'));
  if (offset !== '') return micros;
  const seconds = Math.floor(micros / 1e6);
  return micros + (zone.toUtc(seconds, clock) - seconds) * 1e6;
}

/** Rewrites the cells that are times to `date.format`. None if that is not set. */
export function timeWriter({ 'date.format': pattern, 'time.zone': zone }: DateSettings): TimeWriter | undefined {
  if (!pattern) return undefined;
  const unit = /^unix$/i.test(pattern) ? 1e6 : /^unix_millis$/i.test(pattern) ? 1e3 : undefined;
  const format = unit ? (micros: number) => micros / unit : dateFormatter(pattern, zone);
  return (cell) => {
    const time = typeof cell === 'string' ? parseTime(cell) : NaN;
    return Number.isNaN(time) ? cell : format(time);
  };
}
