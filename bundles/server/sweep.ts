// Walks through the rows in the order in which they were stored, for retention and for the audit trail.
import type { Sql } from './store/database.js';
import { HEAD, leading, type Head } from './store/heads.js';

const WINDOW_ROWS = 4096;
const WINDOW_BYTES = 4 * 2 ** 20;

/** What retention decides by. `stored` is in microseconds. */
export type RowSummary = [...Head, stored: number, category: string, audit: number];

export async function rowsAfter({ query }: Sql, id: number): Promise<RowSummary[]> {
  const rows = await query<RowSummary>(
    `SELECT ${HEAD}, stored, category, audit FROM events WHERE id > $1 ORDER BY id LIMIT ${WINDOW_ROWS}`,
    id,
  );
  return leading(rows, WINDOW_BYTES);
}

export type TrailRow = [uuid: string, time: number, category: string, audit: number, event: string];

/** The next rows that are audit events by their column or may be so by their text, and where to go on. */
export async function trailAfter(sql: Sql, id: number): Promise<{ rows: TrailRow[]; next: number } | undefined> {
  const next = (await rowsAfter(sql, id)).at(-1)?.[1];
  if (next === undefined) return undefined;
  const rows = await sql.query<TrailRow>(
    `SELECT uuid, time, category, audit, event FROM events
    WHERE id > $1 AND id <= $2 AND (audit <> 0 OR ${sql.dialect.eventLike('$3')}) ORDER BY id`,
    id,
    next,
    '%true%',
  );
  return { rows, next };
}

export function markersAfter({ query }: Sql, hash: string): Promise<[hash: string, marker: string][]> {
  return query('SELECT hash, marker FROM audit_markers WHERE hash > $1 ORDER BY hash LIMIT 100', hash);
}
