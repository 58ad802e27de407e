// Kafka's record batch (format 2), written from bytes and read into offsets, with no object for a record.
import type { ByteWriter } from 'keelson';
import { joined } from 'keelson/codec';
import { crc32c, type Fetched, type ProducerId } from './client.js';
import { decompress, type Compressor } from './compression.js';

/** Where the header has its fields. */
const AT = {
  baseOffset: 0,
  length: 8,
  leaderEpoch: 12,
  magic: 16,
  crc: 17,
  attributes: 21,
  lastOffsetDelta: 23,
  firstTime: 27,
  lastTime: 35,
  producerId: 43,
  producerEpoch: 51,
  firstSequence: 53,
  count: 57,
} as const;
export const HEADER_BYTES = 61;
const MAGIC = 2;
const [CODEC_BITS, TRANSACTIONAL, CONTROL] = [0x07, 0x10, 0x20];
/** The most that a record takes besides its key and value: four numbers of five bytes, and three of one. */
const RECORD_OVERHEAD = 23;
const NEWLINE = 0x0a;

/** Texts that lie end to end. */
export interface Texts {
  bytes: Buffer;
  /** One more than there are texts. */
  bounds: Uint32Array;
}

/** A message for each row. An empty key is none. */
export interface Messages {
  values: Texts;
  keys: Texts | undefined;
}

export interface Run {
  messages: Messages;
  rows: Uint32Array;
}

export const lengthOf = (texts: Texts | undefined, row: number) =>
  texts ? texts.bounds[row + 1] - texts.bounds[row] : 0;

export const sizeOf = ({ keys, values }: Messages, row: number) =>
  RECORD_OVERHEAD + lengthOf(keys, row) + lengthOf(values, row);

export interface Stamp {
  producer: ProducerId;
  sequence: number;
  timeMs: number;
}

/** `size` is the sum of the rows' `sizeOf`. The result is lent by `out`. */
export function writeBatch(
  out: ByteWriter,
  runs: readonly Run[],
  size: number,
  stamp: Stamp,
  compressor?: Compressor,
): Buffer {
  out.reserve(HEADER_BYTES + size);
  out.position = HEADER_BYTES;
  let count = 0;
  for (const run of runs) {
    out.position = writeRecords(run, out.bytes, out.position, count);
    count += run.rows.length;
  }
  if (compressor) {
    const packed = compressor.compress(out.bytes.subarray(HEADER_BYTES, out.position));
    out.position = HEADER_BYTES;
    out.append(packed);
  }
  // A loan holds a whole buffer, and there may be a batch for each of many partitions.
  const bytes = 4 * out.position > out.bytes.length ? out.lend() : out.take();
  bytes.writeBigInt64BE(0n, AT.baseOffset);
  bytes.writeInt32BE(bytes.length - AT.leaderEpoch, AT.length);
  bytes.writeInt32BE(-1, AT.leaderEpoch);
  bytes.writeInt8(MAGIC, AT.magic);
  bytes.writeInt16BE(compressor?.id ?? 0, AT.attributes);
  bytes.writeInt32BE(count - 1, AT.lastOffsetDelta);
  bytes.writeBigInt64BE(BigInt(stamp.timeMs), AT.firstTime);
  bytes.writeBigInt64BE(BigInt(stamp.timeMs), AT.lastTime);
  bytes.writeBigInt64BE(stamp.producer.id, AT.producerId);
  bytes.writeInt16BE(stamp.producer.epoch, AT.producerEpoch);
  bytes.writeInt32BE(stamp.sequence, AT.firstSequence);
  bytes.writeInt32BE(count, AT.count);
  bytes.writeUInt32BE(crc32c(bytes.subarray(AT.attributes)), AT.crc);
  return bytes;
}

