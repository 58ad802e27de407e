import { messageOf } from '../common/errors.js';
import { Backoff, Retry } from '../common/passing-failure.js';
import { Deferred } from '../common/promises.js';
import { encodeBatch } from '../records/batch-codec.js';
import type { Batch } from '../records/batch.js';
import type { Backlog, Commit } from './backlog.js';
import { type Deliver, DeliveryWindow, type Offer } from './delivery-window.js';
import { Fifo } from './fifo.js';
import type { Span } from './journal.js';
import { Problem, type StorageLog } from './storage-log.js';

/**
 * Synced batches stay in memory up to this size, so that a consumer which keeps up causes no read.
 * @limit Storage | A queue's synced batches in memory | {bytes} | Further ones are read back from the disk.
 */
const CACHE_BYTES = 8 * 2 ** 20;
const STALL_MS = 1000;

export interface LineStats {
  records: number;
  bytes: number;
  /** When the oldest record came, in epoch milliseconds. */
  oldest: number | undefined;
  /** Why senders or records wait, if something is wrong. */
  problem: string | undefined;
}

interface Entry extends Offer {
  readonly time: number;
  /** Its frame, once the journal has it. */
  span: Span | undefined;
  readonly safe?: Deferred;
}

/** An entry that came from a sender, and not from the journal. */
interface Put extends Entry {
  readonly safe: Deferred;
  readonly commit: Commit;
  /** It may be offered only once it is synced. */
  readonly syncsFirst: boolean;
  body: Buffer[] | undefined;
  isSynced: boolean;
  isBehind: boolean;
}

/**
 * Moves the batches of a queue along. From the oldest to the newest, they are in the delivery window, in the unread
 * stretch of the backlog, or behind that in memory. Writing to the journal is a separate matter and moves no batch. It
 * happens in queue order too, so the batches that are written always come before those that are not.
 */
export class Line {
  private readonly window: DeliveryWindow<Entry>;
  private readonly behind = new Fifo<Put>();
  /** The puts that are not in the journal, from the window and from behind. */
  private readonly unwritten = new Fifo<Put>();
  private readonly stall = new StallWatch(() => this.advance());
  private readonly full: Problem;
  private readonly unreadable: Problem;
  private readonly readBackoff = new Backoff();
  private readonly closing = new AbortController();
  /** The size of the synced puts that are behind. */
  private cachedBytes = 0;
  /** How many of the unwritten puts sync first, and so take all before them along. */
  private mustWrite = 0;
  private lastDeliveredTime: number | undefined;
  private isSpilling = false;
  private isReleased = false;
  private isOffering = false;
  private reading: Promise<void> | undefined;
  private emptied: Deferred | undefined;

  constructor(
    private readonly name: string,
    log: StorageLog,
    private readonly backlog: Backlog,
  ) {
    this.full = new Problem(() => log.warn(`queue ${name} has reached ${backlog.maxBytes} bytes. Senders wait`));
    this.unreadable = new Problem((text) => log.error(`queue ${name}: ${text}. The records stay queued`));
    this.window = new DeliveryWindow(name, log, {
      delivered: (entry, wasFirst) => {
        if (wasFirst) this.stall.noteProgress();
        if (entry.span) backlog.noteDelivered(entry.span);
        this.lastDeliveredTime = entry.time;
        entry.safe?.resolve();
      },
      changed: () => this.advance(),
    });
  }

  set windowBytes(bytes: number) {
    this.window.maxBytes = bytes;
  }

  /** Reads as far as the oldest batch, so that the statistics are right from the start. */
  async start(): Promise<void> {
    this.advance();
    while (this.reading && !this.window.first && !this.unreadable.text) await this.reading;
  }

  /** Resolves when the batch is safe. One that comes with its stored form is synced before it is offered. */
  join(batch: Batch, commit: Commit, body: Buffer[] | undefined): Promise<void> {
    const put: Put = {
      batch,
      commit,
      body,
      time: Date.now(),
      safe: new Deferred(),
      span: undefined,
      syncsFirst: body !== undefined,
      isSynced: false,
      isBehind: true,
      isDelivered: false,
    };
    if (put.syncsFirst) this.mustWrite++;
    this.behind.push(put);
    this.unwritten.push(put);
    this.advance();
    return put.safe.promise;
  }

  consume(deliver: Deliver): () => Promise<void> {
    if (this.window.hasConsumer) throw new Error(`queue ${this.name} already has a consumer`);
    const stop = this.window.consume(deliver);
    this.advance();
    return stop;
  }

  stats(): LineStats {
    const backlog = this.backlog;
    let [records, bytes] = [backlog.unreadRecords, backlog.bytes];
    // A put that waits to be let into the journal is not in the queue yet.
    const behind = [...this.behind].filter((put) => put.span || !put.syncsFirst);
    for (const { batch, span, isDelivered } of [...this.window.offers, ...behind]) {
      if (isDelivered) continue;
      records += batch.length;
      if (!span) bytes += batch.byteSize;
    }
    // While the next batches are being read, the one before them stands in.
    const oldest = this.window.first?.time ?? (backlog.hasUnread ? this.lastDeliveredTime : behind[0]?.time);
    const problem = backlog.problem ?? this.unreadable.text ?? this.full.text ?? this.window.problem;
    return { records, bytes, oldest, problem };
  }

