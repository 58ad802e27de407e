import { rm, writeFile } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { codeOf, type Context } from 'keelson';
import type { CollectionSettings } from './collection-settings.js';
import type { CurrentFile } from './ledger.js';
import type { Place, Visit } from './place.js';

const REASON_SUFFIX = '.reason.txt';
/** With the suffix, and a character that is cut, within the 255 bytes that file systems allow. */
const MAX_STEM_BYTES = 240;

/** What becomes of a file after its collection. */
export class Disposal {
  private readonly done: string;
  private readonly failed: string;
  private readonly prefix: string;
  private readonly suffix: string;

  constructor(
    private readonly ctx: Context<CollectionSettings>,
    private readonly place: Place,
  ) {
    const { config } = ctx;
    const folder = (name: 'done' | 'failed') => {
      const named = config[`${name}.directory`];
      const path = named === undefined ? place.pathOf(name) : place.resolve(named);
      if (path === place.directory) throw new Error(`${name}.directory must differ from directory`);
      return path;
    };
    this.done = folder('done');
    this.failed = folder('failed');
    this.prefix = config['rename.prefix'];
    this.suffix = config['rename.suffix'] || (this.prefix === '' ? '.done' : '');
  }

  /** The default folders too, which may hold the files of a time before the settings were changed. */
  owns(folder: string): boolean {
    return [this.done, this.failed, this.place.pathOf('done'), this.place.pathOf('failed')].includes(folder);
  }

  isRenamed(name: string): boolean {
    return this.ctx.config.after === 'rename' && name.startsWith(this.prefix) && name.endsWith(this.suffix);
  }

  /** Returns where it went, if it was moved or renamed. */
  async putAway(visit: Visit, { name, batchCount }: CurrentFile): Promise<string | undefined> {
    const { after } = this.ctx.config;
    const path = this.place.pathOf(name);
    if (after === 'remove') await (await visit.files()).remove(path);
    return after === 'move' || after === 'rename' ? move(visit, path, this.usualPath(name), batchCount) : undefined;
  }

  async putAside(visit: Visit, { name, batchCount }: CurrentFile, reason: string): Promise<string> {
    const path = await move(visit, this.place.pathOf(name), posix.join(this.failed, name), batchCount);
    const stem = Buffer.from(posix.basename(path)).toString('utf8', 0, MAX_STEM_BYTES);
    const note = join(this.ctx.dataFolder, 'reason');
    await writeFile(note, `${reason}\n`);
    const files = await visit.files();
    await files.upload(note, posix.join(posix.dirname(path), stem + REASON_SUFFIX)).finally(() => rm(note));
    return path;
  }

  /** Where a collected file goes, unless that name is taken. */
  usualPath(name: string): string {
    return this.ctx.config.after === 'rename' ? this.renamed(name) : posix.join(this.done, name);
  }

  /** Brings a file back into the directory, unless it is there, and returns where it was. */
  async fetchBack(visit: Visit, name: string, movedTo: string | undefined): Promise<string> {
    const path = this.place.pathOf(name);
    if (await visit.stat(path)) return path;
    // If the latest file of this name is gone, an older one must not stand in for it.
    const usual = [
      this.usualPath(name),
      posix.join(this.done, name),
      this.renamed(name),
      posix.join(this.failed, name),
    ];
    for (const earlier of movedTo === undefined ? usual : [movedTo]) {
      if (!(await visit.stat(earlier))) continue;
      await move(visit, earlier, path, 1);
      return earlier;
    }
    const elsewhere = movedTo === undefined ? 'among its done and failed files' : `at ${this.place.describe(movedTo)}`;
    throw new Error(`there is no file ${name} in ${this.place.describe()}, nor ${elsewhere}`);
  }

  private renamed(name: string): string {
    return this.place.pathOf(posix.join(posix.dirname(name), this.prefix + posix.basename(name) + this.suffix));
  }
}

/** Also from one disk to another. */
async function move(visit: Visit, from: string, to: string, tag: number): Promise<string> {
  try {
    return await visit.move(from, to, tag);
  } catch (error) {
    if (codeOf(error) !== 'EXDEV') throw error;
    const files = await visit.files();
    const copy = posix.join(posix.dirname(to), `.${tag}.part`);
    await files.upload(from, copy);
    const path = await visit.move(copy, to, tag);
    await files.remove(from);
    return path;
  }
}
