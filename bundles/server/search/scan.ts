import { clueFor, matchingRecords, type Clue, type Condition } from 'keelson/event';
import { clueSifter, clueSql } from './clue-filters.js';
import type { Parameter, Sql } from '../store/database.js';
import { HEAD, isBefore, newestFirst, withEvents, type Head, type Position } from '../audit/heads.js';
import { keyOf, parseEvent } from '../store/stored-event.js';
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
  since: number;
  until: number;
}

/** A time range with fewer rows than this is read through its index, without the text filters. */
const NARROW_ROWS = 4096;
const UNFILTERED_IDS = 4096;
const FIRST_BLOCKS = 8;
const FIRST_FETCH = 64;

type BlockRow = [block: number, isFiltered: number, ...Stretch];

/** Finds the events that match, roughly newest first. Each statement is short, so a scan can end at any time. */
export class Scan {
  /** The caller raises this once it has no use for anything older. */
  floor: Position;
  private readonly clue: Clue | undefined;
  private readonly where: string;
  private readonly values: Parameter[] = [];

  constructor(
    private readonly sql: Sql,
    private readonly criteria: Criteria,
    /** Only what is before this is wanted. */
    private readonly ceiling: Position = [criteria.until, 0],
  ) {
    const { condition, audit, since } = criteria;
    this.floor = [since, 0];
    this.clue = condition && clueFor(condition);
    // $1 to $4 are the floor and the ceiling. The sum keeps the planner from the time index.
    const parameter = (value: Parameter) => `$${this.values.push(value) + 4}`;
    this.where = [
      '(time + 0, id + 0) > ($1, $2) AND (time + 0, id + 0) < ($3, $4)',
      ...(audit === undefined ? [] : [`audit = ${Number(audit)}`]),
      ...(this.clue === undefined ? [] : [clueSql(this.clue, sql.dialect, parameter)]),
    ].join(' AND ');
  }

  async *matches(): AsyncGenerator<Head[]> {
    const { condition, now } = this.criteria;
    for await (const heads of this.candidates()) {
      if (!condition) {
        yield heads;
        continue;
      }
      for await (const chunk of withEvents(this.sql, heads.sort(newestFirst), FIRST_FETCH)) {
        const events = chunk.map(([, json]) => parseEvent(json));
        yield matchingRecords(condition, events, { now }).map((row) => chunk[row][0]);
        if (chunk.length > 0 && isBefore(chunk.at(-1)![0], this.floor)) break;
      }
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
    for (let last = lastId; last >= unfiltered; last -= UNFILTERED_IDS) {
      yield this.headsBetween(Math.max(last - UNFILTERED_IDS + 1, unfiltered), last);
    }
    for await (const stretch of this.stretchesOf(blocks)) {
      if (this.mayMatter(stretch)) yield this.headsBetween(stretch[0], stretch[1]);
    }
  }

  /** Blocks are sifted in growing groups, because a common text is found in the first few. */
  private async *stretchesOf(rows: readonly BlockRow[]): AsyncGenerator<Stretch> {
    const { query, dialect } = this.sql;
    const parts = [this.clue, this.criteria.audit ? '"audit":true' : undefined].filter((part) => part !== undefined);
    const sift = clueSifter({ kind: 'and', parts }, this.sql);
    const byNewest = (a: Stretch, b: Stretch) => newestFirst([a[3], a[1]], [b[3], b[1]]);
    let left = rows
      .map(([block, isFiltered, ...stretch]) => ({ block, isFiltered, stretch }))
      .sort((a, b) => byNewest(a.stretch, b.stretch));
    for (let size = FIRST_BLOCKS; left.length > 0; size = Math.min(4 * size, 2048)) {
      left = left.filter(({ stretch }) => this.mayMatter(stretch));
      const group = left.splice(0, size);
      const filtered = group.filter(({ isFiltered }) => isFiltered);
      const masks = await sift(new Map(filtered.map(({ block }) => [block, ALL_STRIPES])));
      const stripes = new Map(
        await query<[number, string | null]>(
          `SELECT block, stripes FROM text_blocks WHERE block IN (SELECT value FROM ${dialect.list('$1')})`,
          [...masks.keys()],
        ),
      );
      const stretches = group.flatMap(({ block, isFiltered, stretch }) => {
        const [mask = 0, listed] = [masks.get(block), stripes.get(block)];
        if (listed) return (JSON.parse(listed) as Stretch[]).filter((_, stripe) => mask & (1 << stripe));
        return isFiltered && mask === 0 ? [] : [stretch];
      });
      yield* stretches.sort(byNewest);
    }
  }

  private mayMatter([firstId, lastId, minTime, maxTime]: Stretch): boolean {
    return isBefore(this.floor, [maxTime, lastId]) && isBefore([minTime, firstId], this.ceiling);
  }

  private headsBetween(firstId: number, lastId: number): Promise<Head[]> {
    return this.heads((first) => `id BETWEEN $${first} AND $${first + 1}`, firstId, lastId);
  }

  /** `picks` is the condition that an index serves, given the number of its first parameter. */
  private heads(picks: (first: number) => string, ...picked: Parameter[]): Promise<Head[]> {
    const { floor, ceiling, values } = this;
    const statement = `SELECT ${HEAD} FROM events WHERE ${picks(values.length + 5)} AND ${this.where}`;
    return this.sql.query<Head>(statement, floor[0], floor[1], ceiling[0], ceiling[1], ...values, ...picked);
  }
}

/** The index of UUIDs minds case, and people do not. */
export function spellingsOf(uuid: string): Set<string> {
  return new Set([uuid, uuid.toLowerCase(), uuid.toUpperCase()]);
}
