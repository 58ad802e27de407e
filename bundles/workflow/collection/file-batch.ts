import { counted } from 'keelson';
import { allowedCancels } from './settings.js';
import { BadFile, decompressed, fetched, samplesOf, startsWith, type Content, type Samples } from './content.js';
import { Feed, FileChanged, type Ending, type Intakes, type Tools } from './feed.js';
import type { NamedFile } from './history.js';
import { deliveredSoFar, nameNow, type CurrentFile } from './ledger.js';
import { isSame, type Visit } from '../places/place.js';
import {
  describeStart,
  findResumption,
  predecessors,
  questionAbout,
  underRepair,
  type Comparison,
  type Delivered,
} from './repair.js';
import { agentsOf } from '../running.js';

/**
 * The collection of one file, which the settings call a batch. Its outcome is saved before the file is touched, so a
 * crash at any step leaves either the reading or the putting away to be done again.
 */
export class FileBatch {
  /** Of its content, once that is unpacked. */
  bytes: number | undefined;
  private readonly path: string;
  /** The cancelled files of which it may be the repair. */
  private doubted: Delivered[] = [];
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
    let content: Content | undefined;
    try {
      if (!(await this.isAsListed())) return;
      content = await this.fetch();
      const packedSamples = ctx.config.compression === 'none' ? undefined : await samplesOf(content);
      content = await decompressed(content, ctx, this.signal);
      this.bytes = content.size;
      const comparison = { content, newDecoder, signal: this.signal };
      if (this.wasChanged && !(await this.hasOnlyGrown(content))) return;
      const current = ledger.state.current ?? (await this.begin(comparison, packedSamples));
      await ledger.save();
      const ending = yield* new Feed(this.tools, current, content, this.signal).run(() => this.checkUnchanged());
      ending.hasChanged ||= !(await this.isUnchanged());
      await this.conclude(current, ending, await this.unfinished(current, ending, comparison));
    } catch (error) {
      if (error instanceof FileChanged) return;
      if (!(error instanceof BadFile)) throw error;
      if (!(await this.isUnchanged())) return;
      const current = ledger.state.current ?? ledger.begin(ctx.name, this.file);
      for (const entry of this.doubted) entry.batchCount = current.batchCount;
      const delivered = deliveredSoFar(current);
      await this.conclude(
        current,
        { delivered: delivered.count, fault: error.message, detail: error.detail },
        delivered,
      );
    } finally {
      await content?.close();
    }
  }

  /** It throws if the file may be a repair that does not start as it should, unless the operator has asked for it. */
  private async begin(comparison: Comparison, packedSamples: Samples | undefined): Promise<CurrentFile> {
    const { file } = this;
    const { ctx, ledger } = this.tools;
    const { unfinished } = ledger.state;
    const resumption = await findResumption(await predecessors(file, unfinished, this.visit), comparison);
    this.doubted = resumption ? [] : await underRepair(file.name, unfinished, this.visit);
    if (ledger.recollectionOf(file)) {
      // The question is answered. If this was another file, the real repair can still resume.
      for (const entry of this.doubted) entry.copy = undefined;
    } else if (this.doubted.length > 0) throw new BadFile(questionAbout(this.doubted.at(-1)!));
    else if (resumption)
      ctx.log.info(`${file.name} resumes after the ${counted(resumption.skip, 'record')} delivered before`);
    return ledger.begin(ctx.name, file, resumption, { samples: await samplesOf(comparison.content), packedSamples });
  }

  private async hasOnlyGrown(content: Content): Promise<boolean> {
    const { samples, safe } = this.tools.ledger.state.current!;
    return (await startsWith(content, samples)) && (!safe.prefix || content.hasPrefix(safe.prefix));
  }

  /** What lets the file resume, if it is not done. */
  private async unfinished(current: CurrentFile, ending: Ending, from: Comparison): Promise<Delivered | undefined> {
    const { delivered: count, fault, hasChanged } = ending;
    if (count === 0 || (fault === undefined && !hasChanged)) return undefined;
    // The content may no longer be what was read, so what was noted at the time comes first.
    const noted = deliveredSoFar(current);
    if (hasChanged && noted.count === count && (noted.prefix ?? noted.fields)) return noted;
    return { name: nameNow(current), count, batchCount: current.batchCount, ...(await describeStart(count, from)) };
  }

  private async fetch(): Promise<Content> {
    const content = await fetched(this.visit, this.file.name, this.tools.ctx.dataFolder);
    if (content.size === this.file.size) return content;
    await content.close();
    await this.checkUnchanged();
    throw new Error(`${content.size} of its ${this.file.size} bytes arrived`);
  }

  private async isUnchanged(): Promise<boolean> {
    return !this.wasChanged && (await this.isAsListed()) && (await this.visit.writerOf(this.path)) === undefined;
  }

  /** Once it is open, a file counts as unchanged if its name is gone, or has passed to another local file. */
  private async isAsListed(): Promise<boolean> {
    const stamp = await this.visit.stat(this.path);
    return stamp && stamp.inode === this.file.inode ? isSame(stamp, this.file) : this.bytes !== undefined;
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
      if (ending.detail) ledger.fullReasons.set(current, `${reason}\n${ending.detail}`);
      this.tools.cancelled.add(1);
      ctx.log.error(reason);
    }
    for (const forwarder of agentsOf(ctx.home, 'forwarding').values()) forwarder.wake();
  }
}
