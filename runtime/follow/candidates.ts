import { basename, dirname } from 'node:path';
import { formerNames, isGzip, isPacked, isUnreadableArchive, possibleStems, stemOf, unpackedName } from './archives.js';
import {
  Content,
  PROBE_BYTES,
  TELLING_BYTES,
  fingerprintOf,
  holds,
  opensLike,
  probeOf,
  sameButForDevice,
} from './content.js';
import type { FollowedFile } from './followed-file.js';
import type { Tracker } from './tracker.js';
import type { Entry } from './checkpoints.js';
import type { FoundFile, Listing } from './listing.js';
import { CHUNK_BYTES } from './stretch.js';

/** How long a file that repeats a followed one may wait for that one's truncation: so many ms, and one per 10 KB. */
const COPY_GRACE_MS = 3000;

/** Decides what each unknown file of one scan is: the continuation of a known one, a copy in the making, or new. */
export class Candidates {
  /** The files from before this scan, by the stem of their name. */
  private readonly byStem = new Map<string, FollowedFile[]>();
  private readonly latestByName = new Map<string, FollowedFile>();
  private readonly byListedName = new Map<string, FoundFile>();
  /** Names whose files have moved since the listing. They are left to the next scan, to keep their order. */
  private readonly unsettled = new Set<string>();
  /** Files that have moved or changed. One may have been truncated before it was renamed. */
  private readonly unchecked = new Set<FollowedFile>();

  constructor(
    private readonly tracker: Tracker,
    private readonly listing: Listing,
    private readonly from: 'beginning' | 'end',
  ) {}

  /** False if some have to wait for the next scan. */
  async admit(unknown: readonly FoundFile[]): Promise<boolean> {
    // An empty file has nothing to know it by, and may be about to become a copy.
    const candidates = unknown.filter(({ size }) => size > 0).flatMap((found) => this.describe(found) ?? []);
    if (candidates.length === 0) return true;
    for (const found of this.listing.files.values()) this.byListedName.set(found.listedAs, found);
    for (const file of this.tracker.files) {
      const stem = stemOf(file.entry.name);
      if (!this.byStem.get(stem)?.push(file)) this.byStem.set(stem, [file]);
      this.latestByName.set(file.entry.name, file);
      if (this.tracker.ready.has(file) && !isPacked(file.entry.path)) this.unchecked.add(file);
    }
    for (const candidate of candidates.sort(oldestFirst)) {
      await this.consider(candidate).catch((error: unknown) => {
        if (isWanted(candidate)) this.tracker.problems.add(candidate.listedAs, error);
      });
    }
    return this.unsettled.size === 0;
  }

  private describe(found: FoundFile): Candidate | undefined {
    const { listing, tracker } = this;
    const { path, listedAs } = found;
    if (isUnreadableArchive(path)) {
      if (found.selected) tracker.problems.add(listedAs, 'such archives are not read; unpack it, or add it to exclude');
      return undefined;
    }
    // While both are there, the packing is still going on.
    if (isPacked(path) && listing.has(unpackedName(listedAs))) return undefined;
    const formerName = listing.formerNameOf(listedAs);
    const rotatedSince =
      formerName !== undefined && found.modified >= tracker.checkpoints.since && !listing.excludes(listedAs);
    const mayBeDelivered = isPacked(path) && !isGzip(path) && found.modified < tracker.checkpoints.archivesSince;
    const selected = found.selected && !mayBeDelivered;
    const candidate = { ...found, selected, formerName, rotatedSince };
    return isWanted(candidate) || tracker.justMissed.size > 0 ? candidate : undefined;
  }

  private async consider(candidate: Candidate): Promise<void> {
    const name = candidate.formerName ?? candidate.listedAs;
    const relatives = this.relativesOf(candidate);
    if (!isWanted(candidate) && !relatives.some((file) => this.tracker.justMissed.has(file))) return;
    const content = this.unsettled.has(name) ? undefined : await Content.open(candidate.path, candidate.identity);
    if (!content) return this.postpone(name, relatives);
    try {
      const { charset } = this.tracker;
      const size = isPacked(candidate.path)
        ? Infinity
        : charset
          ? await content.textEnd(0, candidate.size, charset.unit)
          : candidate.size;
      const opening = await content.read(0, Math.min(size, PROBE_BYTES));
      if (opening.length > 0) await this.place({ ...candidate, size, content, opening }, name, relatives);
    } finally {
      await content.close();
    }
  }

