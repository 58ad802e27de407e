// What routes change in their state, from the call that makes a change to the moment at which its records are safe.
import { all } from '../common/promises.js';
import type { Batch } from '../records/batch.js';
import type { Transaction } from '../storage/state-store.js';
import type { Position } from './itinerary.js';

/** What one route has changed for one batch: a transaction for each state that it used. */
export class Changes extends Map<object, Transaction> {
  undo(isUndone: (row: number) => boolean): void {
    for (const transaction of this.values()) transaction.undo(isUndone);
  }

  rollBack(): void {
    for (const transaction of this.values()) transaction.rollBack();
    this.clear();
  }

  commit(): Promise<void> {
    return all([...this.values()].map((transaction) => transaction.commit()));
  }
}

interface Line {
  last: Promise<unknown>;
  /** The sources that will send a batch of this line again, and with it all that came after. */
  readonly resending: Set<string | undefined>;
}

/**
 * Commits the changes at one route. A batch may build on those of an earlier one, so batches that go the same way are
 * committed in order. Those that go different ways are not, since one may be a later stage of the other.
 */
export class Commits {
  private readonly lines = new Map<string, Line>();

  /** Settles as `safe` does, but only once the changes are stored or rolled back. */
  after(safe: Promise<void>, changes: Changes, batch: Batch, { ahead }: Position): Promise<void> {
    const way = `${ahead.via.join()}>${ahead.to.join()}`;
    const line = this.lines.get(way) ?? { last: Promise.resolve(), resending: new Set() };
    // The batch itself must not live until the disk has answered.
    const { source, cutoff } = batch.origin ?? {};
    const lastPosition = batch.origin?.positions.at(-1) ?? 0;
    let stored: Promise<void> | undefined;
    const decided = Promise.allSettled([safe, line.last]).then(([{ status }]) => {
      if (line.last === decided) this.lines.delete(way);
      // The rows of a cancelled file were not delivered, and come again when it is repaired.
      const comesAgain = status === 'rejected' || lastPosition >= (cutoff?.position ?? Infinity);
      if (comesAgain || (source !== undefined && line.resending.has(source))) changes.rollBack();
      else stored = changes.commit();
      if (status === 'rejected') line.resending.add(source);
    });
    line.last = decided;
    this.lines.set(way, line);
    return decided.then(() => stored).then(() => safe);
  }
}
