import { createHook } from 'node:async_hooks';
import { tmpdir } from 'node:os';
import { z } from 'zod';
import { messageOf } from '../common/errors.js';
import { Activation, switchOver, type Instance } from '../container/lifecycle/activation.js';
import { BundleCode } from '../container/load/bundle-code.js';
import type { Context, Table } from '../container/context.js';
import { createContext } from '../container/host/create-context.js';
import type { Bundle } from '../container/definition.js';
import { homeAt } from '../container/home.js';
import { DEFAULT_DEADLINES, createKernel, type KernelBase } from '../container/kernel.js';
import { LogBook, type LogEntry } from '../container/log-book.js';
import { tableOf } from '../container/host/lookup-table.js';
import { Batch } from '../records/batch.js';
import type { ValueMap } from '../records/value.js';
import { Attempt, Hop } from '../routing/hop.js';
import { ARRIVED, toItinerary } from '../routing/itinerary.js';
import type { Outcome, Route } from '../routing/route.js';
import { scopes } from '../routing/scope.js';

/** What a bundle finds around it under `testBundle`. */
export interface BundleTestOptions {
  /** Values for the bundle's schema, already typed. The rest take their defaults. */
  config?: object;
  /** What `ctx.use` finds, by name. */
  services?: Readonly<Record<string, unknown>>;
  /** The rows that `ctx.file` finds, by path. */
  tables?: Readonly<Record<string, readonly ValueMap[]>>;
}

/** Where the records went that a test gave to a route. */
export interface RouteRun {
  /** What came out of the route. */
  records: ValueMap[];
  /** The records that it threw on. */
  deadLetters: { record: ValueMap; reason: string }[];
  /** What it sent with `ctx.send`, by the first route of the destination. */
  sent: Record<string, ValueMap[]>;
}

/** A bundle that runs under `testBundle`. */
export interface BundleTest {
  /** Passes records through one of the bundle's routes, as a container would. It rejects if the route throws `Retry`. */
  run(routeId: string, records: readonly object[]): Promise<RouteRun>;
  log(): LogEntry[];
  /** Runs the bundle's `onStop` steps, and gives what they sent. */
  stop(): Promise<Pick<RouteRun, 'sent'>>;
}

const underTest = new WeakSet<object>();

/** A container's process ends by itself, so bundles need not clear their timers. They must not keep a test running. */
const timerHook = createHook({
  init(_id, type, _trigger, resource) {
    const owner = type === 'Timeout' ? scopes.getStore()?.owner : undefined;
    if (owner && underTest.has(owner)) (resource as NodeJS.Timeout).unref();
  },
});

/** While the test waits for the bundle, the bundle may be waiting for one of those timers. */
async function keptAlive<Result>(work: () => Result): Promise<Awaited<Result>> {
  const timer = setInterval(() => {}, 60_000);
  try {
    return await work();
  } finally {
    clearInterval(timer);
  }
}

/** With no routes ahead, records are safe as they come out. */
async function handleAlone(route: Route, batch: Batch): Promise<Outcome> {
  const hop = new Hop(batch, { route: route.id, ahead: ARRIVED }, { sender: 'test' });
  const attempt = new Attempt(route, 0);
  try {
    const outcome = await attempt.run(hop);
    await hop.changes?.commit();
    return outcome;
  } catch (error) {
    hop.changes?.rollBack();
    throw error;
  } finally {
    attempt.end();
  }
}

/** Runs the bundle's `start`. A route that asks for a pool runs in the test's own thread. */
export async function testBundle(bundle: Bundle, options: BundleTestOptions = {}): Promise<BundleTest> {
  const logBook = new LogBook();
  const unused = () => Promise.resolve();
  const home = { ...homeAt('.'), data: tmpdir() };
  const kernel = createKernel({
    home,
    logBook,
    // Routes are called directly, so nothing is stored.
    ...({} as Pick<KernelBase, 'deadLetters' | 'parked'>),
    deadlines: DEFAULT_DEADLINES,
    trial: true,
  });
  for (const [name, service] of Object.entries(options.services ?? {}))
    kernel.scope.register(name, { useFactory: () => service });
  const { name } = bundle;
  const instance: Instance = {
    id: name,
    name,
    storageId: name,
    storageName: name,
    label: `bundle ${name}`,
    sourcesEnded: unused(),
    lasting: {},
    crash() {},
    onCrash() {},
    dependOn: unused,
  };
  const activation = new Activation(kernel, instance, new BundleCode(name, ''), []);
  underTest.add(activation).add(instance);
  timerHook.enable();
  const real = createContext(activation, (bundle.config?.schema ?? z.object({})).parse(options.config ?? {}));
  let sent: RouteRun['sent'] = {};

  const ctx: Context<Record<string, unknown>> = {
    ...real,
    route: (id, handler, routeOptions) => real.route(id, handler, { ...routeOptions, pool: false }),
    async send(destination, records) {
      const { via, to } = toItinerary(destination);
      const batch = records instanceof Batch ? records : Batch.from([records].flat());
      for (const id of via.length > 0 ? [via[0]] : to) (sent[id] ??= []).push(...batch.records());
    },
    async file<Row>(path: string, { key }: { key?: string } = {}) {
      const rows = options.tables?.[path];
      if (!rows) throw new Error(`the test gives no rows for ${path}: pass them as options.tables`);
      return tableOf(rows, key) as Table<Row>;
    },
  };
  await keptAlive(() => activation.start(() => bundle.start?.(ctx)));
  switchOver(kernel, [activation], []);

  return {
    async run(routeId, records) {
      const route = activation.routes.find(({ id }) => id === routeId);
      if (!route) throw new Error(`bundle ${name} has no route ${routeId}`);
      sent = {};
      const batch = Batch.from(records);
      const { batch: passed, failures = [] } = await keptAlive(() => handleAlone(route, batch));
      const deadLetters = failures.map(({ row, error }) => ({ record: batch.record(row), reason: messageOf(error) }));
      return { records: passed.records(), deadLetters, sent };
    },
    log: () => logBook.history.latest(),
    async stop() {
      sent = {};
      const fault = await keptAlive(() => activation.withdraw().then(() => activation.retire()));
      if (fault) throw new Error(fault);
      return { sent };
    },
  };
}
