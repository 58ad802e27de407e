import { constants, statSync, type BigIntStats } from 'node:fs';
import { open, type FileHandle } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { crc32 } from 'node:zlib';
import { readAt, unlessMissing } from '../storage/files.js';
import { isGzip, isPacked, unpacked } from './archives.js';

const BLOCK_BYTES = 64 * 1024;
const ZEROS = Buffer.alloc(BLOCK_BYTES);
export const PROBE_BYTES = 1024;
/** Fewer bytes than these may be a heading that every file has. */
export const TELLING_BYTES = 256;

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

/** An open file. */
export class Content {
  protected constructor(
    protected readonly handle: FileHandle,
    protected readonly path: string,
  ) {}

  /** Nothing if the path no longer leads to the file of that identity. */
  static async open(path: string, identity: string): Promise<Content | undefined> {
    // A pipe that has taken the file's place must not block the opening.
    const handle = await unlessMissing(open(path, constants.O_RDONLY | (constants.O_NONBLOCK ?? 0)));
    if (!handle) return undefined;
    const content = new (isPacked(path) ? UnpackedContent : Content)(handle, path);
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

  /** Where the text ends, from `floor` up to `size`. The NULs after it are room that its writer has yet to fill. */
  async textEnd(floor: number, size: number, unit: number): Promise<number> {
    const whole = (end: number) => Math.min(Math.ceil(end / unit) * unit, size);
    for (let end = size, length = 256; end > floor; end -= length, length = BLOCK_BYTES) {
      const start = Math.max(end - length, floor);
      const bytes = await this.read(start, end - start);
      if (!bytes.equals(ZEROS.subarray(0, bytes.length))) return whole(start + bytes.findLastIndex(Boolean) + 1);
    }
    return whole(floor);
  }

  async hasLength(length: number): Promise<boolean> {
    return (await this.read(Math.max(length - 1, 0), 2)).length === Math.min(length, 1);
  }

  /** The result is shorter only where the content ends. */
  read(position: number, length: number): Promise<Buffer> {
    return readAt(this.handle, position, length);
  }

  close(): Promise<void> {
    return this.handle.close();
  }
}

/** An archive, read as the text that it holds. To go back further than the last read means to start over. */
class UnpackedContent extends Content {
  private chunks: AsyncIterator<Buffer> | undefined;
  private window: Buffer = Buffer.alloc(0);
  private windowStart = 0;

  /** Gzip tells without being unpacked. */
  override async hasLength(length: number): Promise<boolean> {
    if (!isGzip(this.path)) return super.hasLength(length);
    const trailer = await super.read(Math.max((await this.facts()).size - 4, 0), 4);
    return trailer.length === 4 && trailer.readUInt32LE() === length % 2 ** 32;
  }

  override async read(position: number, length: number): Promise<Buffer> {
    if (!this.chunks || position < this.windowStart) {
      await this.chunks?.return?.();
      [this.chunks, this.window, this.windowStart] = [
        unpacked(this.path, Readable.from(this.packed())),
        Buffer.alloc(0),
        0,
      ];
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
    for (let position = 0, bytes; (bytes = await super.read(position, BLOCK_BYTES)).length > 0;) {
      position += bytes.length;
      yield bytes;
    }
  }
}

/** A checksum of the `PROBE_BYTES` before an offset, or of all before it. No text of a log is kept on disk. */
export type Probe = [end: number, checksum: number];

/** What a file is known to hold. It grows with the file, so a short file need not wait and equal openings differ. */
export interface Fingerprint {
  firstLine: Probe;
  head: Probe;
  /** The furthest that the file has been seen to reach. */
  seen: Probe;
}

/** `bytes` lie at `offset` in the file, and must cover the probe. */
export function probeIn(bytes: Buffer, offset: number, end = offset + bytes.length): Probe {
  return [end, crc32(bytes.subarray(Math.max(end - PROBE_BYTES, 0) - offset, end - offset))];
}

/** Nothing if the content is shorter. */
export async function probeOf(content: Content, end: number): Promise<Probe | undefined> {
  const start = Math.max(end - PROBE_BYTES, 0);
  const bytes = await content.read(start, end - start);
  return start + bytes.length === end ? probeIn(bytes, start) : undefined;
}

export function fingerprintOf(opening: Buffer): Fingerprint {
  const bytes = opening.subarray(0, PROBE_BYTES);
  const head = probeIn(bytes, 0);
  return { firstLine: probeIn(bytes, 0, bytes.indexOf(0x0a) + 1 || bytes.length), head, seen: head };
}

/** Whether the content has what the probe saw. `bytes`, which lie at `offset`, may spare a read. */
export async function holds(content: Content, [end, checksum]: Probe, bytes?: Buffer, offset = 0): Promise<boolean> {
  const covered = bytes && offset <= Math.max(end - PROBE_BYTES, 0) && end <= offset + bytes.length;
  return (covered ? probeIn(bytes, offset, end) : await probeOf(content, end))?.[1] === checksum;
}

/** Whether a file that begins with `opening` can be the one of this fingerprint, or an earlier copy of it. */
export function opensLike(opening: Buffer, { firstLine, head }: Fingerprint): boolean {
  const fits = ([end, checksum]: Probe) => end <= opening.length && probeIn(opening, 0, end)[1] === checksum;
  return fits(head[0] <= opening.length ? head : firstLine);
}
