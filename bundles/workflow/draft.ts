import { constants } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import type { CollectedFile, Encoder, Value } from 'keelson';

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
  /** The digest of the encoder's settings. */
  format: string;
  extension: string;
  gzip: boolean;
  length: number;
  records: number;
  encoderState?: Value;
  /** What would close it as it is now, in base64, so that closing needs neither the encoder nor its settings. */
  trailer: string;
}

/** A temporary file. Its facts run ahead of the disk by what is still to be written. */
export class Draft {
  /** Not there after a restart. */
  encoder: Encoder | undefined;
  private unwritten: Buffer[] = [];
  private written: number;

  constructor(readonly facts: DraftFacts) {
    this.written = facts.length;
  }

  append(bytes: Buffer): void {
    if (bytes.length > 0) this.unwritten.push(bytes);
    this.facts.length += bytes.length;
  }

  /** What makes the file as long as its facts say now. If that fails, the next one has the same to do. */
  prepareSync(folder: string): () => Promise<void> {
    const chunks = [...this.unwritten];
    const { id, length } = this.facts;
    return async () => {
      if (chunks.length === 0) return;
      // The mode is left to the umask, since this very file is what the user gets.
      const handle = await open(join(folder, id), constants.O_WRONLY | constants.O_CREAT);
      try {
        const { bytesWritten } = await handle.writev(chunks, this.written);
        if (this.written + bytesWritten < length) throw new Error(`the disk of ${folder} is full`);
        await handle.datasync();
      } finally {
        await handle.close();
      }
      this.written = length;
      this.unwritten = this.unwritten.slice(chunks.length);
    };
  }
}
