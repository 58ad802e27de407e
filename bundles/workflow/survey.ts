import { posix } from 'node:path';
import type { CollectionSettings } from './collection-settings.js';
import type { Disposal } from './disposal.js';
import type { NamedFile } from './history.js';
import { isSame, type Visit } from './place.js';

/** Uploads and downloads that are under way, an editor's backups, and the lock files of Office. */
const UNFINISHED_NAME = /\.(tmp|part|filepart|partial|crdownload)$|~$|^~\$/i;
/** Hidden files, and names with which a server could lead us out of the directory. */
const UNSAFE_NAME = /^\.|^$|\//;
const MAX_DEPTH = 32;

const naturalKey = (name: string) => name.replace(/\d+/g, (digits) => digits.padStart(24, '0'));

/** Finds the files of a directory, and tells when they have stopped changing. */
export class Survey {
  private readonly pattern: RegExp | undefined;
  /** The latest listing, and since when each file has been as it is. */
  private seen = new Map<string, NamedFile & { since: number }>();

  constructor(
    private readonly settings: CollectionSettings,
    private readonly disposal: Disposal,
    private readonly warn: (message: string) => void,
  ) {
    const { filename } = settings;
    this.pattern = filename && new RegExp(`^(?:${filename.source})$`, filename.flags);
  }

  selects(name: string): boolean {
    return (this.pattern?.test(name) ?? !UNFINISHED_NAME.test(name)) && !this.disposal.isRenamed(name);
  }

  /** In the order in which they are to be collected. */
  async list(visit: Visit): Promise<NamedFile[]> {
    const found: NamedFile[] = [];
    await this.walk(visit, [], found);
    const now = Date.now();
    const sinceOf = (file: NamedFile) => {
      const before = this.seen.get(file.name);
      if (before) return isSame(before, file) ? before.since : now;
      // A server's clock may be far from ours, so there only two looks count.
      return visit.place.isLocal ? Math.min(file.modified, now) : now;
    };
    this.seen = new Map(found.map((file) => [file.name, { ...file, since: sinceOf(file) }]));
    const { order, 'order.descending': descending } = this.settings;
    const sorted = found
      .map((file) => ({ file, key: naturalKey(file.name) }))
      .sort((a, b) => (order === 'name' ? 0 : a.file[order] - b.file[order]) || (a.key < b.key ? -1 : 1))
      .map(({ file }) => file);
    return descending ? sorted.reverse() : sorted;
  }

  /** How long a listed file has yet to stay as it is. */
  millisecondsToSettle({ name }: NamedFile): number {
    return (this.seen.get(name)?.since ?? 0) + this.settings.settle - Date.now();
  }

  private async walk(visit: Visit, steps: string[], found: NamedFile[]): Promise<void> {
    const { place } = visit;
    for (const entry of await (await visit.files()).list(place.pathOf(steps.join('/')))) {
      if (UNSAFE_NAME.test(entry.name)) continue;
      const name = posix.join(...steps, entry.name);
      const path = place.pathOf(name);
      const isWanted = entry.isFolder
        ? this.settings.subfolders && !this.disposal.owns(path)
        : this.selects(entry.name);
      if (!isWanted) continue;
      if (/[\p{Cc}\ufffd\\]/u.test(entry.name)) {
        this.warn(
          `${JSON.stringify(name)} is left alone: its name has a backslash or a control character, or is not UTF-8`,
        );
      } else if (!entry.isFolder) {
        const stamp = entry.stamp ?? (await visit.stat(path));
        if (stamp) found.push({ name, ...stamp });
      } else if (steps.length < MAX_DEPTH) await this.walk(visit, [...steps, entry.name], found);
      else this.warn(`${name} is left alone: it lies more than ${MAX_DEPTH} folders deep`);
    }
  }
}
