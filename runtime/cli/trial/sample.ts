// Trying a route that a cfg file makes, such as a step, on a sample of records.
import { readJsonFile } from '../../codec/gather.js';
import { formatDiagnostic } from '../../config/diagnostic.js';
import type { Container } from '../../container/container.js';
import { formatNamed } from '../../container/kernel.js';
import { describeStartFailure } from '../../container/lifecycle/start-failure.js';
import { stretchesOf } from '../../follow/index.js';
import { LineSplitter } from '../../follow/lines.js';
import { Batch } from '../../records/batch.js';
import { Column } from '../../records/columns/column.js';

/** Starts the file's component, in place of one of that name in `etc/`. Gives its route ID, and its warnings. */
export async function startRouteOf(container: Container, path: string): Promise<{ id: string; warnings: string[] }> {
  await container.deployer.tryOut(path);
  const slot = container.deployer.bundles.slots().find(({ wanted }) => wanted.entry?.path === path);
  if (slot?.startFailure) throw new Error(describeStartFailure(slot.startFailure));
  if (!slot?.active?.routes.some(({ id }) => id === slot.name))
    throw new Error(`${slot?.binding?.file.label ?? path} configures neither an input nor a step`);
  return { id: slot.name, warnings: slot.binding?.warnings.map(formatDiagnostic) ?? [] };
}

const isBlank = (byte: number) => byte === 0x20 || byte === 0x09;

/** A file that is named as JSON holds records. In any other, each line with text is the `logMessage` of one. */
export async function* readSample({ kernel }: Container, path: string): AsyncIterable<Batch> {
  if (/\.(json|jsonl|ndjson)$/i.test(path)) {
    const format = (name: string) => formatNamed(kernel, name)!;
    return yield* readJsonFile({ config: {}, log: kernel.log, format, dependsOn: async () => {} }, path);
  }
  const splitter = new LineSplitter();
  for await (const stretch of stretchesOf(path, splitter)) {
    const { bytes, count, starts, ends, offsets } = splitter.split(stretch);
    const spans: number[] = [];
    for (let line = 0; line < count; line++)
      if (!bytes.subarray(starts[line], ends[line]).every(isBlank)) spans.push(starts[line], ends[line]);
    stretch.take(offsets[count]);
    yield Batch.blank(spans.length / 2).with('logMessage', Column.spans(bytes, Int32Array.from(spans)));
  }
}
