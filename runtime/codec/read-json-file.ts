import { createReadStream } from 'node:fs';
import type { Batch } from '../records/batch.js';
import { useDecoder, type FormatHost } from './format.js';

/** The `read` of an input that takes JSON: one file stands for what it would receive. */
export async function* readJsonFile(host: FormatHost, path: string): AsyncIterable<Batch> {
  const { charset, 'keep.raw': keepRaw } = host.config;
  const decoder = await (await useDecoder(host, 'json', { charset }))({ keepRaw: keepRaw === true });
  for await (const chunk of createReadStream(path) as AsyncIterable<Buffer>) yield* decoder.decode(chunk);
  yield* decoder.end();
}
