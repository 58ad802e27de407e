// Checks what a caller asks, and puts it as the store's threads want it.
import { MAP_NAMES, parseTime, setting } from 'keelson';
import type { Position } from './heads.js';
import { storableTime } from './rows.js';
import type { Criteria } from './scan.js';
import type { EventFilter, Moment } from './service.js';

export const MAX_LIMIT = 10_000;
const MAX_TEXT_CHARACTERS = 4096;
const MAX_FIELDS = 32;

export class BadQuery extends Error {
  override name = 'BadQuery';
}

const duration = setting.duration();
const DATE = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d(?:[.,]\d+)?)? ?(Z|UTC|[+-][\d:]+)?)?$/i;

export function criteriaOf({ text, fields = {}, audit, since, until }: EventFilter): Criteria {
  const now = Date.now();
  const criteria: Criteria = {
    text: text || undefined,
    fields: Object.entries(fields),
    maps: MAP_NAMES,
    audit,
    since: since === undefined ? Number.MIN_SAFE_INTEGER : microsOf('since', since, now),
    until: until === undefined ? Number.MAX_SAFE_INTEGER : microsOf('until', until, now),
  };
  if (criteria.fields.length > MAX_FIELDS) throw new BadQuery(`a search may name ${MAX_FIELDS} fields at most`);
  for (const given of [text ?? '', ...criteria.fields.flat()]) checkText(given);
  if (criteria.since > criteria.until) throw new BadQuery('since is later than until');
  return criteria;
}

export function checkText(text: unknown): void {
  if (typeof text !== 'string') throw new BadQuery('what is searched for must be text');
  if (text.length > MAX_TEXT_CHARACTERS)
    throw new BadQuery(`what is searched for may have ${MAX_TEXT_CHARACTERS} characters at most`);
}

function microsOf(name: string, moment: Moment, now: number): number {
  const micros = typeof moment === 'number' ? moment * 1000 : readMoment(moment.trim(), now);
  if (!Number.isNaN(micros)) return storableTime(micros);
  const expected = 'a date such as 2027-01-31 or 2027-01-31T14:30:00Z, or a time ago such as 10m, 2h or 7d';
  throw new BadQuery(`${name}: ${JSON.stringify(String(moment).slice(0, 60))} is not ${expected}`);
}

function readMoment(text: string, now: number): number {
  const [, day, minute = '00:00', second = ':00', zone = 'Z'] = DATE.exec(text) ?? [];
  if (day !== undefined) return parseTime(`${day}T${minute}${second}${zone.replace(/utc/i, 'Z')}`);
  if (/^now$/i.test(text)) return now * 1000;
  return (now - (duration.safeParse(text.replace(/^(now)?-|\s+ago$/gi, '')).data ?? NaN)) * 1000;
}

export function countOf(name: string, given: number | undefined, usual: number, most: number): number {
  const count = given ?? usual;
  if (Number.isInteger(count) && count >= 1 && count <= most) return count;
  throw new BadQuery(`${name} must be a whole number from 1 to ${most}`);
}

export function writeCursor([time, id]: Position): string {
  return `${time}_${id}`;
}

export function readCursor(cursor: string): Position {
  const [, time, id] = (/^(-?\d+)_(\d+)$/.exec(cursor) ?? []).map(Number);
  if (Number.isSafeInteger(time) && Number.isSafeInteger(id)) return [time, id];
  throw new BadQuery('the cursor is not the `next` of an earlier page');
}
