import { hash } from 'node:crypto';
import { constants } from 'node:fs';
import { mkdir, open, type FileHandle } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Retry, messageOf, toText, type Batch, type Value, type ValueMap } from 'keelson';
import { Checkpoint, Marks, printRecords } from 'keelson/files';
import { oneAtATime } from 'keelson/tasks';
import { formatTime } from 'keelson/time';
import type { Outputter } from '../adapter/adapter.js';
import { FIXED_FIELDS, plainShapeOf, type DataShape, type DataShapes } from './cbe.js';
import { cbeOf } from './object.js';
import { entryOf } from './to-event.js';
import { NAMESPACES, cbeToXml } from './xml.js';

/** Names may come from the log, so only this many types are remembered. */
const MAX_SHAPES = 10_000;
const LISTS = new Set(['associatedEvents', 'msgData.msgCatalogTokens']);
const HEADER = `<?xml version="1.0" encoding="UTF-8"?>\n<CommonBaseEvents${NAMESPACES}>\n`;
const FOOTER = '</CommonBaseEvents>\n';
const STATE_VERSION = 1;

/** The XML outputters of one connector. They take entries, or the events that routes have made of them. */
export class XmlOutputters {
  /** The types and the nesting of extended data, which do not travel with the records. */
  private readonly shapes = new Map<string, DataShape>();
  private readonly files = new Map<string, XmlFile>();
  private readonly inTurn = oneAtATime();

  constructor(private readonly dataFolder: string) {}

  learn(shapes: DataShapes): void {
    if (this.shapes.size > MAX_SHAPES) this.shapes.clear();
    for (const [name, shape] of shapes) {
      const { type } = this.shapes.get(name) ?? shape;
      this.shapes.set(name, type === shape.type ? shape : { ...shape, type: 'string' });
    }
  }

  /** Resolves once the events are written. Two versions of a connector take turns. */
  write(outputters: readonly Outputter[], records: Batch): Promise<void> {
    return this.inTurn(async () => {
      for (const outputter of outputters) if (outputter.kind === 'file') await this.append(outputter.path, records);
      // A closed standard output is no reason to stop the connector.
      if (outputters.some(({ kind }) => kind === 'stdout'))
        await printRecords(this.linesOf(records, NAMESPACES)).catch(() => {});
    });
  }

  private async append(path: string, records: Batch): Promise<void> {
    const statePath = join(this.dataFolder, `outputter-${hash('sha256', path, 'hex').slice(0, 16)}.json`);
    try {
      const file = this.files.get(path) ?? new XmlFile(path, await Checkpoint.open(statePath, STATE_VERSION));
      this.files.set(path, file);
      await file.append(records, (fresh) => this.linesOf(fresh));
    } catch (error) {
      // A TypeError comes of what a route has made of a record, and would come again.
      throw error instanceof TypeError ? error : new Retry(messageOf(error));
    }
  }

  private linesOf(records: Batch, namespaces?: string): string {
    const shapes = { get: (name: string) => this.shapes.get(name) ?? plainShapeOf(name) };
    let lines = '';
    for (let row = 0; row < records.length; row++)
      lines += `${cbeToXml(cbeOf(withTexts(entryOf(records.record(row))), shapes), namespaces)}\n`;
    return lines;
  }
}

/** A route may have put any value in a field, or removed the time that the schema requires. */
function withTexts(entry: ValueMap): ValueMap {
  for (const { name } of FIXED_FIELDS) {
    if (entry[name] === null) delete entry[name];
    else if (entry[name] !== undefined && !LISTS.has(name)) entry[name] = toText(entry[name]);
  }
  entry.CreationTime ??= formatTime(Date.now() * 1000);
  return entry;
}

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
class XmlFile {
  constructor(
    private readonly path: string,
    private readonly state: Checkpoint<Written>,
  ) {}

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