  onEmpty(): Promise<void> {
    if (this.isEmpty) return Promise.resolve();
    return this.closing.signal.aborted ? Promise.reject(this.notEmptied()) : (this.emptied ??= new Deferred()).promise;
  }

  release(): void {
    this.isReleased = true;
    this.backlog.useReserve();
    this.advance();
  }

  async close(): Promise<void> {
    this.release();
    this.closing.abort();
    this.stall.stop();
    void this.window.stop();
    await this.backlog.flush();
    await this.reading;
    await this.backlog.close();
    this.emptied?.reject(this.notEmptied());
  }

  /** Takes every step that is possible now. Each event ends here. */
  advance(): void {
    this.offer();
    this.moveCursor();
    if (this.emptied && this.isEmpty) {
      this.emptied.resolve();
      this.emptied = undefined;
    }
    if (this.closing.signal.aborted) return;
    this.stall.update(!this.isEmpty);
    this.write();
    this.evict();
    if (this.backlog.hasUnread && this.window.hasRoom) this.reading ??= this.read();
  }

  private get isEmpty(): boolean {
    return !this.window.first && !this.backlog.hasUnread && this.behind.length === 0;
  }

  private notEmptied(): Error {
    return new Retry(`queue ${this.name} was closed before it was empty`);
  }

  private offer(): void {
    // A consumer that puts into its own queue must return before it is called again.
    if (this.isOffering) return;
    this.isOffering = true;
    do this.fillWindow();
    while (this.window.offerNext());
    this.isOffering = false;
  }

  private fillWindow(): void {
    for (let put; (put = this.behind.first) && this.window.hasRoom && !this.backlog.hasUnread;) {
      if (put.syncsFirst && !put.isSynced) return;
      this.leaveBehind(put);
      // A commit may store its state alone.
      if (put.batch.length > 0) this.window.add(put);
    }
  }

  private evict(): void {
    for (let put; this.cachedBytes > CACHE_BYTES && (put = this.behind.first)?.span;) {
      this.leaveBehind(put);
      this.backlog.leaveUnread(put.span);
    }
  }

  private leaveBehind(first: Put): void {
    this.behind.shift();
    first.isBehind = false;
    if (first.isSynced) this.cachedBytes -= first.batch.byteSize;
  }

  private moveCursor(): void {
    this.backlog.advance(this.window.first?.span, this.behind.first?.span);
  }

  private write(): void {
    const backlog = this.backlog;
    // Once it has begun, a spill lasts until the consumer has caught up, so that no sender waits for the backlog.
    const isBackedUp = this.isSpilling && this.behind.first?.span !== undefined;
    this.isSpilling = this.stall.isStalled || backlog.hasUnread || isBackedUp;
    // With a disk that takes nothing, a spill would only pile up copies of what memory can still deliver.
    const writesAll = this.isReleased || (this.isSpilling && !backlog.writeProblem);
    for (let put; (put = this.unwritten.first); this.unwritten.shift()) {
      if (put.isDelivered) continue;
      if (!writesAll && this.mustWrite === 0) break;
      put.body ??= encodeBatch(put.batch, { lend: true });
      if (!this.isReleased && !backlog.hasRoomFor(put.body)) return this.full.set('full');
      this.append(put, put.body);
    }
    this.full.clear();
  }

  private append(put: Put, body: Buffer[]): void {
    const { span, synced } = this.backlog.append(body, put.batch.length, put.time, put.commit);
    put.span = span;
    put.body = undefined;
    if (put.syncsFirst) this.mustWrite--;
    this.moveCursor();
    synced.then(() => {
      put.isSynced = true;
      if (put.isBehind) this.cachedBytes += put.batch.byteSize;
      put.safe.resolve();
      this.advance();
    }, put.safe.reject);
  }

  private async read(): Promise<void> {
    try {
      await this.backlog.read((stored) => this.window.add({ ...stored, isDelivered: false }));
      this.unreadable.clear();
      this.readBackoff.reset();
    } catch (error) {
      this.unreadable.set(`cannot read (${messageOf(error)})`);
      await this.readBackoff.wait(this.closing.signal);
    }
    this.reading = undefined;
    this.advance();
  }
}

/** Notices when work that waits has not moved for a second. It costs one timer a second, however busy. */
class StallWatch {
  private movedAt = 0;
  private isWaiting = false;
  isStalled = false;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly onStall: () => void) {}

  noteProgress(): void {
    this.movedAt = performance.now();
    this.isStalled = false;
  }

  /** Call whenever it may have changed whether anything waits. */
  update(isWaiting: boolean): void {
    if (isWaiting !== this.isWaiting) this.noteProgress();
    this.isWaiting = isWaiting;
    if (isWaiting && !this.isStalled) this.timer ??= setTimeout(this.check, STALL_MS);
  }

  stop(): void {
    clearTimeout(this.timer);
  }

  private readonly check = () => {
    const leftMs = this.movedAt + STALL_MS - performance.now();
    this.timer = this.isWaiting && leftMs > 0 ? setTimeout(this.check, leftMs) : undefined;
    if (this.timer || !this.isWaiting) return;
    this.isStalled = true;
    this.onStall();
  };
}
