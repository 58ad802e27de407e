import { drop } from '../../records/batch-editor.js';
import { Batch } from '../../records/batch.js';
import { separateCopies } from '../../records/copies.js';
import type { Itinerary } from '../../routing/itinerary.js';
import type { Failure, Outcome } from '../../routing/route.js';
import type { BatchHandler } from '../context.js';

/** Calls the handler of a batch route, and says what its result means. */
export function outcomeOf(handler: BatchHandler, batch: Batch, ahead: Itinerary): Outcome | Promise<Outcome> {
  const rejected = new Map<number, unknown>();
  const interpret = (result: unknown): Outcome => {
    const failures = [...rejected].map(([row, error]): Failure => ({ row, error })).sort((a, b) => a.row - b.row);
    if (result === drop) return { batch: batch.select([]), failures };
    if (result instanceof Batch) return { batch: withOwnUuids(result, batch), failures };
    // Passing the batch on in place of what was meant would let unmasked records through.
    if (Array.isArray(result))
      throw new TypeError('a batch route returns a Batch, drop or nothing: use Batch.from(records)');
    return { batch: rejected.size > 0 ? batch.filter((row) => !rejected.has(row)) : batch, failures };
  };
  const result = handler(batch, { ahead, reject: (row, error) => void rejected.set(row, error) });
  return result instanceof Promise ? result.then(interpret) : interpret(result);
}

/** Without an origin, nothing tells which rows came of one, so no two of a batch that has grown share a UUID. */
function withOwnUuids(result: Batch, given: Batch): Batch {
  if (result.length <= given.length) return result;
  return separateCopies(result, result.origin?.positions ?? new Uint8Array(result.length));
}
