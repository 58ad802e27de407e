import { stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { messageOf } from '../common/errors.js';
import { decodeBatch } from '../records/batch-codec.js';
import type { Batch } from '../records/batch.js';
import { namesIn, readRange, unlessMissing, writeAtomically } from './files.js';
import { SegmentBytes, type Segment, type StoredFrame } from './journal-format.js';
import type { StorageLog } from './storage-log.js';

/**
 * Keeps a batch's stored form well within the 32-bit lengths of a frame.
 * @limit Storage | One stored batch | {bytes} | It is refused.
 */
const MAX_BATCH_BYTES = 512 * 2 ** 20;

/** Reads the segments of one journal, and steps over what is damaged after keeping a copy of it. */
export class JournalReader {
  private readonly damagedFolder: string;
  /** The size of each damaged stretch by the name of its copy, so that none is reported twice. */
  private readonly damaged = new Map<string, number>();

  private constructor(
    folder: string,
    private readonly log: StorageLog,
  ) {
    this.damagedFolder = join(folder, 'damaged');
  }

  static async open(folder: string, log: StorageLog): Promise<JournalReader> {
    const reader = new JournalReader(folder, log);
    for (const name of await namesIn(reader.damagedFolder)) {
      if (name.endsWith('.bin')) reader.damaged.set(name, (await stat(join(reader.damagedFolder, name))).size);
    }
    return reader;
  }

  get damagedBytes(): number {
    let total = 0;
    for (const size of this.damaged.values()) total += size;
    return total;
  }

  /**
   * The sound frames in about `wanted` bytes from the offset `from`, and the offset to go on from. `to` must be the end
   * of a frame or of the segment.
   */
  async read(
    segment: Segment,
    from = 0,
    to = segment.size,
    wanted = to - from,
  ): Promise<{ frames: StoredFrame[]; next: number }> {
    const frames: StoredFrame[] = [];
    let next = from;
    let bytes = await load(segment, from, Math.min(from + wanted, to));
    const firstEnd = from + (bytes.sizeAt(from) ?? 0);
    if (firstEnd > bytes.end) bytes = await load(segment, from, Math.min(firstEnd, to));
    for (let frame; (frame = bytes.frameAt(next)); next = frame.endOffset) frames.push(frame);
    if (next === to || (frames.length > 0 && wanted < to - from)) return { frames, next };

    // Nothing says how far the damage reaches, so look at all the rest.
    if (bytes.end < to) bytes = await load(segment, from, to);
    while (next < to) {
      const frame = bytes.nextFrame(next);
      const damaged = bytes.slice(next, frame?.offset ?? to);
      const fault = !frame && bytes.isCutShortAt(next) ? undefined : 'are damaged';
      if (damaged.length > 0) await this.setAside(segment, next, damaged, fault);
      if (frame) frames.push(frame);
      next = frame?.endOffset ?? to;
    }
    return { frames, next };
  }

  /** Keeps a copy of bytes that cannot be used, and reports them. Without a `fault`, they are a torn tail. */
  async setAside(segment: Segment, offset: number, bytes: Buffer, fault?: string): Promise<void> {
    const name = `${basename(segment.path)}.${offset}.bin`;
    if (this.damaged.get(name) === bytes.length) return;
    this.damaged.set(name, bytes.length);
    const copy = join(this.damagedFolder, name);
    const outcome = await writeAtomically(copy, bytes).then(
      () => `A copy is kept as ${copy}`,
      (error: unknown) => `No copy could be kept: ${messageOf(error)}`,
    );
    const skipped = `${segment.path}: skipped ${bytes.length} bytes at offset ${offset}`;
    if (fault) this.log.error(`${skipped}, which ${fault}. ${outcome}`);
    else this.log.warn(`${skipped}, where a write is unfinished, as after a crash. ${outcome}`);
  }
}

/** A file that is gone reads as empty. The gap in the row numbers tells the journal's owner what it held. */
async function load(segment: Segment, from: number, to: number): Promise<SegmentBytes> {
  const bytes = await unlessMissing(readRange(segment.path, from, to - from));
  return new SegmentBytes(segment, bytes ?? Buffer.alloc(0), from);
}

export function checkSize({ byteSize }: Batch): void {
  if (byteSize <= MAX_BATCH_BYTES) return;
  throw new RangeError(`a batch of ${byteSize} bytes cannot be stored: the limit is ${MAX_BATCH_BYTES}`);
}

/** The batch in a frame. One that cannot be decoded is set aside, so that it holds up no other. */
export async function batchIn(frame: StoredFrame, segment: Segment, reader: JournalReader): Promise<Batch | undefined> {
  const [body] = frame.body;
  try {
    return decodeBatch(body);
  } catch (error) {
    await reader.setAside(segment, frame.endOffset - body.length, body, `cannot be decoded (${messageOf(error)})`);
    return undefined;
  }
}
