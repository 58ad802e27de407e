import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { messageOf } from '../common/errors.js';
import type { Batch } from '../records/batch.js';
import { detoured } from '../records/origin.js';
import { RecordStore, type StoredEntry } from '../storage/record-store.js';
import type { Entrance } from './corrections.js';
import type { DeadLetters } from './dead-letters.js';
import type { Position } from './itinerary.js';

interface ParkedNote extends Position {
  readonly overflow?: string;
}

interface ParkOptions {
  /** The batch is still on its way, and this copy goes once it is safe. */
  until?: Promise<void>;
  /** Names what an ending input brings beyond what may wait in memory. That stays behind all else that is parked. */
  overflow?: string;
}

/** Batches that could not wait in memory, as at a stop, stored with the routes that are still ahead of them. */
export class ParkedBatches {
  private constructor(
    readonly store: RecordStore<ParkedNote>,
    private readonly deadLetters: DeadLetters,
  ) {}

  static async open(dataFolder: string, deadLetters: DeadLetters): Promise<ParkedBatches> {
    const options = { log: deadLetters.log, maxBytes: Infinity };
    return new ParkedBatches(await RecordStore.open(join(dataFolder, 'parked'), options), deadLetters);
  }

  /** Resolves when a copy for each position is safe. */
  async add(lazy: Batch, positions: readonly Position[], { until, overflow }: ParkOptions = {}): Promise<void> {
    const writes: Promise<void>[] = [];
    const batch = this.deadLetters.takeCorrupt(lazy, writes);
    for (const position of positions) {
      const { origin } = positions.length > 1 ? batch.forked(position.route) : batch;
      const added = this.store.add(batch.withOrigin(origin && detoured(origin, randomUUID())), {
        ...position,
        overflow,
      });
      writes.push(added.then((ids) => until && this.removeAfter(until, ids)));
    }
    await Promise.all(writes);
  }

  /** Puts them all back in line. Call it before any source starts, so that nothing overtakes them. */
  async resumeAll(router: Entrance): Promise<void> {
    const overflows: StoredEntry<ParkedNote>[] = [];
    for await (const entry of this.store.entries()) {
      if (entry.note.overflow) overflows.push(entry);
      else void this.resume(entry, router);
    }
    for (const entry of overflows) void this.resume(entry, router);
  }

  /** Puts an overflow in line, with at most `maxBytes` on their way. */
  async resumeOverflow(name: string, router: Entrance, maxBytes: number, isStopping: () => boolean): Promise<void> {
    const sendings: Promise<void>[] = [];
    let bytes = 0;
    try {
      if (isStopping()) return;
      for await (const entry of this.store.entries()) {
        while (bytes > maxBytes) await sendings.shift();
        if (isStopping()) return;
        if (entry.note.overflow !== name) continue;
        const { byteSize } = entry.batch;
        bytes += byteSize;
        sendings.push(this.resume(entry, router).then(() => void (bytes -= byteSize)));
      }
    } catch (error) {
      this.deadLetters.log.error(`parked batches stay parked until the next start: ${messageOf(error)}`);
    }
  }

  /** Resolves when the batch is no longer on its way. */
  private resume({ ids, batch, note }: StoredEntry<ParkedNote>, router: Entrance): Promise<void> {
    const { route, ahead, choice } = note;
    const sent = router.enter(batch, [{ route, ahead, choice }], { sender: choice?.dispatcher ?? 'the previous run' });
    this.removeAfter(sent, ids);
    return sent.catch(() => {});
  }

  private removeAfter(sent: Promise<void>, ids: readonly number[]): void {
    this.store
      .removeAfter(sent, ids)
      .catch((error: unknown) => this.deadLetters.log.error(`a parked batch stays parked: ${messageOf(error)}`));
  }
}
