import { basename, join } from 'node:path';
import { encodeBatch } from '../records/batch-codec.js';
import type { Batch } from '../records/batch.js';
import { Checkpoint } from './checkpoint.js';
import { syncFolder } from './files.js';
import { type Frame, frameSize, type Place, type Segment, type StoredFrame } from './journal-format.js';
import type { Journal } from './journal.js';
import { batchIn } from './journal-reader.js';

const INDEX_VERSION = 1;

/** The note of a store's frame. A row's ID is its row number plus one, and is spelt out once rows were removed. */
interface Label<Note> {
  readonly note: Note;
  readonly ids?: number[];
}

export interface StoredEntry<Note> {
  ids: number[];
  batch: Batch;
  note: Note;
}

interface Tally {
  records: number;
  bytes: number;
}

/** Saves reading every segment at open. A tally counts only while its file has the size that is given with it. */
interface Index {
  readonly end: Place;
  readonly tallies: Record<string, Tally & { size: number }>;
}

export function encodeLabel<Note>(label: Label<Note>): Buffer {
  return Buffer.from(JSON.stringify(label));
}

function decodeLabel<Note>({ note, row, rows }: Frame): Required<Label<Note>> {
  const label = JSON.parse(note.toString()) as Label<Note>;
  return { note: label.note, ids: label.ids ?? Array.from({ length: rows }, (_, index) => row + 1 + index) };
}

/** What the segments of a store hold. Removing rows rewrites their segments, so nothing of them stays on disk. */
export class RecordStoreSegments<Note> {
  private readonly tallies = new Map<Segment, Tally>();
  readonly total: Tally = { records: 0, bytes: 0 };

  private constructor(
    private readonly folder: string,
    private readonly journal: Journal,
    private readonly index: Checkpoint<Index>,
  ) {}

  static async open<Note>(folder: string, journal: Journal): Promise<RecordStoreSegments<Note>> {
    const index = await Checkpoint.openOrDiscard<Index>(join(folder, 'index.json'), INDEX_VERSION);
    const segments = new RecordStoreSegments<Note>(folder, journal, index);
    if (index.value) journal.skipTo(index.value.end);
    for (const segment of journal.segments) {
      const known = index.value?.tallies[basename(segment.path)];
      if (known?.size === segment.size && journal.isSealed(segment)) segments.add(segment, known);
      else segments.recount(segment, (await journal.reader.read(segment)).frames);
    }
    return segments;
  }

  add(segment: Segment, { records, bytes }: Tally): void {
    const tally = this.tallies.get(segment) ?? { records: 0, bytes: 0 };
    this.tallies.set(segment, { records: tally.records + records, bytes: tally.bytes + bytes });
    this.total.records += records;
    this.total.bytes += bytes;
  }

  /** The last segment that begins at or before an ID, or else the first of all. */
  find(id: number): Segment | undefined {
    const { segments } = this.journal;
    return segments.findLast(({ start }) => start.row < id) ?? segments[0];
  }

  /** The first ID of the next segment. */
  idAfter(segment: Segment): number {
    const { segments } = this.journal;
    return (segments.at(segments.indexOf(segment) + 1)?.start.row ?? Infinity) + 1;
  }

  async read(segment: Segment): Promise<StoredFrame[]> {
    const isSealed = this.journal.isSealed(segment);
    const { frames } = await this.journal.reader.read(segment);
    // Damage shows only now.
    if (isSealed) this.recount(segment, frames);
    return frames;
  }

  /** The rows of a frame whose IDs are wanted, if there are any. */
  async select(
    frame: StoredFrame,
    segment: Segment,
    wants: (id: number) => boolean,
  ): Promise<StoredEntry<Note> | undefined> {
    const { ids, note } = decodeLabel<Note>(frame);
    if (!ids.some(wants)) return undefined;
    const batch = (await batchIn(frame, segment, this.journal.reader))?.filter((row) => wants(ids[row]));
    return batch && { ids: ids.filter(wants), batch, note };
  }

  /** Durably removes rows of sealed segments. */
  async remove(ids: ReadonlySet<number>): Promise<void> {
    const touched = new Set<Segment>();
    let nextId = 0;
    for (const id of Float64Array.from(ids).sort()) {
      const segment = id >= nextId ? this.find(id) : undefined;
      if (!segment) continue;
      touched.add(segment);
      nextId = this.idAfter(segment);
    }
    // A rewrite needs space and a deletion does not. So on a full disk, those that fail get a second turn.
    const failed: Segment[] = [];
    for (const segment of touched) await this.removeFrom(segment, ids).catch(() => failed.push(segment));
    for (const segment of failed) await this.removeFrom(segment, ids);
    await this.delete(this.journal.segments.filter((segment) => !this.tallies.get(segment)?.records));
    await syncFolder(this.folder);
  }

  async saveIndex(): Promise<void> {
    if (this.journal.segments.length === 0) return;
    const tallies = [...this.tallies].map(([{ path, size }, tally]) => [basename(path), { ...tally, size }] as const);
    await this.index.save({ end: this.journal.end, tallies: Object.fromEntries(tallies) });
  }

  private async removeFrom(segment: Segment, toRemove: ReadonlySet<number>): Promise<void> {
    if (!this.journal.isSealed(segment)) return;
    const frames = await this.read(segment);
    const kept: Frame[] = [];
    let isChanged = false;
    for (const frame of frames) {
      if (frame.rows === 0 || !decodeLabel(frame).ids.some((id) => toRemove.has(id))) {
        kept.push(frame);
        continue;
      }
      isChanged = true;
      const rest = await this.select(frame, segment, (id) => !toRemove.has(id));
      if (rest)
        kept.push({ ...frame, note: encodeLabel({ ids: rest.ids, note: rest.note }), body: encodeBatch(rest.batch) });
    }
    if (kept.every((frame) => frame.rows === 0)) return this.delete([segment]);
    if (!isChanged) return;
    await this.journal.rewrite(segment, kept);
    this.recount(segment, kept);
  }

  private async delete(segments: Segment[]): Promise<void> {
    for (const segment of segments.filter((old) => this.journal.isSealed(old))) {
      await this.journal.remove([segment]);
      this.recount(segment, []);
    }
  }

  private recount(segment: Segment, frames: readonly Frame[]): void {
    const old = this.tallies.get(segment);
    if (old) this.add(segment, { records: -old.records, bytes: -old.bytes });
    this.tallies.delete(segment);
    for (const frame of frames) {
      if (frame.rows > 0) this.add(segment, { records: decodeLabel(frame).ids.length, bytes: frameSize(frame) });
    }
  }
}
