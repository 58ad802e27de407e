import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { otherVersion } from './files.js';

// The bytes of a journal, which queues, record stores and states are made of.
//
// A segment is a file named POSITION-ROW-MARKER.v1.journal. POSITION and ROW count the bytes and rows that the journal
// took before it, and MARKER is 8 random bytes in hex. The file is a run of frames, whose numbers are little-endian:
//
//   offset  bytes
//        0      8  the segment's marker
//        8      4  CRC-32 of bytes 12 to 39, with the frame's offset in the file as its initial value
//       12      4  CRC-32 of the note and the body
//       16      4  length of the note
//       20      4  length of the body
//       24      4  number of rows
//       28      6  number of the first row, from 0
//       34      6  time of arrival, in epoch milliseconds
//       40         the note, then the body
//
// After damage, the reader searches for the marker and takes the next frame whose checksums hold. No sender knows the
// marker, and a copy of a frame fails its checksum at any other offset, so a record's text cannot pass for a frame.
//
// In a queue (backlog.ts) and a record store (record-store-segments.ts), the body is a batch (records/batch-codec.ts).
// A queue's segment opens with a frame without rows, whose note sums up all the notes before it. state-log.ts has the
// frames of a state, and checkpoint.ts the form of the JSON files beside the segments.

const VERSION = 1;

/** A point in a journal: the bytes and the rows that were ever appended before it. Neither count goes back. */
export interface Place {
  readonly position: number;
  readonly row: number;
}

/** One file of a journal. All that describes it is in its name, so it has no header whose damage would cost the rest. */
export interface Segment {
  readonly path: string;
  readonly start: Place;
  /** Opens every frame. It is random, so no record can hold it by design. */
  readonly marker: Buffer;
  /** The bytes that are synced. */
  size: number;
}

export interface Frame {
  /** The number of its first row, from 0. */
  readonly row: number;
  readonly rows: number;
  /** Epoch milliseconds. */
  readonly time: number;
  /** The few bytes that the journal's owner commits along with the body. */
  readonly note: Buffer;
  readonly body: readonly Buffer[];
}

export interface StoredFrame extends Frame {
  readonly body: readonly [Buffer];
  /** Where in its segment it begins, and where the next one does. */
  readonly offset: number;
  readonly endOffset: number;
}

const MARKER_BYTES = 8;
const SEGMENT_NAME = /^(\d{16})-(\d{16})-([0-9a-f]{16})\.v(\d+)\.journal$/;

export function newSegment(folder: string, start: Place): Segment {
  const marker = randomBytes(MARKER_BYTES);
  const [position, row] = [start.position, start.row].map((count) => String(count).padStart(16, '0'));
  const name = `${position}-${row}-${marker.toString('hex')}.v${VERSION}.journal`;
  return { path: join(folder, name), start, marker, size: 0 };
}

/** The segment that a file name stands for, if any. Its size is left to the caller. */
export function namedSegment(folder: string, name: string): Segment | undefined {
  const path = join(folder, name);
  const version = /\.v(\d+)\.journal$/.exec(name)?.[1];
  if (version !== undefined && Number(version) !== VERSION) throw otherVersion(path, Number(version), VERSION);
  const [, position, row, marker] = SEGMENT_NAME.exec(name) ?? [];
  if (marker === undefined) return undefined;
  return { path, start: { position: Number(position), row: Number(row) }, marker: Buffer.from(marker, 'hex'), size: 0 };
}

// Offsets in a frame's header, after the marker.
const HEADER_CRC = 8;
const CONTENT_CRC = 12;
const NOTE_LENGTH = 16;
const BODY_LENGTH = 20;
const ROWS = 24;
const ROW = 28;
const TIME = 34;
const HEADER_BYTES = 40;

export function lengthOf(buffers: readonly Buffer[]): number {
  return buffers.reduce((length, buffer) => length + buffer.length, 0);
}

export function frameSize({ note, body }: Pick<Frame, 'note' | 'body'>): number {
  return HEADER_BYTES + note.length + lengthOf(body);
}

/** Starts from the frame's offset, so that a copy of a frame is no frame anywhere else. */
function headerCrc(header: Buffer, offset: number): number {
  return crc32(header.subarray(CONTENT_CRC, HEADER_BYTES), offset);
}

/** The buffers to write at `offset`. The note and the body are not copied. */
export function encodeFrame(frame: Frame, { marker }: Segment, offset: number): Buffer[] {
  // Empty ones are left out because `crc32` can start over at a buffer that has no memory.
  const content = [frame.note, ...frame.body].filter((buffer) => buffer.length > 0);
  const contentCrc = content.reduce((crc, buffer) => crc32(buffer, crc), 0);
  const header = Buffer.allocUnsafe(HEADER_BYTES);
  marker.copy(header);
  header.writeUInt32LE(contentCrc, CONTENT_CRC);
  header.writeUInt32LE(frame.note.length, NOTE_LENGTH);
  header.writeUInt32LE(lengthOf(frame.body), BODY_LENGTH);
  header.writeUInt32LE(frame.rows, ROWS);
  header.writeUIntLE(frame.row, ROW, 6);
  header.writeUIntLE(frame.time, TIME, 6);
  header.writeUInt32LE(headerCrc(header, offset), HEADER_CRC);
  return [header, ...content];
}

/** A piece of a segment in memory. Offsets count from the start of the segment. */
export class SegmentBytes {
  constructor(
    private readonly segment: Segment,
    private readonly bytes: Buffer,
    private readonly start: number,
  ) {}

  get end(): number {
    return this.start + this.bytes.length;
  }

  slice(from: number, to: number): Buffer {
    return this.bytes.subarray(from - this.start, to - this.start);
  }

  /** The size that a sound header at `offset` gives its frame, of which the rest may be missing. */
  sizeAt(offset: number): number | undefined {
    const header = this.slice(offset, offset + HEADER_BYTES);
    if (header.length < HEADER_BYTES || this.segment.marker.compare(header, 0, MARKER_BYTES) !== 0) return undefined;
    if (header.readUInt32LE(HEADER_CRC) !== headerCrc(header, offset)) return undefined;
    return HEADER_BYTES + header.readUInt32LE(NOTE_LENGTH) + header.readUInt32LE(BODY_LENGTH);
  }

  /** Whether the bytes end within the frame at `offset`. */
  isCutShortAt(offset: number): boolean {
    return offset + (this.sizeAt(offset) ?? HEADER_BYTES) > this.end;
  }

  /** The frame at `offset`, if it is whole and sound. */
  frameAt(offset: number): StoredFrame | undefined {
    const size = this.sizeAt(offset);
    if (size === undefined || offset + size > this.end) return undefined;
    const bytes = this.slice(offset, offset + size);
    if (bytes.readUInt32LE(CONTENT_CRC) !== crc32(bytes.subarray(HEADER_BYTES))) return undefined;
    const bodyStart = HEADER_BYTES + bytes.readUInt32LE(NOTE_LENGTH);
    return {
      row: bytes.readUIntLE(ROW, 6),
      rows: bytes.readUInt32LE(ROWS),
      time: bytes.readUIntLE(TIME, 6),
      note: bytes.subarray(HEADER_BYTES, bodyStart),
      body: [bytes.subarray(bodyStart)],
      offset,
      endOffset: offset + size,
    };
  }

  /** The first whole and sound frame at or after `offset`. */
  nextFrame(offset: number): StoredFrame | undefined {
    for (let index = offset - this.start; index >= 0; index = this.bytes.indexOf(this.segment.marker, index + 1)) {
      const frame = this.frameAt(this.start + index);
      if (frame) return frame;
    }
    return undefined;
  }
}
