// How an unknown file is told from a copy of a known one.
import { isPacked } from './archives.js';
import { Content, sameButForDevice } from './content.js';
import { TELLING_BYTES, fingerprintOf, holds, opensLike, probeOf } from './fingerprint.js';
import type { FollowedFile } from './followed-file.js';
import type { FoundFile } from './listing.js';
import type { Roster } from './roster.js';
import { formerNames } from './rotated-names.js';

/** How long a file that repeats a followed one may wait for that one's truncation: so many ms, and one per 10 KB. */
const COPY_GRACE_MS = 3000;

export interface Newcomer extends FoundFile {
  /** The followed name of which it is a rotated form. */
  formerName: string | undefined;
  /** It is that, and was written to while the name was followed. */
  rotatedSince: boolean;
}

export interface OpenNewcomer extends Newcomer {
  content: Content;
  opening: Buffer;
}

/** Whether the newcomer repeats the start of one of the `originals`, which a rotation may be about to truncate. */
export async function isCopyInTheMaking(newcomer: OpenNewcomer, originals: readonly FoundFile[]): Promise<boolean> {
  const overdue = Date.now() - newcomer.modified > COPY_GRACE_MS + newcomer.size / 10_000;
  if (originals.length === 0 || isPacked(newcomer.path) || (overdue && !newcomer.rotatedSince)) return false;
  const end = await probeOf(newcomer.content, newcomer.size);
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
export async function fateOf(roster: Roster, file: FollowedFile): Promise<'same' | 'moved' | 'replaced'> {
  const content = await roster.open.get(file).catch(() => 'same' as const);
  if (typeof content === 'string') return content;
  return (await holds(content, file.entry.seen)) ? 'same' : 'replaced';
}

/** Whether the newcomer has the content of a file that is missing. If so, that generation goes on in it. */
export async function inherits(roster: Roster, newcomer: OpenNewcomer, file: FollowedFile): Promise<boolean> {
  const { entry } = file;
  const { content, opening } = newcomer;
  const [seen, checksum] = entry.seen;
  const takesName = newcomer.listedAs === entry.name;
  const isRotatedForm = newcomer.formerName === entry.name || formerNames(newcomer.listedAs, true).includes(entry.name);
  // A later generation may open with the same heading, but only a copy was there before this one was lost.
  const isRotation = isRotatedForm && newcomer.born <= (entry.lostAt ?? Infinity) + 1;
  const isCopy = isRotation || (!takesName && roster.justMissed.has(file));
  const isReplacement = roster.justMissed.has(file) && seen >= TELLING_BYTES;
  if (!(isCopy || isReplacement || sameButForDevice(entry.identity, newcomer.identity))) return false;
  if (!opensLike(opening, entry)) return false;

  const packed = isPacked(newcomer.path);
  const isExact = packed && (await content.hasLength(seen));
  const reach = isExact ? entry.seen : await probeOf(content, seen);
  // What is written between a copy and the truncation may have been seen, and is not in the copy.
  if (reach ? reach[1] !== checksum : !isRotation || newcomer.modified < roster.ledger.since) return false;
  // A deleted file that is still open may have more than its copy. It is finished first.
  const { size } = await content.facts();
  const length = (await roster.open.peek(file)?.facts())?.size;
  if (length !== undefined && (packed ? !(await content.hasLength(length)) : length > size)) return true;

  await roster.open.close(file);
  entry.limit = isExact ? seen : undefined;
  if (!reach || !file.caughtUp) entry.cutShort = true;
  if (!reach) Object.assign(entry, fingerprintOf(opening));
  if (!reach && !packed) [entry.limit, entry.seen] = [size, (await probeOf(content, size)) ?? entry.seen];
  entry.stamp = undefined;
  file.rotated = !takesName;
  roster.found(file, newcomer);
  return true;
}
