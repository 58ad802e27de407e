// Blocks of rows, each with a text filter and a summary. They are built from stored rows, apart from the writes, by whichever
// server gets there first. Rows past the last block are simply read, so a search never depends on them.
import { release, type Sql } from '../store/database.js';
import { FreshRows, type Extent, type Run } from '../store/fresh-rows.js';
import { storeSummary, type NewSummary } from './summaries.js';
import { SummaryBuilder } from './summary-builder.js';
import { FILTER_BYTES, PARTS, PART_BYTES, STRIPES, STRIPE_BYTES, addStripe } from './text-filter.js';

export const BLOCKS_AT_ONCE = 4;
/** How often a field such as an ID is given another try at a column. */
const RETRY_EVERY_BLOCKS = 8;

/** Some neighbouring rows, and the times of their events. */
export type Stretch = [firstId: number, lastId: number, minTime: number, maxTime: number];

export interface Block {
  number: number;
  stripes: Stretch[];
  filter: Uint8Array;
  summary: NewSummary;
}

/** Builds the next few blocks, as far as there are rows to fill them. Several, since storing them waits for a commit. */
export class BlockBuilder {
  private readonly fresh = new FreshRows();
  private readonly hopeless = new Set<string>();
  private settledId = 0;

  async build(sql: Sql, runs: readonly Run[]): Promise<Block[]> {
    let [[number, indexedId] = [0, 0]] = await sql.query<[number, number]>(
      'SELECT block, last_id FROM text_blocks ORDER BY block DESC LIMIT 1',
    );
    for (const run of runs) this.fresh.add(run);
    // While runs keep coming, later rows are on their way here too.
    const endId = (runs.length > 0 && this.fresh.lastId) || Infinity;
    const blocks: Block[] = [];
    while (blocks.length < BLOCKS_AT_ONCE) {
      this.fresh.dropUpTo(indexedId);
      const stripes = await this.nextStripes(sql, indexedId, endId);
      if (!stripes) break;
      if (number % RETRY_EVERY_BLOCKS === 0) this.hopeless.clear();
      blocks.push({ number: ++number, stripes, ...(await this.read(sql, stripes)) });
      indexedId = stripes[STRIPES - 1][1];
    }
    return blocks;
  }

  private async nextStripes(sql: Sql, indexedId: number, endId: number): Promise<Stretch[] | undefined> {
    const stripes: Stretch[] = [];
    for (let after = indexedId, rows = 1024; stripes.length < STRIPES;) {
      if (after >= endId) return undefined;
      const [count, bytes, ...stripe] =
        this.fresh.extent(after + 1, Math.min(after + rows, endId)) ?? (await extentAfter(sql, after, rows));
      const fits = bytes <= 1.25 * STRIPE_BYTES || count === 1;
      if (count === 0 || (fits && count < rows && bytes < STRIPE_BYTES)) return undefined;
      if (!fits) {
        rows = rowsOfStripe(count, bytes);
      } else if (count < stripe[1] - after && stripe[1] > this.settledId) {
        // A missing ID may belong to a row that is yet to be committed.
        this.settledId = await sql.settledId();
        if (stripe[1] > this.settledId) return undefined;
      } else {
        stripes.push(stripe);
        [after, rows] = [stripe[1], rowsOfStripe(count, bytes)];
      }
    }
    return stripes;
  }

  private async read(sql: Sql, stripes: readonly Stretch[]): Promise<Pick<Block, 'filter' | 'summary'>> {
    const [firstId, lastId] = [stripes[0][0], stripes[STRIPES - 1][1]];
    const times = this.fresh.times(firstId, lastId);
    const rows = times ? { firstId, lastId, times, ids: undefined } : await rowsBetween(sql, firstId, lastId);
    const [filter, summary] = [new Uint8Array(FILTER_BYTES), new SummaryBuilder(rows.times.length, this.hopeless)];
    for (const [index, [first, last]] of stripes.entries()) {
      const inHand = this.fresh.texts(first, last);
      const texts = inHand ?? [await sql.joinedEvents(first, last)];
      for (const text of texts) {
        // First, since the filter changes the text.
        summary.add(text);
        addStripe(filter, index, text);
      }
      if (!inHand) texts.forEach(release);
    }
    return { filter, summary: { ...rows, ...summary.finish() } };
  }
}

