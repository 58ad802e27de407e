import type { StatsFs } from 'node:fs';
import { statfs } from 'node:fs/promises';
import { dirname } from 'node:path';

const MB = 2 ** 20;

/** A measurement is trusted for this long and for this many bytes, since others write to the disk too. */
const TRUSTED_MS = 1000;
const TRUSTED_BYTES = 32 * MB;

/** How much a journal may write while leaving a reserve free for whoever has to drain it. */
export class DiskSpace {
  readonly #folder: string;
  readonly #reserveShare: number;
  #diskBytes = Infinity;
  #room = 0;
  #trustedBytes = 0;
  #measuredAt = -Infinity;

  /** `reserveShare` is how much of the reserve this journal leaves alone, from 0 to 1. */
  constructor(folder: string, reserveShare: number) {
    this.#folder = folder;
    this.#reserveShare = reserveShare;
  }

  /** Unlimited until measured, and on a file system that does not tell. */
  get diskBytes(): number {
    return this.#diskBytes;
  }

  get reserve(): number {
    return Math.min(512 * MB, this.#diskBytes / 10) * this.#reserveShare;
  }

  /** What a journal may hold even when the reserve is reached, so that records keep moving through it. */
  get allowance(): number {
    return Math.min(4 * MB, this.reserve / 8);
  }

  /** The bytes that are free beyond the reserve. It measures only when `wanted` comes near what it last saw. */
  async room(wanted: number): Promise<number> {
    if (wanted > this.#trustedBytes || performance.now() - this.#measuredAt > TRUSTED_MS) await this.measure();
    return this.#room;
  }

  spend(bytes: number): void {
    this.#room -= bytes;
    this.#trustedBytes -= bytes;
  }

  async measure(): Promise<void> {
    const disk = await diskOf(this.#folder);
    const isKnown = disk !== undefined && disk.blocks > 0;
    this.#diskBytes = isKnown ? disk.blocks * disk.bsize : Infinity;
    this.#room = isKnown ? disk.bavail * disk.bsize - this.reserve : Infinity;
    this.#trustedBytes = Math.min(this.#room / 8, TRUSTED_BYTES);
    this.#measuredAt = performance.now();
  }
}

/** The disk that a folder is on, or will be. If there is no telling, the first write finds out what is wrong. */
async function diskOf(folder: string): Promise<StatsFs | undefined> {
  return statfs(folder).catch(() => (dirname(folder) === folder ? undefined : diskOf(dirname(folder))));
}
