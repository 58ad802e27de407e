import { posix } from 'node:path';
import type { CollectionSettings } from './settings.js';
import { resolveFolder } from '../places/settings.js';

/** Uploads and downloads that are under way, an editor's backups, and the lock files of Office. */
const UNFINISHED_NAME = /\.(tmp|part|filepart|partial|crdownload)$|~$|^~\$/i;
/** Hidden files, and names with which a server could lead us out of the directory. */
export const UNSAFE_NAME = /^\.|^$|\//;

/** Which files a workflow takes, and where it puts them, as its settings say. A name is a path below the directory. */
export class Layout {
  readonly directory: string;
  readonly done: string;
  readonly failed: string;
  readonly prefix: string;
  readonly suffix: string;
  private readonly pattern: RegExp | undefined;
  /** The default folders too, which may hold the files of a time before the settings were changed. */
  private readonly ownFolders: string[];

  constructor(
    private readonly settings: CollectionSettings,
    home: string,
  ) {
    const { filename } = settings;
    this.directory = resolveFolder(settings, home, settings.directory);
    const folder = (name: 'done' | 'failed') => {
      const named = settings[`${name}.directory`];
      const path = named === undefined ? this.pathOf(name) : resolveFolder(settings, home, named);
      if (path === this.directory) throw new Error(`${name}.directory must differ from directory`);
      return path;
    };
    this.done = folder('done');
    this.failed = folder('failed');
    this.ownFolders = [this.done, this.failed, this.pathOf('done'), this.pathOf('failed')];
    this.prefix = settings['rename.prefix'];
    this.suffix = settings['rename.suffix'] || (this.prefix === '' ? '.done' : '');
    this.pattern = filename && new RegExp(`^(?:${filename.source})$`, filename.flags);
  }

  takes(name: string): boolean {
    const base = posix.basename(name);
    const isRenamed = this.settings.after === 'rename' && base.startsWith(this.prefix) && base.endsWith(this.suffix);
    if (isRenamed || UNSAFE_NAME.test(base)) return false;
    return (this.pattern?.test(base) ?? !UNFINISHED_NAME.test(base)) && this.enters(posix.dirname(name));
  }

  enters(folder: string): boolean {
    if (folder === '.') return true;
    const isBarred = UNSAFE_NAME.test(posix.basename(folder)) || this.ownFolders.includes(this.pathOf(folder));
    return this.settings.subfolders && !isBarred && this.enters(posix.dirname(folder));
  }

  /** Where a collected file goes, unless that name is taken. */
  usualPath(name: string): string {
    return this.settings.after === 'rename' ? this.renamed(name) : posix.join(this.done, name);
  }

  renamed(name: string): string {
    return this.pathOf(posix.join(posix.dirname(name), this.prefix + posix.basename(name) + this.suffix));
  }

  private pathOf(name: string): string {
    return posix.join(this.directory, name);
  }
}
