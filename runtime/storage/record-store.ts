import { messageOf } from '../common/errors.js';
import { Retry } from '../common/passing-failure.js';
import { Deferred, gathering, oneAtATime, settlesWithin } from '../common/promises.js';
import { encodeBatch } from '../records/batch-codec.js';
import type { Batch } from '../records/batch.js';
import { Fifo } from './fifo.js';
import { type Frame, frameSize } from './journal-format.js';
import { Journal } from './journal.js';
import { encodeLabel, type StoredEntry, RecordStoreSegments } from './record-store-segments.js';
import { Problem, type StorageLog } from './storage-log.js';
import { checkSize } from './journal-reader.js';

export type { StoredEntry };

/** Small, because removing one row rewrites its segment. */
const SEGMENT_BYTES = 512 * 1024;
const LAST_REMOVALS_MS = 5000;
const NO_SUMMARY = Buffer.alloc(0);

interface Options {
  log: StorageLog;
  maxBytes: number;
}

/** A reader follows this chain to learn what went since it read its page. Links that no reader holds are collected. */
interface Removal {
  readonly ids: ReadonlySet<number>;
  next?: Removal;
}

/** Records that are put aside with a note, until someone takes them out by ID and in any order. */
export class RecordStore<Note> {
  private readonly full: Problem;
  private readonly waiting = new Fifo<{ frame: Omit<Frame, 'row'>; stored: Deferred<number[]> }>();
  private journal!: Journal;
  private segments!: RecordStoreSegments<Note>;
  private unsyncedBytes = 0;
  /** The highest ID that is synced. */
  private lastId = 0;
  private toRemove = new Set<number>();
  private lastRemoval: Removal = { ids: new Set() };
  /** Reads and removals take turns, or a read could meet a file that is being replaced. */
  private readonly inTurn = oneAtATime();
  private removing: Promise<void> | undefined;
  private readonly dueRemovals = new Set<Promise<void>>();
  /** How many reasons there are to ignore `maxBytes`. */
  private lifts = 0;
  private closed: Promise<void> | undefined;

  private constructor(
    private readonly folder: string,
    private readonly options: Options,
  ) {
    this.full = new Problem(() => options.log.warn(`${folder} has reached ${options.maxBytes} bytes. Senders wait`));
  }

  /** The folder is created when something is first added. Only one store may have it open. */
  static async open<Note>(folder: string, options: Options): Promise<RecordStore<Note>> {
    const store = new RecordStore<Note>(folder, options);
    const { journal } = await Journal.open(folder, {
      log: options.log,
      // Draining a queue that has filled the disk may well make dead letters, so a store gets half of the reserve.
      reserveShare: 0.5,
      segmentBytes: () => SEGMENT_BYTES,
      heldBytes: () => store.heldBytes,
      summary: () => NO_SUMMARY,
    });
    store.journal = journal;
    store.segments = await RecordStoreSegments.open(folder, journal);
    store.lastId = journal.end.row;
    return store;
  }

  get records(): number {
    return this.segments.total.records;
  }

  get bytes(): number {
    return this.segments.total.bytes;
  }

  /** Why `add` waits, if it does. */
  get problem(): string | undefined {
    return this.journal.writer.problem ?? this.full.text;
  }

  /** Resolves once synced, and waits while the store is full. Gives the IDs of the rows. The note must be JSON. */
  async add(batch: Batch, note: Note): Promise<number[]> {
    this.checkOpen();
    checkSize(batch);
    if (batch.length === 0) return [];
    const frame = { rows: batch.length, time: Date.now(), note: encodeLabel({ note }), body: encodeBatch(batch) };
    const stored = new Deferred<number[]>();
    this.waiting.push({ frame, stored });
    this.admit();
    return stored.promise;
  }

  /** The rows from `fromId` on that are there now and are not removed meanwhile, oldest first. */
  entries(fromId = 1): AsyncIterable<StoredEntry<Note>> {
    return this.entriesBetween(fromId, this.lastId);
  }

  /** Resolves once the rows are gone from the disk. Unknown IDs are ignored. A call costs a sync, so pass many. */
  async remove(ids: readonly number[]): Promise<void> {
    this.checkOpen();
    const removal = this.removeNow(ids);
    this.removing = Promise.allSettled([this.removing, removal]).then(() => undefined);
    return removal;
  }

  /** Removes rows once they are safe elsewhere. `close` waits a little for that, or they would be delivered twice. */
  removeAfter(safe: Promise<void>, ids: readonly number[]): Promise<void> {
    const removal: Promise<void> = safe.then(() => this.remove(ids)).finally(() => this.dueRemovals.delete(removal));
    this.dueRemovals.add(removal);
    return removal;
  }

