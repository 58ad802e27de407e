import 'reflect-metadata';
import { join } from 'node:path';
import type { Logger } from 'pino';
import { container as rootScope, instanceCachingFactory, type DependencyContainer } from 'tsyringe';
import { messageOf } from '../common/errors.js';
import type { FormatService } from '../codec/format.js';
import type { DeadLetters } from '../routing/dead-letters.js';
import { Meters } from '../routing/meters.js';
import { isInternal } from '../routing/route.js';
import type { ParkedBatches } from '../routing/parked-batches.js';
import { Replayer } from '../routing/replay.js';
import { Router } from '../routing/router.js';
import type { Activation } from './lifecycle/activation.js';
import type { Command } from './command.js';
import { History, type LogBook } from './log-book.js';
import type { Home } from './home.js';
import { Keeper } from './keeper.js';
import { PureRoutes } from './host/pure-routes.js';
import { Queues } from './host/queues.js';
import { Registry } from './registry.js';
import { States } from './host/state.js';

/** How long a component may take, in milliseconds, before the container goes on without it. */
export interface Deadlines {
  start: number;
  /** To end its sources, and again to finish the batches that it has begun. */
  drain: number;
  stop: number;
}

/**
 * @limit Bundles | A component's start | {time start} | The start fails.
 * @limit Bundles | Finishing its batches at a reload or stop, and then each `onStop` function | {time drain} and
 *   {time stop} | The container goes on without it.
 */
export const DEFAULT_DEADLINES: Deadlines = { start: 10_000, drain: 3000, stop: 5000 };

/** A change to what runs, or a change that was refused. */
export interface LifecycleEvent {
  /** Counts from 1 in each run. */
  sequence: number;
  time: string;
  topic: 'container' | 'bundle' | 'config';
  action: 'installed' | 'started' | 'stopped' | 'updated' | 'removed' | 'failed' | 'refused' | 'waiting';
  /** The bundle's name, or the cfg file without `.cfg`. */
  name: string;
  message: string;
  /** The settings that changed, with secrets masked. A removed key has no value. */
  changes?: Readonly<Record<string, string | undefined>>;
}

export interface KernelBase {
  home: Home;
  logBook: LogBook;
  deadLetters: DeadLetters;
  parked: ParkedBatches;
  deadlines: Deadlines;
  /** Nothing is read, sent or stored: sources do not start. */
  trial: boolean;
}

/** The parts that every component shares. */
export interface Kernel extends KernelBase {
  /** The container's own logger. */
  log: Logger;
  /** Holds the container's own services. Each component that provides some has a child of it. */
  scope: DependencyContainer;
  meters: Meters;
  router: Router;
  replayer: Replayer;
  pureRoutes: PureRoutes;
  queues: Queues;
  keeper: Keeper;
  states: States;
  services: Registry<DependencyContainer, Activation>;
  commands: Registry<Command>;
  lifecycle: History<LifecycleEvent>;
  /** By input, how many records are only in memory, and cannot be sent again by their source. */
  unsafeRecords: Map<string, number>;
  /** There during a shutdown. From its call on, whatever would wait for a route or a queue goes to the disk. */
  parkAll?: () => void;
}

/** Wires the kernel with string tokens and factories: tsyringe would keep decorated classes of unloaded bundles alive. */
export function createKernel(base: KernelBase): Kernel {
  const { home, logBook, deadLetters, parked } = base;
  // Apart from the scope of services, so that `ctx.use` cannot reach them.
  const parts = rootScope.createChildContainer();
  const wire = <Part>(name: string, make: () => Part): (() => Part) => {
    parts.register(name, { useFactory: instanceCachingFactory(make) });
    return () => parts.resolve<Part>(name);
  };
  const log = logBook.logger('keelson');
  const reportProblem = (id: string, problem: string | undefined) => {
    if (problem === undefined) log.info(`route ${id} works again`);
    // What a user's route says may quote a record.
    else log.warn(`route ${id} will be tried again${isInternal(id) ? `: ${problem}` : '; route:list says why'}`);
  };
  const meters = wire('meters', () => new Meters());
  const router = wire('router', () => new Router(meters(), deadLetters, parked, reportProblem));
  const queues = wire(
    'queues',
    () => new Queues(join(home.data, 'queues'), router(), meters(), logBook.logger('keelson.storage')),
  );
  return {
    ...base,
    log,
    scope: rootScope.createChildContainer(),
    meters: meters(),
    router: router(),
    replayer: new Replayer(router(), deadLetters),
    pureRoutes: new PureRoutes(router().routes, log),
    queues: queues(),
    keeper: new Keeper((key, error) => log.error(`closing ${key} failed: ${messageOf(error)}`)),
    states: new States(),
    services: new Registry('service'),
    commands: new Registry('command'),
    lifecycle: new History(500),
    unsafeRecords: new Map(),
  };
}

/** For the container's own use, without the dependency that `ctx.format` makes. */
export function formatNamed({ services }: Kernel, name: string): FormatService | undefined {
  const service = `format.${name.toLowerCase()}`;
  return services.get(service)?.item.resolve<FormatService>(service);
}
