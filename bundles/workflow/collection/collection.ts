import { basename } from 'node:path';
import { useDecoder, type Batch, type Context, type Intake } from 'keelson';
import { collectedOrigin } from 'keelson/files';
import { numberedOrigin } from 'keelson/records';
import type { CollectionSettings } from './settings.js';
import { Collector } from './collector.js';
import { Content, decompressed } from './content.js';
import { decoded, skipCounter } from './decoding.js';
import { formatDigest } from '../format-settings.js';
import { Ledger } from './ledger.js';
import { unrivalledPlace } from '../overlaps.js';
import { enlist } from '../running.js';

export async function openCollection(ctx: Context<CollectionSettings>): Promise<AsyncIterable<Intake>> {
  const { decoder } = ctx.config;
  const newDecoder = await useDecoder(ctx, decoder);
  const place = await unrivalledPlace(ctx);
  const ledger = await ctx.keep('ledger', () => Ledger.open(ctx.dataFolder));
  const cancelled = ctx.counter('workflow_cancelled_files_total', 'Files whose batch was cancelled.');
  const collector = new Collector({ ctx, ledger, newDecoder, cancelled, format: formatDigest(ctx, decoder) }, place);
  enlist(ctx, collector);
  return collector.run();
}

export async function* readFile(ctx: Context<CollectionSettings>, path: string): AsyncGenerator<Batch> {
  const newDecoder = await useDecoder(ctx, ctx.config.decoder);
  const content = await decompressed(await Content.open(path), ctx, ctx.signal);
  const name = basename(path);
  const { source, generation } = collectedOrigin({ workflow: ctx.name, fileName: name, batchCount: 1 }, 'try');
  const reading = { keepRaw: ctx.config['keep.raw'], name, onSkip: skipCounter(ctx) };
  try {
    for await (const batch of decoded(content, newDecoder, reading)) {
      yield batch.withOrigin(numberedOrigin(source, generation, batch.first, batch.length));
    }
  } finally {
    await content.close();
  }
}
