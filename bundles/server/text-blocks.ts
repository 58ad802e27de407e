// The text filters as the store keeps them. They are built from stored rows, apart from the writes, by whichever
// server gets there first. Rows past the last block are simply read, so a search never depends on them.
import type { Sql } from './database.js';
import { release } from './release.js';
import { FILTER_BYTES, PARTS, PART_BYTES, STRIPES, STRIPE_BYTES, addStripe } from './text-filter.js';

const BLOCKS_AT_ONCE = 8;

/** Some neighbouring rows, and the times of their events. */
export type Stretch = [firstId: number, lastId: number, minTime: number, maxTime: number];

export interface Block {
  number: number;
  stripes: Stretch[];
  filter: Uint8Array;
}

/** The next few blocks, as far as there are rows to fill them. Several, since storing them waits for a commit. */
export async function buildBlocks(sql: Sql, settledId: number): Promise<Block[]> {
  let [[number, indexedId] = [0, 0]] = await sql.query<[number, number]>(
    'SELECT block, last_id FROM text_blocks ORDER BY block DESC LIMIT 1',
  );
  const blocks: Block[] = [];
  for (let stripes; blocks.length < BLOCKS_AT_ONCE && (stripes = await nextStripes(sql, indexedId, settledId));) {
    blocks.push({ number: ++number, stripes, filter: await filterOf(sql, stripes) });
    indexedId = stripes[STRIPES - 1][1];
  }
  return blocks;
}

async function nextStripes({ query }: Sql, indexedId: number, settledId: number): Promise<Stretch[] | undefined> {
  const stripes: Stretch[] = [];
  for (let after = indexedId, rows = 1024; stripes.length < STRIPES;) {
    const [[count, bytes, ...stripe]] = await query<[number, number, ...Stretch]>(
      `SELECT count(*), coalesce(sum(size), 0), min(id), max(id), min(time), max(time) FROM (
        SELECT id, time, octet_length(event) AS size FROM events WHERE id > $1 ORDER BY id LIMIT $2) AS next`,
      after,
      rows,
    );
    const fits = bytes <= 1.25 * STRIPE_BYTES || count === 1;
    if (count === 0 || (fits && (stripe[1] > settledId || (count < rows && bytes < STRIPE_BYTES)))) return undefined;
    rows = Math.max(Math.floor((count * STRIPE_BYTES) / bytes), 1);
    if (!fits) continue;
    stripes.push(stripe);
    after = stripe[1];
  }
  return stripes;
}

async function filterOf({ joinedEvents }: Sql, stripes: readonly Stretch[]): Promise<Uint8Array> {
  const filter = new Uint8Array(FILTER_BYTES);
  for (const [index, [firstId, lastId]] of stripes.entries()) {
    const bytes = await joinedEvents(firstId, lastId);
    addStripe(filter, index, bytes);
    release(bytes);
  }
  return filter;
}

export async function storeBlock({ query, dialect }: Sql, { number, stripes, filter }: Block): Promise<void> {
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
