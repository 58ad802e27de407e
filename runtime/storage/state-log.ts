// A state on the disk: journal segments whose frames hold its entries. The last entry of a key counts.
//
// A frame's note is one byte, the version, and its number of rows counts the entries in its body:
//
//   offset  bytes
//        0      8  when it expires: epoch milliseconds as a double, or infinity
//        8      2  length of the key
//       10      2  length of the value, where 0 deletes the key
//       12         the key in UTF-8, then the value: in the batch format's value encoding, or 0xFF and plain bytes
//
// Once the segments hold twice as much as the state and 1 MB more, it is written again and they are deleted. After a
// restart, keys that were set during such a rewrite can count as older than they are. A damaged frame is logged, and
// its changes are forgotten.
import { existsSync, readFileSync, readdirSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { messageOf } from '../common/errors.js';
import { viewOf } from '../records/byte-writer.js';
import { otherVersion, syncFolder } from './files.js';
import { SegmentBytes, encodeFrame, frameSize, namedSegment, newSegment, type Segment } from './journal-format.js';
import { DiskSpace, JournalWriter } from './journal-writer.js';
import { entryLength, type StateTable } from './state-table.js';
import type { StorageLog } from './storage-log.js';

const VERSION = 1;
const NOTE = Buffer.of(VERSION);

const SEGMENT_BYTES = 4 * 2 ** 20;
/** What a segment counts for at least, so that the small ones of many short runs are rewritten too. */
const LEAST_SEGMENT_BYTES = 64 * 1024;
const LEAST_WASTE_BYTES = 2 ** 20;
const REWRITE_STEP_BYTES = 512 * 1024;

export class StateLog {
  rewriting: Promise<void> | undefined;
  readonly #folder: string;
  readonly #table: StateTable;
  readonly #log: StorageLog;
  readonly #writer: JournalWriter;
  readonly #segments: Segment[];
  /** A segment of an earlier run never takes more, so its tail needs no repair. */
  #active: Segment | undefined;
  #position = 0;
  #isClosing = false;

  /** Fills the table before it returns. It creates nothing until the first append. */
  constructor(folder: string, table: StateTable, log: StorageLog) {
    this.#folder = folder;
    this.#table = table;
    this.#log = log;
    // Acknowledgements wait for these writes, and a queue can only drain if they go on. So they may use the reserve.
    this.#writer = new JournalWriter(folder, new DiskSpace(folder, 0), () => 0, log);
    const names = existsSync(folder) ? readdirSync(folder).sort() : [];
    this.#segments = names.flatMap((name) => namedSegment(folder, name) ?? []);
    for (const segment of this.#segments) this.#load(segment);
  }

  /** Resolves when these entries of the table are synced, or a stop has given up on them. */
  append(entries: readonly number[]): Promise<void> {
    if (this.#isClosing) return Promise.resolve();
    const synced = this.#write(entries).catch(() => {});
    const diskBytes = this.#segments.reduce((sum, { size }) => sum + Math.max(size, LEAST_SEGMENT_BYTES), 0);
    if (diskBytes > 2 * this.#table.liveBytes + LEAST_WASTE_BYTES) {
      this.rewriting ??= this.#rewrite()
        .catch((error: unknown) => this.#log.warn(`${this.#folder} keeps its old segments: ${messageOf(error)}`))
        .finally(() => (this.rewriting = undefined));
    }
    return synced;
  }

  async close(): Promise<void> {
    this.#isClosing = true;
    this.#writer.stopRetrying();
    await this.rewriting;
    await this.#writer.close();
  }

  #load(segment: Segment): void {
    const bytes = new SegmentBytes(segment, readFileSync(segment.path), 0);
    segment.size = bytes.end;
    // Even a file that is empty takes up a position, so that no two segments share one.
    this.#position = segment.start.position + Math.max(segment.size, 1);
    let [offset, damaged] = [0, 0];
    for (let frame; (frame = bytes.nextFrame(offset)); offset = frame.endOffset) {
      if (frame.note[0] !== VERSION) throw otherVersion(segment.path, frame.note[0], VERSION);
      damaged += frame.offset - offset;
      const view = viewOf(frame.body[0]);
      for (let at = 0; at < view.byteLength; at += entryLength(view, at)) this.#table.put(view, at);
    }
    if (!bytes.isCutShortAt(offset)) damaged += bytes.end - offset;
    if (damaged > 0) this.#log.error(`${segment.path}: ${damaged} bytes are damaged, and their changes are forgotten`);
  }

  #write(entries: readonly number[]): Promise<void> {
    if (!this.#active || this.#position - this.#active.start.position >= SEGMENT_BYTES)
      this.#segments.push((this.#active = newSegment(this.#folder, { position: this.#position, row: 0 })));
    const frame = { row: 0, rows: entries.length, time: Date.now(), note: NOTE, body: [this.#table.bytesOf(entries)] };
    const buffers = encodeFrame(frame, this.#active, this.#position - this.#active.start.position);
    this.#position += frameSize(frame);
    return this.#writer.write(this.#active, buffers);
  }

  /** Writes what is stored once more, between other appends, and then deletes the segments from before. */
  async #rewrite(): Promise<void> {
    const outdated = this.#segments.length;
    this.#active = undefined;
    this.#table.beginCopy();
    // The last write is empty. Once it is synced, so is whatever has replaced an entry that was not copied.
    for (let isDone = false; !isDone;) {
      if (this.#isClosing) return;
      const entries = this.#table.continueCopy(REWRITE_STEP_BYTES);
      await this.#write(entries);
      isDone = entries.length === 0;
    }
    // Oldest first, so that no crash leaves a value without the entry that deleted it.
    for (let left = outdated; left > 0; left--) {
      await rm(this.#segments[0].path, { force: true });
      await syncFolder(this.#folder);
      this.#segments.shift();
    }
  }
}
