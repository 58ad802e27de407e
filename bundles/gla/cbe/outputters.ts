import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { Retry, messageOf, toText, type Batch, type ValueMap } from 'keelson';
import { formatTime } from 'keelson/time';
import type { Outputter } from '../adapter/adapter.js';
import { cbeOf } from './object.js';
import { entryOf } from './to-event.js';
import { NAMESPACES, cbeToXml } from './xml.js';
import { FIXED_FIELDS, plainShapeOf, type DataShape, type DataShapes } from './cbe.js';
import { XmlFile } from './xml-file.js';

/** Names may come from the log, so only this many types are remembered. */
const MAX_SHAPES = 10_000;
const LISTS = new Set(['associatedEvents', 'msgData.msgCatalogTokens']);

/** The XML outputters of one connector. They take entries, or the events that routes have made of them. */
export class XmlOutputters {
  /** The types and the nesting of extended data, which do not travel with the records. */
  private readonly shapes = new Map<string, DataShape>();
  private readonly files = new Map<string, XmlFile>();
  private lastWrite: Promise<unknown> = Promise.resolve();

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
    const writing = this.lastWrite.then(async () => {
      for (const outputter of outputters) if (outputter.kind === 'file') await this.append(outputter.path, records);
      if (outputters.some(({ kind }) => kind === 'stdout')) await print(this.linesOf(records, NAMESPACES));
    });
    this.lastWrite = writing.catch(() => {});
    return writing;
  }

  private async append(path: string, records: Batch): Promise<void> {
    const name = createHash('sha256').update(path).digest('hex').slice(0, 16);
    try {
      const file = this.files.get(path) ?? (await XmlFile.open(path, join(this.dataFolder, `outputter-${name}.json`)));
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

function print(lines: string): Promise<void> {
  // A closed standard output is no reason to stop the connector.
  return new Promise((resolve) => process.stdout.write(lines, () => resolve()));
}
