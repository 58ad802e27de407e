// Counts events by their fields and times.
import { toJson, toText, type ValueMap } from 'keelson';
import { valuesAt, type FieldPath } from 'keelson/event';
import type { EventHistogram } from '../service.js';
import type { Sql } from '../store/database.js';
import { BadQuery } from './bad-query.js';
import { Dictionary } from './dictionary.js';
import { Scan, asksOnlyTime, type Criteria, type Matches, type SummaryTaker } from './scan.js';
import { FieldReader, NO, UNDECIDED, YES, type Summary } from './summaries.js';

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
  /** One for each field, as JSON, since a decimal cannot pass between threads. */
  values: string[];
  count: number;
}

export async function countEvents(sql: Sql, criteria: Criteria, grouping: Grouping): Promise<Group[]> {
  const tally = new Tally(grouping);
  const scan = new Scan(sql, criteria, { needsEvents: grouping.fields.length > 0, taker: tally });
  for await (const matches of scan.matches()) tally.addEvents(matches);
  return tally.result();
}

class Tally implements SummaryTaker {
  readonly readers: FieldReader[];
  /** A group's key is its interval, and the number of each of its values. */
  private readonly key: DataView;
  private readonly keys = new Dictionary(Infinity);
  private readonly counts = [0];
  /** Without intervals and with one field, a value's number alone tells its group, which saves looking the key up. */
  private readonly groupOfValue: number[] | undefined;
  /** Each value that has been met has a number, which is its place here. */
  private readonly values = ['null'];
  private readonly numbers = new Map<string, number>();
  private characters = 0;

  constructor(private readonly grouping: Grouping) {
    this.readers = grouping.fields.map((field) => new FieldReader(field, this.numbersOf));
    this.key = new DataView(new ArrayBuffer(8 + 4 * grouping.fields.length));
    this.groupOfValue = grouping.step === undefined && grouping.fields.length === 1 ? [0] : undefined;
  }

  needsTimes(minTime: number, maxTime: number): boolean {
    return this.intervalOf(minTime) !== this.intervalOf(maxTime);
  }

  take(summary: Summary, verdicts: Int32Array, time: number): void {
    if (!verdicts.includes(YES)) return;
    const { times } = summary;
    const columns = this.readers.map((reader) => reader.read(summary));
    for (let row = 0; row < verdicts.length; row++)
      if (verdicts[row] === YES && this.add(times ? times[row] : time, columns, row)) verdicts[row] = NO;
  }

  addEvents({ heads, events = [] }: Matches): void {
    const columns = this.grouping.fields.map((field) => Int32Array.from(this.numbersOf(events, field)));
    for (const [row, [time]] of heads.entries()) this.add(time, columns, row);
  }

  result(): Group[] {
    const { fields, step, top } = this.grouping;
    const groups = this.counts.slice(1).map((count, index): Group => {
      const key = this.keys.entry(index + 1);
      const values = fields.map((_, field) => this.values[key.getInt32(8 + 4 * field, true)]);
      return { time: key.getFloat64(0) * (step ?? 0), values, count };
    });
    if (fields.length === 0 && step === undefined) return [{ time: 0, values: [], count: groups[0]?.count ?? 0 }];
    const byCount = (a: Group, b: Group) => b.count - a.count || a.time - b.time;
    const byTime = (a: Group, b: Group) => a.time - b.time || b.count - a.count || byValues(a.values, b.values);
    const kept =
      fields.length === 0
        ? groups.sort(byCount).slice(0, top).sort(byTime)
        : groups.sort(byTime).filter(({ time }, at) => at < top || groups[at - top].time !== time);
    if (kept.length <= MAX_ROWS) return kept;
    throw new BadQuery(`the count has ${kept.length} rows, and the limit is ${MAX_ROWS}: use top, or longer intervals`);
  }

  private intervalOf(time: number): number {
    const { step } = this.grouping;
    return step === undefined ? 0 : Math.floor(time / step);
  }

  /** As in a condition, the number 200 and the text "200" are one value. */
  private readonly numbersOf = (records: readonly ValueMap[], field: FieldPath): number[] =>
    valuesAt(records, field).map((value) => {
      if (value === undefined || value === null) return 0;
      const text = toText(value);
      let number = this.numbers.get(text);
      if (number !== undefined) return number;
      this.numbers.set(text, (number = this.values.push(toJson(value)) - 1));
      this.groupOfValue?.push(0);
      if ((this.characters += text.length) > MAX_GROUP_CHARACTERS || number > MAX_GROUPS) throw tooMany();
      return number;
    });

  /** False if a value of the row is not known. */
  private add(time: number, columns: readonly Int32Array[], row: number): boolean {
    const { key, counts, groupOfValue } = this;
    const known = groupOfValue && columns[0][row] !== UNDECIDED ? groupOfValue[columns[0][row]] : 0;
    if (known > 0) {
      counts[known]++;
      return true;
    }
    key.setFloat64(0, this.intervalOf(time));
    for (let field = 0; field < columns.length; field++) {
      if (columns[field][row] === UNDECIDED) return false;
      key.setInt32(8 + 4 * field, columns[field][row], true);
    }
    const group = this.keys.codeOf(key, 0, 8 + 4 * columns.length);
    if (groupOfValue) groupOfValue[columns[0][row]] = group;
    if (group < counts.length) counts[group]++;
    else if (counts.push(1) > MAX_GROUPS + 1) throw tooMany();
    return true;
  }
}

function tooMany(): Error {
  return new BadQuery(`a count may have ${MAX_GROUPS} groups, with 64 MB of values: narrow it down`);
}

function byValues(left: readonly string[], right: readonly string[]): number {
  const at = left.findIndex((value, field) => value !== right[field]);
  return at < 0 ? 0 : left[at] < right[at] ? -1 : 1;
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
