import { existsSync } from 'node:fs';
import { codeOf } from 'keelson';
import { Deferred, settlesWithin } from 'keelson/tasks';
import { DISPLACED, identityOf, type Insertion, type Target } from './database.js';
import { FreshRows } from './fresh-rows.js';
import { BLOCKS_AT_ONCE } from '../search/text-blocks.js';
import { STRIPES, STRIPE_BYTES } from '../search/text-filter.js';
import { Thread, type CallOptions } from './thread.js';
import { bulkOf, type Change } from './writer.js';

const BLOCK_BYTES = STRIPES * STRIPE_BYTES;
/** Writes that are this far ahead of the filters are held back a moment, which costs less than reading them back. */
const AHEAD_BYTES = BLOCK_BYTES;
const AHEAD_MS = 200;
const ALL_IDS = Number.MAX_SAFE_INTEGER;
const REPLACED = 'it was replaced meanwhile';

/** The threads of one database: one writes, one searches, and one builds text filters, so that none waits for another. */
export class Store {
  /** Rises when another database may have taken this one's place. Row IDs hold within one generation only. */
  generation = 0;
  onDisplaced: (() => void) | undefined;
  private readonly writer: Thread;
  private readonly reader: Thread;
  private readonly indexer: Thread;
  private readonly fresh = new FreshRows();
  private freshTaken = new Deferred<void>();
  private opening: Promise<void> | undefined;
  /** Of the SQLite file, once it is open. */
  private identity: string | undefined;
  private hasFailed = false;
  private isIndexing = false;
  /** Since the filters were last looked at. */
  private writtenBytes: number;
  /** Blocks that end before this ID may lack their summaries. */
  private unsummarised: number;

  constructor(readonly target: Target) {
    this.writer = new Thread(target, 'write', 15_000);
    this.reader = new Thread(target, 'read', 30_000);
    this.indexer = new Thread(target, 'read', 10_000);
    // An earlier run may have left filters to build.
    this.writtenBytes = this.isNewFile ? 0 : BLOCK_BYTES;
    this.unsummarised = this.isNewFile ? 0 : ALL_IDS;
  }

  /** Whether SQLite has yet to make its file, which the first use does. */
  get isNewFile(): boolean {
    return this.target.kind === 'sqlite' && !existsSync(this.target.path);
  }

  /** Rejects if the database cannot be reached, or is not one that this release can use. */
  check(signal: AbortSignal): Promise<void> {
    return this.readInBackground('open', [], { signal });
  }

  /** Resolves when the change is synced. It takes the change's buffers over. One with row IDs names their generation. */
  async commit(change: Change, generation?: number): Promise<Insertion> {
    const bytes = change.rows?.events.bytes.length ?? 0;
    const { run, ...insertion } = await this.commitOn(this.writer, change, generation).catch((error: unknown) => {
      const { name, message } = error as Error;
      if (this.target.kind === 'postgres' && name !== 'RowsRefused' && message !== REPLACED) this.hasFailed = true;
      throw error;
    });
    if (this.hasFailed) this.followWriter();
    this.writtenBytes += bytes;
    if (run) this.fresh.add(run);
    if (this.isIndexing && this.fresh.bytes > AHEAD_BYTES) await settlesWithin(this.freshTaken.promise, AHEAD_MS);
    return insertion;
  }

  read: Thread['call'] = (name, args, options) =>
    this.openOn(this.reader).then(() => this.reader.call(name, args, options));

  /** Like `read`, for work in the background. */
  readInBackground: Thread['call'] = (name, args, options) =>
    this.openOn(this.indexer).then(() => this.indexer.call(name, args, options));

  /** Builds the text filters and summaries that are due. It is cheap to call, and does nothing while an earlier call is at work. */
  async index(): Promise<void> {
    if (this.isIndexing) return;
    this.isIndexing = true;
    try {
      for (let isDue = false; (isDue ||= this.writtenBytes >= BLOCK_BYTES / 4) || this.unsummarised > 0;) {
        if (isDue) {
          this.writtenBytes = 0;
          isDue = await this.buildBlocks();
        }
        if (this.unsummarised > 0) await this.buildSummaries();
      }
    } finally {
      this.isIndexing = false;
    }
  }

