// The three ways in which a bundle writes a route, each as the one kind of `Route` that the router knows.
import type { LogEvent } from '../kit/event.js';
import { Batch } from '../records/batch.js';
import { runOnRecords, type RecordCode } from '../routing/record-route.js';
import type { Failure, Outcome, Plan, Route } from '../routing/route.js';
import type { Activation } from './activation.js';
import type { BatchHandler, BatchRouteOptions, RouteHandler, RouteOptions } from './context.js';
import { RoutePool } from './route-pool.js';

const DEFAULT_CONCURRENCY = 64;

export function recordRoute<Config>(
  owner: Activation,
  id: string,
  handler: RouteHandler<Config>,
  config: Config,
  options: RouteOptions,
): Route {
  const { concurrency = DEFAULT_CONCURRENCY, sendsTo } = options;
  const route = newRoute(owner, id, handler, concurrency, sendsTo);
  if (options.pool) {
    const pool = new RoutePool(owner.code, handler, config, options.pool === true ? {} : options.pool);
    owner.undos.push(() => pool.close());
    return { ...route, window: pool.threads, handle: (batch) => pool.run(batch) };
  }
  const code: RecordCode = {
    handle: (record) => handler(record as LogEvent, config),
    concurrency,
    signal: owner.signal,
  };
  return {
    ...route,
    unit: 'records',
    takesLazy: true,
    handle: (batch, progress) => runOnRecords(batch, code, progress),
  };
}

export function batchRoute(owner: Activation, id: string, handler: BatchHandler, options: BatchRouteOptions): Route {
  return {
    ...newRoute(owner, id, handler, options.window ?? 1, options.sendsTo),
    relay: options.relay ?? false,
    handle(batch) {
      const rejected = new Map<number, unknown>();
      const outcomeOf = (result: unknown): Outcome => {
        const failures = [...rejected].map(([row, error]): Failure => ({ row, error })).sort((a, b) => a.row - b.row);
        if (result instanceof Batch) return { batch: result, failures };
        // Passing the batch on in place of what was meant would let unmasked records through.
        if (Array.isArray(result))
          throw new TypeError('a batch route returns a Batch or nothing: use Batch.from(records)');
        return { batch: rejected.size > 0 ? batch.filter((row) => !rejected.has(row)) : batch, failures };
      };
      const result = handler(batch, { reject: (row, error) => void rejected.set(row, error) });
      return result instanceof Promise ? result.then(outcomeOf) : outcomeOf(result);
    },
  };
}

export function dispatcher(owner: Activation, id: string, plan: Plan, sendsTo: readonly string[]): Route {
  const { router } = owner.kernel;
  return {
    ...newRoute(owner, id, plan, 1, sendsTo),
    relay: true,
    plan,
    handle: (batch) => router.dispatch(id, plan, batch).then(() => ({ batch })),
  };
}

function newRoute(
  owner: Activation,
  id: string,
  handler: unknown,
  window: number,
  sendsTo: readonly string[] = [],
): Omit<Route, 'handle'> {
  if (typeof id !== 'string' || !/^[^\s,]([^,]*[^\s,])?$/.test(id))
    throw new Error(`${JSON.stringify(id)} cannot be a route ID`);
  if (typeof handler !== 'function') throw new TypeError(`route ${id} needs a function`);
  if (!(window >= 1)) throw new RangeError(`route ${id} needs a concurrency or window of at least 1`);
  return { id, owner, sendsTo, window, unit: 'batches', relay: false };
}
