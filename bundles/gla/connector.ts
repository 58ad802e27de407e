import type { AcknowledgedIntake, Batch } from 'keelson';
import { LineSplitter, stretchesOf } from 'keelson/files';
import { readAdapter } from './adapter/file.js';
import type { Adapter } from './adapter/adapter.js';
import { useClasses, type Classes } from './adapter/classes.js';
import { AdapterThread, runnerOf, type ConnectorContext, type Handed } from './engine/context-runner.js';
import { HandOver } from './hand-over.js';
import type { Entry, GlaConnector } from './service.js';

/** How many batches the adapter may be ahead of its consumer. Each comes of one stretch of the log. */
const QUEUE_BATCHES = 2;

interface Loaded {
  adapter: Adapter;
  classes: Classes;
}

async function load(ctx: ConnectorContext): Promise<Loaded> {
  const { mode, via, category, audit, 'map.fields': maps } = ctx.config;
  const hostKeys = { via: via?.length, category, audit, 'map.fields': maps };
  const [unheeded] = Object.entries(hostKeys).find(([, value]) => value) ?? [];
  if (mode === 'iterate' && unheeded)
    throw new Error(`${unheeded} cannot be used with mode = iterate, where the entries pass no route`);
  await ctx.dependsOn(ctx.config.configFile);
  const adapter = await readAdapter(ctx.config.configFile, ctx.home);
  return { adapter, classes: useClasses(ctx, adapter) };
}

/** Loads the adapter, and claims its correlation ID and XML files as services, which have one owner across versions. */
export async function claim(ctx: ConnectorContext): Promise<Loaded> {
  const loaded = await load(ctx);
  ctx.provide(`gla.correlation_id.${loaded.adapter.correlationId}`, ctx.name);
  for (const outputter of loaded.adapter.contexts.flatMap(({ outputters }) => outputters)) {
    if (outputter.kind === 'file') ctx.provide(`gla.outputter.${outputter.path}`, ctx.name);
  }
  return loaded;
}

/** Gives what the connector sends by itself, which is nothing if a bundle is to iterate over it. */
export async function open(ctx: ConnectorContext): Promise<AsyncIterable<AcknowledgedIntake>> {
  const { adapter, classes } = await claim(ctx);
  const queue = ctx.keep('queue', () => new HandOver<Handed>(QUEUE_BATCHES));
  const runners = await Promise.all(adapter.contexts.map((context) => runnerOf(ctx, context, classes)));
  const producers = runners.map(({ produce }) => produce);
  const iterated = ctx.config.mode === 'iterate';
  ctx.provide(`gla.connector.${ctx.name}`, {
    correlationId: adapter.correlationId,
    entries(signal) {
      if (iterated) return entriesOf(queue, queue.run(producers, signal));
      throw new Error(`${ctx.id} sends its entries itself; set mode = iterate in its cfg file`);
    },
  } satisfies GlaConnector);
  return (async function* () {
    if (iterated) return;
    for await (const { batch, from, ack } of queue.run(producers, ctx.signal)) {
      // An edit may have removed the context, whose checkpoint then stays where it is.
      const runner = runners.find(({ name }) => name === from);
      if (runner) yield { batch, ack, entry: runner.entry };
    }
  })();
}

/** An entry is done with when the loop asks for the next. */
async function* entriesOf(queue: HandOver<Handed>, run: AsyncIterable<Handed>): AsyncGenerator<Entry> {
  for await (const { batch, from, ack } of run) {
    let row = 0;
    try {
      for (; row < batch.length; row++) yield entryAt(batch, row);
    } finally {
      if (row < batch.length) queue.putBack({ batch: batch.slice(row), from, ack });
      else ack();
    }
  }
}

function entryAt(batch: Batch, row: number): Entry {
  const entry = batch.record(row);
  for (const [name, compute] of batch.computed ?? []) Object.defineProperty(entry, name, { get: () => compute(entry) });
  return entry as Entry;
}

/** Reads one file in place of the sensor's. No outputter runs, and no checkpoint moves. */
export async function* read(ctx: ConnectorContext, path: string): AsyncGenerator<Batch> {
  const { adapter, classes } = await load(ctx);
  const thread = new AdapterThread(ctx, adapter.contexts[0], classes);
  try {
    for await (const stretch of stretchesOf(path, new LineSplitter(adapter.contexts[0]))) {
      const { entries, bytesRead, state } = await thread.read(stretch);
      stretch.take(bytesRead, state);
      if (entries.length > 0) yield entries;
    }
  } finally {
    await thread.close();
  }
}
