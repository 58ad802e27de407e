// Where a record goes whose lazily decoded field turns out to be corrupt.
import { Batch } from '../records/batch.js';
import { decodeFields, type CorruptRecord } from '../records/lazy-column.js';
import { isCancelled } from './cancel.js';
import { ARRIVED, type Position } from './itinerary.js';
import type { Failure } from './route.js';
import type { Sidings } from './router.js';

/** No route has this ID. No later version of any route could take such a record, so its replay fails at once. */
export const UNDECODABLE: Position = { route: 'decode:corrupt', ahead: ARRIVED };

/** The sound rows with all fields decoded, and when the others are safe among the dead letters. */
export function withoutCorrupt(lazy: Batch, sidings: Sidings): [Batch, Promise<void>] {
  const { batch, corrupt } = decodeFields(lazy);
  const rows = [...corrupt.keys()].filter((row) => !isCancelled(batch, row)).sort((a, b) => a - b);
  const faults = rows.map((row) => corrupt.get(row)!);
  return [batch.filter((row) => !corrupt.has(row)), setAside(faults, sidings)];
}

/** As `Sidings.deadLetter`. A record that cannot be stored whole is stored as its bytes. */
export async function deadLetterLazy(lazy: Batch, failures: readonly Failure[], position: Position, sidings: Sidings) {
  const { batch, corrupt } = decodeFields(lazy);
  const sound = failures.filter(({ row }) => !corrupt.has(row));
  const faults = failures.flatMap(({ row }) => corrupt.get(row) ?? []);
  await Promise.all([setAside(faults, sidings), sound.length > 0 && sidings.deadLetter(batch, sound, position)]);
}

async function setAside(faults: readonly CorruptRecord[], sidings: Sidings): Promise<void> {
  if (faults.length === 0) return;
  const letters = Batch.from(faults.map(({ raw, message }) => ({ raw, decodingError: message })));
  await sidings.deadLetter(
    letters,
    faults.map((error, row) => ({ row, error })),
    UNDECODABLE,
  );
}
