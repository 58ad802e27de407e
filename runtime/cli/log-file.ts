import { closeSync, existsSync, fstatSync, mkdirSync, openSync, renameSync, writeSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Home } from '../container/home.js';
import type { Output } from '../shell/output.js';

/** @limit Commands | `data/log/keelson.log` | {bytes} | It rotates, and {count OLD_FILES} old files are kept. */
const MAX_BYTES = 10 * 2 ** 20;
const OLD_FILES = 4;

export function logPathOf(home: Home): string {
  return join(home.data, 'log', 'keelson.log');
}

/** A private log that rotates by size. It never throws: lines that cannot be written are counted, and that is noted later. */
export class LogFile implements Output {
  private file: number | undefined;
  private lost = 0;

  constructor(
    private readonly path: string,
    private readonly maxBytes = MAX_BYTES,
  ) {}

  write(line: string): void {
    const gap = this.lost > 0 ? `\n${this.lost} lines of the log could not be written\n` : '';
    const bytes = Buffer.from(`${gap}${line}\n`);
    try {
      this.lost = writeSync(this.withRoomFor(bytes.length), bytes) === bytes.length ? 0 : this.lost + 1;
    } catch {
      this.lost++;
    }
  }

  async drained(): Promise<void> {}

  private withRoomFor(length: number): number {
    if (this.file !== undefined) {
      const { size, nlink } = fstatSync(this.file);
      const isDeleted = nlink === 0;
      if (!isDeleted && size + length <= this.maxBytes) return this.file;
      closeSync(this.file);
      this.file = undefined;
      if (!isDeleted) this.rotate();
    }
    mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 });
    return (this.file = openSync(this.path, 'a', 0o600));
  }

  private rotate(): void {
    for (let age = OLD_FILES; age > 0; age--) {
      const newer = age === 1 ? this.path : `${this.path}.${age - 1}`;
      if (existsSync(newer)) renameSync(newer, `${this.path}.${age}`);
    }
  }
}
