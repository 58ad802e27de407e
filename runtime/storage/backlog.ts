import { join } from 'node:path';
import { messageOf } from '../common/errors.js';
import { gathering } from '../common/promises.js';
import type { Batch } from '../records/batch.js';
import { ByteReader, readCell, writeCell } from '../records/value-codec.js';
import { ByteWriter } from '../records/byte-writer.js';
import type { Value } from '../records/value.js';
import { Checkpoint } from './checkpoint.js';
import { lengthOf, type Place, type Segment } from './journal-format.js';
import { batchIn } from './journal-reader.js';
import { Journal, START, type RecoveredNote, type Span } from './journal.js';
import { type Mark, Marks } from './marks.js';
import { Problem, type StorageLog } from './storage-log.js';

/** @limit Storage | A queue on disk | `buffer.max`, and one more segment of up to {bytes} | Its senders are slowed. */
const SEGMENT_BYTES = 16 * 2 ** 20;
const READ_BYTES = 2 ** 20;
/** How long the cursor goes unsaved, which bounds what is delivered again after a crash. */
const TIDY_MS = 200;
/** How long a drained journal keeps what it has delivered. */
const LINGER_MS = 3000;
const VERSION = 1;

export interface StoredBatch {
  readonly batch: Batch;
  readonly span: Span;
  readonly time: number;
}

/**
 * The part of a queue that is on disk: a journal, and a cursor behind which it is deleted. The stretch of the journal
 * that the queue has no copy of in memory is called unread.
 */
export class Backlog {
  readonly committed = new CommitSummary();
  maxBytes = Infinity;
  private readonly tidyProblem: Problem;
  private journal!: Journal;
  private unread: Span | undefined;
  private timer: NodeJS.Timeout | undefined;
  private rolledAt = performance.now();
  private isClosed = false;

  private constructor(
    private readonly folder: string,
    private readonly log: StorageLog,
    private readonly cursor: Cursor,
  ) {
    this.tidyProblem = new Problem((text) => log.warn(`${folder}: ${text}`));
  }

  static async open(folder: string, log: StorageLog): Promise<Backlog> {
    const backlog = new Backlog(folder, log, await Cursor.open(folder, log));
    const { journal, notes } = await Journal.open(folder, {
      log,
      reserveShare: 1,
      // A small queue frees its space in small steps.
      segmentBytes: () => Math.min(SEGMENT_BYTES, backlog.maxBytes / 4),
      heldBytes: () => backlog.bytes,
      summary: () => backlog.committed.toNote(),
    });
    backlog.resume(journal, notes);
    return backlog;
  }

  /** All from the cursor on. */
  get bytes(): number {
    return this.journal.end.position - this.cursor.place.position;
  }

  get hasUnread(): boolean {
    return this.unread !== undefined;
  }

  get unreadRecords(): number {
    if (!this.unread) return 0;
    const early = this.cursor.delivered.filter((span) => contains(this.unread, span));
    return early.reduce((records, span) => records - rowsOf(span), rowsOf(this.unread));
  }

  get damagedBytes(): number {
    return this.journal.reader.damagedBytes;
  }

  /** Why appends wait, if they do. */
  get writeProblem(): string | undefined {
    return this.journal.writer.problem;
  }

  get problem(): string | undefined {
    return this.writeProblem ?? this.tidyProblem.text;
  }

  /** An empty backlog has room for a batch of any size. */
  hasRoomFor(body: Buffer[]): boolean {
    return this.bytes === 0 || this.bytes + lengthOf(body) <= this.maxBytes;
  }

  append(body: Buffer[], rows: number, time: number, commit: Commit): { span: Span; synced: Promise<void> } {
    const appended = this.journal.append({ rows, time, note: noteOf(commit), body });
    // Only now, because a summary that the append put in front of the frame must not claim it.
    this.committed.add(commit);
    return appended;
  }

  /** The queue lets go of its copy of the synced frame that follows the unread stretch. */
  leaveUnread({ start, end }: Span): void {
    this.unread = { start: this.unread?.start ?? start, end };
  }

