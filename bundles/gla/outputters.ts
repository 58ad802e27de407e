import { createHash } from 'node:crypto';
import { join } from 'node:path';
import type { Batch } from 'keelson';
import type { Outputter } from './adapter.js';
import { cbeOf } from './cbe-object.js';
import { NAMESPACES, cbeToXml } from './cbe-xml.js';
import type { Reading } from './engine.js';
import { XmlFile } from './xml-file.js';

/** Resolves once the events are written. */
export type WriteEvents = (reading: Reading) => Promise<void>;

/** The outputters that run beside the connector. */
export async function openOutputters(outputters: readonly Outputter[], dataFolder: string): Promise<WriteEvents[]> {
  const writers: WriteEvents[] = [];
  for (const outputter of outputters) {
    if (outputter.kind === 'stdout') writers.push(print);
    if (outputter.kind !== 'file') continue;
    const name = createHash('sha256').update(outputter.path).digest('hex').slice(0, 16);
    const file = await XmlFile.open(outputter.path, join(dataFolder, `outputter-${name}.json`));
    writers.push((reading) => file.append(reading.entries, (entries) => linesOf(entries, reading)));
  }
  return writers;
}

function print(reading: Reading): Promise<void> {
  // A closed standard output is no reason to stop the connector.
  return new Promise((resolve) => process.stdout.write(linesOf(reading.entries, reading, NAMESPACES), () => resolve()));
}

function linesOf(entries: Batch, { shapes }: Reading, namespaces?: string): string {
  let lines = '';
  for (let row = 0; row < entries.length; row++)
    lines += `${cbeToXml(cbeOf(entries.record(row), shapes), namespaces)}\n`;
  return lines;
}
