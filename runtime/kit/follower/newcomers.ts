import { basename, dirname } from 'node:path';
import { Content, isGzip, sameButForDevice } from './content.js';
import { PROBE_BYTES, TELLING_BYTES, fingerprintOf, holds, opensLike, probeOf } from './fingerprint.js';
import type { FollowedFile } from './followed-file.js';
import type { Entry } from './ledger.js';
import type { FoundFile, Listing, Selection } from './listing.js';
import type { Roster } from './roster.js';
import { possibleStems, stemOf } from './rotated-names.js';
import { CHUNK_BYTES } from './stretch.js';

const OTHER_ARCHIVE = /\.(bz2|xz|zst|lz4|lzo|lzma|zip|7z|tgz|Z)$/;
/** How long a file that repeats a followed one may wait for that one's truncation: so many ms, and one per 10 KB. */
const COPY_GRACE_MS = 3000;
/** A file that takes the name of a lost one, and has all its content, continues it if it comes within this time. */
const REPLACEMENT_MS = 1000;

interface Newcomer extends FoundFile {
  formerName: string | undefined;
  /** It is selected, or was rotated away unseen. Any other file can only be the copy of a known one. */
  wanted: boolean;
}

/** Decides what each unknown file of one scan is: the continuation of a known one, a copy in the making, or new. */
export class Newcomers {
  /** The files from before this scan by their stem, and all files by their name. */
  private readonly byStem = new Map<string, FollowedFile[]>();
  private readonly byName = new Map<string, FollowedFile[]>();

  constructor(
    private readonly roster: Roster,
    private readonly listing: Listing,
    private readonly selection: Selection,
  ) {}

  async admit(unknown: readonly FoundFile[], from: 'beginning' | 'end'): Promise<void> {
    // An empty file has nothing to know it by, and may be about to become a copy.
    const newcomers = unknown.filter(({ size }) => size > 0).map((found) => this.describe(found));
    if (newcomers.length === 0) return;
    for (const file of this.roster.files) {
      append(this.byStem, stemOf(file.entry.name), file);
      append(this.byName, file.entry.name, file);
    }
    for (const newcomer of newcomers.sort(oldestFirst)) {
      try {
        await this.consider(newcomer, from);
      } catch (error) {
        if (newcomer.wanted) this.roster.troubles.add(newcomer.listedAs, error);
      }
    }
  }

  private describe(found: FoundFile): Newcomer {
    const formerName = this.listing.formerNameOf(found.listedAs);
    const unseen = formerName !== undefined && found.born >= this.roster.ledger.since;
    return { ...found, formerName, wanted: found.selected || (unseen && !this.selection.excludes?.(found.listedAs)) };
  }

  private async consider(newcomer: Newcomer, from: 'beginning' | 'end'): Promise<void> {
    const { path, listedAs } = newcomer;
    if (OTHER_ARCHIVE.test(path)) return;
    // While both are there, gzip is still at work.
    if (isGzip(path) && this.listing.has(listedAs.slice(0, -3))) return;
    const relatives = this.relativesOf(newcomer);
    if (
      !newcomer.wanted &&
      !relatives.some((file) => file.missing && Date.now() - (file.entry.lostAt ?? Infinity) < REPLACEMENT_MS)
    )
      return;
    const content = await Content.open(path, newcomer.identity);
    if (!content) return;
    try {
      const opening = await content.read(0, PROBE_BYTES);
      if (opening.length === 0 || (await this.isCopyInTheMaking(newcomer, content, relatives))) return;
      for (const file of relatives.filter(({ missing }) => missing).sort((a, b) => b.entry.seen[0] - a.entry.seen[0])) {
        if (opensLike(opening, file.entry) && (await this.inherits(newcomer, content, opening, file))) return;
      }
      if (newcomer.wanted) await this.register(newcomer, content, opening, from);
    } finally {
      await content.close();
    }
  }

  private relativesOf({ path, listedAs }: Newcomer): FollowedFile[] {
    const all = possibleStems(listedAs).flatMap((stem) => this.byStem.get(stem) ?? []);
    const near = all.filter(({ entry }) => entry.name === listedAs || dirname(entry.path) === dirname(path));
    // A copy in another folder must differ in name, or each of a thousand `0.log` would be compared with all the others.
    return near.length > 0 ? near : all.filter(({ entry }) => basename(entry.name) !== basename(listedAs));
  }

