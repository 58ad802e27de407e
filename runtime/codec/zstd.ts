// Zstandard (RFC 8878), which Node 20 lacks. Neither library looks at checksums, so the frames are handled here.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { messageOf } from '../common/errors.js';

const MAGIC = 0xfd2f_b528;
/** With any last four bits. */
const SKIPPABLE_MAGIC = 0x184d_2a50;
const [HAS_CHECKSUM, IS_SINGLE_SEGMENT] = [0x04, 0x20];
const REPEATED_BYTE_BLOCK = 1;
const MAX_BLOCK_BYTES = 2 ** 17;
/**
 * As far as the decoder can look back. Only `zstd --long` and levels above 20 need more.
 * @limit Formats | The window of zstd data that is read | {bytes} | The data is refused.
 */
const MAX_WINDOW_BYTES = 2 ** 25;
/** On records it packs as well as the usual 3, in half the time. */
const LEVEL = 1;
const TURN_MS = 10;

/** Bytes that are not whole, sound zstd frames. */
export class ZstdError extends Error {
  override name = 'ZstdError';
}

let hashes: ReturnType<typeof loadHashes> | undefined;
let compressor: ReturnType<typeof zstdCompressor> | undefined;

async function loadHashes() {
  return (await import('xxhash-wasm')).default();
}

/** Loads the library, and gives what makes one frame of some bytes. Frames that are joined are a valid stream. */
export function zstdCompressor(): Promise<(bytes: Uint8Array) => Buffer> {
  return (compressor ??= (async () => {
    const [{ init, compress }, hashing] = await Promise.all([import('@bokuweb/zstd-wasm'), (hashes ??= loadHashes())]);
    await init();
    return (bytes: Uint8Array) => {
      const unchecked = compress(bytes, LEVEL);
      const frame = Buffer.concat([unchecked], unchecked.length + 4);
      frame[4] |= HAS_CHECKSUM;
      frame.writeUInt32LE(lowBits(hashing.h64Raw(bytes)), unchecked.length);
      return frame;
    };
  })());
}

/** What the frames of a stream hold, in pieces of 128 KiB at most. Throws a `ZstdError`. */
export async function* zstdDecompressed(chunks: AsyncIterable<Buffer> | Iterable<Buffer>): AsyncGenerator<Buffer> {
  const input = new Input(chunks);
  try {
    do {
      const start = input.offset;
      const magic = (await input.has(4)) ? (await input.take(4)).readUInt32LE() : undefined;
      if (magic === MAGIC) yield* frameContent(input);
      else if (magic !== undefined && magic >>> 4 === SKIPPABLE_MAGIC >>> 4) await skipFrame(input);
      else throw start === 0 ? new ZstdError('it is not compressed with zstd') : corrupt(`no frame at byte ${start}`);
    } while (await input.has(1));
  } finally {
    await input.close();
  }
}

async function* frameContent(input: Input): AsyncGenerator<Buffer> {
  const [{ Decompress }, hashing] = await Promise.all([import('fzstd'), (hashes ??= loadHashes())]);
  const { header, checksumBytes, size } = await frameHeader(input);
  const pieces: Uint8Array[] = [];
  const decoder = new Decompress((piece) => void pieces.push(piece));
  const hash = hashing.create64();
  let length = 0;
  let turnEnds = performance.now() + TURN_MS;
  for (let lead = [header], isLast = false; !isLast; lead = []) {
    const blockHeader = await input.take(3);
    const bits = blockHeader.readUIntLE(0, 3);
    isLast = (bits & 1) === 1;
    if (bits >> 3 > MAX_BLOCK_BYTES) throw corrupt(`a block before byte ${input.offset} is too large`);
    const stored = ((bits >> 1) & 3) === REPEATED_BYTE_BLOCK ? 1 : bits >> 3;
    const block = await input.take(stored + (isLast ? checksumBytes : 0));
    try {
      decoder.push(Buffer.concat([...lead, blockHeader, block]), isLast);
    } catch (error) {
      throw corrupt(`${messageOf(error)} before byte ${input.offset}`);
    }
    for (const piece of pieces.splice(0)) {
      hash.update(piece);
      length += piece.length;
      yield Buffer.from(piece.buffer, piece.byteOffset, piece.length);
    }
    if (isLast && checksumBytes > 0 && block.readUInt32LE(stored) !== lowBits(hash.digest())) {
      throw corrupt(`the checksum before byte ${input.offset} is wrong`);
    }
    if (performance.now() > turnEnds) turnEnds = await nextTurn().then(() => performance.now() + TURN_MS);
  }
  if (length !== (size ?? length)) throw corrupt(`a frame holds ${length} of its ${size} bytes`);
}

/** Reads on from the magic number. */
async function frameHeader(input: Input) {
  const [flags] = await input.take(1);
  const windowBytes = flags & IS_SINGLE_SEGMENT ? 0 : 1;
  const dictionaryBytes = [0, 1, 2, 4][flags & 3];
  const sizeBytes = [1 - windowBytes, 2, 4, 8][flags >> 6];
  const fields = await input.take(windowBytes + dictionaryBytes + sizeBytes);
  if (fields.subarray(windowBytes, windowBytes + dictionaryBytes).some(Boolean)) {
    throw new ZstdError('it was compressed with a zstd dictionary, which is not supported');
  }
  const stated = fields.subarray(windowBytes + dictionaryBytes).reduceRight((sum, byte) => 256 * sum + byte, 0);
  const size = sizeBytes === 0 ? undefined : stated + (sizeBytes === 2 ? 256 : 0);
  const window = windowBytes === 0 ? size! : 2 ** (10 + (fields[0] >> 3)) * (1 + (fields[0] & 7) / 8);
  if (window > MAX_WINDOW_BYTES) {
    throw new ZstdError('its zstd window is larger than 32 MiB; compress it without --long and --ultra');
  }
  const header = Buffer.concat([Buffer.alloc(4), Buffer.of(flags), fields]);
  header.writeUInt32LE(MAGIC);
  return { header, size, checksumBytes: flags & HAS_CHECKSUM ? 4 : 0 };
}

async function skipFrame(input: Input): Promise<void> {
  for (let left = (await input.take(4)).readUInt32LE(); left > 0; left -= MAX_BLOCK_BYTES) {
    await input.take(Math.min(left, MAX_BLOCK_BYTES));
  }
}

const lowBits = (hash: bigint) => Number(BigInt.asUintN(32, hash));
const corrupt = (cause: string) => new ZstdError(`its zstd data is corrupt: ${cause}`);

/** Chunks, cut anew. */
class Input {
  offset = 0;
  private held: Buffer = Buffer.alloc(0);
  private readonly chunks: AsyncIterator<Buffer> | Iterator<Buffer>;

  constructor(chunks: AsyncIterable<Buffer> | Iterable<Buffer>) {
    this.chunks = Symbol.asyncIterator in chunks ? chunks[Symbol.asyncIterator]() : chunks[Symbol.iterator]();
  }

  async has(count: number): Promise<boolean> {
    while (this.held.length < count) {
      const next = await this.chunks.next();
      if (next.done) return false;
      this.held = Buffer.concat([this.held, next.value]);
    }
    return true;
  }

  async take(count: number): Promise<Buffer> {
    if (!(await this.has(count))) throw corrupt('it ends in the middle of a frame');
    const taken = this.held.subarray(0, count);
    this.held = this.held.subarray(count);
    this.offset += count;
    return taken;
  }

  async close(): Promise<void> {
    await this.chunks.return?.();
  }
}
