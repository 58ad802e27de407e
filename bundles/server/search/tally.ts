// The groups of a count. Values stay bytes until the result, since a field may have a million of them.
import { toJson, toText, type ValueMap } from 'keelson';
import { valuesAt, type FieldPath } from 'keelson/event';
import { viewOf } from 'keelson/records';
import { BadQuery, TOO_MANY_GROUPS } from './bad-query.js';
import { Dictionary } from './dictionary.js';
import type { Matches, SummaryTaker } from './scan.js';
import { FieldReader, NO, UNDECIDED, YES, type Summary } from './summaries.js';

const MAX_GROUPS = 1_000_000;
const MAX_VALUE_BYTES = 64 * 2 ** 20;
const MAX_ROWS = 100_000;
/** The number of an absent value, and of null. */
const NONE = 0;

/** Times are microseconds. */
export interface Grouping {
  fields: FieldPath[];
  step: number | undefined;
  top: number;
}

/** The rows of a count, by column. */
export interface Groups {
  times: Float64Array;
  counts: Float64Array;
  /** A JSON list for each field, since a decimal cannot pass between threads. */
  values: string[];
}

/** Numbers values by their text, so that 200 and "200" are one value, as in a condition. */
class ValueNumbers {
  /** As JSON spells them between quotes. */
  readonly texts = new Dictionary(MAX_VALUE_BYTES);
  /** The values that were no text when they were first met. */
  private readonly bare = new Set<number>();

  readonly ofText = (text: DataView, start: number, end: number): number => {
    const number = this.texts.codeOf(text, start, end);
    if (number === 0 || number > MAX_GROUPS) throw tooMany();
    return number;
  };

  readonly ofRecords = (records: readonly ValueMap[], field: FieldPath): number[] =>
    valuesAt(records, field).map((value) => {
      if (value === undefined || value === null) return NONE;
      const [quoted, known] = [Buffer.from(JSON.stringify(toText(value))), this.texts.size];
      const number = this.ofText(viewOf(quoted), 1, quoted.length - 1);
      if (number > known && !toJson(value).startsWith('"')) this.bare.add(number);
      return number;
    });

  jsonOf(number: number): string {
    if (number === NONE) return 'null';
    const quoted = `"${this.texts.textOf(number)}"`;
    return this.bare.has(number) ? (JSON.parse(quoted) as string) : quoted;
  }

  compare(a: number, b: number): number {
    return a === NONE || b === NONE ? b - a : this.texts.compare(a, b);
  }
}

export class Tally implements SummaryTaker {
  readonly readers: FieldReader[];
  private readonly values = new ValueNumbers();
  /** A group's key is its interval, and the number of each of its values. */
  private readonly key: DataView;
  /** Left out where there is one field and no interval: a value's number is then its group's. */
  private readonly keys: Dictionary | undefined;
  private counts = new Float64Array(1024);

  constructor(private readonly grouping: Grouping) {
    const { fields, step } = grouping;
    this.readers = fields.map((field) => new FieldReader(field, this.values.ofRecords, this.values.ofText));
    this.key = new DataView(new ArrayBuffer(8 + 4 * fields.length));
    this.keys = step === undefined && fields.length === 1 ? undefined : new Dictionary(Infinity);
  }

  needsTimes(minTime: number, maxTime: number): boolean {
    return this.intervalAt(minTime) !== this.intervalAt(maxTime);
  }

  take(summary: Summary, verdicts: Int32Array, time: number): void {
    if (!verdicts.includes(YES)) return;
    const { times } = summary;
    const columns = this.readers.map((reader) => reader.read(summary, verdicts));
    for (let row = 0; row < verdicts.length; row++)
      if (verdicts[row] === YES && this.add(times ? times[row] : time, columns, row)) verdicts[row] = NO;
  }

  addEvents({ heads, events = [] }: Matches): void {
    const columns = this.grouping.fields.map((field) => Int32Array.from(this.values.ofRecords(events, field)));
    for (const [row, [time]] of heads.entries()) this.add(time, columns, row);
  }

  result(): Groups {
    const { fields, step = 0 } = this.grouping;
    const kept = this.keptGroups();
    if (kept.length > MAX_ROWS)
      throw new BadQuery(
        `the count has ${kept.length} rows, and the limit is ${MAX_ROWS}: use top, or longer intervals`,
      );
    // A count of all has its row also when nothing matches.
    if (kept.length === 0 && fields.length === 0 && step === 0)
      return { times: Float64Array.of(0), counts: Float64Array.of(0), values: [] };
    return {
      times: Float64Array.from(kept, (group) => this.intervalOf(group) * step),
      counts: Float64Array.from(kept, (group) => this.counts[group]),
      values: fields.map(
        (_, field) => `[${kept.map((group) => this.values.jsonOf(this.valueOf(group, field))).join()}]`,
      ),
    };
  }

  release(): void {
    this.values.texts.release();
    this.keys?.release();
  }

  /** By time, and then with the highest count first. */
  private keptGroups(): number[] {
    const { counts } = this;
    const { fields, top } = this.grouping;
    const byTime = (a: number, b: number) => this.intervalOf(a) - this.intervalOf(b);
    const byRank = (a: number, b: number) => {
      let order = counts[b] - counts[a] || byTime(a, b);
      for (let field = 0; order === 0 && field < fields.length; field++)
        order = this.values.compare(this.valueOf(a, field), this.valueOf(b, field));
      return order;
    };
    // With fields, each interval has a top of its own.
    const contests = new Map<number, number[]>();
    const best = (groups: number[]) => groups.sort(byRank).slice(0, top);
    for (let group = 0; group < counts.length; group++) {
      if (counts[group] === 0) continue;
      const contest = fields.length > 0 ? this.intervalOf(group) : 0;
      const groups = contests.get(contest) ?? [];
      contests.set(contest, groups.push(group) > 2 * top ? best(groups) : groups);
    }
    return [...contests.values()].flatMap(best).sort(byTime);
  }

  private intervalAt(time: number): number {
    const { step } = this.grouping;
    return step === undefined ? 0 : Math.floor(time / step);
  }

  private intervalOf(group: number): number {
    return this.keys?.view.getFloat64(this.keys.startOf(group)) ?? 0;
  }

  private valueOf(group: number, field: number): number {
    return this.keys?.view.getInt32(this.keys.startOf(group) + 8 + 4 * field, true) ?? group;
  }

  /** False if a value of the row is not known. */
  private add(time: number, columns: readonly Int32Array[], row: number): boolean {
    const group = this.keys ? this.groupOf(this.keys, time, columns, row) : columns[0][row];
    if (group === UNDECIDED) return false;
    if (group >= this.counts.length) {
      const larger = new Float64Array(2 * group);
      larger.set(this.counts);
      this.counts = larger;
    }
    this.counts[group]++;
    return true;
  }

  private groupOf(keys: Dictionary, time: number, columns: readonly Int32Array[], row: number): number {
    const { key } = this;
    key.setFloat64(0, this.intervalAt(time));
    for (let field = 0; field < columns.length; field++) {
      if (columns[field][row] === UNDECIDED) return UNDECIDED;
      key.setInt32(8 + 4 * field, columns[field][row], true);
    }
    const group = keys.codeOf(key, 0, 8 + 4 * columns.length);
    if (group > MAX_GROUPS) throw tooMany();
    return group;
  }
}

function tooMany(): Error {
  const message = `a count may have ${MAX_GROUPS} groups, with 64 MB of values: narrow it down`;
  return new BadQuery(message, TOO_MANY_GROUPS);
}