  /** After rows were deleted: builds the summaries of their blocks anew. */
  summarise(): Promise<void> {
    this.unsummarised = ALL_IDS;
    return this.index();
  }

  /** Gives the memory of the background thread back at once. */
  rest(): void {
    this.indexer.rest();
  }

  async close(): Promise<void> {
    await Promise.all([this.reader.close(), this.indexer.close()]);
    // Last, so that it folds SQLite's log into the file.
    await this.writer.close();
  }

  /** Resolves with whether there may be more to build. */
  private async buildBlocks(): Promise<boolean> {
    const { generation } = this;
    const runs = this.fresh.takeAll();
    this.freshTaken.resolve();
    this.freshTaken = new Deferred();
    const blocks = await this.readInBackground(
      'buildBlocks',
      [runs],
      transferring(runs.map(({ events }) => events.bytes)),
    );
    if (blocks.length > 0) await this.commitOn(this.indexWriter, { blocks }, generation);
    return blocks.length === BLOCKS_AT_ONCE;
  }

  private async buildSummaries(): Promise<void> {
    const { generation, unsummarised } = this;
    this.unsummarised = 0;
    let next = unsummarised;
    try {
      const summaries = await this.readInBackground('buildSummaries', [unsummarised]);
      if (summaries.length > 0) await this.commitOn(this.indexWriter, { summaries }, generation);
      next = summaries.length === BLOCKS_AT_ONCE ? summaries.at(-1)!.lastId : 0;
    } finally {
      // Unless rows were deleted meanwhile, which starts the round anew.
      this.unsummarised ||= next;
    }
  }

  /** SQLite has room for one writer only. */
  private get indexWriter(): Thread {
    return this.target.kind === 'sqlite' ? this.writer : this.indexer;
  }

  private async commitOn(thread: Thread, change: Change, generation: number | undefined) {
    await this.openOn(thread);
    const current = this.generation;
    if ((generation ?? current) !== current) throw new Error(REPLACED);
    return thread.call('commit', [change], transferring(bulkOf(change))).catch((error: unknown) => {
      if (codeOf(error) === DISPLACED && current === this.generation) this.leaveFile();
      throw error;
    });
  }

  /** The first use creates the tables, and the others wait for it. */
  private async openOn(thread: Thread): Promise<void> {
    const { target } = this;
    // PostgreSQL has a lock for this, and a connection that hangs must not hold up the others.
    if (target.kind !== 'sqlite') return;
    if (this.identity !== undefined && this.identity !== identityOf(target.path)) this.leaveFile();
    await (this.opening ??= this.openFile(thread, target.path).catch((error: unknown) => {
      this.opening = undefined;
      throw error;
    }));
  }

  private async openFile(thread: Thread, path: string): Promise<void> {
    // The connections of one process share the log's index, so none may be left of an earlier file.
    for (const each of [this.reader, this.indexer, this.writer]) await each.disconnect(REPLACED);
    await thread.call('open', []);
    this.identity = identityOf(path);
  }

  /** The next call opens whatever is at the path by then. */
  private leaveFile(): void {
    this.opening = this.identity = undefined;
    this.beginGeneration();
    this.onDisplaced?.();
  }

  /** After a fail-over, the other threads may still read from a host that gets no more events. */
  private followWriter(): void {
    this.hasFailed = false;
    this.beginGeneration();
    this.reader.renew();
    this.indexer.renew();
  }

  private beginGeneration(): void {
    this.generation++;
    this.unsummarised = ALL_IDS;
    this.fresh.dropUpTo(Infinity);
  }
}

function transferring(bulk: readonly Uint8Array[]): CallOptions {
  return { transfer: bulk.map(({ buffer }) => buffer as ArrayBuffer) };
}