function writeRecords({ messages: { keys, values }, rows }: Run, out: Buffer, at: number, delta: number): number {
  for (let index = 0; index < rows.length; index++, delta++) {
    const row = rows[index];
    const keyLength = lengthOf(keys, row);
    const valueLength = lengthOf(values, row);
    const numbers = varintBytes(delta) + varintBytes(keyLength) + varintBytes(valueLength);
    at = putVarint(out, at, 3 + numbers + keyLength + valueLength);
    out[at++] = 0; // attributes
    out[at++] = 0; // the time since the first record
    at = putVarint(out, at, delta);
    at = keyLength > 0 ? putText(out, at, keys!, row) : putVarint(out, at, -1);
    at = putText(out, at, values, row);
    out[at++] = 0; // headers
  }
  return at;
}

function putText(out: Buffer, at: number, { bytes, bounds }: Texts, row: number): number {
  const start = bounds[row];
  const length = bounds[row + 1] - start;
  at = putVarint(out, at, length);
  if (length > 32) out.set(new Uint8Array(bytes.buffer, bytes.byteOffset + start, length), at);
  else for (let index = 0; index < length; index++) out[at + index] = bytes[start + index];
  return at + length;
}

const varintBytes = (value: number) => ((39 - Math.clz32(value)) / 7) | 0;

function putVarint(out: Buffer, at: number, value: number): number {
  let zigzag = ((value << 1) ^ (value >> 31)) >>> 0;
  for (; zigzag > 0x7f; zigzag >>>= 7) out[at++] = zigzag | 0x80;
  out[at] = zigzag;
  return at + 1;
}

export interface StoredBatch {
  baseOffset: number;
  nextOffset: number;
  /** With an offset, it names one record for good, also where a log was cut short and written again. */
  leaderEpoch: number;
  /** Absent for the markers of transactions, and for the records of aborted ones. */
  bytes: Buffer | undefined;
}

/** The whole batches of an answer, as far as they are sound. It throws if the first is not. */
export function splitBatches({ bytes, aborted }: Pick<Fetched, 'bytes' | 'aborted'>): StoredBatch[] {
  const batches: StoredBatch[] = [];
  const ahead = aborted.toSorted((a, b) => b.firstOffset - a.firstOffset);
  const aborting = new Set<bigint>();
  for (let at = 0, end; at + AT.leaderEpoch <= bytes.length; at = end) {
    end = at + AT.leaderEpoch + bytes.readUInt32BE(at + AT.length);
    if (end > bytes.length && batches.length > 0) break;
    const batch = bytes.subarray(at, end);
    const fault = faultOf(batch);
    if (fault && batches.length > 0) break;
    if (fault) throw new Error(fault);
    const baseOffset = Number(batch.readBigInt64BE(AT.baseOffset));
    const nextOffset = baseOffset + batch.readInt32BE(AT.lastOffsetDelta) + 1;
    const attributes = batch.readInt16BE(AT.attributes);
    let isHidden = false;
    if (attributes & (TRANSACTIONAL | CONTROL)) {
      while (ahead.length > 0 && ahead.at(-1)!.firstOffset < nextOffset) aborting.add(ahead.pop()!.producerId);
      const producerId = batch.readBigInt64BE(AT.producerId);
      if (attributes & CONTROL) aborting.delete(producerId);
      isHidden = (attributes & CONTROL) !== 0 || aborting.has(producerId);
    }
    const leaderEpoch = batch.readInt32BE(AT.leaderEpoch);
    batches.push({ baseOffset, nextOffset, leaderEpoch, bytes: isHidden ? undefined : batch });
  }
  return batches;
}

function faultOf(batch: Buffer): string | undefined {
  if (batch[AT.magic] < MAGIC) return 'its records are in a format from before Kafka 0.11';
  const isSound = batch.length >= HEADER_BYTES && crc32c(batch.subarray(AT.attributes)) === batch.readUInt32BE(AT.crc);
  return isSound ? undefined : 'its batch is damaged, as its checksum shows';
}

export type Header = [name: Buffer | undefined, value: Buffer | undefined];

/** Messages of one partition. All of `bytes` that is no value is line ends, so it is valid text if the values are. */
export interface Received {
  bytes: Buffer;
  /** The start and the end of each value. */
  spans: Int32Array;
  offsets: Float64Array;
  /** If they were asked for. */
  keys: (Buffer | undefined)[] | undefined;
  headers: Header[][] | undefined;
  /** How many messages had no value, or an empty one, and are left out. */
  empty: number;
}

