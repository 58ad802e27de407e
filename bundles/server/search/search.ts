// The ways to list stored events: by time, around one of them, and in the order of storing.
import { toText, type ValueMap } from 'keelson';
import { fieldPath, valuesAt, type Condition } from 'keelson/event';
import type { Sql } from '../store/database.js';
import { HEAD, leading, eventsOf, type Head, type Position } from '../store/heads.js';
import { BadQuery } from './bad-query.js';
import { Scan, asksOnlyTime, boundsOf, spellingsOf, type Criteria, type ScanOptions } from './scan.js';
import { keyOf, parseEvent } from '../store/stored-event.js';

const PAGE_BYTES = 16 * 2 ** 20;
const FOLLOWED_ROWS = 4096;
/** Events that agree in these have the same source. */
const SOURCE_FIELDS = ['agentId', 'logSource.host.name', 'logSource.app.name', 'logSource.file.path'];

export interface StoredPage {
  events: string[];
  /** Of the last of them, if more match. */
  next?: Position | undefined;
}

export async function getEvent(sql: Sql, uuid: string): Promise<string | undefined> {
  return (await rowOf(sql, uuid))?.[0];
}

/** Unlike `settledId`, it waits for no writer. */
export async function newestId({ query }: Sql): Promise<number> {
  return (await query<[number]>('SELECT coalesce(max(id), 0) FROM events'))[0][0];
}

async function rowOf({ query }: Sql, uuid: string): Promise<[string, ...Head] | undefined> {
  for (const spelling of spellingsOf(uuid)) {
    const [row] = await query<[string, ...Head]>(`SELECT event, ${HEAD} FROM events WHERE uuid = $1`, keyOf(spelling));
    if (row) return row;
  }
  return undefined;
}

export async function searchEvents(
  sql: Sql,
  criteria: Criteria,
  limit: number,
  options: ScanOptions,
): Promise<StoredPage> {
  const found = await firstHeads(sql, criteria, limit + 1, options);
  const heads = leading(found.slice(0, limit), PAGE_BYTES);
  return { events: await eventsOf(sql, heads), next: found.length > heads.length ? heads.at(-1) : undefined };
}

/** Newest first. */
export async function eventsAround(sql: Sql, criteria: Criteria, limit: number, uuid: string): Promise<string[]> {
  const row = await rowOf(sql, uuid);
  if (!row) throw new BadQuery('around: no stored event has this eventUUID');
  const [json, ...cursor] = row;
  const parts = [...sameSourceAs(parseEvent(json)), ...(criteria.condition ? [criteria.condition] : [])];
  const side = async (count: number, oldestFirst: boolean) => {
    const neighbours: Criteria = { ...criteria, condition: { kind: 'and', parts } };
    return count === 0
      ? []
      : leading(await firstHeads(sql, neighbours, count, { cursor, oldestFirst }), PAGE_BYTES / 2);
  };
  const [later, earlier] = [await side((limit - 1) >> 1, true), await side(limit >> 1, false)];
  return eventsOf(sql, [...later.reverse(), cursor, ...earlier]);
}

function sameSourceAs(event: ValueMap): Condition[] {
  return SOURCE_FIELDS.map((name) => {
    const field = fieldPath(name);
    const [value] = valuesAt([event], field);
    if (value === undefined) return { kind: 'not', part: { kind: 'present', field } };
    return { kind: 'equals', field, values: [value].flat().map((item) => [toText(item)]) };
  });
}

/** The matches among the next rows after an ID, and the ID up to which no other can turn up. */
export async function eventsStored(sql: Sql, criteria: Criteria, afterId: number) {
  const [[count, newestId]] = await sql.query<[number, number]>(
    `SELECT count(*), coalesce(max(id), $1) FROM (SELECT id FROM events WHERE id > $1 ORDER BY id LIMIT ${FOLLOWED_ROWS}) AS next`,
    afterId,
  );
  if (count === 0) return { events: [], lastId: afterId, isAll: true };
  // A missing ID may belong to a row that is yet to be committed.
  if (count < newestId - afterId) await sql.settledId();
  const found: Head[] = [];
  for await (const { heads } of new Scan(sql, criteria).stored(afterId + 1, newestId)) found.push(...heads);
  const heads = leading(found, PAGE_BYTES);
  const isCut = heads.length < found.length;
  const lastId = isCut ? heads.at(-1)![1] : newestId;
  return { events: await eventsOf(sql, heads), lastId, isAll: !isCut && count < FOLLOWED_ROWS };
}

async function firstHeads(sql: Sql, criteria: Criteria, count: number, options: ScanOptions): Promise<Head[]> {
  if (asksOnlyTime(criteria)) return firstByTime(sql, criteria, count, options);
  const scan = new Scan(sql, criteria, options);
  let best: Head[] = [];
  for await (const { heads } of scan.matches()) {
    if (heads.length === 0) continue;
    best = best.concat(heads).sort(scan.order).slice(0, count);
    if (best.length === count) scan.endAt(best[count - 1]);
  }
  return best;
}

/** In two steps, since SQLite cannot seek to a time and an ID at once. */
async function firstByTime(sql: Sql, criteria: Criteria, count: number, options: ScanOptions): Promise<Head[]> {
  const [floor, ceiling] = boundsOf(criteria, options);
  const [[time, id], end, within, beyond, order] = options.oldestFirst
    ? [floor, criteria.until, '<', '>', 'ASC']
    : [ceiling, criteria.since, '>=', '<', 'DESC'];
  const select = (where: string, ...values: number[]) =>
    sql.query<Head>(
      `SELECT ${HEAD} FROM events WHERE time ${within} $1 AND id + 0 <= $2 AND ${where}
      ORDER BY time ${order}, id ${order} LIMIT $3`,
      end,
      criteria.lastId,
      count,
      ...values,
    );
  const tied = await select(`time = $4 AND id ${beyond} $5`, time, id);
  return [...tied, ...(await select(`time ${beyond} $4`, time))].slice(0, count);
}
