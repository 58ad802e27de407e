import { rm, writeFile } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { codeOf, type Context } from 'keelson';
import type { CollectionSettings } from './collection-settings.js';
import type { CurrentFile } from './ledger.js';
import type { Place, Visit } from './place.js';

const REASON_SUFFIX = '.reason.txt';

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

  owns(folder: string): boolean {
    return folder === this.done || folder === this.failed;
  }

  isRenamed(name: string): boolean {
    return this.ctx.config.after === 'rename' && name.startsWith(this.prefix) && name.endsWith(this.suffix);
  }

  /** Returns its new name, if it stays in the directory. */
  async putAway(visit: Visit, { name, batchCount }: CurrentFile): Promise<string | undefined> {
    const { after } = this.ctx.config;
    const path = this.place.pathOf(name);
    if (after === 'remove') await (await visit.files()).remove(path);
    if (after === 'move') await move(visit, path, posix.join(this.done, name), batchCount);
    if (after !== 'rename') return undefined;
    const renamed = await visit.move(path, this.renamed(name), batchCount);
    return posix.join(posix.dirname(name), posix.basename(renamed));
  }

  async putAside(visit: Visit, { name, batchCount }: CurrentFile, reason: string): Promise<void> {
    const path = await move(visit, this.place.pathOf(name), posix.join(this.failed, name), batchCount);
    const note = join(this.ctx.dataFolder, 'reason');
    await writeFile(note, `${reason}\n`);
    await (await visit.files()).upload(note, path + REASON_SUFFIX).finally(() => rm(note));
  }

  /** Brings a file back into the directory, unless it is there. */
  async fetchBack(visit: Visit, name: string): Promise<void> {
    const path = this.place.pathOf(name);
    if (await visit.stat(path)) return;
    for (const earlier of [posix.join(this.done, name), this.renamed(name), posix.join(this.failed, name)]) {
      if (!(await visit.stat(earlier))) continue;
      await move(visit, earlier, path, 1);
      return;
    }
    throw new Error(`there is no file ${name} in ${this.place.describe()}, nor among its done and failed files`);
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
