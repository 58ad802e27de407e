import type { ValueMap } from 'keelson';
import { clueFor, isAuditFlag, matchingRecords, valuesAt, type Clue, type Condition } from 'keelson/event';
import { clueSifter, clueSql } from './clue-filters.js';
import type { Parameter, Sql } from '../store/database.js';
import { HEAD, isBefore, newestFirst, oldestFirst, withEvents, type Head, type Position } from '../store/heads.js';
import { keyOf, parseEvent } from '../store/stored-event.js';
import {
  NO,
  YES,
  fieldVerdicts,
  joined,
  readSummaries,
  summariseAnew,
  verdictsOf,
  type FieldReader,
  type Summary,
  type Verdicts,
} from './summaries.js';
import type { Stretch } from './text-blocks.js';
import { ALL_STRIPES } from './text-filter.js';

/** A filter that has been checked. Times are microseconds. */
export interface Criteria {
  condition: Condition | undefined;
  /** The eventUUID that the condition asks for, which has an index. */
  uuid: string | undefined;
  /** What a time ago in the condition counts from, in milliseconds. */
  now: number;
  audit: boolean | undefined;
  /** Rows that were stored after this one are left out. */
  lastId: number;
  since: number;
  until: number;
}

/** A time range with fewer rows than this is read through its index, without the text filters. */
const NARROW_ROWS = 4096;
const UNFILTERED_IDS = 4096;
const FIRST_BLOCKS = 8;
const FIRST_FETCH = 64;
const SUMMARIES_AT_ONCE = 8;
const IDS_AT_ONCE = 256;
/** Parsing this many events takes about as long as finding a few fields in all of a block. */
const WORTH_A_SUMMARY = 1000;

const AUDIT = { name: 'audit', places: [['audit']] };

type BlockRow = [block: number, isFiltered: number, ...Stretch];

/** A block, and those of its stripes that the text filters have let through. */
interface Sifted {
  whole: Stretch;
  stretches: Stretch[];
}

/** Takes matches straight from the summaries, where it needs no more than those hold. */
export interface SummaryTaker {
  readonly readers: readonly FieldReader[];
  needsTimes(minTime: number, maxTime: number): boolean;
  /** Turns the verdict on each row that it takes from YES to NO. `time` stands for all rows if the summary has no times. */
  take(summary: Summary, verdicts: Int32Array, time: number): void;
}

/** Matching rows, with their events if those had to be read. */
export interface Matches {
  heads: Head[];
  events?: ValueMap[];
}

export interface ScanOptions {
  oldestFirst?: boolean;
  /** Only what comes after this position, in that order, is wanted. */
  cursor?: Position | undefined;
  needsEvents?: boolean;
  taker?: SummaryTaker;
}

/** Finds the events that match, roughly in order. Each statement is short, so a scan can end at any time. */
export class Scan {
  readonly order: (a: Position, b: Position) => number;
  /** What is wanted lies between these two. */
  private floor: Position;
  private ceiling: Position;
  private readonly clue: Clue | undefined;
  private readonly readers: FieldReader[] = [];
  private readonly verdicts: Verdicts;
  /** The latest summaries held sure matches. Sifting for values that are so common would cost more than it saves. */
  private isCommon = false;
  private readonly where: string;
  private readonly values: Parameter[] = [];

  constructor(
    private readonly sql: Sql,
    private readonly criteria: Criteria,
    private readonly options: ScanOptions = {},
  ) {
    const { condition, audit, lastId } = criteria;
    this.order = options.oldestFirst ? oldestFirst : newestFirst;
    [this.floor, this.ceiling] = boundsOf(criteria, options);
    this.clue = condition && clueFor(condition);
    const ofFlags = (records: ValueMap[]) =>
      valuesAt(records, AUDIT).map((flag) => (isAuditFlag(flag) === audit ? YES : NO));
    this.verdicts = joined('and', [
      ...(condition ? [verdictsOf(condition, criteria.now, this.readers)] : []),
      ...(audit === undefined ? [] : [fieldVerdicts(AUDIT, this.readers, ofFlags)]),
    ]);
    // $1 to $4 are the floor and the ceiling. The sum keeps the planner from the time index.
    const parameter = (value: Parameter) => `$${this.values.push(value) + 4}`;
    this.where = [
      `(time + 0, id + 0) > ($1, $2) AND (time + 0, id + 0) < ($3, $4) AND id + 0 <= ${parameter(lastId)}`,
      ...(audit === undefined ? [] : [`audit = ${Number(audit)}`]),
      ...(this.clue === undefined ? [] : [clueSql(this.clue, sql.dialect, parameter)]),
    ].join(' AND ');
  }

  /** The caller has no use for anything that comes after this position. */
  endAt(position: Position): void {
    if (this.options.oldestFirst) this.ceiling = position;
    else this.floor = position;
  }