  private async place(candidate: OpenCandidate, name: string, relatives: FollowedFile[]): Promise<void> {
    const { tracker } = this;
    const live = relatives.filter((file) => !file.rotated && !isPacked(file.entry.path));
    const names = new Set([name, ...live.map(({ entry }) => entry.name)]);
    names.delete(candidate.listedAs);
    const originals = [...names].flatMap((original) => this.byListedName.get(original) ?? []);
    // In this order, a truncation at any moment shows in one of the two answers.
    if (await isCopyInTheMaking(candidate, originals)) return;
    const changed = relatives.filter((file) => file.rotated && !file.isLost && this.unchecked.delete(file));
    for (const file of [...live, ...changed]) {
      const outcome = await recheck(tracker, file);
      // It may have been truncated before it moved, and the candidate may be its copy.
      if (outcome === 'moved') return this.postpone(name, relatives);
      if (outcome === 'replaced') await tracker.disown(file);
    }

    const missing = relatives.filter((file) => file.missing).sort((a, b) => b.entry.seen[0] - a.entry.seen[0]);
    for (const file of missing) if (await inherits(tracker, candidate, file)) return;
    if (isWanted(candidate)) await this.register(candidate, name);
  }

  private postpone(name: string, relatives: FollowedFile[]): void {
    this.unsettled.add(name);
    for (const file of relatives) file.awaitsScan ||= this.tracker.justMissed.has(file);
  }

  private relativesOf({ path, listedAs, formerName }: Candidate): FollowedFile[] {
    const stems = new Set([...possibleStems(listedAs), stemOf(formerName ?? listedAs)]);
    const all = [...stems].flatMap((stem) => this.byStem.get(stem) ?? []);
    const near = all.filter(
      ({ entry }) =>
        entry.name === (formerName ?? listedAs) || entry.name === listedAs || dirname(entry.path) === dirname(path),
    );
    // A copy in another folder must differ in name, or each of many `0.log` would be compared with all the others.
    return near.length > 0 ? near : all.filter(({ entry }) => basename(entry.name) !== basename(listedAs));
  }

  private async register({ path, identity, size, content, opening, ...found }: OpenCandidate, name: string) {
    const entry: Omit<Entry, 'generation'> = { name, path, identity, ...fingerprintOf(opening), done: 0 };
    if (isPacked(path)) {
      if (this.from === 'end') entry.limit = 0;
    } else {
      if (size > opening.length) entry.seen = (await probeOf(content, size)) ?? entry.seen;
      if (this.from === 'end') entry.done = await lastLineStart(content, entry.seen[0]);
    }
    const file = this.tracker.add(entry);
    file.rotated = name !== found.listedAs;
    file.modified = found.modified;
    const latest = this.latestByName.get(name);
    if (latest?.rotated && entry.done === 0) this.tracker.link(latest, file);
    this.latestByName.set(name, file);
  }
}

/** Any other file can only be the copy of a known one. */
function isWanted({ selected, rotatedSince }: Candidate): boolean {
  return selected || rotatedSince;
}

/** Rotated files come before those that are written to. Of two with the same time, `app.log.2` is the older. */
function oldestFirst(a: Candidate, b: Candidate): number {
  const isLive = ({ formerName, selected }: Candidate) => Number(selected && formerName === undefined);
  const numberOf = ({ listedAs, formerName }: Candidate) =>
    (formerName && Number(/\.(\d{1,3})$/.exec(unpackedName(listedAs))?.[1])) || 0;
  return isLive(a) - isLive(b) || a.modified - b.modified || numberOf(b) - numberOf(a) || (a.path < b.path ? -1 : 1);
}

