// Under load, the routes of pure components run in worker threads. The router does not know: each batch still enters
// each lane in turn, so order, reloads, taps and dead letters work as ever. A route merely finds its result ready.
import { availableParallelism } from 'node:os';
import type { Logger } from 'pino';
import type { FormatService } from '../../codec/format.js';
import { messageOf } from '../../common/errors.js';
import { BatchExchange, type PackedBatch } from '../../records/batch-exchange.js';
import type { Batch } from '../../records/batch.js';
import type { RouteTable } from '../../routing/route-table.js';
import type { Outcome, Progress, Route } from '../../routing/route.js';
import { WorkerPool } from '../../workers/pool.js';
import type { Context } from '../context.js';
import type { Activation } from '../lifecycle/activation.js';

/** Batches grow to this only while they gather behind a busy thread. */
const BACKED_UP_BYTES = 256 * 1024;
/** About twice what it costs this thread to hand a batch over and take the results back. */
const PAYING_NS_A_BYTE = 1;
/** This thread's own work can keep no more of them busy. */
const MOST_THREADS = 4;
const TASKS_A_THREAD = 2;
const IDLE_MS = 10_000;
/** Less than it takes for a lane to count as stalled. */
const DEADLINE_MS = 5000;
const PAUSE_AFTER_FAILURE_MS = 60_000;

/** All that a worker needs to start its own copy of one version of a component. */
export interface Recipe {
  serial: number;
  module: string;
  pid: string;
  name: string;
  /** What the schema parses. */
  input: unknown;
  formats: Pick<FormatService, 'name' | 'module'>[];
}

/** A batch, and the routes that it is to pass one after the other. */
export type PureTask = { batch: PackedBatch; routes: { id: string; recipe: Recipe }[] } | 'start';

/** There is one for each route, up to the first that failed on a record. */
export interface PureResult {
  batch: PackedBatch;
  drops: [reason: string, count: number][];
  milliseconds: number;
}

interface PureRoute {
  id: string;
  recipe: Recipe;
  /** What its last large batch cost. */
  nsAByte: number;
}

type Pool = WorkerPool<PureTask, PureResult[]>;

/** The pool only ever saves time. Whatever it has not done, or cannot do, a route does here. */
export class PureRoutes {
  private readonly threads = Math.min(availableParallelism() - 1, MOST_THREADS);
  private readonly pure = new WeakMap<Route, PureRoute>();
  /** What the next route makes of a batch that a worker has carried further. */
  private readonly ready = new WeakMap<Batch, { by: PureRoute; batch: Batch; drops: PureResult['drops'] }>();
  private serials = 0;
  private pool: { workers: Pool; isStarted: boolean; loaded: Set<Recipe>; idle: NodeJS.Timeout } | undefined;
  private pausedUntil = 0;

  constructor(
    private readonly routes: RouteTable,
    private readonly log: Logger,
  ) {}

  /** Takes over the batch routes of a pure component that has just started. */
  adopt(activation: Activation, ctx: Context, pid: string, input: unknown): void {
    const used = [...activation.uses.values()];
    // Nobody has said that a deployed format is pure.
    if (this.threads === 0 || used.some(({ name, owner }) => !name.startsWith('format.') || owner.code.isDeployed))
      return;
    const formats = used.map(({ name }) => ctx.use<FormatService>(name)).map(({ name, module }) => ({ name, module }));
    const recipe = { serial: ++this.serials, module: ctx.module, pid, name: ctx.name, input, formats };
    for (const [index, route] of activation.routes.entries()) {
      if (route.unit !== 'batches' || route.relay) continue;
      const pure = { id: route.id, recipe, nsAByte: 0 };
      const here = timedInTurn(route, pure);
      const handle = (batch: Batch, progress: Progress) => {
        const known = () => this.takeReady(pure, batch, ctx) ?? here(batch, progress);
        const run = this.ready.get(batch)?.by === pure ? undefined : this.runWorthMoving(pure, batch, progress);
        return run ? this.work(run, batch).then(known) : known();
      };
      this.pure.set((activation.routes[index] = { ...route, window: this.threads * TASKS_A_THREAD + 1, handle }), pure);
    }
    // Only the end of a thread unloads code.
    activation.afterStop.push(() => this.pool?.loaded.has(recipe) && this.endPool());
  }

