// The inside of a `DecodingThread`. It loads the format's bundle, but never calls its `start`.
import { readSync } from 'node:fs';
import { createRequire } from 'node:module';
import { encodeBatch, type Format } from 'keelson';
import { move, transferableSymbol, valueSymbol, workerData } from 'piscina';
import { CHUNK_BYTES } from './content.js';
import type { DecodedStretch, DecodingSetup, DecodingTask } from './decoding-thread.js';

type Bundle = { formats?: Format[] };

const { module, name, settings } = workerData as DecodingSetup;
const exported = createRequire(import.meta.url)(module) as Bundle & { default?: Bundle };
const format = (exported.default ?? exported).formats?.find((one) => one.name === name);

/** Whatever is wrong, doubtful or to be counted ends the stretch. The container's thread then meets it, and knows what to do. */
async function decode({ descriptor, from, end, keepRaw }: DecodingTask): Promise<DecodedStretch> {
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

export default async function run(task: DecodingTask): Promise<unknown> {
  const stretch = await decode(task);
  // A small Buffer lies in a pool that is not ours to give away.
  const own = stretch.batches.filter(({ bytes }) => bytes.length === bytes.buffer.byteLength);
  return move({ [valueSymbol]: stretch, [transferableSymbol]: own.map(({ bytes }) => bytes.buffer) } as never);
}
