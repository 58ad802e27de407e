import { posix } from 'node:path';
import { counted } from 'keelson';
import { allowedCancels } from './collection-settings.js';
import { BadFile, Content, decompressed } from './content.js';
import type { Disposal } from './disposal.js';
import { Feed, FileChanged, type Ending, type Intakes, type Tools } from './feed.js';
import type { NamedFile } from './history.js';
import { deliveredSoFar, type CurrentFile } from './ledger.js';
import { isSame, type Visit } from './place.js';
import { describeStart, doubtAbout, findKin, type Comparison, type Delivered } from './repair.js';
import { agentsOf } from './running.js';
import { samplesOf, startsWith } from './samples.js';

/**
 * The collection of one file, which the settings call a batch. Its outcome is saved before the file is touched, so a
 * crash at any step leaves either the reading or the putting away to be done again.
 */
export class FileBatch {
  /** Of its content, once that is unpacked. */
  bytes: number | undefined;
  private readonly path: string;
  /** It is half-read, and has had another size or time since. So it counts as changing while it is read. */
  private readonly wasChanged: boolean;

  constructor(
    private readonly tools: Tools,
    private readonly visit: Visit,
    readonly file: NamedFile,
    private readonly signal: AbortSignal,
  ) {
    this.path = visit.place.pathOf(file.name);
    const { current } = tools.ledger.state;
    this.wasChanged = current !== undefined && !isSame(current, file);
  }

  /** Begins the file, or goes on with it if it is the ledger's current one. */
  async *collect(): Intakes {
    const { ctx, ledger, newDecoder } = this.tools;
    const { name } = this.file;
    let content: Content | undefined;
    try {
      if (!(await this.isAsListed())) return;
      content = await decompressed(await this.fetch(), ctx, this.signal);
      this.bytes = content.size;
      const comparison = { content, newDecoder, signal: this.signal };
      if (this.wasChanged && !(await startsWith(content, ledger.state.current?.samples))) return;
      const current = ledger.state.current ?? (await this.begin(comparison));
      await ledger.save();
      const ending = yield* new Feed(this.tools, current, content, this.signal).run(() => this.checkUnchanged());
      ending.hasChanged ||= !(await this.isUnchanged());
      const isUnfinished = (ending.fault !== undefined || ending.hasChanged) && ending.delivered > 0;
      const delivered = isUnfinished ? await describeStart(name, ending.delivered, comparison) : undefined;
      await this.conclude(current, ending, delivered);
    } catch (error) {
      if (error instanceof FileChanged) return;
      if (!(error instanceof BadFile)) throw error;
      if (!(await this.isUnchanged())) return;
      const current = ledger.state.current ?? ledger.begin(this.tools.ctx.name, this.file);
      const delivered = deliveredSoFar(current);
      await this.conclude(current, { delivered: delivered.count, fault: error.message }, delivered);
    } finally {
      await content?.close();
    }
  }

  /** It throws if the file is neither a repair nor plainly another one, unless the operator has asked for it. */
  private async begin(comparison: Comparison): Promise<CurrentFile> {
    const { file } = this;
    const { ctx, ledger } = this.tools;
    const candidates = ledger.state.unfinished.filter(({ name }) => name === file.name);
    const [kin, samples] = [await findKin(candidates, comparison), await samplesOf(comparison.content)];
    if (kin && !ledger.recollectionOf(file)) {
      if (!kin.isExact) throw new BadFile(doubtAbout(kin.earlier));
      ctx.log.info(`${file.name} resumes after the ${counted(kin.earlier.count, 'record')} delivered before`);
    }
    return ledger.begin(this.tools.ctx.name, file, kin, samples);
  }

  private async fetch(): Promise<Content> {
    if (this.visit.place.isLocal) return Content.open(this.path);
    const files = await this.visit.files();
    const content = await Content.scratch(this.tools.ctx.dataFolder, (path) => files.download(this.path, path));
    if (content.size === this.file.size) return content;
    await content.close();
    await this.checkUnchanged();
    throw new Error(`the server sent ${content.size} of its ${this.file.size} bytes`);
  }

  private async isUnchanged(): Promise<boolean> {
    return !this.wasChanged && this.isAsListed();
  }

  /** A file that is gone counts as unchanged once it is open: what we hold is all there will be. */
  private async isAsListed(): Promise<boolean> {
    const stamp = await this.visit.stat(this.path);
    return stamp ? isSame(stamp, this.file) : this.bytes !== undefined;
  }

  private async checkUnchanged(): Promise<void> {
    if (!(await this.isUnchanged())) throw new FileChanged();
  }

  private async conclude(current: CurrentFile, ending: Ending, delivered?: Delivered) {
    const { ctx, ledger } = this.tools;
    const { state } = ledger;
    const where = this.visit.place.describe(this.path);
    const count = counted(ending.delivered, 'record');
    ledger.noteUnfinished(delivered);
    state.records += Math.max(ending.delivered - current.skip, 0);
    if (ending.hasChanged) {
      current.outcome = { is: 'left' };
      ctx.log.warn(`${where} changed while it was read. Once it settles, it resumes after the ${count} delivered`);
    } else if (ending.fault === undefined) {
      current.outcome = { is: 'done' };
      state.cancelledInRow = 0;
      ctx.counter('workflow_collected_files_total', 'Files that were collected to their end.').add(1);
      ctx.log.info(`collected ${where}: ${count}`);
    } else {
      const delivery = ending.delivered > 0 ? `${count} already delivered` : 'No record of this file was delivered';
      const reason = `cancelled ${where}: ${ending.fault.replace(/[^?]$/, '$&.')} ${delivery}`;
      const aborts = ++state.cancelledInRow > allowedCancels(ctx.config);
      state.cancelled++;
      current.outcome = aborts ? { is: 'left' } : { is: 'cancelled', reason };
      if (aborts) state.halt = { is: 'aborted', reason };
      ctx.counter('workflow_cancelled_files_total', 'Files whose batch was cancelled.').add(1);
      ctx.log.error(reason);
    }
    for (const forwarder of agentsOf(ctx.home, 'forwarding').values()) forwarder.wake();
  }
}

/** Does what the outcome of the ledger's current file asks for, and so frees the ledger for the next one. */
export async function finishCurrent({ ctx, ledger }: Tools, visit: Visit, disposal: Disposal): Promise<void> {
  const { current } = ledger.state;
  if (!current?.outcome) return;
  const { outcome } = current;
  await ledger.save();
  const isThere = outcome.is !== 'left' && isSame(await visit.stat(visit.place.pathOf(current.name)), current);
  const stays = ctx.config.after === 'ignore';
  if (outcome.is === 'done' || (outcome.is === 'cancelled' && stays)) {
    if (!ledger.history.has(current)) await ledger.history.add(current);
    const path = isThere ? await disposal.putAway(visit, current) : undefined;
    if (isThere) ledger.noteMoved(current.name, path === disposal.usualPath(current.name) ? undefined : path);
    if (path !== undefined && ctx.config.after === 'rename')
      await ledger.history.add({ ...current, name: posix.join(posix.dirname(current.name), posix.basename(path)) });
  } else if (outcome.is === 'cancelled' && isThere) {
    ledger.noteMoved(current.name, await disposal.putAside(visit, current, outcome.reason));
  }
  ledger.state.current = undefined;
}