  /**
   * Ignores `maxBytes` until the returned function is called, once. Whoever adds rows back before removing the old ones
   * needs this, or a full store would wait for itself.
   */
  liftLimit(): () => void {
    this.lifts++;
    this.admit();
    return () => {
      this.lifts--;
    };
  }

  /** For a stop: takes what waits and all that comes later, whatever the limits. */
  release(): void {
    this.journal.writer.useReserve();
    this.liftLimit();
  }

  /** Adds that cannot be written are rejected. Safe to repeat. */
  async close(): Promise<void> {
    if (this.dueRemovals.size > 0) await settlesWithin(Promise.allSettled(this.dueRemovals), LAST_REMOVALS_MS);
    return (this.closed ??= this.closeNow());
  }

  private get heldBytes(): number {
    return this.bytes + this.unsyncedBytes;
  }

  private admit(): void {
    for (let next; (next = this.waiting.first); this.waiting.shift()) {
      const { frame, stored } = next;
      const bytes = frameSize(frame);
      const fits = this.heldBytes === 0 || this.heldBytes + bytes <= this.options.maxBytes;
      if (!fits && this.lifts === 0) return this.full.set('full');
      const { segment, span, synced } = this.journal.append(frame);
      this.unsyncedBytes += bytes;
      synced.then(() => {
        this.unsyncedBytes -= bytes;
        this.segments.add(segment, { records: frame.rows, bytes });
        this.lastId = span.end.row;
        stored.resolve(Array.from({ length: frame.rows }, (_, row) => span.end.row - frame.rows + row + 1));
      }, stored.reject);
    }
    this.full.clear();
  }

  private async *entriesBetween(fromId: number, lastId: number): AsyncGenerator<StoredEntry<Note>> {
    for (let nextId = fromId; nextId <= lastId;) {
      const page = await this.inTurn(() => this.readPage(nextId));
      if (!page) return;
      const wants = (id: number) => id >= nextId && !isRemovedAfter(page.lastRemoval, id);
      for (const frame of page.frames) {
        if (frame.row >= lastId) return;
        const entry = frame.rows > 0 && (await this.segments.select(frame, page.segment, wants));
        if (entry) yield entry;
      }
      nextId = page.idAfter;
    }
  }

  private async readPage(id: number) {
    const segment = this.segments.find(id);
    if (!segment) return undefined;
    const idAfter = this.segments.idAfter(segment);
    return { segment, idAfter, frames: await this.segments.read(segment), lastRemoval: this.lastRemoval };
  }

  private async removeNow(ids: readonly number[]): Promise<void> {
    const firstUnsealedId = (this.journal.segments.find((one) => !this.journal.isSealed(one))?.start.row ?? 0) + 1;
    const known = ids.filter((id) => id <= this.lastId);
    // The older ones go first: on a full disk that makes room for the new segment which the newest need.
    await this.sweep(known.filter((id) => id < firstUnsealedId));
    const newest = known.filter((id) => id >= firstUnsealedId);
    if (newest.length === 0) return;
    await this.roll();
    await this.sweep(newest);
  }

  private async sweep(ids: readonly number[]): Promise<void> {
    for (const id of ids) this.toRemove.add(id);
    if (ids.length > 0) await this.removeDoomed();
  }

  private readonly removeDoomed = gathering(() => {
    const ids = this.toRemove;
    this.toRemove = new Set();
    return this.inTurn(async () => {
      this.lastRemoval = this.lastRemoval.next = { ids };
      await this.segments.remove(ids).finally(() => this.admit());
    });
  });

  private readonly roll = gathering(() => this.journal.roll());

  private async closeNow(): Promise<void> {
    this.release();
    // A removal under way may need a new segment, and must not wait for a full disk.
    this.journal.writer.stopRetrying();
    await this.removing;
    await this.journal.writer.close();
    await this.inTurn(() => this.segments.saveIndex()).catch((error: unknown) =>
      this.options.log.warn(`${this.folder}: cannot save the index, so the next start is slower (${messageOf(error)})`),
    );
  }

  private checkOpen(): void {
    if (this.closed) throw new Retry(`${this.folder} is closed`);
  }
}

function isRemovedAfter({ next }: Removal, id: number): boolean {
  for (let removal = next; removal; removal = removal.next) if (removal.ids.has(id)) return true;
  return false;
}
