import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import type { DependencyContainer } from 'tsyringe';
import { Conflict, messageOf } from '../../common/errors.js';
import { Deferred, settlesGiven, settlesWithin, whenAborted } from '../../common/promises.js';
import { atMostEvery } from '../../common/throttle.js';
import type { Route } from '../../routing/route.js';
import { scopes, type Owner } from '../../routing/scope.js';
import type { Command } from '../command.js';
import type { QueueClaim } from '../host/queues.js';
import type { Kernel } from '../kernel.js';
import type { BundleCode } from '../load/bundle-code.js';
import type { Registration } from '../registry.js';

const LOG_INTERVAL_MS = 10_000;
const SHOWN_MS = 600_000;

/** The place that successive versions of one component instance take turns in. */
export interface Instance extends Owner {
  readonly id: string;
  readonly name: string;
  /** Its name and ID in what is stored, which stay when its cfg file is renamed. */
  readonly storageName: string;
  readonly storageId: string;
  /** Settles when the sources of every version so far have ended. */
  sourcesEnded: Promise<void>;
  /** The holder of what is kept until the component is removed. */
  readonly lasting: object;
  onCrash(activation: Activation, error: unknown): void;
  dependOn(path: string): Promise<void>;
}

/** `use` named a service that nobody provides yet. */
export class MissingService extends Error {
  constructor(readonly service: string) {
    super(`waiting for service ${service}`);
  }
}

let turns = 0;

type Provision = Registration<DependencyContainer, Activation>;

/** One version of one component instance: what it registered, and its way from start to retirement. */
export class Activation implements Owner {
  phase: 'starting' | 'ready' | 'live' | 'retiring' | 'retired' = 'starting';
  problem: string | undefined;
  readonly warnings = new Warnings();
  readonly log: Logger;
  readonly routes: Route[] = [];
  readonly provisions: Provision[] = [];
  readonly commands: Registration<Command>[] = [];
  readonly queues: QueueClaim[] = [];
  readonly sources: ((signal: AbortSignal) => void | Promise<void>)[] = [];
  readonly onLive: (() => void)[] = [];
  readonly undos: (() => unknown)[] = [];
  /** What must outlast the `undos`, which may still use it. */
  readonly afterStop: (() => void)[] = [];
  readonly uses = new Map<string, Provision>();
  private readonly dependants = new Set<Activation>();
  private readonly ending = new AbortController();
  private readonly pausing = new AbortController();
  private readonly retirement = new Deferred();
  private failStart: ((error: unknown) => void) | undefined;
  /** Set by a source that is still handing in what it had received, to get more time. */
  hasDrainedMore = false;
  private sourcesEnded = Promise.resolve();
  private crashed = false;
  /** Its place in the order in which versions went live; 0 if it never did. */
  private turn = 0;

  constructor(
    readonly kernel: Kernel,
    readonly instance: Instance,
    readonly code: BundleCode,
    /** The versions that will go live together with this one, whose services it can use already. */
    private siblings: readonly Activation[],
  ) {
    this.log = kernel.logBook.logger(instance.id);
    setMaxListeners(0, this.ending.signal, this.pausing.signal);
    code.users.add(this);
  }

  get label(): string {
    return this.instance.label;
  }

  get signal(): AbortSignal {
    return this.ending.signal;
  }

  /** Aborted when this version's sources are to end. */
  get sourceSignal(): AbortSignal {
    return this.pausing.signal;
  }

  /** Whether a service that it uses has been replaced or has gone. */
  get isStale(): boolean {
    return [...this.uses].some(([name, provision]) => this.kernel.services.get(name) !== provision);
  }

  succeeds(other: Activation): boolean {
    return this.turn > other.turn;
  }

  run<Result>(code: () => Result): Result {
    return scopes.run({ owner: this }, code);
  }

  async start(start: () => unknown): Promise<void> {
    const limit = this.kernel.deadlines.start;
    const started = new Promise((resolve, reject) => {
      this.failStart = reject;
      this.run(async () => start()).then(resolve, reject);
    });
    try {
      if (!(await settlesGiven(started, limit))) throw new Error(`it did not finish starting within ${limit / 1000} s`);
      await started;
    } finally {
      this.phase = 'ready';
      this.failStart = undefined;
      this.siblings = [];
    }
  }

  crash(error: unknown): void {
    if (this.crashed) return;
    this.crashed = true;
    if (this.failStart) this.failStart(error);
    else if (this.phase === 'ready' || this.phase === 'live') this.instance.onCrash(this, error);
    else this.log.warn({ err: error }, `a stopped version of ${this.label} threw: ${messageOf(error)}`);
  }

  use(name: string): unknown {
    const { services, scope } = this.kernel;
    if (scope.isRegistered(name)) return scope.resolve(name);
    const staged = [this, ...this.siblings]
      .flatMap(({ provisions }) => provisions)
      .find((offer) => offer.name === name);
    const provision = this.uses.get(name) ?? staged ?? services.get(name);
    if (!provision) throw new MissingService(name);
    if (provision.owner !== this) {
      if (provision.owner.restsOn(this.instance)) throw new Conflict(`service ${name} itself depends on ${this.label}`);
      this.uses.set(name, provision);
      provision.owner.dependants.add(this);
    }
    return provision.item.resolve(name);
  }