  /** Hands the first part of the unread stretch to `take`, in the same step in which it stops being unread. */
  async read(take: (stored: StoredBatch) => void): Promise<void> {
    if (!this.unread) return;
    const { batches, reached } = await this.readFrom(this.unread);
    const lost = batches.reduce((rows, { span }) => rows - rowsOf(span), reached.row - this.unread.start.row);
    if (lost > 0) this.log.error(`${this.folder}: ${lost} records were lost with damaged or missing parts of files`);
    const { end } = this.unread;
    this.unread = reached.position < end.position ? { start: reached, end } : undefined;
    for (const stored of batches) if (!this.cursor.isDelivered(stored.span)) take(stored);
  }

  noteDelivered(span: Span): void {
    this.cursor.noteDelivered(span);
    this.tidySoon();
  }

  /** Moves the cursor up to what is still needed, given the first frames in memory before and after the unread ones. */
  advance(before: Span | undefined, after: Span | undefined): void {
    const passed = this.cursor.place;
    if (!this.cursor.moveTo((before ?? this.unread ?? after)?.start ?? this.journal.end)) return;
    this.journal.writer.wake();
    if (this.segmentAt(passed) === this.segmentAt(this.cursor.place)) this.tidySoon();
    else if (!this.isClosed) void this.tidy();
  }

  useReserve(): void {
    this.journal.writer.useReserve();
  }

  /** Settles all appends. `advance` still counts until `close`. */
  async flush(): Promise<void> {
    if (this.keepsDelivered) this.roll();
    this.isClosed = true;
    clearTimeout(this.timer);
    await this.journal.writer.close();
  }

  close(): Promise<void> {
    return this.tidy();
  }

  private resume(journal: Journal, notes: RecoveredNote[]): void {
    this.journal = journal;
    this.committed.recover(notes);
    // The cursor may know of frames that are lost. New ones must not take their places and so count as delivered.
    journal.skipTo(this.cursor.place);
    for (const { end } of this.cursor.delivered) journal.skipTo(end);
    // Segments outrun the saved cursor when a disk is too full to save it.
    const first = journal.segments[0]?.start;
    if (first && this.cursor.moveTo(first)) {
      this.log.warn(`${this.folder}: the saved cursor is behind the oldest file, so the queue goes on from that file`);
    }
    if (this.bytes > 0) this.unread = { start: this.cursor.place, end: journal.end };
    if (first) this.tidySoon();
  }

  private segmentAt({ position }: Place): Segment | undefined {
    return this.journal.segments.findLast(({ start }) => start.position <= position);
  }

  private async readFrom({ start, end }: Span): Promise<{ batches: StoredBatch[]; reached: Place }> {
    const { reader, segments } = this.journal;
    const segment = this.segmentAt(start);
    const following = segments.find((other) => other.start.position > start.position)?.start;
    const boundary = following && following.position < end.position ? following : end;
    const base = segment?.start.position ?? 0;
    const to = Math.min(segment?.size ?? 0, boundary.position - base);
    if (!segment || start.position - base >= to) return { batches: [], reached: boundary };

    const { frames, next } = await reader.read(segment, start.position - base, to, READ_BYTES);
    const batches: StoredBatch[] = [];
    let reached = boundary;
    for (const frame of frames) {
      const first = { position: base + frame.offset, row: frame.row };
      const after = { position: base + frame.endOffset, row: frame.row + frame.rows };
      const batch = frame.rows > 0 && (await batchIn(frame, segment, reader));
      if (batch) batches.push({ batch, span: { start: first, end: after }, time: frame.time });
      if (next < to) reached = after;
    }
    return { batches, reached };
  }

  /** Whether all is delivered, and yet in the last segment, which only a newer one can replace. */
  private get keepsDelivered(): boolean {
    return this.bytes === 0 && this.journal.hasTail && !this.isClosed;
  }

  private roll(): void {
    this.rolledAt = performance.now();
    // If it fails, the old segment stays and the writer has said why.
    this.journal.roll().catch(() => undefined);
    this.cursor.moveTo(this.journal.end);
  }

  private tidySoon(): void {
    if (!this.isClosed) this.timer ??= setTimeout(() => void this.tidy(), TIDY_MS).unref();
  }

