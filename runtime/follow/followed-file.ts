import type { Value } from '../records/value.js';
import { isPacked } from './archives.js';
import { PROBE_BYTES, TELLING_BYTES, fingerprintOf, holds, probeIn, type Content, type FileFacts } from './content.js';
import type { Entry, Checkpoints, Stop } from './checkpoints.js';
import { CHUNK_BYTES, detached, lastTwo, openingOf, type Header, type Stretch, type TextRules } from './stretch.js';

const NONE: Buffer = Buffer.alloc(0);

/** One generation of a file, and how far it has been read, taken and acknowledged. */
export class FollowedFile {
  /** The first byte that the reader has not taken, and what has been read from there on. */
  cursor: number;
  rest = NONE;
  /** The reader has yet to see `rest`. */
  unoffered = false;
  /** The stops that lie ahead, and the last one that the reader was given. */
  readonly upcoming: Stop[];
  lastStop: Stop | undefined;
  /** The last read reached the end. */
  atEnd = false;
  /** This process has seen all that an earlier one can have read, so `seen` is not stale from a crash. */
  caughtUp = false;
  /** When it last grew, on the clock of `performance.now`. */
  grewAt = performance.now();
  modified: number;
  deleted = false;
  /** Another file has its name, or may take it. */
  rotated = false;
  /** The last scan did not find it. If it is still open, it is read on. */
  missing = false;
  /** It has proved to be elsewhere than the last scan said. */
  awaitsScan = false;
  /** Until the older of the two has been read to its end, the newer waits. */
  predecessor: FollowedFile | undefined;
  successor: FollowedFile | undefined;
  /** Its first bytes, once they have been found to fit this charset. */
  private opening = NONE;
  private checkedFor: TextRules | undefined;
  /** Where its text was last seen to end, and the size or stamp at which all of the file was last searched for more. */
  private textEnd = 0;
  private searched: number | string | undefined;
  private before = NONE;
  private state: Value | undefined;
  private header: Header | undefined;

  constructor(
    readonly entry: Entry,
    private readonly checkpoints: Checkpoints,
  ) {
    this.cursor = entry.done;
    this.state = entry.state;
    this.modified = Number(entry.stamp?.split(':')[1] ?? Infinity) / 1e6;
    this.upcoming = [...(entry.stops ?? [])];
    if (entry.done < (entry.limit ?? (isPacked(entry.path) ? Infinity : entry.seen[0]))) entry.stamp = undefined;
  }

  get position(): number {
    return this.cursor + this.rest.length;
  }

  get isLost(): boolean {
    return this.entry.lostAt !== undefined;
  }

  /** Nothing more can be read, so the file need not be opened. */
  get isSpent(): boolean {
    return this.isLost || this.position >= (this.entry.limit ?? Infinity);
  }

  /**
   * Whether its last record may go on in the next file. Not if a replay could make that record differently: lines
   * added to one that is stored already would be dropped with it, and those of one that is gone would come twice.
   */
  get mayHaveSequel(): boolean {
    return !this.isLost && !this.entry.cutShort;
  }