  /** Called at the switch, once the registrations are installed. */
  goLive(): void {
    this.phase = 'live';
    this.turn = ++turns;
    for (const step of this.onLive) step();
    if (this.sources.length === 0 || this.kernel.trial) return;
    // They run even if they were paused meanwhile, since they may be the last holder of something to flush.
    const produce = (source: Activation['sources'][number]) =>
      this.run(async () => source(this.pausing.signal)).catch((error: unknown) => {
        const aborted = this.pausing.signal.aborted && error instanceof Error && error.name === 'AbortError';
        if (!aborted) this.crash(error);
      });
    const ended = this.instance.sourcesEnded.then(async () => {
      const running = Promise.all(this.sources.map(produce));
      await Promise.race([running, whenAborted(this.pausing.signal)]);
      do {
        this.hasDrainedMore = false;
        if (await settlesWithin(running, this.kernel.deadlines.drain)) return;
      } while (this.hasDrainedMore);
      this.log.warn('a source did not end in time');
    });
    this.instance.sourcesEnded = this.sourcesEnded = ended;
  }

  pauseSources(): Promise<void> {
    this.run(() => this.pausing.abort());
    return this.sourcesEnded;
  }

  /** Takes this version out of service. Its routes stay until its sources have handed in their last records. */
  async withdraw(): Promise<void> {
    const { router, services, commands, queues } = this.kernel;
    this.phase = 'retiring';
    services.remove(this.provisions);
    commands.remove(this.commands);
    if (this.sources.length > 0) await this.pauseSources();
    queues.remove(this.queues);
    for (const route of this.routes) router.routes.remove(route);
    this.run(() => {
      this.pausing.abort();
      this.ending.abort();
    });
  }

  /** After `withdraw`: lets the routes finish, and undoes the rest. Returns what went wrong, if anything. */
  async retire(): Promise<string | undefined> {
    const { router, keeper, deadlines } = this.kernel;
    const drained = await Promise.all(this.routes.map((route) => router.routes.drain(route, deadlines.drain)));
    if (drained.includes(false)) this.log.warn('a route did not finish in time, so its batches will be run again');
    const dependants = [...this.dependants].map(({ retirement }) => retirement.promise);
    await settlesWithin(Promise.all(dependants), deadlines.start + deadlines.drain + deadlines.stop);
    const faults: string[] = [];
    for (const step of [() => this.undo(faults), () => keeper.release(this)]) {
      if (!(await settlesWithin(step(), deadlines.stop)))
        faults.push(`it did not finish stopping within ${deadlines.stop / 1000} s`);
    }
    for (const { owner } of this.uses.values()) owner.dependants.delete(this);
    this.uses.clear();
    this.phase = 'retired';
    for (const step of this.afterStop) step();
    this.code.release(this);
    this.retirement.resolve();
    return faults[0];
  }

  private async undo(faults: string[]): Promise<void> {
    for (let undo; (undo = this.undos.pop());) {
      try {
        await this.run(undo);
      } catch (error) {
        faults.push(`stopping it failed: ${messageOf(error)}`);
      }
    }
  }

  /** Whether it runs in that instance, or uses a service that comes from there, directly or not. */
  restsOn(instance: Instance): boolean {
    return this.instance === instance || [...this.uses.values()].some(({ owner }) => owner.restsOn(instance));
  }
}

/**
 * Puts the `incoming` versions in the place of the `outgoing` ones, all in one turn of the event loop. If any name is
 * taken it throws, and nothing has changed. The outgoing versions then have to be withdrawn and retired.
 */
export function switchOver(kernel: Kernel, incoming: readonly Activation[], outgoing: readonly Activation[]): void {
  const { router, services, commands, queues } = kernel;
  const leaves = (owner: Owner) => outgoing.includes(owner as Activation);
  const routes = incoming.flatMap((activation) => activation.routes);
  const provisions = incoming.flatMap((activation) => activation.provisions);
  const offered = incoming.flatMap((activation) => activation.commands);
  const claims = incoming.flatMap((activation) => activation.queues);

  router.routes.checkInstall(routes, leaves);
  services.checkInstall(provisions, leaves);
  commands.checkInstall(offered, leaves);
  queues.claims.checkInstall(claims, leaves);

  services.install(provisions);
  commands.install(offered);
  for (const activation of incoming) activation.goLive();
  queues.install(claims);
  router.install(routes);
}

/** What `ctx.warn` was told. It logs at most one in ten seconds, because a sender can cause any number of them. */
class Warnings {
  private readonly mayLog = atMostEvery(LOG_INTERVAL_MS);
  private skipped = 0;
  private latest: { message: string; at: number } | undefined;

  /** The latest, unless it is ten minutes old. */
  get recent(): string | undefined {
    const { message, at = -Infinity } = this.latest ?? {};
    return Date.now() - at < SHOWN_MS ? `${message} (at ${new Date(at).toISOString()})` : undefined;
  }

  add(message: string, log: { warn(message: string): void }): void {
    this.latest = { message, at: Date.now() };
    if (!this.mayLog()) {
      this.skipped++;
      return;
    }
    log.warn(this.skipped > 0 ? `${message} (and ${this.skipped} more warnings since the last)` : message);
    this.skipped = 0;
  }
}
