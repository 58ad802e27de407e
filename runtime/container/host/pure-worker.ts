// The inside of a `PureRoutes` thread. It starts its own copy of each component, with a context that can change nothing.
import { createRequire } from 'node:module';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { withKeysOf, type Format } from '../../codec/format.js';
import { oneAtATime } from '../../common/promises.js';
import { BatchExchange } from '../../records/batch-exchange.js';
import type { Batch } from '../../records/batch.js';
import { ARRIVED } from '../../routing/itinerary.js';
import type { Transfer, Work } from '../../workers/pool.js';
import type { BatchHandler, Context } from '../context.js';
import { checkBundle, type Bundle } from '../definition.js';
import { outcomeOf } from './batch-handler.js';
import type { PureResult, PureTask, Recipe } from './pure-routes.js';

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc') as (options: { type: 'minor' }) => void;

const started = new Map<number, Map<string, BatchHandler>>();
let drops: PureResult['drops'] = [];

export default function open(): Work<PureTask, PureResult[]> {
  const inTurn = oneAtATime();
  return (task, transfer) => (task === 'start' ? [] : inTurn(() => run(task, transfer)));
}

async function run(task: Exclude<PureTask, 'start'>, transfer: Transfer): Promise<PureResult[]> {
  // Between tasks this takes no time. In the middle of one it would promote buffers that only a full collection frees.
  collectGarbage({ type: 'minor' });
  const exchange = new BatchExchange();
  const results: PureResult[] = [];
  let batch: Batch | undefined = exchange.unpack(task.batch);
  for (const { id, recipe } of task.routes) {
    if (!started.has(recipe.serial)) started.set(recipe.serial, await start(recipe));
    const began = performance.now();
    drops = [];
    batch = await resultOf(started.get(recipe.serial)!.get(id)!, batch);
    if (!batch) break;
    results.push({ drops, milliseconds: performance.now() - began, batch: exchange.pack(batch) });
    if (batch.length === 0) break;
  }
  transfer(...exchange.transferable);
  return results;
}

/** Nothing if anything fails. The container's thread then meets the same failure, and knows what to do. */
async function resultOf(handler: BatchHandler, batch: Batch): Promise<Batch | undefined> {
  try {
    const outcome = await outcomeOf(handler, batch, ARRIVED);
    return outcome.failures?.length || outcome.batch.computed ? undefined : outcome.batch;
  } catch {
    return undefined;
  }
}

async function start({ module, pid, name, input, formats: used }: Recipe): Promise<Map<string, BatchHandler>> {
  const component = bundleIn(module).components!.find((one) => one.pid === pid)!;
  const formats = used.map((format) => bundleIn(format.module).formats!.find((one) => one.name === format.name)!);
  const handlers = new Map<string, BatchHandler>();
  const ctx = {
    name,
    config: formats.reduce(withKeysOf, component.schema).parse(input, { jitless: true }),
    signal: new AbortController().signal,
    format: (wanted: string): Format | undefined =>
      formats.find((one) => one.name.toLowerCase() === wanted.toLowerCase()),
    dependsOn: async () => {},
    dropped: (reason: string, count: number) => void drops.push([reason, count]),
    batchRoute: (id: string, handler: BatchHandler) => void handlers.set(id, handler),
  };
  await component.start(ctx as unknown as Context<Record<string, unknown>>);
  return handlers;
}

function bundleIn(module: string): Bundle {
  const exports = createRequire(import.meta.url)(module) as { default?: unknown };
  return checkBundle(exports.default ?? exports);
}
