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
import { Overlaps } from '../overlaps.js';
import { Place } from '../places/place.js';
import { enlist } from '../running.js';

export async function openCollection(ctx: Context<CollectionSettings>): Promise<AsyncIterable<Intake>> {
  const { decoder } = ctx.config;
  const newDecoder = await useDecoder(ctx, decoder);
  const place = await Place.of(ctx);
  new Overlaps(ctx).refuse();
  const ledger = await ctx.keep('ledger', () => Ledger.open(ctx.dataFolder));
  const cancelled = ctx.counter('workflow_cancelled_files_total', 'Files whose batch was cancelled.');
  const collector = new Collector({ ctx, ledger, newDecoder, cancelled, format: formatDigest(ctx, decoder) }, place);
  ctx.gauge(
    'workflow_waiting_files',
    'Files that wait to be collected or put in place.',
    () => collector.status().waiting,
  );
  ctx.onStop(enlist(ctx.home, collector));
  return collector.run();
}

export async function checkCollection(ctx: Context<CollectionSettings>): Promise<void> {
  await Place.of(ctx);
  new Overlaps(ctx).refuse();
}

export async function* readFile(ctx: Context<CollectionSettings>, path: string): AsyncGenerator<Batch> {
  const newDecoder = await useDecoder(ctx, ctx.config.decoder);
  const content = await decompressed(await Content.open(path), ctx, ctx.signal);
  const { source, generation } = collectedOrigin(
    { workflow: ctx.name, fileName: basename(path), batchCount: 1 },
    'try',
  );
  try {
    for await (const batch of decoded(content, newDecoder, {
      keepRaw: ctx.config['keep.raw'],
      name: basename(path),
      onSkip: skipCounter(ctx),
    })) {
      yield batch.withOrigin(numberedOrigin(source, generation, batch.first, batch.length));
    }
  } finally {
    await content.close();
  }
}