  /** Also finds out which of the relatives have been truncated since they were last read. */
  private async isCopyInTheMaking(newcomer: Newcomer, content: Content, relatives: FollowedFile[]): Promise<boolean> {
    const { roster } = this;
    const overdue = Date.now() - newcomer.modified > COPY_GRACE_MS + newcomer.size / 10_000;
    const suspect = !isGzip(newcomer.path) && (newcomer.formerName !== undefined || !overdue);
    const end = suspect ? await probeOf(content, newcomer.size) : undefined;
    for (const file of relatives) {
      if (file.rotated || isGzip(file.entry.path)) continue;
      const original = await roster.open.get(file).catch(() => 'moved' as const);
      if (original === 'moved') continue;
      const repeats = original !== 'replaced' && end !== undefined && (await holds(original, end));
      // In this order, a truncation at any moment shows in one of the two answers.
      if (original === 'replaced' || !(await holds(original, file.entry.seen))) {
        await roster.disown(file);
        file.awaitsScan = true;
      } else if (repeats) {
        return true;
      }
    }
    return false;
  }

  /** Moves a generation whose file is gone to this one, if it has the same content. */
  private async inherits(newcomer: Newcomer, content: Content, opening: Buffer, file: FollowedFile): Promise<boolean> {
    const { roster } = this;
    const { entry } = file;
    const [seen] = entry.seen;
    const packed = isGzip(newcomer.path);
    const takesName = newcomer.listedAs === entry.name;
    const isRecent = Date.now() - (entry.lostAt ?? Infinity) < REPLACEMENT_MS;
    const isCopy = !takesName && (newcomer.formerName === entry.name || isRecent);
    const isSame = sameButForDevice(entry.identity, newcomer.identity);
    if (!(isCopy || isSame || (isRecent && seen >= TELLING_BYTES))) return false;

    const exact = packed && (await content.hasLength(seen));
    const reach = exact ? entry.seen : await probeOf(content, seen);
    // What is written between a copy and the truncation may have been seen, and is not in the copy.
    const fits = reach ? reach[1] === entry.seen[1] : isCopy && newcomer.modified >= roster.ledger.since;
    if (!fits) return false;
    // A deleted file that is still open may have more than its copy. It is finished first.
    const original = roster.open.peek(file);
    const length = (await original?.facts())?.size;
    if (length !== undefined && (packed ? !(await content.hasLength(length)) : length > newcomer.size)) return true;

    await roster.open.close(file);
    entry.limit = exact ? seen : reach || packed ? undefined : newcomer.size;
    if (!reach)
      Object.assign(
        entry,
        fingerprintOf(opening),
        packed ? {} : { seen: (await probeOf(content, newcomer.size)) ?? entry.seen },
      );
    entry.stamp = undefined;
    file.rotated = !takesName;
    roster.found(file, newcomer);
    return true;
  }

  private async register(newcomer: Newcomer, content: Content, opening: Buffer, from: 'beginning' | 'end') {
    const { path, identity, size } = newcomer;
    const name = newcomer.formerName ?? newcomer.listedAs;
    const entry: Omit<Entry, 'generation'> = { name, path, identity, ...fingerprintOf(opening), done: 0 };
    if (isGzip(path)) {
      if (from === 'end') entry.limit = 0;
    } else {
      if (size > opening.length) entry.seen = (await probeOf(content, size)) ?? entry.seen;
      if (from === 'end') entry.done = await lastLineStart(content, entry.seen[0]);
    }
    const earlier = (this.byName.get(name) ?? []).filter((file) => file.rotated && !file.successor);
    const file = this.roster.add(entry);
    file.rotated = name !== newcomer.listedAs;
    file.modified = newcomer.modified;
    append(this.byName, name, file);
    const predecessor = earlier.findLast((other) => !other.isLost || other.rest.length > 0);
    if (predecessor && entry.done === 0) this.roster.link(predecessor, file);
  }
}

/** Rotated files come before those that are written to. Of two with the same time, `app.log.2` is the older. */
function oldestFirst(a: Newcomer, b: Newcomer): number {
  const isLive = ({ formerName, wanted }: Newcomer) => Number(wanted && formerName === undefined);
  const numberOf = ({ listedAs, formerName }: Newcomer) =>
    (formerName && Number(/\.(\d{1,3})(\.gz)?$/.exec(listedAs)?.[1])) || 0;
  return isLive(a) - isLive(b) || a.modified - b.modified || numberOf(b) - numberOf(a) || (a.path < b.path ? -1 : 1);
}

/** Where the line begins that is being written at `end`. */
async function lastLineStart(content: Content, end: number): Promise<number> {
  for (let length = PROBE_BYTES; ; length *= 16) {
    const start = Math.max(end - length, 0);
    const bytes = await content.read(start, end - start);
    const after = bytes.lastIndexOf(0x0a) + 1;
    // In UTF-16 a zero belongs to the line end.
    if (after > 0) return start + after + Number(bytes[after] === 0 && (start + after) % 2 === 1);
    if (start === 0) return 0;
    if (length >= CHUNK_BYTES) return end;
  }
}

function append<Item>(lists: Map<string, Item[]>, key: string, item: Item): void {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}