/** Gathers the messages of batches that follow each other. */
export class MessageReader {
  /** Of the batches so far, decompressed. */
  size = 0;
  private readonly parts: Buffer[] = [];
  private readonly spans: number[] = [];
  private readonly offsets: number[] = [];
  private readonly keys: (Buffer | undefined)[] = [];
  private readonly headers: Header[][] = [];
  private empty = 0;
  private at = 0;

  /** A fetch begins with the whole batch that holds its offset, so the records before `from` are skipped. */
  constructor(
    private readonly from: number,
    private readonly readsMetadata: boolean,
  ) {}

  /** If it throws, nothing of the batch has been added. */
  async add(batch: Buffer): Promise<void> {
    const records = await decompress(batch.readInt16BE(AT.attributes) & CODEC_BITS, batch.subarray(HEADER_BYTES));
    const [{ length }, empty] = [this.offsets, this.empty];
    try {
      this.scan(records, batch.readInt32BE(AT.count), Number(batch.readBigInt64BE(AT.baseOffset)));
    } catch (error) {
      [this.offsets.length, this.keys.length, this.spans.length, this.empty] = [length, length, 2 * length, empty];
      this.headers.length = length;
      throw error;
    }
    this.parts.push(records);
    this.size += records.length;
  }

  /** It may overwrite the batches that were added. */
  finish(): Received {
    const bytes = joined(this.parts);
    const spans = new Int32Array(this.spans);
    for (let index = 0, at = 0; index <= spans.length; at = spans[index + 1], index += 2) {
      const end = index < spans.length ? spans[index] : bytes.length;
      while (at < end) bytes[at++] = NEWLINE;
    }
    const [keys, headers] = this.readsMetadata ? [this.keys, this.headers] : [];
    return { bytes, spans, offsets: new Float64Array(this.offsets), keys, headers, empty: this.empty };
  }

  private scan(records: Buffer, count: number, baseOffset: number): void {
    this.at = 0;
    for (let index = 0, lastOffset = baseOffset - 1; index < count; index++) {
      const length = this.varint(records);
      const end = this.at + length;
      this.at++; // attributes
      while (records[this.at++] > 0x7f); // the time
      const offset = baseOffset + this.varint(records);
      const keyLength = this.varint(records);
      const keyAt = this.at;
      if (keyLength > 0) this.at += keyLength;
      const valueLength = Math.max(this.varint(records), 0);
      const valueAt = this.at;
      if (!(valueAt + valueLength < end && end <= records.length && offset > lastOffset)) {
        throw new Error(`its record ${index + 1} is malformed`);
      }
      this.at = end;
      lastOffset = offset;
      if (offset < this.from) continue;
      if (valueLength === 0) {
        this.empty++;
        continue;
      }
      this.spans.push(this.size + valueAt, this.size + valueAt + valueLength);
      this.offsets.push(offset);
      if (!this.readsMetadata) continue;
      this.keys.push(keyLength < 0 ? undefined : Buffer.from(records.subarray(keyAt, keyAt + keyLength)));
      this.headers.push(this.headersIn(records, valueAt + valueLength, end));
    }
  }

  private headersIn(records: Buffer, start: number, end: number): Header[] {
    const headers: Header[] = [];
    const next = () => {
      const length = this.varint(records);
      return length < 0 ? undefined : Buffer.from(records.subarray(this.at, Math.min((this.at += length), end)));
    };
    this.at = start;
    for (let left = this.varint(records); left > 0 && this.at < end; left--) headers.push([next(), next()]);
    this.at = end;
    return headers;
  }

  private varint(bytes: Buffer): number {
    let zigzag = 0;
    for (let shift = 0, byte = 0x80; byte > 0x7f; shift += 7) {
      byte = bytes[this.at++];
      zigzag |= (byte & 0x7f) << shift;
    }
    return (zigzag >>> 1) ^ -(zigzag & 1);
  }
}
