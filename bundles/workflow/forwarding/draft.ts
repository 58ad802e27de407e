import { closeSync, constants, openSync, writev } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ByteWriter, type CollectedFile, type Encoder, type Value } from 'keelson';
import { gathering } from 'keelson/tasks';

/** What is saved about a temporary file. */
export interface DraftFacts {
  /** Its name in the agent's data folder. */
  id: string;
  seq: number;
  /** In milliseconds. */
  opened: number;
  /** Where its first record came from. */
  source?: CollectedFile;
  /** Records with the same key may share a file. */
  key: string;
  /** Its name, as far as its records give it. See `FileName`. */
  outline?: string;
  /** The digest of the encoder's settings, and of a `filename` that depends on records. */
  format: string;
  extension: string;
  gzip: boolean;
  zstd?: boolean;
  /** The format whose `finish` makes the file of this draft. */
  finisher?: string;
  length: number;
  records: number;
  encoderState?: Value;
  /** What would close it as it is now, in base64, so that closing needs neither the encoder nor its settings. */
  trailer: string;
}

/** This much is written without waiting for a commit, so that the disk works while the next records are encoded. */
const EAGER_BYTES = 256 * 1024;
const writeChunks = promisify(writev);

/** A temporary file. Its facts run ahead of the disk by what is still to be written. */
export class Draft {
  /** Not there after a restart. */
  encoder: Encoder | undefined;
  private readonly path: string;
  private readonly unwritten: Buffer[] = [];
  private written: number;

  constructor(
    folder: string,
    readonly facts: DraftFacts,
  ) {
    this.path = join(folder, facts.id);
    this.written = facts.length;
  }

  append(bytes: Buffer): void {
    if (bytes.length > 0) this.unwritten.push(bytes);
    this.facts.length += bytes.length;
    if (this.facts.length - this.written >= EAGER_BYTES) this.sync().catch(() => {}); // The commit tries again.
  }

  /** Resolves when all that was appended before the call is on the disk. A failure loses nothing. */
  readonly sync = gathering(async () => {
    const { length } = this.facts;
    const count = this.unwritten.length;
    if (count === 0) return;
    // One step in the background, since each waits for a turn of a busy event loop. The publisher narrows the mode.
    const descriptor = openSync(this.path, constants.O_WRONLY | constants.O_CREAT | constants.O_DSYNC);
    try {
      const { bytesWritten } = await writeChunks(descriptor, [...this.unwritten], this.written);
      if (this.written + bytesWritten < length) throw new Error(`the disk has no room for ${this.path}`);
    } finally {
      closeSync(descriptor);
    }
    this.written = length;
    for (const chunk of this.unwritten.splice(0, count)) ByteWriter.giveBack(chunk);
  });
}
