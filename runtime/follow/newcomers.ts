import { basename, dirname } from 'node:path';
import { isGzip, isPacked, isUnreadableArchive, unpackedName } from './archives.js';
import { Content } from './content.js';
import { fateOf, inherits, isCopyInTheMaking, type Newcomer, type OpenNewcomer } from './copies.js';
import { PROBE_BYTES, fingerprintOf, probeOf } from './fingerprint.js';
import type { FollowedFile } from './followed-file.js';
import type { Entry } from './ledger.js';
import type { FoundFile, Listing } from './listing.js';
import type { Roster } from './roster.js';
import { possibleStems, stemOf } from './rotated-names.js';
import { CHUNK_BYTES } from './stretch.js';

/** Decides what each unknown file of one scan is: the continuation of a known one, a copy in the making, or new. */
export class Newcomers {
  /** The files from before this scan, by the stem of their name. */
  private readonly byStem = new Map<string, FollowedFile[]>();
  private readonly latestByName = new Map<string, FollowedFile>();
  private readonly byListedName = new Map<string, FoundFile>();
  /** Names whose files have moved since the listing. They are left to the next scan, to keep their order. */
  private readonly unsettled = new Set<string>();
  /** Files that have moved or changed. One may have been truncated before it was renamed. */
  private readonly unchecked = new Set<FollowedFile>();

  constructor(
    private readonly roster: Roster,
    private readonly listing: Listing,
    private readonly from: 'beginning' | 'end',
  ) {}

  /** False if some have to wait for the next scan. */
  async admit(unknown: readonly FoundFile[]): Promise<boolean> {
    // An empty file has nothing to know it by, and may be about to become a copy.
    const newcomers = unknown.filter(({ size }) => size > 0).flatMap((found) => this.describe(found) ?? []);
    if (newcomers.length === 0) return true;
    for (const found of this.listing.files.values()) this.byListedName.set(found.listedAs, found);
    for (const file of this.roster.files) {
      const stem = stemOf(file.entry.name);
      if (!this.byStem.get(stem)?.push(file)) this.byStem.set(stem, [file]);
      this.latestByName.set(file.entry.name, file);
      if (this.roster.ready.has(file) && !isPacked(file.entry.path)) this.unchecked.add(file);
    }
    for (const newcomer of newcomers.sort(oldestFirst)) {
      await this.consider(newcomer).catch((error: unknown) => {
        if (isWanted(newcomer)) this.roster.troubles.add(newcomer.listedAs, error);
      });
    }
    return this.unsettled.size === 0;
  }

  private describe(found: FoundFile): Newcomer | undefined {
    const { listing, roster } = this;
    const { path, listedAs } = found;
    // While both are there, the packing is still going on.
    if (isUnreadableArchive(path) || (isPacked(path) && listing.has(unpackedName(listedAs)))) return undefined;
    const formerName = listing.formerNameOf(listedAs);
    const rotatedSince =
      formerName !== undefined && found.modified >= roster.ledger.since && !listing.excludes(listedAs);
    // Other archives than gzip are read only as what a followed file has become.
    const selected = found.selected && (isGzip(path) || !isPacked(path));
    const newcomer = { ...found, selected, formerName, rotatedSince };
    return isWanted(newcomer) || roster.justMissed.size > 0 ? newcomer : undefined;
  }

  private async consider(newcomer: Newcomer): Promise<void> {
    const name = newcomer.formerName ?? newcomer.listedAs;
    const relatives = this.relativesOf(newcomer);
    if (!isWanted(newcomer) && !relatives.some((file) => this.roster.justMissed.has(file))) return;
    const content = this.unsettled.has(name) ? undefined : await Content.open(newcomer.path, newcomer.identity);
    if (!content) return this.postpone(name, relatives);
    try {
      const { charset } = this.roster;
      const size = isPacked(newcomer.path)
        ? Infinity
        : charset
          ? await content.textEnd(0, newcomer.size, charset.unit)
          : newcomer.size;
      const opening = await content.read(0, Math.min(size, PROBE_BYTES));
      if (opening.length > 0) await this.place({ ...newcomer, size, content, opening }, name, relatives);
    } finally {
      await content.close();
    }
  }

  private async place(newcomer: OpenNewcomer, name: string, relatives: FollowedFile[]): Promise<void> {
    const { roster } = this;
    const live = relatives.filter((file) => !file.rotated && !isPacked(file.entry.path));
    const names = new Set([name, ...live.map(({ entry }) => entry.name)]);
    names.delete(newcomer.listedAs);
    const originals = [...names].flatMap((original) => this.byListedName.get(original) ?? []);
    // In this order, a truncation at any moment shows in one of the two answers.
    if (await isCopyInTheMaking(newcomer, originals)) return;
    const changed = relatives.filter((file) => file.rotated && !file.isLost && this.unchecked.delete(file));
    for (const file of [...live, ...changed]) {
      const fate = await fateOf(roster, file);
      // It may have been truncated before it moved, and the newcomer may be its copy.
      if (fate === 'moved') return this.postpone(name, relatives);
      if (fate === 'replaced') await roster.disown(file);
    }

    const missing = relatives.filter((file) => file.missing).sort((a, b) => b.entry.seen[0] - a.entry.seen[0]);
    for (const file of missing) if (await inherits(roster, newcomer, file)) return;
    if (isWanted(newcomer)) await this.register(newcomer, name);
  }

  private postpone(name: string, relatives: FollowedFile[]): void {
    this.unsettled.add(name);
    for (const file of relatives) file.awaitsScan ||= this.roster.justMissed.has(file);
  }

  private relativesOf({ path, listedAs, formerName }: Newcomer): FollowedFile[] {
    const stems = new Set([...possibleStems(listedAs), stemOf(formerName ?? listedAs)]);
    const all = [...stems].flatMap((stem) => this.byStem.get(stem) ?? []);
    const near = all.filter(
      ({ entry }) =>
        entry.name === (formerName ?? listedAs) || entry.name === listedAs || dirname(entry.path) === dirname(path),
    );
    // A copy in another folder must differ in name, or each of many `0.log` would be compared with all the others.
    return near.length > 0 ? near : all.filter(({ entry }) => basename(entry.name) !== basename(listedAs));
  }

  private async register({ path, identity, size, content, opening, ...found }: OpenNewcomer, name: string) {
    const entry: Omit<Entry, 'generation'> = { name, path, identity, ...fingerprintOf(opening), done: 0 };
    if (isPacked(path)) {
      if (this.from === 'end') entry.limit = 0;
    } else {
      if (size > opening.length) entry.seen = (await probeOf(content, size)) ?? entry.seen;
      if (this.from === 'end') entry.done = await lastLineStart(content, entry.seen[0]);
    }
    const file = this.roster.add(entry);
    file.rotated = name !== found.listedAs;
    file.modified = found.modified;
    const latest = this.latestByName.get(name);
    if (latest?.rotated && entry.done === 0) this.roster.link(latest, file);
    this.latestByName.set(name, file);
  }
}

/** Any other file can only be the copy of a known one. */
function isWanted({ selected, rotatedSince }: Newcomer): boolean {
  return selected || rotatedSince;
}

/** Rotated files come before those that are written to. Of two with the same time, `app.log.2` is the older. */
function oldestFirst(a: Newcomer, b: Newcomer): number {
  const isLive = ({ formerName, selected }: Newcomer) => Number(selected && formerName === undefined);
  const numberOf = ({ listedAs, formerName }: Newcomer) =>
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
