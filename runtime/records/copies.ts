import { hash } from 'node:crypto';
import type { Batch } from './batch.js';
import type { Cell } from './columns/column.js';
import { toText } from './value.js';

/**
 * Gives a UUID of its own to each further event that a route made of one, or a store would keep only the first. It
 * derives from the shared one, so that a replay gives the same. Rows that came of one record have the same `source`.
 */
export function separateCopies(batch: Batch, sources: ArrayLike<number>): Batch {
  const uuids = batch.column('eventUUID');
  if (!uuids) return batch;
  const rows: number[] = [];
  const cells: string[] = [];
  let taken: Set<Cell> | undefined;
  for (let row = 1, first = 0; row < batch.length; row++) {
    if (sources[row] !== sources[first]) {
      first = row;
      taken = undefined;
      continue;
    }
    const uuid = uuids.get(row);
    taken ??= new Set([uuids.get(first)]);
    if (uuid && taken.has(uuid)) {
      rows.push(row);
      cells.push(uuidFrom(`${row - first} ${toText(uuid)}`));
    }
    taken.add(uuid);
  }
  return rows.length === 0 ? batch : batch.with('eventUUID', uuids.patch({ rows, cells }));
}

/** The same UUID (version 8) for the same text. */
export function uuidFrom(text: string): string {
  return hash('sha256', text).replace(/^(.{8})(.{4})(.{3})(.{3})(.{12}).*/, '$1-$2-8$3-8$4-$5');
}
