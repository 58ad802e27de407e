// Kafka's four codecs. Each refuses a batch that would unpack to more than the limit, before it has taken the memory.
import { gunzipSync, gzipSync } from 'node:zlib';
import { codeOf, messageOf } from 'keelson';
import { zstdCompressor, zstdDecompressed } from 'keelson/codec';
import { lz4, snappy } from './client.js';

/** @limit Kafka | A batch that is read, once unpacked | {bytes} | It becomes a dead letter, as `raw`. */
export const MAX_UNPACKED_BYTES = 64 * 2 ** 20;
/** By their number in a batch's attributes. */
const CODECS = ['none', 'gzip', 'snappy', 'lz4', 'zstd'] as const;
/** Java writes snappy as this, two version numbers, and blocks that each follow their length. */
const XERIAL = Buffer.from('\x82SNAPPY\0', 'latin1');
const XERIAL_HEADER_BYTES = 16;

export interface Compressor {
  id: number;
  compress(this: void, bytes: Buffer): Buffer;
}

export async function compressorFor(name: (typeof CODECS)[number]): Promise<Compressor | undefined> {
  const id = CODECS.indexOf(name);
  if (name === 'none') return undefined;
  if (name === 'gzip') return { id, compress: (bytes) => gzipSync(bytes, { level: 1 }) };
  return { id, compress: name === 'zstd' ? await zstdCompressor() : { lz4, snappy }[name].compressSync };
}

const DECOMPRESSORS: Record<(typeof CODECS)[number], (bytes: Buffer) => Buffer | Promise<Buffer>> = {
  none: (bytes) => bytes,
  gzip: (bytes) => gunzipSync(bytes, { maxOutputLength: MAX_UNPACKED_BYTES, chunkSize: 256 * 1024 }),
  snappy(bytes) {
    const blocks = bytes.subarray(0, XERIAL.length).equals(XERIAL) ? xerialBlocks(bytes) : [bytes];
    allow(blocks.reduce((size, block) => size + snappySize(block), 0));
    return Buffer.concat(blocks.map((block) => snappy.decompressSync(block)));
  },
  lz4(bytes) {
    allow(mostOfLz4(bytes));
    return lz4.decompressSync(bytes);
  },
  async zstd(bytes) {
    const blocks: Buffer[] = [];
    let size = 0;
    for await (const block of zstdDecompressed([bytes])) {
      allow((size += block.length));
      blocks.push(block);
    }
    return Buffer.concat(blocks, size);
  },
};

export async function decompress(id: number, bytes: Buffer): Promise<Buffer> {
  const name = CODECS.at(id);
  if (!name) throw new Error(`its compression, number ${id}, is unknown`);
  try {
    return await DECOMPRESSORS[name](bytes);
  } catch (error) {
    const isTooLarge = error instanceof TooLarge || codeOf(error) === 'ERR_BUFFER_TOO_LARGE';
    const reason = isTooLarge ? 'it unpacks to more than 64 MiB' : `it is not valid ${name}: ${messageOf(error)}`;
    throw new Error(reason, { cause: error });
  }
}

class TooLarge extends Error {}

function allow(size: number): void {
  if (size > MAX_UNPACKED_BYTES) throw new TooLarge();
}

function xerialBlocks(bytes: Buffer): Buffer[] {
  const blocks: Buffer[] = [];
  for (let at = XERIAL_HEADER_BYTES, end; at < bytes.length; at = end) {
    end = at + 4 + bytes.readUInt32BE(at);
    blocks.push(bytes.subarray(at + 4, end));
  }
  return blocks;
}

/** A block begins with its unpacked size. */
function snappySize(block: Buffer): number {
  let size = 0;
  for (let at = 0, byte = 0x80; byte > 0x7f && at < 5; at++) size += ((byte = block.readUInt8(at)) & 0x7f) * 128 ** at;
  return size;
}

/** A frame need not state its size, but it does that of its largest block, and no byte stands for more than 255. */
function mostOfLz4(frame: Buffer): number {
  const [flags, largestBlock] = [frame.readUInt8(4), 2 ** (8 + 2 * ((frame.readUInt8(5) >> 4) & 7))];
  const [blockChecksum, contentSize, dictionary] = [flags & 0x10 ? 4 : 0, flags & 0x08 ? 8 : 0, flags & 0x01 ? 4 : 0];
  let most = 0;
  for (let at = 7 + contentSize + dictionary, size; (size = frame.readUInt32LE(at) & 0x7fffffff) > 0;) {
    most += Math.min(largestBlock, 255 * size);
    at += 4 + size + blockChecksum;
  }
  return most;
}
