import { pause } from '../common/promises.js';
import type { Batch } from '../records/batch.js';
import type { RouteTable } from './route-table.js';

const MAX_HELD_BYTES = 8 * 2 ** 20;

export interface Sampling {
  /** The most records a second. */
  rate: number;
  /** Ends after this many. */
  count?: number;
  everyMs: number;
  /** Gives the records of a batch that are of interest. If it throws, so does the sampling. */
  choose?: ((batch: Batch) => Batch) | undefined;
  signal: AbortSignal;
}

export interface Sample {
  batches: Batch[];
  /** Records that passed unseen since the sample before. */
  skipped: number;
}

/** Samples what comes out of a route, at a steady beat. A slow reader misses more, and never holds the route up. */
export async function* sampleRoute(routes: RouteTable, id: string, sampling: Sampling): AsyncGenerator<Sample> {
  const { rate, everyMs, choose, signal } = sampling;
  let [left, allowance, heldBytes] = [sampling.count ?? Infinity, rate, 0];
  let sample: Sample = { batches: [], skipped: 0 };
  let failure: { error: unknown } | undefined;
  // This runs inside delivery, so it only chooses and keeps a reference.
  const removeTap = routes.tap(id, (batch) => {
    try {
      if (choose) batch = choose(batch);
    } catch (error) {
      failure = { error };
      return removeTap();
    }
    const count = heldBytes < MAX_HELD_BYTES ? Math.min(batch.length, Math.floor(allowance), left) : 0;
    if (left > count) sample.skipped += batch.length - count;
    if (count === 0) return;
    sample.batches.push(batch.slice(0, count));
    [allowance, left, heldBytes] = [allowance - count, left - count, heldBytes + batch.byteSize];
  });
  try {
    while ((left > 0 || sample.batches.length > 0) && (await pause(everyMs, signal))) {
      if (failure) throw failure.error;
      const taken = sample;
      sample = { batches: [], skipped: 0 };
      yield taken;
      [allowance, heldBytes] = [Math.min(allowance + (rate * everyMs) / 1000, rate), 0];
    }
  } finally {
    removeTap();
  }
}
