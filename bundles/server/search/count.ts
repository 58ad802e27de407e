// Counts events by their fields and times.
import { toText, type Value } from 'keelson';
import { valuesAt, type FieldPath } from 'keelson/event';
import type { EventHistogram } from '../service.js';
import type { Sql } from '../store/database.js';
import { BadQuery } from './bad-query.js';
import { Scan, asksOnlyTime, type Criteria, type Matches } from './scan.js';

const MAX_GROUPS = 1_000_000;
const MAX_GROUP_CHARACTERS = 64 * 2 ** 20;
const MAX_ROWS = 100_000;

/** Times are microseconds. */
export interface Grouping {
  fields: FieldPath[];
  step: number | undefined;
  top: number;
}

export interface Group {
  time: number;
  /** One for each field. */
  values: Value[];
  count: number;
}

export async function countEvents(sql: Sql, criteria: Criteria, grouping: Grouping): Promise<Group[]> {
  const tally = new Tally(grouping);
  const scan = new Scan(sql, criteria, { needsEvents: grouping.fields.length > 0 });
  for await (const matches of scan.matches()) tally.addEvents(matches);
  return tally.result();
}

/** The events that agree in the fields, and how many of them each interval has. */
interface Series {
  key: string;
  values: Value[];
  counts: Map<number, number>;
}

class Tally {
  private readonly series = new Map<string, Series>();
  private groups = 0;
  private characters = 0;

  constructor(private readonly grouping: Grouping) {}

  addEvents({ heads, events = [] }: Matches): void {
    const columns = this.grouping.fields.map((field) => valuesAt(events, field));
    for (const [row, [time]] of heads.entries())
      this.add(this.seriesOf(columns.map((values) => values[row] ?? null)), this.intervalOf(time), 1);
  }

  result(): Group[] {
    const { fields, step, top } = this.grouping;
    if (fields.length === 0 && step === undefined) this.add(this.seriesOf([]), 0, 0);
    const groups = [...this.series.values()]
      .sort((a, b) => (a.key < b.key ? -1 : 1))
      .flatMap(({ values, counts }) => Array.from(counts, ([time, count]) => ({ time, values, count })));
    const byCount = (a: Group, b: Group) => b.count - a.count || a.time - b.time;
    const byTime = (a: Group, b: Group) => a.time - b.time || b.count - a.count;
    const kept =
      fields.length === 0
        ? groups.sort(byCount).slice(0, top).sort(byTime)
        : groups.sort(byTime).filter(({ time }, at) => at < top || groups[at - top].time !== time);
    if (kept.length <= MAX_ROWS) return kept;
    throw new BadQuery(`the count has ${kept.length} rows, and the limit is ${MAX_ROWS}: use top, or longer intervals`);
  }

  private intervalOf(time: number): number {
    const { step } = this.grouping;
    return step === undefined ? 0 : Math.floor(time / step) * step;
  }

  /** As in a condition, the number 200 and the text "200" are one value. */
  private seriesOf(values: Value[]): Series {
    const key = JSON.stringify(values.map((value) => (value === null ? null : toText(value))));
    let series = this.series.get(key);
    if (!series) {
      this.series.set(key, (series = { key, values, counts: new Map() }));
      this.characters += key.length;
    }
    return series;
  }

  private add({ counts }: Series, time: number, count: number): void {
    const before = counts.get(time);
    counts.set(time, (before ?? 0) + count);
    if (before === undefined && (++this.groups > MAX_GROUPS || this.characters > MAX_GROUP_CHARACTERS))
      throw new BadQuery(`a count may have ${MAX_GROUPS} groups, with 64 MB of values: narrow it down`);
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
      counts[bar] = (await query<[number]>(`SELECT count(*) ${within}`, ...range))[0][0];
    }
  } else {
    const spanned = { ...criteria, since: first, until: last + Number(last < criteria.until) };
    for (const { time, count } of await countEvents(sql, spanned, { fields: [], step: 1000 * step, top: Infinity }))
      counts[Math.round((time / 1000 - start) / step)] = count;
  }
  return { start, step, counts };
}
