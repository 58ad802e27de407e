import type { Batch } from '../records/batch.js';
import type { Outcome } from './route.js';

/**
 * Thrown by a route to give up a collected file at this record: neither it nor any after it is delivered. Where that is
 * no longer possible, after a fork, a journal or a worker, the record becomes a dead letter as with any other error.
 */
export class CancelBatch extends Error {
  override name = 'CancelBatch';
}

export function isCancelled({ origin }: Batch, row: number): boolean {
  return origin?.cutoff !== undefined && origin.positions[row] >= origin.cutoff.position;
}

/** Whether the error has cancelled the source of that row. */
export function noteCancel({ origin }: Batch, row: number, error: unknown): boolean {
  if (!origin?.cutoff || origin.path !== '' || !(error instanceof CancelBatch)) return false;
  const { cutoff } = origin;
  const position = origin.positions[row];
  if (position < cutoff.acknowledged) return false;
  if (position < cutoff.position) Object.assign(cutoff, { position, reason: error.message });
  return true;
}

/** What remains of a route's work on `batch`. Cancelled rows make no dead letters: their source still has them. */
export function withoutCancelled(batch: Batch, outcome: Outcome): Outcome {
  if (!batch.origin?.cutoff) return outcome;
  for (const { row, error } of outcome.failures ?? []) noteCancel(batch, row, error);
  if (!isCancelled(batch, batch.length - 1)) return outcome;
  return {
    batch: outcome.batch.filter((row) => !isCancelled(outcome.batch, row)),
    failures: outcome.failures?.filter(({ row }) => !isCancelled(batch, row)),
  };
}