  async *matches(): AsyncGenerator<Matches> {
    for await (const heads of this.candidates()) yield* this.among(heads.sort(this.order));
  }

  /** The matches in a range of IDs, in the order of storing. */
  async *stored(firstId: number, lastId: number): AsyncGenerator<Matches> {
    yield* this.among((await this.headsBetween(firstId, lastId)).sort((a, b) => a[1] - b[1]));
  }

  private async *among(heads: Head[]): AsyncGenerator<Matches> {
    const { condition, now } = this.criteria;
    if (!condition && !this.options.needsEvents) return yield { heads };
    for await (const chunk of withEvents(this.sql, heads, FIRST_FETCH)) {
      const events = chunk.map(([, json]) => parseEvent(json));
      const rows = condition ? matchingRecords(condition, events, { now }) : [...events.keys()];
      yield { heads: rows.map((row) => chunk[row][0]), events: rows.map((row) => events[row]) };
      const last = chunk.at(-1)?.[0];
      if (last && (isBefore(last, this.floor) || isBefore(this.ceiling, last))) break;
    }
  }

  private async *candidates(): AsyncGenerator<Head[]> {
    const { query } = this.sql;
    const { uuid } = this.criteria;
    if (uuid !== undefined) {
      for (const spelling of spellingsOf(uuid)) yield this.heads((first) => `uuid = $${first}`, keyOf(spelling));
      return;
    }
    const range = [this.floor[0], this.ceiling[0]];
    const [[inRange]] = await query<[number]>(
      `SELECT count(*) FROM (SELECT 1 FROM events WHERE time BETWEEN $1 AND $2 ORDER BY time LIMIT ${NARROW_ROWS}) AS few`,
      ...range,
    );
    if (inRange < NARROW_ROWS) return yield this.heads((first) => `time BETWEEN $${first} AND $${first + 1}`, ...range);

    const blocks = await query<BlockRow>(
      'SELECT block, CASE WHEN stripes IS NULL THEN 0 ELSE 1 END, first_id, last_id, min_time, max_time FROM text_blocks',
    );
    const [[firstId, lastId]] = await query<[number, number]>(
      'SELECT (SELECT min(id) FROM events), (SELECT max(id) FROM events)',
    );
    const unfiltered = blocks.reduce((id, block) => Math.max(id, block[3] + 1), firstId);
    const parts = [this.inRows(unfiltered, lastId), this.inBlocks(blocks)];
    for (const part of this.options.oldestFirst ? parts.reverse() : parts) yield* part;
  }

  private async *inRows(firstId: number, lastId: number): AsyncGenerator<Head[]> {
    for (let last = lastId; last >= firstId; last -= UNFILTERED_IDS) {
      yield this.headsBetween(Math.max(last - UNFILTERED_IDS + 1, firstId), last);
    }
  }

  private async *inBlocks(blocks: readonly BlockRow[]): AsyncGenerator<Head[]> {
    for await (const sifted of this.sift(blocks)) {
      while (sifted.length > 0) {
        const some = sifted.splice(0, SUMMARIES_AT_ONCE).filter(({ whole }) => this.mayMatter(whole));
        const summaries = await this.summariesOf(some);
        const ids: number[] = [];
        if (some.length > 0) this.isCommon = false;
        for (const block of some) {
          const summary = summaries.get(block.whole[1]);
          const open = summary && (await this.openIds(block, summary));
          for (const stretch of block.stretches) {
            if (!this.mayMatter(stretch)) continue;
            if (!open) yield this.headsBetween(stretch[0], stretch[1]);
            else for (const id of open) if (id >= stretch[0] && id <= stretch[1]) ids.push(id);
            if (ids.length >= IDS_AT_ONCE) yield this.headsOf(ids.splice(0));
          }
        }
        if (ids.length > 0) yield this.headsOf(ids);
      }
    }
  }

  private async summariesOf(blocks: readonly Sifted[]): Promise<Map<number, Summary>> {
    const { taker } = this.options;
    if (blocks.length === 0 || (this.readers.length === 0 && !taker)) return new Map();
    const { since, until } = this.criteria;
    const timed = blocks.filter(
      ({ whole: [, , min, max] }) => taker && (min < since || max >= until || taker.needsTimes(min, max)),
    );
    return readSummaries(
      this.sql,
      blocks.map(({ whole }) => whole[1]),
      [...this.readers, ...(taker?.readers ?? [])],
      (lastId) => timed.some(({ whole }) => whole[1] === lastId),
    );
  }

