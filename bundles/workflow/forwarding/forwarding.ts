import { EventEmitter, once } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import {
  Retry,
  bytesOut,
  counted,
  messageOf,
  useEncoder,
  type Batch,
  type BatchCall,
  type Context,
  type Writer,
} from 'keelson';
import type { Admin } from 'keelson/admin';
import { Alarm, Backoff, settlesWithin } from 'keelson/tasks';
import { Closing } from './closing.js';
import type { DraftFacts } from './draft.js';
import { Filler, type Encoding } from './filler.js';
import { digestOf, formatDigest } from '../format-settings.js';
import { fileNameOf, type ForwardingSettings } from './settings.js';
import { unrivalledPlace } from '../overlaps.js';
import { packingOf } from './packing.js';
import { Publisher } from './publisher.js';
import { agentsOf, enlist, type AgentStatus, type ForwardingAgent } from '../running.js';
import { Spool, type Taken } from './spool.js';

/** Writes that may wait for one sync. The buffer bounds their bytes. */
const WINDOW = 1024;
const CHECK_EVERY_MS = 100;
/**
 * @limit Workflows | Closed files that are not in place yet | {count}, or `buffer.max` bytes | Records wait in the
 *   buffer.
 */
const MAX_CLOSED_FILES = 1000;
/** How long a connection waits for the next file. */
const LINGER_MS = 5000;
const STALLED_MS = 2000;
/**
 * @limit Workflows | Putting files in place once an agent's cfg file is removed | {time} | The rest wait under `data/`.
 */
const LAST_PUBLISHING_MS = 2000;

export async function openForwarding(ctx: Context<ForwardingSettings>, buffered: () => number): Promise<Writer> {
  const { encoder, filename = '' } = ctx.config;
  const create = await useEncoder(ctx, encoder);
  const fileName = fileNameOf(ctx.config);
  const format = formatDigest(ctx, encoder) + (fileName.dependsOnRecords ? digestOf(filename) : '');
  const place = await unrivalledPlace(ctx);
  const spool = await ctx.keep('spool', () => Spool.open(ctx.dataFolder));
  const closing = new Closing(ctx, format, fileName.dependsOnRecords, buffered);
  const encoding: Encoding = {
    format,
    packing: packingOf(ctx, ctx.config),
    newEncoder: (state) => create({ terminator: '\n', file: true, state }),
  };
  const filler = new Filler(spool, closing, encoding, fileName, bytesOut(ctx));
  const container = ctx.use<Admin>('keelson.container');
  const isConfigured = () => container.configs().some(({ id }) => id === ctx.id);
  const forwarder = new Forwarder(ctx, spool, closing, filler, new Publisher(ctx, spool, place), isConfigured);
  ctx.source((signal) => forwarder.closeWhenDue(signal));
  ctx.source((signal) => forwarder.publishWhenClosed(signal));
  enlist(ctx, forwarder);
  return forwarder;
}

class Forwarder implements Writer, ForwardingAgent {
  readonly kind = 'forwarding';
  readonly window = WINDOW;
  readonly name: string;
  private readonly closingAlarm = new Alarm();
  private readonly publishingAlarm = new Alarm();
  private readonly written = new EventEmitter();
  private readonly problems: { closing?: string; publishing?: string } = {};
  private hasRun = false;

  constructor(
    private readonly ctx: Context<ForwardingSettings>,
    private readonly spool: Spool,
    private readonly closing: Closing,
    private readonly filler: Filler,
    private readonly publisher: Publisher,
    private readonly isConfigured: () => boolean,
  ) {
    this.name = ctx.name;
  }

  /** Batches that wait are begun in one go, so they all find room or none does, and none overtakes another. */
  write(batch: Batch, call: BatchCall): Promise<void> {
    if (!this.spool.taken.has(batch)) this.checkRoom();
    return this.store(batch, call);
  }

  private async store(batch: Batch, { reject }: BatchCall): Promise<void> {
    const { spool } = this;
    const taken = await spool.adding(async () => {
      // One that this version is still at work on was really sent twice.
      const earlier = spool.taken.get(batch);
      const rejections = earlier && earlier.writer !== this ? earlier.rejections : await this.filler.add(batch);
      const entry: Taken = { rejections, writer: this };
      spool.taken.set(batch, entry);
      return entry;
    });
    await this.commit().finally(() => (taken.writer = undefined));
    spool.taken.delete(batch);
    for (const [row, error] of taken.rejections) reject(row, error);
    this.closing.written += batch.length;
    this.written.emit('batch');
    this.wake();
  }

  wake(): void {
    this.closingAlarm.ring();
  }

