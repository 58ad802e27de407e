import type { StatsFs } from 'node:fs';
import { constants, open, statfs, type FileHandle } from 'node:fs/promises';
import { dirname } from 'node:path';
import { codeOf, messageOf } from '../common/errors.js';
import { Backoff, Retry } from '../common/passing-failure.js';
import { Deferred } from '../common/promises.js';
import { ByteWriter } from '../records/byte-writer.js';
import { Fifo } from './fifo.js';
import { isOpenAt, makeFolder, PRIVATE_FILE, readAt, syncFolder, writeAtomically } from './files.js';
import { lengthOf, type Segment } from './journal-format.js';
import { Problem, type StorageLog } from './storage-log.js';

const MB = 2 ** 20;

/** The segments whose file may end in half a frame just now. Each is whole up to its `size`. */
export const segmentsBeingWritten = new Set<Segment>();

interface Write {
  readonly segment: Segment;
  readonly buffers: readonly Buffer[];
  readonly size: number;
  readonly synced: Deferred;
}

/**
 * Writes frames in order, with one write and one sync for all that wait. Whatever goes wrong, it tries the same bytes
 * at the same offsets again: failing one frame and going on with the next would leave a hole.
 */
export class JournalWriter {
  private readonly failure: Problem;
  private readonly holdsUpStop: Problem;
  private readonly lost: Problem;
  private readonly waiting = new Fifo<Write>();
  private readonly backoff = new Backoff(20, 500);
  private waitingBytes = 0;
  private file: { segment: Segment; handle: FileHandle } | undefined;
  private running: Promise<void> | undefined;
  private pause: AbortController | undefined;
  private lastFailed = false;
  private usesReserve = false;
  private isClosing = false;

  /** `heldBytes` tells how much of the journal its owner still needs, written or not. */
  constructor(
    folder: string,
    private readonly space: DiskSpace,
    private readonly heldBytes: () => number,
    private readonly log: StorageLog,
  ) {
    this.failure = new Problem((text) => log.warn(`${folder}: ${text}. Senders wait until this is over`));
    this.holdsUpStop = new Problem((text) => log.warn(`the stop waits a few seconds to write to ${folder}: ${text}`));
    this.lost = new Problem((text) =>
      log.error(`the stop gave up on ${folder}: ${text}. Records that their source cannot send again are lost`),
    );
  }

  /** Why writes are waiting, if they are. */
  get problem(): string | undefined {
    return this.failure.text;
  }

  /** Resolves once the buffers are synced at the end of `segment`. Rejects only after `stopRetrying`. */
  write(segment: Segment, buffers: readonly Buffer[]): Promise<void> {
    const write = { segment, buffers, size: lengthOf(buffers), synced: new Deferred() };
    this.waiting.push(write);
    this.waitingBytes += write.size;
    this.running ??= this.run();
    return write.synced.promise;
  }

  /** Cuts a pause short, because space may have come free. */
  wake(): void {
    this.pause?.abort();
  }

  /** For a stop: from now on, keeping records matters more than leaving space free. */
  useReserve(): void {
    this.usesReserve = true;
    this.wake();
  }

  /** From now on a write gets one more try, and is rejected if that fails. */
  stopRetrying(): void {
    this.isClosing = true;
    this.useReserve();
  }

  /** Settles the writes that wait, without retrying. */
  async close(): Promise<void> {
    this.stopRetrying();
    await this.running;
    await this.closeFile();
  }

  private async run(): Promise<void> {
    for (let first; (first = this.waiting.first);) {
      const isLastTry = this.isClosing;
      const problem = await this.commit(first.segment).then(() => undefined, describe);
      if (problem === undefined) {
        this.failure.clear();
        this.backoff.reset();
        continue;
      }
      this.failure.set(problem);
      if (this.usesReserve) (isLastTry ? this.lost : this.holdsUpStop).set(problem);
      if (isLastTry) this.giveUp(new Retry(`${dirname(first.segment.path)}: ${problem}`));
      else if (!this.isClosing) await this.backoff.wait((this.pause = new AbortController()).signal);
    }
    this.running = undefined;
  }

  private async commit(segment: Segment): Promise<void> {
    const handle = await this.open(segment);
    const group = this.group(segment, await this.space.room(this.waitingBytes));
    if (group.length === 0) {
      throw new ReserveReached(`the last ${Math.ceil(this.space.reserve / 2 ** 20)} MB are left free`);
    }
    segmentsBeingWritten.add(segment);
    try {
      await writeAll(
        handle,
        group.flatMap((write) => write.buffers),
        segment.size,
      );
      await handle.datasync();
    } catch (error) {
      this.lastFailed = true;
      // After a failed sync the system may call pages clean that never reached the disk, so none of them may stay.
      await handle.truncate(segment.size).catch(() => undefined);
      await this.closeFile();
      throw error;
    } finally {
      segmentsBeingWritten.delete(segment);
    }
    this.lastFailed = false;
    if (!isOpenAt(handle.fd, segment.path)) return this.putBack(segment, handle);
    for (const { size, buffers, synced } of group) {
      for (const buffer of buffers) ByteWriter.giveBack(buffer);
      this.waiting.shift();
      this.waitingBytes -= size;
      this.space.spend(size);
      segment.size += size;
      synced.resolve();
    }
  }