  /** Adds the next chunk to `rest`. False if the file no longer holds this generation. */
  async read(content: Content, charset: TextRules | undefined, chunkBytes = CHUNK_BYTES): Promise<boolean> {
    const { entry, cursor, position } = this;
    const facts = await content.facts();
    const packed = isPacked(entry.path);
    const size =
      entry.limit ?? (packed ? Infinity : charset ? await this.findTextEnd(content, facts, charset) : facts.size);
    // A growing rest doubles the read, so that a long record is not read over and over.
    const until = Math.min(size, this.upcoming[0]?.at ?? size, position + Math.max(chunkBytes, this.rest.length));
    const from = Math.max(cursor - PROBE_BYTES, 0);
    const bytes = until > position ? await content.read(from, until - from) : NONE;
    const header =
      this.header ?? (entry.header && { offset: entry.header[0], bytes: await content.read(...entry.header) });
    // The check comes with or after the read: a file may be truncated and refilled between any two looks.
    if (!packed && !(await holds(content, entry.seen, bytes, from))) return false;
    this.header = header;
    if (until > position && (from === 0 || this.opening.length === 0 || this.checkedFor !== charset))
      [this.opening, this.checkedFor] = [
        openingOf(from === 0 ? bytes : await content.read(0, PROBE_BYTES), charset),
        charset,
      ];

    const end = from + bytes.length;
    if (packed && end < until) entry.limit = Math.max(end, position);
    if (end > position) {
      this.rest = bytes.subarray(cursor - from);
      this.before = detached(bytes.subarray(Math.max(cursor - from - 2, 0), cursor - from));
      this.unoffered = true;
      this.grewAt = performance.now();
      this.witness(bytes, from);
    }
    ({ modified: this.modified, deleted: this.deleted } = facts);
    this.atEnd = this.position >= (entry.limit ?? size);
    // A write through a memory map changes no stamp, so a file that has room left is looked at in every scan.
    const hasRoom = !packed && size < facts.size && !this.rotated;
    if (this.atEnd) [entry.stamp, this.caughtUp] = [hasRoom ? undefined : facts.stamp, true];
    return true;
  }

  addStop(stop: Stop): void {
    this.upcoming.push(stop);
    (this.entry.stops ??= []).push(stop);
    this.checkpoints.urgent = true;
  }

  /** `onTake` runs once the reader has taken its part. `stop` is the one at which the stretch ends. */
  stretch(
    details: Pick<Stretch, 'idle' | 'ended' | 'sequel'> & { bytes?: Buffer },
    onTake: () => void,
    stop?: Stop,
  ): Stretch {
    const { entry, cursor: offset, rest: bytes, opening, before, modified, state, header } = this;
    const take = (count: number, newState?: Value, newHeader?: Header) => {
      this.header = newHeader;
      this.before = lastTwo(before, bytes.subarray(0, count));
      [this.cursor, this.rest, this.state] = [offset + count, bytes.subarray(count), newState];
      onTake();
      return () => this.acknowledge(offset + count, newState, newHeader, stop);
    };
    const { name: path, generation } = entry;
    return { path, generation, offset, bytes, opening, before, modified, state, header, take, ...details };
  }

  /** Lets go of the chunk that the rest lies in. */
  compact(): void {
    this.rest = this.rest.length === 0 ? NONE : detached(this.rest);
  }

  follow(predecessor: FollowedFile): void {
    [this.predecessor, predecessor.successor] = [predecessor, this];
    this.entry.after = predecessor.entry.generation;
  }

  /** The room in a padded file may be large, so while its size stays the same, only the next chunk of it is searched. */
  private async findTextEnd(content: Content, { size, stamp }: FileFacts, { unit }: TextRules): Promise<number> {
    const known = Math.max(this.textEnd, this.position);
    const state = this.rotated ? stamp : size;
    const near = Math.min(known + CHUNK_BYTES, size);
    const end = this.searched === state ? await content.textEnd(known, near, unit) : near;
    const mayGoOn = this.searched !== state || end > known + CHUNK_BYTES / 2;
    this.searched = state;
    return (this.textEnd = mayGoOn ? await content.textEnd(known, size, unit) : end);
  }

  private witness(bytes: Buffer, from: number): void {
    const { entry } = this;
    const [seen] = entry.seen;
    if (from + bytes.length <= seen) return;
    if (seen < PROBE_BYTES) Object.assign(entry, fingerprintOf(bytes));
    entry.seen = probeIn(bytes, from);
    // After a crash, the next generation must not pass for this one, or its records would pass for a replay.
    if (seen < TELLING_BYTES) this.checkpoints.urgent = true;
  }

  /** The stop that was `passed` has done its work, even if the checkpoint is held before it. */
  private acknowledge(done: number, state: Value | undefined, header: Header | undefined, passed?: Stop): void {
    this.entry.header = header && [header.offset, header.bytes.length];
    const stops = this.entry.stops?.filter((stop) => stop.at > done && stop !== passed);
    Object.assign(this.entry, { done, state, stops: stops?.length ? stops : undefined });
    this.checkpoints.saveSoon();
  }
}
