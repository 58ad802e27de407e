import { Batch } from '../records/batch.js';

/** Below this many rows, copying a batch into a shared one costs less than routing it alone. */
const SMALL_ROWS = 16;

/**
 * Joins neighbouring small batches, as they come from senders of one event at a time. Each result lists the parts that
 * it was made from, for their acknowledgements. Joined rows have no origin.
 */
export function gatherSmall<Part extends { batch: Batch }>(parts: readonly Part[]): { batch: Batch; parts: Part[] }[] {
  const runs: Part[][] = [];
  let open = false;
  for (const part of parts) {
    const small = part.batch.length < SMALL_ROWS;
    if (small && open) runs.at(-1)!.push(part);
    else runs.push([part]);
    open = small;
  }
  return runs.map((run) => ({
    batch: run.length === 1 ? run[0].batch : Batch.from(run.flatMap(({ batch }) => batch.records())),
    parts: run,
  }));
}