  /** The rows that are left to be read, or nothing if that is all of them. */
  private async openIds({ whole }: Sifted, summary: Summary): Promise<number[] | undefined> {
    const { since, until, lastId } = this.criteria;
    const { times, rows, idOf } = summary;
    const verdicts = this.verdicts(summary);
    this.isCommon ||= verdicts.includes(YES);
    if (times) for (let row = 0; row < rows; row++) if (times[row] < since || times[row] >= until) verdicts[row] = NO;
    for (let row = rows - 1; row >= 0 && idOf(row) > lastId; row--) verdicts[row] = NO;
    const { taker } = this.options;
    taker?.take(summary, verdicts, whole[2]);
    if (taker && verdicts.includes(YES) && verdicts.filter((verdict) => verdict === YES).length >= WORTH_A_SUMMARY)
      taker.take(await summariseAnew(this.sql, summary, taker.readers), verdicts, whole[2]);
    if (!verdicts.includes(NO)) return undefined;
    const ids: number[] = [];
    for (let row = 0; row < rows; row++) if (verdicts[row] !== NO) ids.push(idOf(row));
    return ids;
  }

  /** Blocks are sifted in growing groups, because a common text is found in the first few. */
  private async *sift(rows: readonly BlockRow[]): AsyncGenerator<Sifted[]> {
    const { query, dialect } = this.sql;
    const parts = [this.clue, this.criteria.audit ? '"audit":true' : undefined].filter((part) => part !== undefined);
    const sift = clueSifter({ kind: 'and', parts }, this.sql);
    let left = rows
      .map(([block, isFiltered, ...stretch]) => ({ block, isFiltered, stretch }))
      .sort((a, b) => this.byStart(a.stretch, b.stretch));
    for (let size = FIRST_BLOCKS; left.length > 0; size = Math.min(4 * size, 2048)) {
      left = left.filter(({ stretch }) => this.mayMatter(stretch));
      const group = left.splice(0, size);
      const filtered = group.filter(({ isFiltered }) => isFiltered);
      const all = new Map(filtered.map(({ block }) => [block, ALL_STRIPES]));
      const masks = this.isCommon ? all : await sift(all);
      const stripes = new Map(
        await query<[number, string | null]>(
          `SELECT block, stripes FROM text_blocks WHERE block IN (SELECT value FROM ${dialect.list('$1')})`,
          [...masks.keys()],
        ),
      );
      yield group.flatMap(({ block, isFiltered, stretch: whole }) => {
        const [mask = 0, listed] = [masks.get(block), stripes.get(block)];
        if (isFiltered && mask === 0) return [];
        const stretches = listed
          ? (JSON.parse(listed) as Stretch[]).filter((_, stripe) => mask & (1 << stripe))
          : [whole];
        return { whole, stretches: stretches.sort(this.byStart) };
      });
    }
  }

  private readonly byStart = (a: Stretch, b: Stretch): number =>
    this.options.oldestFirst ? oldestFirst([a[2], a[0]], [b[2], b[0]]) : newestFirst([a[3], a[1]], [b[3], b[1]]);

  private mayMatter([firstId, lastId, minTime, maxTime]: Stretch): boolean {
    return isBefore(this.floor, [maxTime, lastId]) && isBefore([minTime, firstId], this.ceiling);
  }

  private headsBetween(firstId: number, lastId: number): Promise<Head[]> {
    return this.heads((first) => `id BETWEEN $${first} AND $${first + 1}`, firstId, lastId);
  }

  private headsOf(ids: readonly number[]): Promise<Head[]> {
    return this.heads((first) => `id IN (SELECT value FROM ${this.sql.dialect.list(`$${first}`)})`, ids);
  }

  /** `picks` is the condition that an index serves, given the number of its first parameter. */
  private heads(picks: (first: number) => string, ...picked: Parameter[]): Promise<Head[]> {
    const { floor, ceiling, values } = this;
    const statement = `SELECT ${HEAD} FROM events WHERE ${picks(values.length + 5)} AND ${this.where}`;
    return this.sql.query<Head>(statement, floor[0], floor[1], ceiling[0], ceiling[1], ...values, ...picked);
  }
}

/** Neither bound is included. */
export function boundsOf({ since, until }: Criteria, options: ScanOptions): [floor: Position, ceiling: Position] {
  const { cursor } = options;
  const floor: Position = [since, 0];
  const ceiling: Position = [until, 0];
  if (options.oldestFirst) return [cursor && isBefore(floor, cursor) ? cursor : floor, ceiling];
  return [floor, cursor && isBefore(cursor, ceiling) ? cursor : ceiling];
}

export function asksOnlyTime({ condition, audit }: Criteria): boolean {
  return condition === undefined && audit === undefined;
}

/** The index of UUIDs minds case, and people do not. */
export function spellingsOf(uuid: string): Set<string> {
  return new Set([uuid, uuid.toLowerCase(), uuid.toUpperCase()]);
}
