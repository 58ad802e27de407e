// Checks what a caller asks, and puts it as the store's threads want it.
import { ConditionError, fieldPath, fold, parseCondition, readMoment, timeOf, type Condition } from 'keelson/event';
import type { Position } from '../store/heads.js';
import { storableTime } from '../store/rows.js';
import { BadQuery } from './bad-query.js';
import type { Criteria } from './scan.js';
import type { Grouping } from './tally.js';
import type { CountQuery, EventFilter, Moment } from '../service.js';

export const USUAL_LIMIT = 50;
export const MAX_LIMIT = 10_000;
const MAX_TEXT_CHARACTERS = 4096;
const MAX_FIELDS = 32;
const MAX_GROUP_FIELDS = 8;
const MAX_SELECTED_FIELDS = 256;

/** Their values are names, which hold no commas, so `warn,error` can only mean either. */
const NAME_FIELDS = new Set(['severity', 'category', 'agentid', 'logsource.host.name', 'logsource.app.name']);

export function criteriaOf(filter: EventFilter): Criteria {
  const { text, fields = {}, where = [], audit, since, until, now = Date.now() } = filter;
  const pairs = Object.entries(fields);
  const conditions = [where].flat().filter((source) => source.trim() !== '');
  if (pairs.length + conditions.length > MAX_FIELDS)
    throw new BadQuery(`a search may name ${MAX_FIELDS} fields at most`);
  for (const given of [text ?? '', ...pairs.flat()]) checkText(given);
  const parts: Condition[] = [
    ...(text ? [{ kind: 'text', text } as const] : []),
    ...pairs.map(([name, value]) => fieldCondition(name, value)),
    ...conditions.map(whereCondition),
  ];
  const criteria: Criteria = {
    condition: parts.length > 0 ? { kind: 'and', parts: filter.inLabels ? parts.map(inLabels) : parts } : undefined,
    uuid: pairs.find(([name]) => fold(name) === 'eventuuid')?.[1],
    now,
    audit,
    lastId: countOf('lastId', filter.lastId, Number.MAX_SAFE_INTEGER, Number.MAX_SAFE_INTEGER, 0),
    since: since === undefined ? Number.MIN_SAFE_INTEGER : microsOf('since', since, now),
    until: until === undefined ? Number.MAX_SAFE_INTEGER : microsOf('until', until, now),
  };
  if (criteria.since > criteria.until) throw new BadQuery('since is later than until');
  return criteria;
}

function inLabels(condition: Condition): Condition {
  if (condition.kind === 'text') return { ...condition, inLabels: true };
  if (condition.kind === 'not') return { ...condition, part: inLabels(condition.part) };
  return 'parts' in condition ? { ...condition, parts: condition.parts.map(inLabels) } : condition;
}

/** Unlike in a condition, the name is no short form and the value has no wildcards. */
function fieldCondition(name: string, value: string): Condition {
  if (fold(name) === 'severity' && /^[<>=!]|\+$/.test(value))
    throw new BadQuery('severity takes whole values; for a range of levels, use the condition severity >= warn');
  const choices = NAME_FIELDS.has(fold(name)) ? value.split(',').map((choice) => choice.trim()) : [];
  const values = [...new Set([value, ...choices.filter(Boolean)])].map((whole) => [whole]);
  return { kind: 'equals', field: fieldPath(name, { shortForms: false }), values };
}

function whereCondition(source: string): Condition {
  try {
    return parseCondition(source);
  } catch (error) {
    throw error instanceof ConditionError ? new BadQuery(`where: ${error.message}`) : error;
  }
}

export function checkText(text: unknown): void {
  if (typeof text !== 'string') throw new BadQuery('what is searched for must be text');
  if (text.length > MAX_TEXT_CHARACTERS)
    throw new BadQuery(`what is searched for may have ${MAX_TEXT_CHARACTERS} characters at most`);
}

function microsOf(name: string, moment: Moment, now: number): number {
  const read = typeof moment === 'number' ? { micros: moment * 1000, isAgo: false } : readMoment(moment.trim());
  if (read && !Number.isNaN(read.micros)) return storableTime(timeOf(read, now));
  const expected = 'a date such as 2027-01-31 or 2027-01-31T14:30:00Z, or a time ago such as 10m, 2h or 7d';
  throw new BadQuery(`${name}: ${JSON.stringify(String(moment).slice(0, 60))} is not ${expected}`);
}

export function countOf(name: string, given: number | undefined, usual: number, most = Infinity, least = 1): number {
  const count = given ?? usual;
  if (count === Math.floor(count) && count >= least && count <= most) return count;
  const range = most === Infinity ? `of at least ${least}` : `from ${least} to ${most}`;
  throw new BadQuery(`${name} must be a whole number ${range}`);
}

export function groupingOf({ by, every, top }: CountQuery): Grouping {
  const names = by === undefined ? [] : namesOf('by', by, MAX_GROUP_FIELDS);
  if (names.includes('time')) throw new BadQuery('by: use every to count by time, or write customInfo.time');
  if (names.includes('count')) throw new BadQuery('by: count names the result, so write customInfo.count');
  return {
    fields: names.map((name) => fieldPath(name)),
    step: every === undefined ? undefined : 1000 * millisecondsOf(every),
    top: countOf('top', top, Infinity),
  };
}

function millisecondsOf(every: number | string): number {
  const read = typeof every === 'number' ? { micros: every * 1000, isAgo: true } : readMoment(every.trim());
  if (read?.isAgo && Number.isSafeInteger(read.micros) && read.micros >= 1000) return Math.round(read.micros / 1000);
  throw new BadQuery(
    `every: ${JSON.stringify(String(every).slice(0, 60))} is not a length of time such as 30s, 5m or 1d`,
  );
}

/** The names of fields, each once. */
export function namesOf(what: string, given: readonly string[], most = MAX_SELECTED_FIELDS): string[] {
  given.forEach(checkText);
  const names = [...new Set(given.map((name) => name.trim()).filter(Boolean))];
  if (names.length === 0 && given.length > 0)
    throw new BadQuery(`${what} needs the names of fields, such as host,severity`);
  if (names.length > most) throw new BadQuery(`${what} may name ${most} fields at most`);
  return names;
}

export function writeCursor([time, id]: Position): string {
  return `${time}_${id}`;
}

export function readCursor(cursor: string): Position {
  const [, time, id] = (/^(-?\d+)_(\d+)$/.exec(cursor) ?? []).map(Number);
  if (Number.isSafeInteger(time) && Number.isSafeInteger(id)) return [time, id];
  throw new BadQuery('the cursor is not the `next` of an earlier page');
}