  /** Saves the cursor and deletes what is behind it. A failure costs no record, so it is reported and tried again. */
  private readonly tidy = gathering(async () => {
    clearTimeout(this.timer);
    this.timer = undefined;
    if (this.keepsDelivered && performance.now() - this.rolledAt >= LINGER_MS) this.roll();
    const current = this.segmentAt(this.cursor.place)?.start.position ?? 0;
    const passed = this.journal.segments.filter(({ start }) => start.position < current);
    const consumed = passed.filter((segment) => this.journal.isSealed(segment));
    try {
      await this.cursor.save().catch(async () => {
        // On a full disk, nothing else makes room for the cursor.
        await this.journal.remove(consumed);
        await this.cursor.save();
      });
      await this.journal.remove(consumed);
      this.tidyProblem.clear();
    } catch (error) {
      this.tidyProblem.set(`cannot record what was delivered (${messageOf(error)})`);
    }
    if (this.keepsDelivered || consumed.length < passed.length || this.tidyProblem.text) this.tidySoon();
  });
}

function rowsOf({ start, end }: Span): number {
  return end.row - start.row;
}

function contains(outer: Span | undefined, { start, end }: Span): boolean {
  return outer !== undefined && outer.start.position <= start.position && end.position <= outer.end.position;
}

interface Saved {
  readonly place: Place;
  readonly delivered: Span[];
}

/** How far a queue's journal has been delivered: all before one place, and the frames past it that finished early. */
class Cursor {
  /** By the position at which they start. */
  private readonly early: Map<number, Span>;
  place: Place;
  private isSaved = true;

  private constructor(private readonly file: Checkpoint<Saved>) {
    this.place = file.value?.place ?? START;
    this.early = new Map(file.value?.delivered.map((span) => [span.start.position, span]));
  }

  static async open(folder: string, log: StorageLog): Promise<Cursor> {
    const path = join(folder, 'cursor.json');
    const report = () => log.error(`${path} is damaged. All that is still on disk is delivered, some perhaps again`);
    return new Cursor(await Checkpoint.openOrDiscard(path, VERSION, report));
  }

  /** The frames past `place` that need no delivery. */
  get delivered(): Span[] {
    for (const position of this.early.keys()) if (position < this.place.position) this.early.delete(position);
    return [...this.early.values()];
  }

  isDelivered({ start }: Span): boolean {
    return this.early.has(start.position);
  }

  noteDelivered(span: Span): void {
    this.early.set(span.start.position, span);
    this.isSaved = false;
  }

  /** Whether it moved. It never goes back. */
  moveTo(place: Place): boolean {
    if (place.position <= this.place.position) return false;
    this.place = place;
    this.isSaved = false;
    return true;
  }

  async save(): Promise<void> {
    if (this.isSaved) return;
    this.isSaved = true;
    try {
      await this.file.save({ place: this.place, delivered: this.delivered });
    } catch (error) {
      this.isSaved = false;
      throw error;
    }
  }
}

/** What a queue commits along with a batch. */
export interface Commit {
  readonly mark: Mark | undefined;
  readonly state: Value | undefined;
}

const NO_NOTE = Buffer.alloc(0);
const out = new ByteWriter();

/** A note is a list of marks and then a state, which may be absent. */
function encode(marks: Value, state: Value | undefined): Buffer {
  out.clear();
  writeCell(out, marks);
  writeCell(out, state);
  return out.take();
}

function noteOf({ mark, state }: Commit): Buffer {
  return mark === undefined && state === undefined ? NO_NOTE : encode(mark ? [mark] : [], state);
}

/** What all the commits in a queue's journal amount to. */
class CommitSummary {
  readonly marks = new Marks();
  state: Value | undefined;

  recover(notes: readonly RecoveredNote[]): void {
    for (const { note, followsDamage } of notes) {
      if (note.length === 0) continue;
      const input = new ByteReader(note);
      const marks = readCell(input) ?? [];
      const state = readCell(input);
      // A power cut can tear one frame of a write and spare the next. Its source will send both again, and the later
      // mark would make us drop the one that we lack.
      if (!followsDamage) this.marks.merge(marks);
      if (state !== undefined) this.state = state;
    }
  }

  add({ mark, state }: Commit): void {
    if (mark) this.marks.merge([mark]);
    if (state !== undefined) this.state = state;
  }

  toNote(): Buffer {
    return encode(this.marks.toValue(), this.state);
  }
}