  /** Saves the segment under its name again, as it was before the writes that wait. They are then repeated. */
  private async putBack(segment: Segment, handle: FileHandle): Promise<void> {
    await writeAtomically(segment.path, await readAt(handle, 0, segment.size));
    await this.closeFile();
    this.log.error(`${segment.path} was removed or replaced while in use, and has been written again`);
  }

  /** The writes that go next: all that wait for this segment and have room. After a failure, the first alone. */
  private group(segment: Segment, room: number): Write[] {
    const held = this.heldBytes() - this.waitingBytes;
    const limit = this.usesReserve ? Infinity : Math.max(room, this.space.allowance - held);
    const group: Write[] = [];
    let size = 0;
    for (const write of this.waiting) {
      // A summary, which opens its segment, lets older segments go. And an empty journal takes one frame of any size.
      const mustPass = size === 0 && (segment.size === 0 || held <= 0);
      size += write.size;
      if (write.segment !== segment || (size > limit && !mustPass)) break;
      group.push(write);
      if (this.lastFailed) break;
    }
    return group;
  }

  private async open(segment: Segment): Promise<FileHandle> {
    if (this.file?.segment === segment) return this.file.handle;
    await this.closeFile();
    const folder = dirname(segment.path);
    await makeFolder(folder);
    const handle = await open(segment.path, constants.O_RDWR | constants.O_CREAT, PRIVATE_FILE);
    try {
      await syncFolder(folder);
    } catch (error) {
      await handle.close();
      throw error;
    }
    this.file = { segment, handle };
    return handle;
  }

  private async closeFile(): Promise<void> {
    const handle = this.file?.handle;
    this.file = undefined;
    // All that counts was synced before.
    await handle?.close().catch(() => undefined);
  }

  private giveUp(error: Error): void {
    for (let write; (write = this.waiting.shift());) write.synced.reject(error);
    this.waitingBytes = 0;
  }
}

class ReserveReached extends Error {}

function describe(error: unknown): string {
  const isFull = error instanceof ReserveReached || codeOf(error) === 'ENOSPC' || codeOf(error) === 'EDQUOT';
  return `${isFull ? 'disk full' : 'cannot write'} (${messageOf(error)})`;
}

/** A write that runs out of space first comes back short, and only the next one gives the reason. */
async function writeAll(handle: FileHandle, buffers: Buffer[], offset: number): Promise<void> {
  for (let left = lengthOf(buffers); ;) {
    const { bytesWritten } = await handle.writev(buffers, offset);
    if (bytesWritten === left) return;
    if (bytesWritten === 0) throw new Error('the file system takes no bytes');
    buffers = [Buffer.concat(buffers).subarray(bytesWritten)];
    offset += bytesWritten;
    left -= bytesWritten;
  }
}

/** A measurement is trusted for this long and for this many bytes, since others write to the disk too. */
const TRUSTED_MS = 1000;
const TRUSTED_BYTES = 32 * MB;

/** How much a journal may write while leaving a reserve free for whoever has to drain it. */
export class DiskSpace {
  /** Unlimited until measured, and on a file system that does not tell. */
  diskBytes = Infinity;
  private freeBytes = 0;
  private trustedBytes = 0;
  private measuredAt = -Infinity;

  /** `reserveShare` is how much of the reserve this journal leaves alone, from 0 to 1. */
  constructor(
    private readonly folder: string,
    private readonly reserveShare: number,
  ) {}

  /**
   * @limit Storage | Room that a queue leaves free, so that the store which drains it can write | {bytes 512 * MB}, or
   *   a tenth of the disk if that is less | The queue reports `disk full`, and slows its senders.
   */
  get reserve(): number {
    return Math.min(512 * MB, this.diskBytes / 10) * this.reserveShare;
  }

  /** What a journal may hold even when the reserve is reached, so that records keep moving through it. */
  get allowance(): number {
    return Math.min(4 * MB, this.reserve / 8);
  }

  /** The bytes that are free beyond the reserve. It measures only when `wanted` comes near what it last saw. */
  async room(wanted: number): Promise<number> {
    if (wanted > this.trustedBytes || performance.now() - this.measuredAt > TRUSTED_MS) await this.measure();
    return this.freeBytes;
  }

  spend(bytes: number): void {
    this.freeBytes -= bytes;
    this.trustedBytes -= bytes;
  }

  async measure(): Promise<void> {
    const disk = await diskOf(this.folder);
    const isKnown = disk !== undefined && disk.blocks > 0;
    this.diskBytes = isKnown ? disk.blocks * disk.bsize : Infinity;
    this.freeBytes = isKnown ? disk.bavail * disk.bsize - this.reserve : Infinity;
    this.trustedBytes = Math.min(this.freeBytes / 8, TRUSTED_BYTES);
    this.measuredAt = performance.now();
  }
}

/** The disk that a folder is on, or will be. If there is no telling, the first write finds out what is wrong. */
async function diskOf(folder: string): Promise<StatsFs | undefined> {
  return statfs(folder).catch(() => (dirname(folder) === folder ? undefined : diskOf(dirname(folder))));
}
