// Counts events by their fields and times.
import type { EventHistogram } from '../service.js';
import type { Sql } from '../store/database.js';
import { Scan, asksOnlyTime, type Criteria } from './scan.js';
import { Tally, type Grouping, type Groups } from './tally.js';

export async function countEvents(sql: Sql, criteria: Criteria, grouping: Grouping): Promise<Groups> {
  const tally = new Tally(grouping);
  const scan = new Scan(sql, criteria, { needsEvents: grouping.fields.length > 0, taker: tally });
  try {
    for await (const matches of scan.matches()) tally.addEvents(matches);
    return tally.result();
  } finally {
    tally.release();
  }
}

const [MILLISECOND, SECOND, MINUTE, HOUR, DAY] = [1, 1000, 60_000, 3_600_000, 86_400_000];
const ROUND_STEPS = [
  ...[1, 10, 100].map((count) => count * MILLISECOND),
  ...[1, 2, 5, 10, 15, 30].flatMap((count) => [count * SECOND, count * MINUTE]),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 7, 14, 30, 90, 365, 3650, 36_500, 365_000].map((count) => count * DAY),
].sort((a, b) => a - b);

export async function histogramOf(sql: Sql, criteria: Criteria, maxBars: number): Promise<EventHistogram> {
  const { query } = sql;
  const within = 'FROM events WHERE time >= $1 AND time < $2';
  const edge = async (given: number, aggregate: string) =>
    Math.abs(given) < Number.MAX_SAFE_INTEGER
      ? given
      : (await query<[number | null]>(`SELECT ${aggregate}(time) ${within}`, criteria.since, criteria.until))[0][0];
  const [first, newest] = [await edge(criteria.since, 'min'), await edge(criteria.until, 'max')];
  // That nothing has come of late is part of the picture.
  const reachesNow = first === criteria.since && newest !== criteria.until;
  const last = reachesNow ? Math.max(newest ?? first, 1000 * criteria.now) : newest;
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
      counts[bar] = (
        await query<[number]>(`SELECT count(*) ${within} AND id + 0 <= $3`, ...range, criteria.lastId)
      )[0][0];
    }
  } else {
    const spanned = { ...criteria, since: first, until: last + Number(last < criteria.until) };
    const groups = await countEvents(sql, spanned, { fields: [], step: 1000 * step, top: Infinity });
    groups.times.forEach((time, row) => (counts[Math.round((time / 1000 - start) / step)] = groups.counts[row]));
  }
  return { start, step, counts };
}
