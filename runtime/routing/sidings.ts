import { hash, randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { codeOf, messageOf, userFramesOf } from '../common/errors.js';
import { settlesWithin } from '../common/promises.js';
import { counted } from '../common/words.js';
import type { Batch } from '../records/batch.js';
import { detoured, numberedOrigin } from '../records/origin.js';
import type { StorageLog } from '../storage/queue.js';
import { Shelf, type ShelfEntry } from '../storage/shelf.js';
import { withoutCorrupt } from './corrupt-records.js';
import type { Position } from './itinerary.js';
import type { Failure } from './route.js';
import type { Router, Sidings } from './router.js';

export interface DeadLetterNote extends Position {
  readonly reason: string;
  /** Where in the user's code it was thrown. */
  readonly frames: readonly string[];
  /** ISO 8601. */
  readonly time: string;
}

interface ParkedNote extends Position {
  /** The name of the overflow that it is part of. */
  readonly overflow?: string;
}

export type LetterChoice = (id: number, note: DeadLetterNote, batch: Batch, row: number) => boolean;

/** Past this, a failing route slows its senders until someone replays or purges. */
const MAX_DEAD_LETTER_BYTES = 2 ** 30;
const DEAD_LETTERS = 'dead-letters';
const MAX_REASON_LENGTH = 2000;
/** Mapping a stack trace to its source takes long, so only the first few reasons of a batch get one. */
const TRACED_RUNS = 16;
const LOG_EVERY_MS = 5000;
const REPLAY_WINDOW_BYTES = 4 * 2 ** 20;
const LAST_REMOVALS_MS = 5000;

/** The two stores beside the routes: dead letters, and the batches that a stop found on their way. */
export class StoredSidings implements Sidings {
  private readonly lastLogged = new Map<string, number>();
  private readonly replaying = new Set<number>();
  private readonly removals = new Set<Promise<void>>();

  private constructor(
    readonly deadLetters: Shelf<DeadLetterNote>,
    private readonly parked: Shelf<ParkedNote>,
    private readonly log: StorageLog,
  ) {}

  static async open(dataFolder: string, log: StorageLog): Promise<StoredSidings> {
    const [deadLetters, parked] = await Promise.all([
      Shelf.open<DeadLetterNote>(join(dataFolder, 'dead-letters'), { log, maxBytes: MAX_DEAD_LETTER_BYTES }),
      Shelf.open<ParkedNote>(join(dataFolder, 'parked'), { log, maxBytes: Infinity }),
    ]);
    return new StoredSidings(deadLetters, parked, log);
  }

  async deadLetter(batch: Batch, failures: readonly Failure[], position: Position): Promise<void> {
    const time = new Date().toISOString();
    const runs: { reason: string; error: unknown; rows: number[] }[] = [];
    for (const { row, error } of failures) {
      const last = runs.at(-1);
      const reason = last && last.error === error ? last.reason : messageOf(error).slice(0, MAX_REASON_LENGTH);
      if (last?.reason === reason) last.rows.push(row);
      else runs.push({ reason, error, rows: [row] });
    }
    this.logNowAndThen(position.route, failures.length, runs[0].error);
    await Promise.all(
      runs.map(({ reason, error, rows }, index) =>
        this.deadLetters.add(withOwnIdentity(batch, rows), {
          ...position,
          reason,
          frames: index < TRACED_RUNS ? userFramesOf(error) : [],
          time,
        }),
      ),
    );
  }

  async park(batch: Batch, position: Position, until?: Promise<void>): Promise<void> {
    const ids = await this.parked.add(batch.withOrigin(batch.origin && detoured(batch.origin, randomUUID())), position);
    if (until) this.unparkAfter(until, ids);
  }

  /** Puts the parked batches back in line. Call it before any source starts, so that nothing overtakes them. */
  async resumeParked(router: Router): Promise<void> {
    const overflows: ShelfEntry<ParkedNote>[] = [];
    for await (const entry of this.parked.entries()) {
      if (entry.note.overflow) overflows.push(entry);
      else void this.resume(entry, router);
    }
    for (const entry of overflows) void this.resume(entry, router);
  }

  async parkOverflow(overflow: string, lazy: Batch, starts: readonly Position[]): Promise<void> {
    const [batch, setAside] = withoutCorrupt(lazy, this);
    const parked = starts.map((start) => {
      const note: ParkedNote = { ...start, overflow };
      return this.park(starts.length > 1 ? batch.forked(start.route) : batch, note);
    });
    await Promise.all([setAside, ...parked]);
  }

  async resumeOverflow(name: string, router: Router, maxBytes: number, isStopping: () => boolean): Promise<void> {
    const sendings: Promise<void>[] = [];
    let bytes = 0;
    try {
      if (isStopping()) return;
      for await (const entry of this.parked.entries()) {
        while (bytes > maxBytes) await sendings.shift();
        if (isStopping()) return;
        if (entry.note.overflow !== name) continue;
        const { byteSize } = entry.batch;
        bytes += byteSize;
        sendings.push(this.resume(entry, router).then(() => void (bytes -= byteSize)));
      }
    } catch (error) {
      this.log.error(`parked batches stay parked until the next start: ${messageOf(error)}`);
    }
  }

  /**
   * Sends the chosen dead letters into the route at which each failed, through `via`, and tells how many. One that fails again
   * becomes a new dead letter. Aborting takes back those that still wait.
   */
  async replay(
    router: Router,
    chosen: LetterChoice,
    signal?: AbortSignal,
    via: readonly string[] = [],
  ): Promise<number> {
    // In a full store, a record that fails again would wait for its own removal.
    const restoreLimit = this.deadLetters.liftLimit();
    return this.replayChosen(router, chosen, signal, via).finally(restoreLimit);
  }

  private async replayChosen(
    router: Router,
    chosen: LetterChoice,
    signal: AbortSignal | undefined,
    via: readonly string[],
  ): Promise<number> {
    let replayed = 0;
    let window: Promise<void>[] = [];
    let windowBytes = 0;
    for await (const entry of this.deadLetters.entries()) {
      const rows = [...entry.ids.keys()].filter(
        (row) => !this.replaying.has(entry.ids[row]) && chosen(entry.ids[row], entry.note, entry.batch, row),
      );
      if (signal?.aborted) break;
      if (rows.length === 0) continue;
      const ids = rows.map((row) => entry.ids[row]);
      const { route, ahead, choice, reason } = entry.note;
      for (const id of ids) this.replaying.add(id);
      const letters = forReplay(entry.batch.select(rows), ids, entry.note);
      const sent = router.replay(letters, { route, ahead, choice }, reason, via, {
        sender: 'dlq:replay',
        recall: signal,
      });
      window.push(
        this.removeAfter(sent, this.deadLetters, ids)
          .then(
            () => void (replayed += ids.length),
            (error: unknown) => {
              if (!signal?.aborted) this.log.error(`a dead letter stays: ${messageOf(error)}`);
            },
          )
          .finally(() => ids.forEach((id) => this.replaying.delete(id))),
      );
      if ((windowBytes += entry.batch.byteSize) < REPLAY_WINDOW_BYTES) continue;
      await Promise.all(window);
      [window, windowBytes] = [[], 0];
    }
    await Promise.all(window);
    return replayed;
  }

  release(): void {
    this.deadLetters.release();
    this.parked.release();
  }

  async close(): Promise<void> {
    // A batch that was parked again may still be syncing, and its old copy must go or it would be delivered twice.
    await settlesWithin(Promise.allSettled(this.removals), LAST_REMOVALS_MS);
    await Promise.all([this.deadLetters.close(), this.parked.close()]);
  }

  /** Resolves when the batch is no longer on its way. */
  private resume(
    { ids, batch, note: { route, ahead, choice } }: ShelfEntry<ParkedNote>,
    router: Router,
  ): Promise<void> {
    const sent = router.enter(batch, { route, ahead, choice }, { sender: choice?.dispatcher ?? 'the previous run' });
    this.unparkAfter(sent, ids);
    return sent.catch(() => {});
  }

  private unparkAfter(sent: Promise<void>, ids: readonly number[]): void {
    this.removeAfter(sent, this.parked, ids).catch((error: unknown) =>
      this.log.error(`a parked batch stays parked: ${messageOf(error)}`),
    );
  }

  private removeAfter<Note>(sent: Promise<void>, shelf: Shelf<Note>, ids: readonly number[]): Promise<void> {
    const removal: Promise<void> = sent.then(() => shelf.remove(ids)).finally(() => this.removals.delete(removal));
    this.removals.add(removal);
    return removal;
  }

  private logNowAndThen(route: string, count: number, error: unknown): void {
    const now = Date.now();
    if (now - (this.lastLogged.get(route) ?? 0) < LOG_EVERY_MS) return;
    this.lastLogged.set(route, now);
    // The message stays with the dead letter, since it may quote the record.
    const kind = codeOf(error) ?? (error instanceof Error ? error.name : 'a throw');
    const cause = [kind, ...userFramesOf(error).slice(0, 1)].join(' ');
    this.log.warn(`${counted(count, 'record')} failed at route ${route} (see dlq:list): ${cause}`);
  }
}

/** The rows keep their origin, unless one shares its position with a row that went on and may get the same UUID. */
function withOwnIdentity(batch: Batch, rows: readonly number[]): Batch {
  const letters = batch.select(rows);
  const positions = batch.origin?.positions;
  const isAlone = (row: number) => positions![row] !== positions![row - 1] && positions![row] !== positions![row + 1];
  if (positions && rows.every(isAlone)) return letters;
  return letters.withOrigin(numberedOrigin(DEAD_LETTERS, randomUUID(), 0, rows.length));
}

/** The same choice of letters takes the same detour, so a replay that a crash cut short can be repeated. */
function forReplay(letters: Batch, ids: readonly number[], { time, reason }: DeadLetterNote): Batch {
  const name = hash('sha256', `${time} ${reason} ${ids.join()}`).slice(0, 32);
  // Version 0.1.0 stored dead letters without an origin.
  return letters.withOrigin(detoured(letters.origin ?? numberedOrigin(DEAD_LETTERS, name, 0, ids.length), name));
}
