// The inside of a `DecodingThread`. It loads the format's bundle, but never calls its `start`.
import { readSync } from 'node:fs';
import { createRequire } from 'node:module';
import type { Format } from 'keelson';
import { encodeBatch } from 'keelson/records';
import type { Work } from 'keelson/tasks';
import { CHUNK_BYTES } from './content.js';
import type { DecodedStretch, DecodingSetup, DecodingTask } from './decoding-thread.js';

type Bundle = { formats?: Format[] };

export default function open({ module, name, settings }: DecodingSetup): Work<DecodingTask, DecodedStretch> {
  const exported = createRequire(import.meta.url)(module) as Bundle & { default?: Bundle };
  const format = (exported.default ?? exported).formats?.find((one) => one.name === name);
  return async (task, transfer) => {
    const stretch = await decode(format, settings, task);
    // A small Buffer lies in a pool that is not ours to give away.
    for (const { bytes } of stretch.batches) if (bytes.length === bytes.buffer.byteLength) transfer(bytes.buffer);
    return stretch;
  };
}

/** Whatever is wrong, doubtful or to be counted ends the stretch. The container's thread then meets it, and knows what to do. */
async function decode(
  format: Format | undefined,
  settings: DecodingSetup['settings'],
  { descriptor, from, end, keepRaw }: DecodingTask,
): Promise<DecodedStretch> {
  const batches: DecodedStretch['batches'] = [];
  try {
    const warn = () => {
      throw new Error('a doubt');
    };
    const decoder = await format!.decoder!(settings, { from, keepRaw, warn, onSkip: warn });
    for (let offset = from?.offset ?? 0; offset < end; offset += CHUNK_BYTES) {
      const chunk = Buffer.allocUnsafeSlow(Math.min(CHUNK_BYTES, end - offset));
      if (readSync(descriptor, chunk, 0, chunk.length, offset) < chunk.length) return { batches, isCut: true };
      for (const batch of decoder.decode(chunk)) batches.push({ bytes: encodeBatch(batch)[0], next: batch.next });
    }
    return { batches, isCut: batches.length === 0 };
  } catch {
    return { batches, isCut: true };
  }
}
