import { constants } from 'node:fs';
import { mkdir, open, type FileHandle } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { Batch, Value } from 'keelson';
import { Checkpoint, Marks } from 'keelson/files';
import { NAMESPACES } from './xml.js';

const HEADER = `<?xml version="1.0" encoding="UTF-8"?>\n<CommonBaseEvents${NAMESPACES}>\n`;
const FOOTER = '</CommonBaseEvents>\n';
const STATE_VERSION = 1;

interface Written {
  /** Tells the file from another of the same name. */
  identity: string;
  /** Where its last safe event ends. */
  length: number;
  marks: Value;
}

/**
 * The file outputter: one XML document that is complete after each write. Its state holds the safe length together
 * with the marks, so that what a crash left half written is written over, and a replay is not written twice.
 */
export class XmlFile {
  private constructor(
    private readonly path: string,
    private readonly state: Checkpoint<Written>,
  ) {}

  static async open(path: string, statePath: string): Promise<XmlFile> {
    return new XmlFile(path, await Checkpoint.open<Written>(statePath, STATE_VERSION));
  }

  /** The file is opened anew each time, so that it may be moved away or emptied between two writes. */
  async append(entries: Batch, render: (entries: Batch) => string): Promise<void> {
    const marks = new Marks(this.state.value?.marks);
    const fresh = marks.fresh(entries);
    if (fresh.length === 0) return;
    await mkdir(dirname(this.path), { recursive: true });
    const file = await open(this.path, constants.O_RDWR | constants.O_CREAT, 0o640);
    try {
      const { identity, length } = await this.placeIn(file, marks);
      const bytes = Buffer.from((length === 0 ? HEADER : '') + render(fresh) + FOOTER);
      for (let done = 0; done < bytes.length;)
        done += (await file.write(bytes, done, null, length + done)).bytesWritten;
      await file.truncate(length + bytes.length);
      await file.datasync();
      marks.note(fresh);
      await this.state.save({ identity, length: length + bytes.length - FOOTER.length, marks: marks.toValue() });
    } finally {
      await file.close();
    }
  }

  /** Where the next event goes. A file that is new to this outputter is noted before it is written to. */
  private async placeIn(file: FileHandle, marks: Marks): Promise<Written> {
    const { ino, birthtimeMs, size } = await file.stat();
    const identity = `${ino}:${birthtimeMs}`;
    const known = this.state.value;
    if (known?.identity === identity && size >= known.length) return known;
    const { buffer, bytesRead } = await file.read(
      Buffer.alloc(FOOTER.length),
      0,
      null,
      Math.max(size - FOOTER.length, 0),
    );
    if (size > 0 && buffer.toString('utf8', 0, bytesRead) !== FOOTER) {
      throw new Error(`${this.path} does not end in ${FOOTER.trim()}, so events cannot be added; move it away`);
    }
    const found = { identity, length: Math.max(size - FOOTER.length, 0), marks: marks.toValue() };
    await this.state.save(found);
    return found;
  }
}
