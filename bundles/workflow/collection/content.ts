import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readSync } from 'node:fs';
import { open, rm, type FileHandle } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { crc32, createGunzip } from 'node:zlib';
import { codeOf, messageOf, type Context } from 'keelson';
import { ZstdError, zstdDecompressed } from 'keelson/codec';
import { makeFolder } from 'keelson/files';
import { digestOf } from '../format-settings.js';
import type { Visit } from '../places/place.js';
import type { CollectionSettings } from './settings.js';

const CHUNK_BYTES = 2 ** 20;
const GZIP_MAGIC = 0x1f8b;
const MAX_COMPLAINT_LENGTH = 500;
const MULTIPART_WARNING = /^.*warning: this is a multipart archive.*$/gm;

/** The file itself is at fault, so trying again cannot help. */
export class BadFile extends Error {
  constructor(
    message: string,
    /** What may hold the text of records, and so belongs in the reason file alone. */
    readonly detail?: string,
  ) {
    super(message);
  }
}

/** The first bytes of a file. */
export interface Prefix {
  size: number;
  crc: number;
}

const NO_BYTES: Prefix = { size: 0, crc: 0 };
/** Small enough to stay in the processor's cache. */
const checksumBuffer = Buffer.allocUnsafeSlow(2 ** 17);

/** The bytes of a collected file, which can be read more than once whatever becomes of its name. */
export class Content {
  private constructor(
    private readonly handle: FileHandle,
    readonly size: number,
  ) {}

  static async open(path: string): Promise<Content> {
    const handle = await open(path, 'r');
    return new Content(handle, (await handle.stat()).size);
  }

  /** What `write` puts into a scratch file, which takes no room once it is closed. */
  static async scratch(folder: string, write: (path: string) => Promise<void>): Promise<Content> {
    const path = join(folder, 'scratch');
    await makeFolder(folder);
    await rm(path, { force: true });
    try {
      await write(path);
      return await Content.open(path);
    } finally {
      await rm(path, { force: true });
    }
  }

  /** Each chunk is read while the one before it is in use. */
  async *chunks(from = 0): AsyncGenerator<Buffer> {
    let next = this.read(from);
    for (let offset = from, chunk; (chunk = upToLineEnd(await next)).length > 0;) {
      (next = this.read((offset += chunk.length))).catch(() => {});
      yield chunk;
    }
  }

  async read(offset: number, most = CHUNK_BYTES): Promise<Buffer> {
    const bytes = Buffer.allocUnsafeSlow(Math.max(0, Math.min(most, this.size - offset)));
    return bytes.length === 0
      ? bytes
      : bytes.subarray(0, (await this.handle.read(bytes, 0, bytes.length, offset)).bytesRead);
  }

  /** Takes a prefix up to `size`, over bytes that were just decoded and so need no wait for the disk. */
  extend({ size: at, crc }: Prefix = NO_BYTES, size: number): Prefix {
    for (let read = 1; at < size && read > 0; at += read) {
      read = readSync(this.handle.fd, checksumBuffer, 0, Math.min(checksumBuffer.length, size - at), at);
      if (read > 0) crc = crc32(checksumBuffer.subarray(0, read), crc);
    }
    return { size: at, crc };
  }

  async hasPrefix(prefix: Prefix): Promise<boolean> {
    if (this.size < prefix.size) return false;
    let crc = 0;
    for await (const chunk of this.upTo(prefix.size).chunks()) crc = crc32(chunk, crc);
    return crc === prefix.crc;
  }

  /** Its start alone, which need not be closed. */
  upTo(size: number): Content {
    return new Content(this.handle, size);
  }

  close(): Promise<void> {
    return this.handle.close();
  }
}

/** A decoder has to copy a chunk that begins in the middle of a record. Most records end with a line. */
function upToLineEnd(chunk: Buffer): Buffer {
  const end = chunk.lastIndexOf(0x0a) + 1;
  return end > CHUNK_BYTES / 2 ? chunk.subarray(0, end) : chunk;
}

/** A file as it is stored. One from a server is downloaded, and may be cut short if it has changed. */
export async function fetched(visit: Visit, name: string, scratchFolder: string): Promise<Content> {
  const path = visit.place.pathOf(name);
  if (visit.place.isLocal) return Content.open(path);
  const files = await visit.files();
  return Content.scratch(scratchFolder, (local) => files.download(path, local));
}

/** Unpacks all of a file first, so that a corrupt one delivers no record. It takes over `packed`. */
export async function decompressed(packed: Content, ctx: Context<CollectionSettings>, signal: AbortSignal) {
  const { compression, 'decompressed.max': most, 'lzo.command': command } = ctx.config;
  if (compression === 'none') return packed;
  const chunks = compression === 'lzo' ? filtered(packed, command, ctx.home, signal) : UNPACKERS[compression](packed);
  async function* limited() {
    let size = 0;
    for await (const chunk of chunks) {
      if ((size += chunk.length) > most) throw new BadFile(`it unpacks to more than ${most} bytes (decompressed.max)`);
      yield chunk;
    }
  }
  const write = async (path: string) =>
    pipeline(limited, (await open(path, 'wx')).createWriteStream({ highWaterMark: CHUNK_BYTES }), { signal });
  return Content.scratch(ctx.dataFolder, write).finally(() => packed.close());
}