  private takeReady(pure: PureRoute, batch: Batch, ctx: Context): Outcome | undefined {
    const result = this.ready.get(batch);
    if (result?.by !== pure) return undefined;
    this.ready.delete(batch);
    for (const [reason, count] of result.drops) ctx.dropped(reason, count);
    ctx.counter('worker_records_total', 'Records that a step has handled in a worker thread.').add(batch.length);
    return { batch: result.batch };
  }

  /** This route and the pure ones right after it, if the pool is to take them. It starts the pool for later batches. */
  private runWorthMoving(first: PureRoute, batch: Batch, { position }: Progress): PureRoute[] | undefined {
    if (batch.byteSize < BACKED_UP_BYTES || batch.computed) return undefined;
    const run = [first];
    for (const id of position?.ahead.via ?? []) {
      const route = this.routes.route(id);
      const next = route && this.pure.get(route);
      if (!next) break;
      run.push(next);
    }
    const pays = run.reduce((sum, { nsAByte }) => sum + nsAByte, 0) >= PAYING_NS_A_BYTE;
    if (!pays || performance.now() < this.pausedUntil) return undefined;
    const pool = (this.pool ??= this.startPool());
    pool.idle.refresh();
    for (const { recipe } of run) pool.loaded.add(recipe);
    return pool.isStarted ? run : undefined;
  }

  private async work(run: readonly PureRoute[], first: Batch): Promise<void> {
    const { workers } = this.pool!;
    const exchange = new BatchExchange();
    const task = { batch: exchange.pack(first), routes: run.map(({ id, recipe }) => ({ id, recipe })) };
    const overdue = setTimeout(() => this.onFailure(workers, `no answer within ${DEADLINE_MS / 1000} s`), DEADLINE_MS);
    try {
      const results = await workers.run(task, undefined, exchange.transferable);
      let given = first;
      for (const [index, { batch: packed, drops, milliseconds }] of results.entries()) {
        const [by, batch] = [run[index], exchange.unpack(packed, first.origin?.cutoff)];
        by.nsAByte = (milliseconds * 1e6) / first.byteSize;
        this.ready.set(given, { by, batch, drops });
        given = batch;
      }
    } catch (error) {
      this.onFailure(workers, messageOf(error));
    } finally {
      clearTimeout(overdue);
    }
  }

  private startPool(): NonNullable<PureRoutes['pool']> {
    const workers: Pool = new WorkerPool(new URL('pure-worker.js', import.meta.url), {
      threads: this.threads,
      tasksAThread: TASKS_A_THREAD,
      youngHeapMb: 24,
    });
    const idle = setTimeout(() => this.endPool(), IDLE_MS).unref();
    const pool = { workers, isStarted: false, loaded: new Set<Recipe>(), idle };
    workers.run('start').then(
      () => (pool.isStarted = true),
      (error: unknown) => this.onFailure(workers, messageOf(error)),
    );
    return pool;
  }

  private onFailure(workers: Pool, cause: string): void {
    if (this.pool?.workers !== workers) return;
    this.log.warn(`a worker thread failed, so steps run in the main thread for a minute: ${cause}`);
    this.pausedUntil = performance.now() + PAUSE_AFTER_FAILURE_MS;
    this.endPool();
  }

  private endPool(): void {
    clearTimeout(this.pool?.idle);
    void this.pool?.workers.close();
    this.pool = undefined;
  }
}

/** The route's own `handle`, which notes its cost and still gets one batch at a time, whatever the window. */
function timedInTurn(route: Route, pure: PureRoute): Route['handle'] {
  let busy: Promise<unknown> | undefined;
  const handle: Route['handle'] = (batch, progress) => {
    if (busy) return busy.then(() => handle(batch, progress));
    const began = performance.now();
    const finish = () => {
      busy = undefined;
      if (batch.byteSize >= BACKED_UP_BYTES) pure.nsAByte = ((performance.now() - began) * 1e6) / batch.byteSize;
    };
    const outcome = route.handle(batch, progress);
    if (outcome instanceof Promise) busy = outcome.then(finish, finish);
    else finish();
    return outcome;
  };
  return handle;
}