/** Where the line begins that is being written at `end`. */
async function lastLineStart(content: Content, end: number): Promise<number> {
  for (let length = PROBE_BYTES; ; length *= 16) {
    const start = Math.max(end - length, 0);
    const bytes = await content.read(start, end - start);
    const after = bytes.lastIndexOf(0x0a) + 1 || bytes.lastIndexOf(0x0d) + 1;
    // In UTF-16 a zero belongs to the line end.
    if (after > 0) return start + after + Number(bytes[after] === 0 && (start + after) % 2 === 1);
    if (start === 0) return 0;
    if (length >= CHUNK_BYTES) return end;
  }
}

// How an unknown file is told from a copy of a known one.

export interface Candidate extends FoundFile {
  /** The followed name of which it is a rotated form. */
  formerName: string | undefined;
  /** It is that, and was written to while the name was followed. */
  rotatedSince: boolean;
}

export interface OpenCandidate extends Candidate {
  content: Content;
  opening: Buffer;
}

/** Whether the candidate repeats the start of one of the `originals`, which a rotation may be about to truncate. */
async function isCopyInTheMaking(candidate: OpenCandidate, originals: readonly FoundFile[]): Promise<boolean> {
  const overdue = Date.now() - candidate.modified > COPY_GRACE_MS + candidate.size / 10_000;
  if (originals.length === 0 || isPacked(candidate.path) || (overdue && !candidate.rotatedSince)) return false;
  const end = await probeOf(candidate.content, candidate.size);
  for (const { path, identity } of originals) {
    const original = await Content.open(path, identity).catch(() => undefined);
    try {
      if (end && original && (await holds(original, end))) return true;
    } finally {
      await original?.close();
    }
  }
  return false;
}

/** What has become of a file since it was last read. One that cannot be opened counts as the same. */
async function recheck(tracker: Tracker, file: FollowedFile): Promise<'same' | 'moved' | 'replaced'> {
  const content = await tracker.open.get(file).catch(() => 'same' as const);
  if (typeof content === 'string') return content;
  return (await holds(content, file.entry.seen)) ? 'same' : 'replaced';
}

/** Whether the candidate has the content of a file that is missing. If so, that generation goes on in it. */
async function inherits(tracker: Tracker, candidate: OpenCandidate, file: FollowedFile): Promise<boolean> {
  const { entry } = file;
  const { content, opening } = candidate;
  const [seen, checksum] = entry.seen;
  const takesName = candidate.listedAs === entry.name;
  const isRotatedForm =
    candidate.formerName === entry.name || formerNames(candidate.listedAs, true).includes(entry.name);
  // A later generation may open with the same heading, but only a copy was there before this one was lost.
  const isRotation = isRotatedForm && candidate.born <= (entry.lostAt ?? Infinity) + 1;
  const isCopy = isRotation || (!takesName && tracker.justMissed.has(file));
  const isReplacement = tracker.justMissed.has(file) && seen >= TELLING_BYTES;
  if (!(isCopy || isReplacement || sameButForDevice(entry.identity, candidate.identity))) return false;
  if (!opensLike(opening, entry)) return false;

  const packed = isPacked(candidate.path);
  const isExact = packed && (await content.hasLength(seen));
  const reach = isExact ? entry.seen : await probeOf(content, seen);
  // What is written between a copy and the truncation may have been seen, and is not in the copy.
  if (reach ? reach[1] !== checksum : !isRotation || candidate.modified < tracker.checkpoints.since) return false;
  // A deleted file that is still open may have more than its copy. It is finished first.
  const { size } = await content.facts();
  const length = (await tracker.open.peek(file)?.facts())?.size;
  if (length !== undefined && (packed ? !(await content.hasLength(length)) : length > size)) return true;

  await tracker.open.close(file);
  entry.limit = isExact ? seen : undefined;
  if (!reach || !file.caughtUp) entry.cutShort = true;
  if (!reach) Object.assign(entry, fingerprintOf(opening));
  if (!reach && !packed) [entry.limit, entry.seen] = [size, (await probeOf(content, size)) ?? entry.seen];
  entry.stamp = undefined;
  file.rotated = !takesName;
  tracker.found(file, candidate);
  return true;
}
