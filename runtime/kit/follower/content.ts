import { constants, statSync, type BigIntStats } from 'node:fs';
import { open, type FileHandle } from 'node:fs/promises';
import { Readable, pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { readAt, unlessMissing } from '../../storage/files.js';

const INFLATE_BYTES = 64 * 1024;

/** What the system says of a file. Times are milliseconds since 1970. */
export interface FileFacts {
  /** Stays through a rename. Where births are recorded, a reused inode has another. */
  identity: string;
  /** Changes with each write. */
  stamp: string;
  size: number;
  modified: number;
  /** No later than `modified`. */
  born: number;
  deleted: boolean;
}

let birthsAreKnown: boolean | undefined;

export function factsOf(stats: BigIntStats): FileFacts {
  // Where the system call for births is missing or forbidden, Node reports the time of the last change instead.
  birthsAreKnown ??= ['/', process.execPath].some((path) => {
    const { birthtimeMs, ctimeMs } = statSync(path);
    return birthtimeMs !== ctimeMs;
  });
  const birth = birthsAreKnown ? stats.birthtimeNs : 0n;
  const modified = Number(stats.mtimeNs) / 1e6;
  return {
    identity: `${stats.dev}:${stats.ino}:${birth}`,
    stamp: `${stats.size}:${stats.mtimeNs}`,
    size: Number(stats.size),
    modified,
    born: birth > 0n ? Math.min(Number(birth) / 1e6, modified) : modified,
    deleted: stats.nlink === 0n,
  };
}

/** Device numbers can change when a machine restarts. */
export function sameButForDevice(identity: string, other: string): boolean {
  const withoutDevice = (text: string) => text.slice(text.indexOf(':'));
  return withoutDevice(identity) === withoutDevice(other);
}

export function isGzip(path: string): boolean {
  return /\.gz$/i.test(path);
}

/** An open file. */
export class Content {
  protected constructor(protected readonly handle: FileHandle) {}

  /** Nothing if the path no longer leads to the file of that identity. */
  static async open(path: string, identity: string): Promise<Content | undefined> {
    // A pipe that has taken the file's place must not block the opening.
    const handle = await unlessMissing(open(path, constants.O_RDONLY | (constants.O_NONBLOCK ?? 0)));
    if (!handle) return undefined;
    const content = isGzip(path) ? new InflatedContent(handle) : new Content(handle);
    let isSame = false;
    try {
      isSame = (await content.facts()).identity === identity;
    } finally {
      if (!isSame) await content.close();
    }
    return isSame ? content : undefined;
  }

  async facts(): Promise<FileFacts> {
    return factsOf(await this.handle.stat({ bigint: true }));
  }

  /** Whether the content is this long, as far as that shows without reading it all. */
  async hasLength(length: number): Promise<boolean> {
    return (await this.facts()).size === length;
  }

  /** The result is shorter only where the content ends. */
  read(position: number, length: number): Promise<Buffer> {
    return readAt(this.handle, position, length);
  }

  close(): Promise<void> {
    return this.handle.close();
  }
}

/** A gzip file, read as the text that it holds. To go back further than the last read means to start over. */
class InflatedContent extends Content {
  private chunks: AsyncIterator<Buffer> | undefined;
  private window: Buffer = Buffer.alloc(0);
  private windowStart = 0;

  override async hasLength(length: number): Promise<boolean> {
    const trailer = await super.read(Math.max((await this.facts()).size - 4, 0), 4);
    return trailer.length === 4 && trailer.readUInt32LE() === length % 2 ** 32;
  }

  override async read(position: number, length: number): Promise<Buffer> {
    if (!this.chunks || position < this.windowStart) {
      await this.chunks?.return?.();
      const inflated = pipeline(Readable.from(this.packed()), createGunzip({ chunkSize: INFLATE_BYTES }), () => {});
      [this.chunks, this.window, this.windowStart] = [inflated[Symbol.asyncIterator](), Buffer.alloc(0), 0];
    }
    let parts = [this.window];
    for (let end = this.windowStart + this.window.length; end < position + length;) {
      const next: IteratorResult<Buffer> = await this.chunks.next();
      if (next.done) break;
      if (end <= position) [parts, this.windowStart] = [[], end];
      parts.push(next.value);
      end += next.value.length;
    }
    const all = Buffer.concat(parts);
    const skipped = Math.min(position - this.windowStart, all.length);
    [this.window, this.windowStart] = [all.subarray(skipped), this.windowStart + skipped];
    return this.window.subarray(0, length);
  }

  override async close(): Promise<void> {
    await this.chunks?.return?.();
    await super.close();
  }

  private async *packed(): AsyncGenerator<Buffer> {
    for (let position = 0, bytes; (bytes = await super.read(position, INFLATE_BYTES)).length > 0;) {
      position += bytes.length;
      yield bytes;
    }
  }
}