/** For the newest few blocks before an ID that have no summary: those of an earlier release, and those that lost rows. */
export async function buildSummaries(sql: Sql, beforeId: number): Promise<NewSummary[]> {
  const blocks = await sql.query<[number, number]>(
    `SELECT first_id, last_id FROM text_blocks WHERE last_id < $1
    AND NOT EXISTS (SELECT 1 FROM summaries WHERE summaries.last_id = text_blocks.last_id)
    ORDER BY block DESC LIMIT ${BLOCKS_AT_ONCE}`,
    beforeId,
  );
  const summaries: NewSummary[] = [];
  for (const [firstId, lastId] of blocks) {
    const rows = await rowsBetween(sql, firstId, lastId);
    const [summary, text] = [new SummaryBuilder(rows.times.length), await sql.joinedEvents(firstId, lastId)];
    summary.add(text);
    release(text);
    summaries.push({ ...rows, ...summary.finish() });
  }
  return summaries;
}

async function rowsBetween({ query }: Sql, firstId: number, lastId: number) {
  const rows = await query<[number, number]>(
    'SELECT id, time FROM events WHERE id BETWEEN $1 AND $2 ORDER BY id',
    firstId,
    lastId,
  );
  const column = (place: number) => new Float64Array(rows.map((row) => row[place]));
  return { firstId, lastId, times: column(1), ids: rows.length > lastId - firstId ? undefined : column(0) };
}

function rowsOfStripe(count: number, bytes: number): number {
  return Math.max(Math.floor((count * STRIPE_BYTES) / bytes), 1);
}

async function extentAfter({ query }: Sql, id: number, rows: number): Promise<Extent> {
  const [extent] = await query<Extent>(
    `SELECT count(*), coalesce(sum(size), 0), min(id), max(id), min(time), max(time) FROM (
      SELECT id, time, octet_length(event) AS size FROM events WHERE id > $1 ORDER BY id LIMIT $2) AS next`,
    id,
    rows,
  );
  return extent;
}

export async function storeBlock(sql: Sql, { number, stripes, filter, summary }: Block): Promise<void> {
  const { query, dialect } = sql;
  const added = await query(
    'INSERT INTO text_blocks VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING RETURNING block',
    number,
    stripes[0][0],
    stripes[STRIPES - 1][1],
    Math.min(...stripes.map((stripe) => stripe[2])),
    Math.max(...stripes.map((stripe) => stripe[3])),
    JSON.stringify(stripes),
  );
  if (added.length === 0) return;
  await query(
    `INSERT INTO text_filters SELECT $1 + value, substr(${dialect.bytes('$2')}, CAST(value * ${PART_BYTES} + 1 AS integer), ${PART_BYTES})
    FROM ${dialect.list('$3')}`,
    number * PARTS,
    filter,
    Array.from({ length: PARTS }, (_, part) => part),
  );
  await storeSummary(sql, summary);
}

/** After rows were deleted: a block that has none left goes, and one with a few is cheaper to read than its filter. */
export async function pruneBlocks({ query }: Sql, firstId: number, lastId: number): Promise<void> {
  const blocks = await query<[block: number, bytes: number | null]>(
    `SELECT block, (SELECT sum(octet_length(event)) FROM events WHERE id BETWEEN first_id AND last_id)
    FROM text_blocks WHERE first_id <= $2 AND (last_id >= $1 OR last_id < (SELECT min(id) FROM events)) ORDER BY block`,
    firstId,
    lastId,
  );
  for (const [block, bytes] of blocks) {
    if (bytes !== null && bytes >= FILTER_BYTES) continue;
    await query('UPDATE text_blocks SET stripes = NULL WHERE block = $1', block);
    await query('DELETE FROM text_filters WHERE part >= $1 AND part < $2', block * PARTS, (block + 1) * PARTS);
    // The last block says where the next one starts.
    if (bytes === null)
      await query('DELETE FROM text_blocks WHERE block = $1 AND block < (SELECT max(block) FROM text_blocks)', block);
  }
}
