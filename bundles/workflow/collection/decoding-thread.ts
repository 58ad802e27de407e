import { availableParallelism } from 'node:os';
import type { Batch, Context, FormatService } from 'keelson';
import type { StreamPosition } from 'keelson/codec';
import { asBuffer, decodeBatch } from 'keelson/records';
import { WorkerPool } from 'keelson/tasks';
import type { CollectionSettings } from './settings.js';
import type { Content } from './content.js';

/** What the thread decodes while the stretch before it is passed on. The last one of a file is left to the caller. */
const STRETCH_BYTES = 2 * 2 ** 20;
/** The default for a format that is slow to decode. */
const THREAD_FROM_BYTES = 256 * 2 ** 20;

export interface DecodingSetup {
  module: string;
  name: string;
  settings: Record<string, unknown>;
}

export interface DecodingTask {
  descriptor: number;
  from: StreamPosition | undefined;
  end: number;
  keepRaw: boolean | undefined;
}

export interface DecodedStretch {
  /** Each in its stored form. */
  batches: { bytes: Uint8Array; next: StreamPosition }[];
  /** The thread cannot go on after these. */
  isCut: boolean;
}

/** Records of a file, and where they end. */
export interface PlacedBatch {
  batch: Batch;
  next: StreamPosition;
}

/** Decodes the bulk of a large file in another thread. It only ever saves time: what it cannot do, it leaves. */
export class DecodingThread {
  private readonly setup: DecodingSetup;
  private readonly smallestBytes: number;

  constructor(ctx: Context<CollectionSettings>) {
    const config: Record<string, unknown> = ctx.config;
    const { module, name, schema, slowToDecode } = ctx.format(ctx.config.decoder) as FormatService;
    const settings = Object.fromEntries(Object.keys(schema?.shape ?? {}).map((key) => [key, config[key]]));
    this.setup = { module, name, settings };
    this.smallestBytes = ctx.config['decoding.thread.from'] ?? (slowToDecode ? THREAD_FROM_BYTES : Infinity);
  }

  /** Returns where the caller has to go on. */
  async *decode(content: Content, from: StreamPosition | undefined, keepRaw: boolean | undefined) {
    const left = () => content.size - (from?.offset ?? 0);
    if (left() < this.smallestBytes || availableParallelism() < 2) return from;
    const pool = new WorkerPool<DecodingTask, DecodedStretch>(new URL('decoding-worker.js', import.meta.url), {
      setup: this.setup,
      youngHeapMb: 4,
    });
    const { descriptor } = content;
    const nextStretch = () =>
      left() < 2 * STRETCH_BYTES
        ? undefined
        : pool.run({ descriptor, from, end: (from?.offset ?? 0) + STRETCH_BYTES, keepRaw }).catch(() => undefined);
    try {
      for (let coming = nextStretch(), stretch; (stretch = await coming);) {
        from = stretch.batches.at(-1)?.next ?? from;
        coming = stretch.isCut ? undefined : nextStretch();
        for (const { bytes, next } of stretch.batches) {
          yield { batch: decodeBatch(asBuffer(bytes)), next } satisfies PlacedBatch;
        }
      }
      return from;
    } finally {
      await pool.close();
    }
  }
}
