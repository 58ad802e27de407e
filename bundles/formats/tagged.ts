// A tagged file is a series of blocks, each whole in itself, so that files can be joined or cut between blocks.
//
//   "KTAG", version u8, compression u8, payload length u32, CRC-32 u32 of the ten bytes before it and the payload
//
// Numbers are little-endian. The payload is a batch as the journal stores it, plain or deflated.
import { crc32, deflateRawSync, inflateRawSync } from 'node:zlib';
import { Batch, ByteWriter, StreamDecoder, messageOf, toText, type Encoder, type Scanner } from 'keelson';
import type { RejectRow, Scan } from 'keelson/codec';
import { decodeBatch, encodeBatch, type Cell } from 'keelson/records';
import type { Codec } from './codec.js';
import { throwRejection } from './rows.js';
import { TYPE_FIELD, maxValuesOf, tooManyValues, type TaggedSettings } from './settings.js';

const MAGIC = Buffer.from('KTAG');
const VERSION = 1;
const [PLAIN, DEFLATED] = [0, 1];
const [VERSION_AT, COMPRESSION_AT, LENGTH_AT, CRC_AT] = [4, 5, 6, 10];
export const HEADER_BYTES = 14;
const MAX_BLOCK_ROWS = 8192;
const USUAL_BLOCK_BYTES = 2 ** 20;

export function loadTagged(settings: TaggedSettings): Codec {
  return {
    decoder: (options) => new StreamDecoder(new TaggedScanner(settings), settings, options),
    encoder: () => new TaggedEncoder(settings),
  };
}

/** Of the block that starts with this header, and with the header. */
export function blockLength(header: Buffer): number {
  return HEADER_BYTES + header.readUInt32LE(LENGTH_AT);
}

/** For each row, why its type is not wanted. */
function typeObjections(batch: Batch, { 'tagged.types': types }: TaggedSettings): Cell[] {
  if (!types) return [];
  const typed = batch.fill(TYPE_FIELD, 'none').column(TYPE_FIELD)!;
  const objections = typed.map((cell) =>
    types.includes(toText(cell ?? null)) ? undefined : "a record's udrType is not among tagged.types",
  );
  return objections.countPresent() > 0 ? objections.cells() : [];
}

class TaggedScanner implements Scanner {
  readonly binary = true;

  constructor(private readonly settings: TaggedSettings) {}

  begin(): void {}

  scan(scan: Scan): Batch {
    const { bytes } = scan;
    try {
      const end = this.blockEnd(bytes);
      if (end > bytes.length) {
        if (scan.isLast && bytes.length > 0) throw new Error('the file ends in the middle of a block');
        return Batch.blank(0);
      }
      const batch = this.readBlock(bytes.subarray(0, end));
      for (let row = 0; row < batch.length; row++) scan.addRow(0, 0);
      scan.position = end;
      scan.hasMore = true;
      return batch;
    } catch (error) {
      // A block is taken whole or not at all, or its first records would be in the remainder too.
      scan.fail(messageOf(error), 0);
      return Batch.blank(1);
    }
  }

  /** Infinity until the header is there. */
  private blockEnd(bytes: Buffer): number {
    if (bytes.length < MAGIC.length) return Infinity;
    if (bytes.readUInt16BE(0) === 0x1f8b) throw new Error('the file is compressed with gzip; set compression = gzip');
    if (!MAGIC.equals(bytes.subarray(0, MAGIC.length))) {
      throw new Error("no block of Keelson's tagged format starts here (MediationZone's own files cannot be read)");
    }
    if (bytes.length < HEADER_BYTES) return Infinity;
    if (bytes[VERSION_AT] !== VERSION) {
      throw new Error(`the block has version ${bytes[VERSION_AT]}, and this release reads ${VERSION}`);
    }
    const end = blockLength(bytes);
    if (end > this.settings['record.max']) throw new Error(`the block claims ${end} bytes, which is above record.max`);
    return end;
  }

  private readBlock(block: Buffer): Batch {
    const payload = block.subarray(HEADER_BYTES);
    if (checksum(block, payload) !== block.readUInt32LE(CRC_AT))
      throw new Error('the block is damaged: its checksum is wrong');
    // A map's length counts its keys too.
    const limit = maxValuesOf(this.settings);
    let values = 0;
    const batch = decodeBatch(block[COMPRESSION_AT] === DEFLATED ? this.inflated(payload) : payload, (count) => {
      if ((values += count) > 2 * limit) throw new Error(`the block is too large: ${tooManyValues(limit)}`);
    });
    if (batch.length > MAX_BLOCK_ROWS) throw new Error(`the block has more than ${MAX_BLOCK_ROWS} records`);
    const objection = typeObjections(batch, this.settings).find((cell) => cell !== undefined);
    if (objection !== undefined) throw new Error(toText(objection));
    return batch;
  }

  private inflated(payload: Buffer): Buffer {
    try {
      return inflateRawSync(payload, { maxOutputLength: this.settings['record.max'] });
    } catch (error) {
      throw error instanceof RangeError ? new Error('the block inflates to more than record.max') : error;
    }
  }
}

class TaggedEncoder implements Encoder {
  constructor(private readonly settings: TaggedSettings) {}

  encode(batch: Batch, out: ByteWriter, rowEnds?: Uint32Array, reject: RejectRow = throwRejection): void {
    const objections = typeObjections(batch, this.settings);
    const content = batch.withOrigin(undefined);
    const limit = this.settings['record.max'] - HEADER_BYTES;
    const write = (start: number, end: number): void => {
      const objection = objections.slice(start, end).find((cell) => cell !== undefined);
      const fits = objection === undefined && end - start <= MAX_BLOCK_ROWS;
      const parts = fits ? encodeBatch(content.slice(start, end), { lend: true }) : [];
      const payload = parts.length === 1 ? parts[0] : Buffer.concat(parts);
      if (end - start > 1 && (!fits || payload.length > Math.min(USUAL_BLOCK_BYTES, limit))) {
        const middle = (start + end) >> 1;
        for (const part of parts) ByteWriter.giveBack(part);
        write(start, middle);
        return write(middle, end);
      }
      if (fits && payload.length <= limit) this.writeBlock(payload, out);
      else reject(start, new Error(toText(objection ?? 'the record is larger than record.max')));
      rowEnds?.fill(out.position, start, end);
      for (const part of parts) ByteWriter.giveBack(part);
    };
    if (batch.length > 0) write(0, batch.length);
  }

  private writeBlock(plain: Buffer, out: ByteWriter): void {
    const deflated = this.settings['tagged.compress'] ? deflateRawSync(plain, { level: 1 }) : plain;
    const payload = deflated.length < plain.length ? deflated : plain;
    const start = out.position;
    out.append(MAGIC);
    out.byte(VERSION);
    out.byte(payload === plain ? PLAIN : DEFLATED);
    out.uint32(payload.length);
    out.uint32(checksum(out.bytes.subarray(start), payload));
    out.append(payload);
  }
}

function checksum(header: Buffer, payload: Buffer): number {
  return crc32(payload, crc32(header.subarray(0, CRC_AT)));
}
