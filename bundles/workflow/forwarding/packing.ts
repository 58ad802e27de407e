// What makes the file to forward out of a closed draft: compression, or a format's own last step.
import { createReadStream, createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import type { Context } from 'keelson';
import { zstdCompressor, type Compression } from 'keelson/codec';
import type { DraftFacts } from './draft.js';
import type { ForwardingSettings } from './settings.js';

export type Packing = Pick<DraftFacts, 'extension' | 'gzip' | 'zstd' | 'finisher'>;

const CHUNK_BYTES = 2 ** 20;
const SUFFIXES = { none: '', gzip: '.gz', zstd: '.zst' };

export function packingOf(ctx: Pick<Context, 'format'>, { encoder, compression }: ForwardingSettings): Packing {
  const format = ctx.format(encoder);
  const finisher = format.finish && format.name;
  const wanted = compression ?? (finisher ? 'zstd' : 'none');
  return { extension: format.extension ?? format.name, gzip: wanted === 'gzip', zstd: wanted === 'zstd', finisher };
}

function compressionOf({ gzip, zstd }: Packing): Compression {
  return gzip ? 'gzip' : zstd ? 'zstd' : 'none';
}

export function needsPacking(file: Packing): boolean {
  return file.finisher !== undefined || compressionOf(file) !== 'none';
}

/** Such as `json.gz`. A format that finishes its files compresses inside them. */
export function extensionOf(file: Packing): string {
  return file.extension + (file.finisher ? '' : SUFFIXES[compressionOf(file)]);
}

export async function pack(
  ctx: Pick<Context, 'format'>,
  file: DraftFacts,
  { from, to, signal }: { from: string; to: string; signal: AbortSignal },
): Promise<void> {
  const compression = compressionOf(file);
  if (file.finisher)
    return ctx.format(file.finisher).finish!({ from, to, compression, state: file.encoderState }, signal);
  const source = createReadStream(from, { highWaterMark: CHUNK_BYTES });
  if (compression === 'zstd') return pipeline(source, zstdFrames, createWriteStream(to), { signal });
  return pipeline(source, createGzip({ chunkSize: CHUNK_BYTES }), createWriteStream(to), { signal });
}

async function* zstdFrames(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const compress = await zstdCompressor();
  for await (const chunk of chunks) yield compress(chunk);
}