  /** The records that the buffer has taken by now belong in these files too. */
  async closeFiles(): Promise<void> {
    const { ctx, closing, publisher } = this;
    const due = closing.written + closing.buffered();
    const waits = () => closing.buffered() > 0 && closing.written < due;
    // The buffer lets go of a batch a moment after its write, so its count is read in the next turn.
    while (waits() && (await settlesWithin(once(this.written, 'batch'), STALLED_MS))) await nextTurn();
    await this.closeWhere(() => true);
    const visit = publisher.place.visit(ctx.signal);
    try {
      await publisher.publishAll(visit, ctx.signal);
      ctx.signal.throwIfAborted();
    } catch (error) {
      throw new Error(`the files are closed, but not yet in ${publisher.place.describe()}: ${messageOf(error)}`);
    } finally {
      visit.end();
    }
  }

  async closeWhenDue(signal: AbortSignal): Promise<void> {
    this.hasRun = true;
    while (!signal.aborted) {
      try {
        if (this.problems.closing) await this.commit();
        await this.closeWhere((file) => this.closing.isFull(file) || this.closing.hasSourceEnded(file));
        this.report('closing', undefined);
      } catch (error) {
        this.report('closing', messageOf(error));
      }
      const isIdle = this.spool.open.size === 0 && !this.problems.closing;
      await this.closingAlarm.wait(isIdle ? Infinity : CHECK_EVERY_MS, signal);
    }
  }

  async publishWhenClosed(signal: AbortSignal): Promise<void> {
    const { place } = this.publisher;
    const visit = place.visit(signal);
    const backoff = new Backoff(250, 30_000);
    while (!signal.aborted) {
      try {
        await this.publisher.publishAll(visit, signal);
        this.report('publishing', undefined);
        backoff.reset();
        await this.publishingAlarm.wait(LINGER_MS, signal);
        if (this.spool.closed.length === 0) visit.end();
      } catch (error) {
        visit.end();
        if (!signal.aborted) this.report('publishing', `${place.describe()}: ${messageOf(error)}`);
        await backoff.wait(signal);
      }
    }
    visit.end();
  }

  /**
   * What the last records have closed need not wait for the next start, unless it has far to go. An agent whose cfg
   * file is gone has no next start, so it puts all that it has in place.
   */
  async close(): Promise<void> {
    const { place } = this.publisher;
    const isReplaced = agentsOf(this.ctx.home, this.kind).get(this.name) !== this;
    if (!this.hasRun || isReplaced) return;
    if (!this.isConfigured()) await this.closeWhere(() => true);
    else if (!place.isLocal || this.problems.publishing) return;
    const signal = AbortSignal.timeout(LAST_PUBLISHING_MS);
    const visit = place.visit(signal);
    await this.publisher.publishAll(visit, signal).catch(() => {}); // What is left is reported later.
    visit.end();
    if (this.spool.waiting > 0 && !this.isConfigured()) {
      const files = counted(this.spool.waiting, 'file');
      this.ctx.log.warn(`it has left ${files} to forward in ${this.ctx.dataFolder}, until its cfg file is back`);
    }
  }

  status(): AgentStatus {
    const { seq, records, open, waiting } = this.spool;
    const [first] = [...open.values()].map(({ facts }) => facts);
    const problem = this.problems.closing ?? this.problems.publishing;
    return {
      name: this.name,
      kind: this.kind,
      state: problem ? 'retrying' : open.size > 0 ? 'writing' : 'idle',
      directory: this.publisher.place.describe(),
      files: seq - open.size,
      records,
      waiting,
      file: first?.source?.fileName,
      bytesDone: first?.length,
      problem,
    };
  }

  private checkRoom(): void {
    const { closed } = this.spool;
    const bytes = closed.reduce((sum, { length }) => sum + length, 0);
    if (closed.length < MAX_CLOSED_FILES && bytes < this.ctx.config['buffer.max']) return;
    throw new Retry(`${closed.length} closed files wait to be put in place`);
  }

  private async closeWhere(isDue: (file: DraftFacts) => boolean): Promise<void> {
    const { spool } = this;
    const hasClosed = await spool.adding(() => {
      const due = [...spool.open.values()].filter(({ facts }) => isDue(facts));
      for (const draft of due) spool.closeDraft(draft);
      return due.length > 0;
    });
    if (hasClosed) await this.commit();
  }

  /** Whatever is wrong with our own folder, the records are not to blame. */
  private async commit(): Promise<void> {
    await this.spool.commit().catch((error: unknown) => {
      throw new Retry(messageOf(error), { cause: error });
    });
    if (this.spool.closed.length > 0) this.publishingAlarm.ring();
  }

  private report(part: keyof Forwarder['problems'], problem: string | undefined): void {
    this.problems[part] = problem;
    this.ctx.problem(this.problems.closing ?? this.problems.publishing);
  }
}
