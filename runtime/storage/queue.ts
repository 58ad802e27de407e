import { randomUUID } from 'node:crypto';
import { Retry } from '../common/passing-failure.js';
import { encodeBatch } from '../records/batch-codec.js';
import type { Batch } from '../records/batch.js';
import { numberedOrigin } from '../records/origin.js';
import { toValue, type Value } from '../records/value.js';
import { Backlog } from './backlog.js';
import { WINDOW_BYTES, type Deliver } from './delivery-window.js';
import { Line, type LineStats } from './line.js';
import { markOf, Marks } from './marks.js';
import type { StorageLog } from './storage-log.js';
import { checkSize } from './journal-reader.js';

export type { StorageLog };

export type QueueMode = 'memory' | 'disk';

export interface QueueSettings {
  mode: QueueMode;
  maxBytes: number;
  /** How much is offered to the consumer at a time. */
  windowBytes?: number;
}

export interface QueueStats extends LineStats {
  name: string;
  mode: QueueMode;
  maxBytes: number;
  /** What this run and earlier ones have set aside in the queue's `damaged` folder. */
  damagedBytes: number;
}

/** Turns the rows that are new into what is stored, and gives the state to store in the same write. */
export type QueueCommit = (fresh: Batch) => { batch: Batch; state: Value };

/** The queue behind every buffer: ordered, bounded, and holding each batch until its consumer has taken it. */
export class Queue {
  private readonly line: Line;
  /** Never moves. Sources replay only after a restart, and within a run a mark could overtake rows that are new. */
  private readonly marksAtOpen: Marks;
  private readonly generation = randomUUID();
  private nextPosition = 0;
  private mode: QueueMode = 'memory';
  /** That of the last commit, also after a restart and once its records are delivered. */
  state: Value | undefined;
  private closed: Promise<void> | undefined;

  private constructor(
    private readonly name: string,
    log: StorageLog,
    private readonly backlog: Backlog,
  ) {
    this.line = new Line(name, log, backlog);
    this.marksAtOpen = new Marks(backlog.committed.marks.toValue());
    this.state = backlog.committed.state;
    this.configure({ mode: 'memory', maxBytes: 2 ** 30 });
  }

  /** The folder is created when something is first written. Only one queue may have it open. */
  static async open(folder: string, { name, log }: { name: string; log: StorageLog }): Promise<Queue> {
    const queue = new Queue(name, log, await Backlog.open(folder, log));
    await queue.line.start();
    return queue;
  }

  /** Takes effect at once. A `maxBytes` below what is queued drops nothing. */
  configure({ mode, maxBytes, windowBytes = WINDOW_BYTES }: QueueSettings): void {
    this.line.windowBytes = windowBytes;
    this.mode = mode;
    this.backlog.maxBytes = maxBytes;
    this.line.advance();
  }

  /**
   * Resolves when the records are safe: synced, or in `memory` mode delivered. Batches keep the order of the calls, and
   * callers bound what they have in flight. Rows that an earlier run has stored are left out.
   *
   * `commit` is called before `put` returns, unless no row is left. Such a batch is synced before it is offered.
   */
  put(batch: Batch, commit?: QueueCommit): Promise<void> {
    try {
      return this.putNow(batch, commit);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /**
   * Offers batches in order, several at a time. One that is rejected is offered again. The returned function aborts
   * `signal`, and resolves when all that was offered has settled. The next consumer may come as soon as it was called.
   */
  consume(deliver: Deliver): () => Promise<void> {
    this.checkOpen();
    return this.line.consume(deliver);
  }

  stats(): QueueStats {
    const { maxBytes, damagedBytes } = this.backlog;
    return { name: this.name, mode: this.mode, ...this.line.stats(), maxBytes, damagedBytes };
  }

  /** Resolves when all is delivered. Rejects if the queue closes first. */
  onEmpty(): Promise<void> {
    return this.line.onEmpty();
  }

  /** For a stop: writes all that is in memory or waiting, and every later put, whatever the limits. */
  release(): void {
    this.line.release();
  }

  /** Releases the queue and stops its consumer, without waiting for that. Puts that cannot be written are rejected. */
  close(): Promise<void> {
    return (this.closed ??= this.line.close());
  }

  private putNow(offered: Batch, commit: QueueCommit | undefined): Promise<void> {
    this.checkOpen();
    checkSize(offered);
    const fresh = this.marksAtOpen.fresh(offered);
    if (fresh.length === 0) return Promise.resolve();
    // An origin of our own needs no mark: it never comes back here.
    const mark = markOf(fresh);
    const committed = commit?.(this.withOrigin(fresh));
    const batch = this.withOrigin(committed?.batch ?? fresh);
    const state = committed && toValue(committed.state);
    // Encoded here, so that a batch which cannot be stored fails its own put and takes no state with it.
    const body = committed || this.mode === 'disk' ? encodeBatch(batch, { lend: true }) : undefined;
    if (committed) this.state = committed.state;
    return this.line.join(batch, { mark, state }, body);
  }

  /** Lets a consumer recognise the batch if it is offered again after a crash. */
  private withOrigin(batch: Batch): Batch {
    if (batch.origin) return batch;
    const origin = numberedOrigin(`queue:${this.name}`, this.generation, this.nextPosition, batch.length);
    this.nextPosition += batch.length;
    return batch.withOrigin(origin);
  }

  private checkOpen(): void {
    if (this.closed) throw new Retry(`queue ${this.name} is closed`);
  }
}
