import type { Batch } from '../records/batch.js';
import { originKey } from '../records/origin.js';
import type { Value } from '../records/value.js';

/**
 * @limit Storage | Sources whose replays a queue recognises | the {count} that it saw last | A replay from another
 *   source passes as new.
 */
export const MAX_MARKS = 10_000;

/** The highest position seen from one source along one path, under its `originKey`. */
export type Mark = [key: string, position: number];

export function markOf({ origin, length }: Batch): Mark | undefined {
  return origin && length > 0 ? [originKey(origin), origin.positions[length - 1]] : undefined;
}

/** How far each source has come. Saved together with the data, marks tell what a source replays from what is new. */
export class Marks {
  /** In order of last use. */
  private readonly positions = new Map<string, number>();

  /** `saved` is what `toValue` gave. */
  constructor(saved?: Value) {
    if (saved !== undefined) this.merge(saved);
  }

  /** The rows that lie past the mark of their origin, whether that was saved or noted since. */
  fresh(batch: Batch): Batch {
    const { origin } = batch;
    if (!origin || this.positions.size === 0) return batch;
    const key = originKey(origin);
    const mark = this.positions.get(key);
    if (mark === undefined) return batch;
    this.raise(key, mark);
    return origin.positions[0] > mark ? batch : batch.filter((row) => origin.positions[row] > mark);
  }

  /** Moves the mark of the batch's origin up to its last row. */
  note(batch: Batch): void {
    const mark = markOf(batch);
    if (mark) this.raise(...mark);
  }

  /** Takes in a list of marks. No mark goes back. */
  merge(saved: Value): void {
    if (!Array.isArray(saved) || !saved.every(isMark)) throw new TypeError('saved marks must be [key, position] pairs');
    for (const mark of saved) this.raise(...mark);
  }

  /** Plain JSON. */
  toValue(): Value {
    return [...this.positions];
  }

  private raise(key: string, position: number): void {
    const positions = this.positions;
    const highest = Math.max(position, positions.get(key) ?? position);
    positions.delete(key);
    positions.set(key, highest);
    if (positions.size > MAX_MARKS) positions.delete(positions.keys().next().value as string);
  }
}

function isMark(value: Value): value is Mark {
  return Array.isArray(value) && typeof value[0] === 'string' && typeof value[1] === 'number';
}
