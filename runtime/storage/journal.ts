import { rm, stat } from 'node:fs/promises';
import { DiskSpace, JournalWriter } from './journal-writer.js';
import { namesIn, removeDrafts, syncFile, syncFolder, writeAtomically } from './files.js';
import {
  encodeFrame,
  type Frame,
  frameSize,
  lengthOf,
  namedSegment,
  newSegment,
  type Place,
  type Segment,
} from './journal-format.js';
import { JournalReader } from './journal-reader.js';
import type { StorageLog } from './storage-log.js';

export interface Span {
  readonly start: Place;
  readonly end: Place;
}

/** What a journal needs to know from the queue or store that it serves. */
export interface JournalOwner {
  readonly log: StorageLog;
  /** How much of the disk's reserve to leave alone, from 0 to 1. */
  readonly reserveShare: number;
  /** The size at which to begin a new segment. It is made smaller on a small disk. */
  segmentBytes(): number;
  /** The bytes that were appended and are still needed. */
  heldBytes(): number;
  /** All that the notes so far amount to. It opens each segment, so that recovery can leave older ones unread. */
  summary(): Buffer;
}

/** The notes that bring the owner up to date, oldest first. */
export interface RecoveredNote {
  readonly note: Buffer;
  /** Frames before this one were lost. */
  readonly followsDamage: boolean;
}

export const START: Place = { position: 0, row: 0 };

const SMALLEST_SEGMENT = 32 * 1024;

/** An append-only log of checksummed frames in a folder of segment files. One process uses it at a time. */
export class Journal {
  private readonly space: DiskSpace;
  readonly writer: JournalWriter;
  /** Where the next append goes. */
  end = START;
  /** Where appends go. A segment of an earlier run never takes more, so its tail needs no repair. */
  private active: Segment | undefined;
  /** The position after the newest summary. */
  private summaryEnd = 0;
  /** The newest segment whose summary is synced. Recovery needs it and all after it. */
  private summarised: Segment | undefined;

  private constructor(
    private readonly folder: string,
    private readonly owner: JournalOwner,
    /** Oldest first. */
    public segments: Segment[],
    readonly reader: JournalReader,
  ) {
    this.space = new DiskSpace(folder, owner.reserveShare);
    this.writer = new JournalWriter(folder, this.space, () => owner.heldBytes(), owner.log);
  }

  /** Creates nothing until the first append. */
  static async open(folder: string, owner: JournalOwner): Promise<{ journal: Journal; notes: RecoveredNote[] }> {
    await removeDrafts(folder);
    const segments = (await namesIn(folder)).flatMap((name) => namedSegment(folder, name) ?? []);
    await Promise.all(segments.map(async (segment) => (segment.size = (await stat(segment.path)).size)));
    const journal = new Journal(folder, owner, segments, await JournalReader.open(folder, owner.log));
    await journal.space.measure();
    return { journal, notes: await journal.recover() };
  }

  /** Whether anything follows the newest summary. */
  get hasTail(): boolean {
    return this.end.position > this.summaryEnd;
  }

  /** Call before the first append with a place known to have been reached, in case a lost tail hides that. */
  skipTo({ position, row }: Place): void {
    this.end = { position: Math.max(position, this.end.position), row: Math.max(row, this.end.row) };
  }

  /** The frame has its place at once, and is safe when `synced` resolves. Its buffers must not change until then. */
  append(frame: Omit<Frame, 'row'>): { segment: Segment; span: Span; synced: Promise<void> } {
    const limit = Math.min(this.owner.segmentBytes(), this.space.diskBytes / 64);
    const isFull = this.end.position - this.summaryEnd >= Math.max(limit, SMALLEST_SEGMENT);
    const segment = this.active && !isFull ? this.active : this.begin().segment;
    return { segment, ...this.write(segment, frame) };
  }

  /** Begins a new segment, after which all others can be rewritten or removed. */
  roll(): Promise<void> {
    return this.begin().synced;
  }

  /** Whether a segment is complete, and recovery can do without it. */
  isSealed(segment: Segment): boolean {
    return this.summarised !== undefined && segment.start.position < this.summarised.start.position;
  }

  /** Deletes sealed segments. A power cut may bring them back until `syncFolder`. */
  async remove(segments: readonly Segment[]): Promise<void> {
    for (const segment of segments) {
      await rm(segment.path, { force: true });
      this.segments = this.segments.filter((other) => other !== segment);
      this.writer.wake();
    }
  }

  /** Atomically replaces what a sealed segment holds. The frames keep their rows, but not their positions. */
  async rewrite(segment: Segment, frames: readonly Frame[]): Promise<void> {
    let size = 0;
    const buffers = frames.flatMap((frame) => {
      const encoded = encodeFrame(frame, segment, size);
      size += lengthOf(encoded);
      return encoded;
    });
    await writeAtomically(segment.path, Buffer.concat(buffers));
    segment.size = size;
    this.writer.wake();
  }

  private begin(): { segment: Segment; synced: Promise<void> } {
    const segment = (this.active = newSegment(this.folder, this.end));
    this.segments.push(segment);
    const { synced } = this.write(segment, { rows: 0, time: Date.now(), note: this.owner.summary(), body: [] });
    this.summaryEnd = this.end.position;
    // If the summary is given up, so is the append behind it, which tells its caller.
    synced.then(
      () => (this.summarised = segment),
      () => undefined,
    );
    return { segment, synced };
  }

  private write(
    segment: Segment,
    { rows, time, note, body }: Omit<Frame, 'row'>,
  ): { span: Span; synced: Promise<void> } {
    const start = this.end;
    const frame = { row: start.row, rows, time, note, body };
    const buffers = encodeFrame(frame, segment, start.position - segment.start.position);
    this.end = { position: start.position + frameSize(frame), row: start.row + rows };
    return { span: { start, end: this.end }, synced: this.writer.write(segment, buffers) };
  }

  /** Reads back to the newest sound summary, which is in the last segment unless a crash or damage took it. */
  private async recover(): Promise<RecoveredNote[]> {
    const scanned: RecoveredNote[][] = [];
    for (const segment of this.segments.toReversed()) {
      // After `kill -9` it may hold frames that were written but never synced, and we are about to rely on them.
      await syncFile(segment.path);
      const { frames } = await this.reader.read(segment);
      const last = frames.at(-1);
      // Even a file that is empty takes up a position, so that no two segments share one.
      const position = segment.start.position + Math.max(segment.size, 1);
      this.skipTo({ position, row: last ? last.row + last.rows : segment.start.row });
      let followsDamage = false;
      scanned.unshift(
        frames.map((frame, index) => {
          followsDamage ||= frame.offset !== (frames[index - 1]?.endOffset ?? 0);
          return { note: frame.note, followsDamage };
        }),
      );
      if (frames[0]?.offset !== 0) continue;
      this.summarised = segment;
      this.summaryEnd = segment.start.position + frames[0].endOffset;
      break;
    }
    if (scanned.length > 0) await syncFolder(this.folder);
    return scanned.flat();
  }
}
