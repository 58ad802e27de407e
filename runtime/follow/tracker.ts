import { randomBytes } from 'node:crypto';
import { Content, holds } from './content.js';
import { FollowedFile } from './followed-file.js';
import type { Entry, Checkpoints } from './checkpoints.js';
import type { FoundFile } from './listing.js';
import type { TextRules } from './stretch.js';
import type { Problems } from './problems.js';

/** A file that is gone is remembered for a week, in case its volume or its pattern comes back. */
const REMEMBER_MS = 7 * 86_400_000;
/**
 * Beyond so many, only those are remembered that went together with the last of them.
 * @limit Log files | Files that are gone and still remembered | about the last {count}, for {time REMEMBER_MS} | One
 *   that comes back is read as new.
 */
const MAX_LOST = 1000;
const TOGETHER_MS = 1000;
/** A file that had not been written to for so long before the others is finished, and its removal is no news. */
const FINISHED_MS = 86_400_000;
/** @limit Log files | Open files of an input | {count} | Others are opened when they change. */
const MAX_OPEN_FILES = 128;

/** The files that a follower knows, and which of them have something to read. */
export class Tracker {
  readonly files = new Set<FollowedFile>();
  ready = new Set<FollowedFile>();
  /** Those that have gone missing since the last complete scan. */
  readonly justMissed = new Set<FollowedFile>();
  readonly open = new OpenFiles();
  /** That of the present reader. A binary format has none. */
  charset: TextRules | undefined;
  /** What an earlier process left: the newest file of each name, and the time of the last write to any. */
  private readonly newest = new Map<string, FollowedFile>();
  private lastWrite = 0;

  constructor(
    readonly checkpoints: Checkpoints,
    readonly problems: Problems,
  ) {
    const byGeneration = new Map<string | undefined, FollowedFile>();
    for (const entry of checkpoints.entries) {
      const file = new FollowedFile(entry, checkpoints);
      const predecessor = byGeneration.get(entry.after);
      if (predecessor && entry.done === 0) this.link(predecessor, file);
      file.missing = file.isLost;
      this.newest.set(entry.name, file);
      if (file.modified < Infinity) this.lastWrite = Math.max(this.lastWrite, file.modified);
      byGeneration.set(entry.generation, file);
      this.files.add(file);
    }
  }

  add(known: Omit<Entry, 'generation'>): FollowedFile {
    const file = new FollowedFile({ generation: randomBytes(8).toString('hex'), ...known }, this.checkpoints);
    file.caughtUp = true;
    this.checkpoints.entries.add(file.entry);
    this.checkpoints.urgent = true;
    this.files.add(file);
    this.ready.add(file);
    return file;
  }

  link(predecessor: FollowedFile, file: FollowedFile): void {
    if (predecessor.successor) return;
    file.follow(predecessor);
    this.ready.add(predecessor);
  }

  /** Lets the file that waits for this one go ahead. */
  release(file: FollowedFile): void {
    const { successor } = file;
    if (!successor) return;
    file.successor = successor.predecessor = undefined;
    this.ready.add(successor);
  }

  found(file: FollowedFile, found: FoundFile): void {
    const { entry } = file;
    const moved = entry.path !== found.path || entry.identity !== found.identity || file.isLost;
    if (moved) this.checkpoints.saveSoon();
    // One rotation may rename hundreds of finished files, which need no turn for that.
    const hasWork = file.rest.length > 0 || file.successor !== undefined;
    const changed = entry.stamp !== found.stamp && entry.limit === undefined;
    if (changed || file.awaitsScan || (moved && hasWork)) this.ready.add(file);
    if (entry.stamp === undefined && !file.isSpent) this.ready.add(file);
    Object.assign(entry, { path: found.path, identity: found.identity, lostAt: undefined });
    file.caughtUp ||= entry.stamp === found.stamp;
    file.modified = found.modified;
    file.missing = file.awaitsScan = false;
    this.justMissed.delete(file);
  }