const UNPACKERS = { gzip: gunzipped, zstd: fromZstd };

async function* fromZstd(packed: Content): AsyncGenerator<Buffer> {
  try {
    yield* zstdDecompressed(packed.chunks());
  } catch (error) {
    throw error instanceof ZstdError ? new BadFile(error.message) : error;
  }
}

async function* gunzipped(packed: Content): AsyncGenerator<Buffer> {
  const start = await packed.read(0, 2);
  if (start.length < 2 || start.readUInt16BE() !== GZIP_MAGIC) throw new BadFile('it is not compressed with gzip');
  const gunzip = createGunzip({ chunkSize: CHUNK_BYTES });
  pipeline(packed.chunks(), gunzip).catch(() => {}); // The loop below gets the same error.
  try {
    yield* gunzip as AsyncIterable<Buffer>;
  } catch (error) {
    throw codeOf(error)?.startsWith('Z_') ? new BadFile(`its gzip data is corrupt: ${messageOf(error)}`) : error;
  }
  // zlib takes a zero after a member for padding, and passes over all that follows.
  for await (const rest of packed.chunks(gunzip.bytesWritten)) {
    if (rest.some((byte) => byte !== 0))
      throw new BadFile(`its gzip data is corrupt after byte ${gunzip.bytesWritten}`);
  }
}

async function* filtered(packed: Content, command: string, cwd: string, signal: AbortSignal): AsyncGenerator<Buffer> {
  const [program, ...words] = wordsOf(command);
  const isLzop = basename(program) === 'lzop';
  // Its exit code is the same for a file of several parts as for one whose end it passed over. Only its words differ.
  const args = isLzop ? words.flatMap(withoutQuiet) : words;
  if (packed.size === 0) throw new BadFile('it is empty, so it is not compressed');
  const child = spawn(program, args, { cwd, signal, killSignal: 'SIGKILL' });
  const ended = once(child, 'close') as Promise<[number | null, string | null]>;
  ended.catch(() => {});
  let complaint = '';
  child.stderr
    .setEncoding('utf8')
    .on('data', (text: string) => (complaint = (complaint + text).slice(0, MAX_COMPLAINT_LENGTH)));
  const source = Readable.from(packed.chunks(), { highWaterMark: 1 });
  // A command that gives up closes its input, and its exit code says why.
  const fed = pipeline(source, child.stdin).catch((error: unknown) => error);
  try {
    yield* child.stdout as AsyncIterable<Buffer>;
    const [code, killedBy] = await ended.catch((error: unknown) => {
      throw new Error(`lzo.command cannot be run: ${messageOf(error)}`);
    });
    if (killedBy) throw new Error(`${program} was ended by ${killedBy}`);
    const said = complaint.replace(MULTIPART_WARNING, '').trim().replace(/\s+/g, ' ');
    const isMultipart = isLzop && code === 2 && complaint !== '' && said === '';
    if (code !== 0 && !isMultipart) {
      // Another program might quote what it has read.
      if (!isLzop) throw new BadFile(`${program} failed with exit code ${code}`, said);
      throw new BadFile(`${program} failed: ${said || `exit code ${code}`}`);
    }
    const failure = await fed;
    if (failure) throw new BadFile(`${program} did not read all of it: ${messageOf(failure)}`);
  } finally {
    child.kill('SIGKILL');
  }
}

function withoutQuiet(word: string): string[] {
  if (/^(-q+|--quiet|--silent)$/.test(word)) return [];
  return [/^-[a-z]+$/.test(word) ? word.replaceAll('q', '') : word];
}

function wordsOf(command: string): string[] {
  const words = command.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  return words.map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, '$1$2'));
}

// Whether a file that has another name, size or time is still the same one. Reading all of each file a second time
// would cost too much, so a few stretches of it stand for the whole.

export interface Samples {
  /** Of the content that they were spread over. */
  size: number;
  digest: string;
}

const SAMPLE_BYTES = 4096;
const SAMPLE_COUNT = 16;

/** Of the first `size` bytes, from their very start to their very end. */
export async function samplesOf(content: Content, size = content.size): Promise<Samples> {
  const offsetOf = (index: number) => Math.floor((index * (size - SAMPLE_BYTES)) / (SAMPLE_COUNT - 1));
  const reads =
    size <= SAMPLE_COUNT * SAMPLE_BYTES
      ? [content.read(0, size)]
      : Array.from({ length: SAMPLE_COUNT }, (_, index) => content.read(offsetOf(index), SAMPLE_BYTES));
  return { size, digest: digestOf(Buffer.concat(await Promise.all(reads))) };
}

/** True of a file that was only touched, or has grown. */
export async function startsWith(content: Content, earlier: Samples | undefined): Promise<boolean> {
  return earlier !== undefined && (await samplesOf(content, earlier.size)).digest === earlier.digest;
}
