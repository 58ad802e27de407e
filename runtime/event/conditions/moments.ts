// Times as people type them.
import { readDuration } from '../../config/settings.js';
import { parseTime } from '../../records/time.js';
import type { Moment } from './condition.js';

const DATE = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d(?:[.,]\d+)?)? ?(Z|UTC|[+-][\d:]+)?)?$/i;

/** An ISO date, in UTC unless it names a zone, in microseconds. NaN for anything else. */
export function readDate(text: string): number {
  const [, day, minute = '00:00', second = ':00', zone = 'Z'] = DATE.exec(text) ?? [];
  return day === undefined ? NaN : parseTime(`${day}T${minute}${second}${zone.replace(/utc/i, 'Z')}`);
}

/** An ISO date, `now`, or a time ago: `10m`, `-10m`, `now-10m` or `10 min ago`. */
export function readMoment(text: string): Moment | undefined {
  const micros = readDate(text);
  if (!Number.isNaN(micros)) return { micros, isAgo: false };
  const ago = /^now$/i.test(text) ? 0 : readDuration(text.replace(/^(now)?-|(?<!\s)\s+ago$/gi, ''));
  return ago === undefined ? undefined : { micros: ago * 1000, isAgo: true };
}

/** In microseconds since 1970. `now` is in milliseconds. */
export function timeOf({ micros, isAgo }: Moment, now: number): number {
  return isAgo ? now * 1000 - micros : micros;
}
