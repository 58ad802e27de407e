import type { Dirent } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { codeOf } from '../common/errors.js';
import { factsOf, type FileFacts } from './content.js';
import { formerNames } from './archives.js';

const STATS_AT_ONCE = 64;
const MAX_NEARBY_FOLDERS = 256;

/** Which files to follow. All paths are absolute. */
export interface Selection {
  /** Changes when the selection does. */
  readonly key: string;
  /** Where they lie, with any folders in which such a folder may appear. They need not exist. */
  folders(): Promise<readonly string[]> | readonly string[];
  matches(path: string): boolean;
  /** Files that are not to be read even as rotated forms of those that match. */
  excludes?(path: string): boolean;
}

export interface FoundFile extends FileFacts {
  /** As its folder has it, and where a link leads. */
  listedAs: string;
  path: string;
  selected: boolean;
}

/** One look at the folders of a selection. */
export class Listing {
  /** By identity, so a file with several names is there once. */
  readonly files = new Map<string, FoundFile>();
  /** The names that are followed, and those among them that are known to rotate as `app.log` to `app-1.log`. */
  readonly names = new Set<string>();
  readonly namesMarkedInside = new Set<string>();
  /** Other paths at which followed names rotate: where a link leads, or in the folder that old files are moved to. */
  readonly aliases = new Map<string, string>();
  private readonly entries = new Map<string, Dirent>();

  constructor(
    private readonly selection: Selection,
    private readonly onError: (path: string, error: unknown) => void,
  ) {}

  has(path: string): boolean {
    return this.entries.has(path);
  }

  excludes(path: string): boolean {
    return this.selection.excludes?.(path) ?? false;
  }

  /** Adds the selected files, their rotated forms, and the `known` paths. */
  async addSelected(folders: readonly string[], known: Iterable<string>): Promise<void> {
    const others: string[] = [];
    const wanted = new Set<string>();
    for (const folder of folders) {
      for (const path of await this.read(folder)) {
        if (this.selection.matches(path)) wanted.add(path);
        else others.push(path);
      }
    }
    for (const path of wanted) this.names.add(path);
    for (const path of others) if (this.formerNameOf(path) !== undefined) wanted.add(path);
    await this.add([...new Set([...wanted, ...known])]);
    for (const folder of new Set([...this.aliases.keys()].map(dirname))) {
      const beside = await this.read(folder);
      await this.add(beside.filter((path) => !wanted.has(path) && this.formerNameOf(path) !== undefined));
    }
  }

  /** Adds every file of a folder. */
  async addAll(folder: string): Promise<void> {
    await this.add(await this.read(folder));
  }

  /** Adds what may have become of files with these names, from two levels below their folder and below the one above. */
  async addNearby(home: string, names: ReadonlySet<string>): Promise<void> {
    const depths = new Map([home, dirname(home)].map((folder) => [folder, 0]));
    for (const [folder, depth] of depths) {
      const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
      // Where the name itself is in use, the rotated files are another log's.
      const inUse = new Set(entries.map(({ name }) => name).filter((name) => names.has(name)));
      const paths: string[] = [];
      for (const entry of entries) {
        const path = join(folder, entry.name);
        if (entry.isDirectory() || entry.isSymbolicLink()) {
          if (depth < 2 && depths.size < MAX_NEARBY_FOLDERS && !depths.has(path)) depths.set(path, depth + 1);
          continue;
        }
        const former = [false, true].flatMap((inside) => formerNames(entry.name, inside));
        if (inUse.has(entry.name) || former.some((name) => names.has(name) && !inUse.has(name))) paths.push(path);
      }
      await this.add(paths);
    }
  }

  /** The followed name of which this is a rotated form. */
  formerNameOf(path: string): string | undefined {
    const names = formerNames(path, false).map((name) => this.aliases.get(name) ?? name);
    return (
      names.find((name) => this.names.has(name)) ??
      (this.namesMarkedInside.size > 0 ? formerNames(path, true) : []).find((name) => this.namesMarkedInside.has(name))
    );
  }

  private async read(folder: string): Promise<string[]> {
    const entries = (await this.attempt(folder, readdir(folder, { withFileTypes: true }))) ?? [];
    return entries
      .filter((entry) => !entry.isDirectory())
      .map((entry) => {
        const path = join(folder, entry.name);
        this.entries.set(path, entry);
        return path;
      });
  }

  private async add(paths: readonly string[]): Promise<void> {
    for (let start = 0; start < paths.length; start += STATS_AT_ONCE) {
      const some = paths.slice(start, start + STATS_AT_ONCE);
      for (const found of await Promise.all(some.map((path) => this.attempt(path, this.find(path))))) {
        // Of a file's several names, the first selected one counts.
        if (found && !this.files.get(found.identity)?.selected) this.files.set(found.identity, found);
      }
    }
  }

  private async find(listedAs: string): Promise<FoundFile | undefined> {
    const stats = await stat(listedAs, { bigint: true });
    if (!stats.isFile()) return undefined;
    const path = this.entries.get(listedAs)?.isSymbolicLink() ? await realpath(listedAs) : listedAs;
    const selected = this.selection.matches(listedAs);
    if (selected && path !== listedAs && !this.selection.matches(path)) this.aliases.set(path, listedAs);
    return { ...factsOf(stats), listedAs, path, selected };
  }

  private async attempt<T>(path: string, work: Promise<T>): Promise<T | undefined> {
    try {
      return await work;
    } catch (error) {
      if (codeOf(error) !== 'ENOENT' && codeOf(error) !== 'ENOTDIR') this.onError(path, error);
      return undefined;
    }
  }
}
