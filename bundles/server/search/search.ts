import type { Sql } from '../store/database.js';
import { HEAD, isBefore, leading, newestFirst, eventsOf, type Head, type Position } from '../audit/heads.js';
import { Scan, spellingsOf, type Criteria } from './scan.js';
import type { EventHistogram } from '../service.js';
import { keyOf } from '../store/stored-event.js';

const PAGE_BYTES = 16 * 2 ** 20;

export interface StoredPage {
  events: string[];
  /** Of the last of them, if more match. */
  next: Position | undefined;
}

export async function getEvent({ query }: Sql, uuid: string): Promise<string | undefined> {
  for (const spelling of spellingsOf(uuid)) {
    const [row] = await query<[string]>('SELECT event FROM events WHERE uuid = $1', keyOf(spelling));
    if (row) return row[0];
  }
  return undefined;
}

export async function searchEvents(
  sql: Sql,
  criteria: Criteria,
  limit: number,
  cursor?: Position,
): Promise<StoredPage> {
  const end: Position = [criteria.until, 0];
  const ceiling = cursor && isBefore(cursor, end) ? cursor : end;
  const found = await newest(sql, criteria, limit + 1, ceiling);
  const heads = leading(found.slice(0, limit), PAGE_BYTES);
  return { events: await eventsOf(sql, heads), next: found.length > heads.length ? heads.at(-1) : undefined };
}

async function newest(sql: Sql, criteria: Criteria, count: number, ceiling: Position): Promise<Head[]> {
  if (asksOnlyTime(criteria)) {
    // In two steps, since SQLite cannot seek to a time and an ID at once.
    const select = (where: string, ...values: number[]) =>
      sql.query<Head>(
        `SELECT ${HEAD} FROM events WHERE time >= $1 AND ${where} ORDER BY time DESC, id DESC LIMIT $2`,
        criteria.since,
        count,
        ...values,
      );
    const tied = await select('time = $3 AND id < $4', ceiling[0], ceiling[1]);
    return [...tied, ...(await select('time < $3', ceiling[0]))].slice(0, count);
  }
  const scan = new Scan(sql, criteria, ceiling);
  let best: Head[] = [];
  for await (const heads of scan.matches()) {
    if (heads.length === 0) continue;
    best = best.concat(heads).sort(newestFirst).slice(0, count);
    if (best.length === count) scan.floor = best[count - 1];
  }
  return best;
}

const [MILLISECOND, SECOND, MINUTE, HOUR, DAY] = [1, 1000, 60_000, 3_600_000, 86_400_000];
const ROUND_STEPS = [
  ...[1, 10, 100].map((count) => count * MILLISECOND),
  ...[1, 2, 5, 10, 15, 30].flatMap((count) => [count * SECOND, count * MINUTE]),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 7, 14, 30, 90, 365, 3650, 36_500, 365_000].map((count) => count * DAY),
].sort((a, b) => a - b);

export async function countEvents(sql: Sql, criteria: Criteria, maxBars: number): Promise<EventHistogram> {
  const { query } = sql;
  const within = 'FROM events WHERE time >= $1 AND time < $2';
  const edge = async (given: number, aggregate: string) =>
    Math.abs(given) < Number.MAX_SAFE_INTEGER
      ? given
      : (await query<[number | null]>(`SELECT ${aggregate}(time) ${within}`, criteria.since, criteria.until))[0][0];
  const [first, last] = [await edge(criteria.since, 'min'), await edge(criteria.until, 'max')];
  if (first === null || last === null)
    return { start: Math.floor((first ?? last ?? 0) / 1000), step: SECOND, counts: [] };

  const [from, to] = [Math.floor(first / 1000), Math.floor(Math.min(last, criteria.until - 1) / 1000)];
  const barsAt = (step: number) => Math.floor(to / step) - Math.floor(from / step) + 1;
  const step = ROUND_STEPS.find((round) => barsAt(round) <= maxBars) ?? ROUND_STEPS.at(-1)!;
  const start = Math.floor(from / step) * step;
  const counts = Array.from({ length: barsAt(step) }, () => 0);
  if (asksOnlyTime(criteria)) {
    for (const bar of counts.keys()) {
      const [since, until] = [1000 * (start + bar * step), 1000 * (start + (bar + 1) * step)];
      const range = [Math.max(since, criteria.since), Math.min(until, criteria.until)];
      counts[bar] = (await query<[number]>(`SELECT count(*) ${within}`, ...range))[0][0];
    }
  } else {
    for await (const heads of new Scan(sql, {
      ...criteria,
      since: first,
      until: last + Number(last < criteria.until),
    }).matches()) {
      for (const [time] of heads) counts[Math.floor((Math.floor(time / 1000) - start) / step)]++;
    }
  }
  return { start, step, counts };
}

function asksOnlyTime({ condition, audit }: Criteria): boolean {
  return condition === undefined && audit === undefined;
}
