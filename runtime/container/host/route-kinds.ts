// The three ways in which a bundle writes a route, each as the one kind of `Route` that the router knows.
import type { LogEvent } from '../../event/event.js';
import { ARRIVED } from '../../routing/itinerary.js';
import { callWatched } from '../../routing/watchdog/watched-call.js';
import { RecordRunner } from '../../routing/record-route.js';
import type { Plan, Route } from '../../routing/route.js';
import { scopes } from '../../routing/scope.js';
import type { Activation } from '../lifecycle/activation.js';
import type { BatchHandler, BatchRouteOptions, RouteHandler, RouteOptions } from '../context.js';
import { outcomeOf } from './batch-handler.js';
import { RoutePool } from './route-pool.js';

const DEFAULT_CONCURRENCY = 64;
const DEFAULT_DEADLINE_MS = 7000;

export function recordRoute<Config>(
  owner: Activation,
  id: string,
  handler: RouteHandler<Config>,
  config: Config,
  options: RouteOptions,
): Route {
  const { concurrency = DEFAULT_CONCURRENCY, deadlineMs = DEFAULT_DEADLINE_MS, sendsTo } = options;
  const route = newRoute(owner, id, handler, concurrency, sendsTo);
  if (options.pool) {
    const pool = new RoutePool(owner.code, handler, config, options.pool === true ? {} : options.pool);
    owner.undos.push(() => pool.close());
    return { ...route, window: pool.threads, handle: (batch) => pool.run(batch) };
  }
  const runner = new RecordRunner({
    handle: (record) => handler(record as LogEvent, config),
    concurrency,
    deadlineMs,
    signal: owner.signal,
  });
  return {
    ...route,
    unit: 'records',
    takesLazy: true,
    handle: (batch, progress) => runner.run(batch, progress, scopes.getStore()!),
  };
}

export function batchRoute(owner: Activation, id: string, handler: BatchHandler, options: BatchRouteOptions): Route {
  const { window = 1, relay = false, deadlineMs = DEFAULT_DEADLINE_MS } = options;
  const watched: BatchHandler = (batch, call) => callWatched(() => handler(batch, call), deadlineMs);
  const called = owner.code.isDeployed && !relay ? watched : handler;
  return {
    ...newRoute(owner, id, handler, window, options.sendsTo),
    relay,
    handle: (batch, { position }) =>
      outcomeOf(called, batch, { ...(position?.ahead ?? ARRIVED), choice: position?.choice }),
  };
}

export function dispatcher(owner: Activation, id: string, plan: Plan, sendsTo: readonly string[]): Route {
  const { router } = owner.kernel;
  return {
    ...newRoute(owner, id, plan, 1, sendsTo),
    relay: true,
    plan,
    handle: (batch, { resends }) => router.dispatch(id, plan, batch, resends).then(() => ({ batch })),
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
