import type { Batch } from '../records/batch.js';
import type { Origin } from '../records/origin.js';
import type { Outcome } from './route.js';
import { batchAtWork } from './scope.js';

/** The file from which a workflow has collected some records. */
export interface CollectedFile {
  /** The NAME of `workflow.collection-NAME.cfg`. */
  readonly workflow: string;
  /** Its path below the workflow's `directory`. */
  readonly fileName: string;
  /** Counts the workflow's files from 1, cancelled ones too, and across restarts. */
  readonly batchCount: number;
}

const SOURCE = /^workflow:([^/]*)\/(.*)$/s;

/** Spells a file as an origin, which stays with its records through routes and journals. `unique` is never reused. */
export function collectedOrigin(file: CollectedFile, unique: string): Pick<Origin, 'source' | 'generation'> {
  return { source: `workflow:${file.workflow}/${file.fileName}`, generation: `${file.batchCount}:${unique}` };
}

/** In a route: the file that the records at hand came from, if a workflow collected them. */
export function collectedFile(batch: Batch | undefined = batchAtWork()): CollectedFile | undefined {
  const origin = batch?.origin;
  const match = origin && SOURCE.exec(origin.source);
  return match ? { workflow: match[1], fileName: match[2], batchCount: Number.parseInt(origin.generation) } : undefined;
}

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
