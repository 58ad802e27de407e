import { chmod, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf, counted, messageOf, type Context } from 'keelson';
import { syncFile } from 'keelson/files';
import { disk } from '../places/disk.js';
import { forwardedName, type ForwardingSettings } from './settings.js';
import { NOT_FOR_OTHERS, type Place, type Visit } from '../places/place.js';
import { extensionOf, needsPacking, pack } from './packing.js';
import { PACKED_SUFFIX, type ClosedFile, type Spool } from './spool.js';

/**
 * Each file takes several requests, so a bucket would not keep up with many open files if it got one at a time.
 * @limit Workflows | Files that are sent to a bucket at one time | {count} | The others wait.
 */
const UPLOADS_AT_ONCE = 8;

/**
 * Puts closed files in place, each by one rename. After a crash, a file whose old name is gone has been renamed, and
 * that holds even if its reader has taken it away since.
 */
export class Publisher {
  private readonly nameOf: (file: ClosedFile) => string;
  private readonly mode: number | undefined;

  constructor(
    private readonly ctx: Context<ForwardingSettings>,
    private readonly spool: Spool,
    readonly place: Place,
  ) {
    const { 'file.mode': mode } = ctx.config;
    this.mode = mode === undefined ? undefined : parseInt(mode, 8);
    const name = forwardedName(ctx.name, ctx.config);
    this.nameOf = (file) => name({ ...file, source: file.source?.fileName ?? ctx.name }, extensionOf(file));
  }

  publishAll(visit: Visit, signal: AbortSignal): Promise<void> {
    const { spool } = this;
    return spool.publishing(async () => {
      while (spool.closed.length > 0 && !signal.aborted) {
        const lines = this.inLines(spool.closed);
        // The commit that closed them may not be stored yet, and a crash must not find them open.
        await spool.save();
        await visit.files();
        const results = await Promise.allSettled(lines.map((files) => this.publishInOrder(visit, files, signal)));
        for (const result of results) if (result.status === 'rejected') throw result.reason;
        if (spool.closed.length === 0) await spool.save();
      }
    });
  }

  /** Files that follow each other under one key keep their order. */
  private inLines(files: readonly ClosedFile[]): ClosedFile[][] {
    const lines = Array.from({ length: this.place.isBucket ? UPLOADS_AT_ONCE : 1 }, (): ClosedFile[] => []);
    const keys = [...new Set(files.map(({ key }) => key))];
    for (const file of files) lines[keys.indexOf(file.key) % lines.length].push(file);
    return lines;
  }

  private async publishInOrder(visit: Visit, files: ClosedFile[], signal: AbortSignal): Promise<void> {
    const { closed } = this.spool;
    for (const file of files) {
      if (signal.aborted) return;
      await this.publish(visit, file, await this.packed(file, signal));
      closed.splice(closed.indexOf(file), 1);
    }
  }

  /** The local file to put in place. */
  private async packed(file: ClosedFile, signal: AbortSignal): Promise<string> {
    const plain = join(this.spool.folder, file.id);
    if (!needsPacking(file)) return plain;
    const packed = plain + PACKED_SUFFIX;
    if (!file.isPacked) {
      await pack(this.ctx, file, { from: plain, to: packed, signal }).catch((error: unknown) => {
        throw new Error(`${plain} cannot be packed: ${messageOf(error)}`, { cause: error });
      });
      await syncFile(packed);
      file.isPacked = true;
    }
    await this.spool.save();
    await rm(plain, { force: true });
    return packed;
  }

  private async publish(visit: Visit, file: ClosedFile, local: string): Promise<void> {
    if (!(await disk.stat(local))) return;
    const target = this.place.pathOf(this.nameOf(file));
    if (this.place.isLocal) await chmod(local, this.mode ?? (await stat(local)).mode & NOT_FOR_OTHERS);
    let path: string | undefined;
    if (this.place.isLocal && file.stagedAt === undefined) {
      path = await visit.move(local, target, file.seq).catch((error: unknown) => {
        if (codeOf(error) !== 'EXDEV') throw error;
        return undefined;
      });
    }
    path ??= await this.deliver(visit, file, local, target);
    path ??= await this.upload(visit, file, local, target);
    await rm(local, { force: true });
    this.ctx.counter('workflow_forwarded_files_total', 'Files that were put in place.').add(1);
    const records = counted(file.records, 'record');
    this.ctx.log.info(`forwarded ${this.place.describe(path)}: ${records}`);
  }

  /** Nothing, unless the place has a way of its own to take a file once. */
  private async deliver(visit: Visit, file: ClosedFile, local: string, wanted: string): Promise<string | undefined> {
    return (await visit.files()).deliver?.({
      id: file.id,
      local,
      wanted,
      tag: file.seq,
      upload: file.upload,
      note: (upload) => ((file.upload = upload), this.spool.save()),
      warn: (message) => this.ctx.log.warn(message),
    });
  }

  /** To a server or another disk, by way of a hidden name. */
  private async upload(visit: Visit, file: ClosedFile, local: string, target: string): Promise<string> {
    const hidden = this.place.pathOf(`.${file.id}.part`);
    const files = await visit.files();
    if (file.stagedAt === this.place.describe(hidden)) {
      // Only in a directory that can be read does a missing file mean anything.
      await files.list(this.place.directory);
      if (!(await files.stat(hidden))) return target;
    } else {
      await files.makeFolder(this.place.directory);
      await files.upload(local, hidden, this.mode);
      const [sent, arrived] = [await disk.stat(local), await files.stat(hidden)];
      if (arrived?.size !== sent?.size) throw new Error(`${arrived?.size ?? 0} of ${sent?.size} bytes arrived`);
      file.stagedAt = this.place.describe(hidden);
    }
    await this.spool.save();
    try {
      return await visit.move(hidden, target, file.seq);
    } catch (error) {
      // While it waits for the next try, somebody might clear the hidden file away.
      if (await files.stat(hidden).catch(() => undefined)) {
        file.stagedAt = undefined;
        await this.spool.save();
      }
      throw error;
    }
  }
}