  async notFound(file: FollowedFile): Promise<void> {
    if (!file.missing || file.awaitsScan) this.ready.add(file);
    if (!file.missing) this.justMissed.add(file);
    file.missing = file.rotated = true;
    file.awaitsScan = false;
    if (!this.open.peek(file)) await this.lose(file);
  }

  /** The file holds something else now. Its generation may turn up in a copy. */
  async disown(file: FollowedFile): Promise<void> {
    Object.assign(file.entry, { identity: '', stamp: undefined });
    file.awaitsScan = true;
    this.justMissed.add(file);
    await this.lose(file);
  }

  /** For a file that is no longer selected. What was read of it and not taken is read again if it returns. */
  async setAside(file: FollowedFile): Promise<void> {
    if (file.rest.length > 0) [file.rest, file.entry.stamp] = [Buffer.alloc(0), undefined];
    file.awaitsScan = false;
    this.release(file);
    await this.lose(file);
  }

  async lose(file: FollowedFile): Promise<void> {
    if (file.isLost) return;
    file.entry.lostAt = Date.now();
    file.missing = file.rotated = true;
    this.checkpoints.saveSoon();
    await this.open.close(file);
  }

  /** After a scan: tells of what has gone for good, and forgets what went long ago. */
  tidy(isTaken: (path: string) => boolean): void {
    for (const file of this.justMissed) {
      if (file.awaitsScan) continue;
      this.justMissed.delete(file);
      const { name, seen, limit } = file.entry;
      const unread = seen[0] - file.position;
      if (!file.isLost || limit === 0) continue;
      // What was added to a file during a stop is not known, so it is enough that its writer may have gone on.
      const wasInUse =
        this.newest.get(name) === file && (isTaken(name) || file.modified > this.lastWrite - FINISHED_MS);
      if (unread > 0) this.problems.gap(file, `was deleted or truncated before its last ${unread} bytes were read`);
      else if (wasInUse && !file.caughtUp)
        this.problems.gap(file, `went away during a stop, with whatever was written after byte ${file.position}`);
    }
    const lost = [...this.files].filter((file) => file.isLost && file.rest.length === 0 && !file.successor);
    lost.sort((a, b) => b.entry.lostAt! - a.entry.lostAt!);
    const oldest = Math.max(Date.now() - REMEMBER_MS, (lost.at(MAX_LOST)?.entry.lostAt ?? 0) - TOGETHER_MS);
    for (const file of lost) {
      if (file.predecessor || file.entry.lostAt! >= oldest) continue;
      this.files.delete(file);
      this.checkpoints.entries.delete(file.entry);
    }
  }
}

/** The files that were read last stay open, so that one which is deleted or moved away can be read to its end. */
class OpenFiles {
  /** In order of last use. */
  private readonly contents = new Map<FollowedFile, Content>();

  peek(file: FollowedFile): Content | undefined {
    return this.contents.get(file);
  }

  files(): Iterable<FollowedFile> {
    return this.contents.keys();
  }

  /** `moved` if its path now leads elsewhere, `replaced` if the file is there but begins otherwise. */
  async get(file: FollowedFile): Promise<Content | 'moved' | 'replaced'> {
    const known = this.contents.get(file);
    const content = known ?? (await Content.open(file.entry.path, file.entry.identity));
    if (!content) return 'moved';
    this.contents.delete(file);
    this.contents.set(file, content);
    if (this.contents.size > MAX_OPEN_FILES) {
      const others = [...this.contents.keys()].slice(0, -1);
      // A missing file could not be opened again.
      await this.close(others.find(({ missing }) => !missing) ?? others[0]);
    }
    return known || (await holds(content, file.entry.head)) ? content : 'replaced';
  }

  async close(file: FollowedFile): Promise<void> {
    const content = this.contents.get(file);
    this.contents.delete(file);
    await content?.close();
  }

  async closeAll(): Promise<void> {
    for (const file of this.contents.keys()) await this.close(file);
  }
}
