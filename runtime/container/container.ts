import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { messageOf } from '../common/errors.js';
import { counted } from '../common/words.js';
import { DeadLetters } from '../routing/dead-letters.js';
import { ParkedBatches } from '../routing/parked-batches.js';
import { scopes } from '../routing/scope.js';
import { adminOf } from './admin.js';
import { Announcer } from './lifecycle/announcer.js';
import { buildFoldersDiscarded, clearBuildFolders } from './load/bundle-code.js';
import { BundleCatalog } from './load/bundle-catalog.js';
import { Deployer, type Contents } from './lifecycle/deployer.js';
import { homeAt, lockHome, refuseHalfRestored } from './home.js';
import { DEFAULT_DEADLINES, createKernel, type Deadlines, type Kernel } from './kernel.js';
import { LogBook } from './log-book.js';
import {
  bundleStatus,
  configStatuses,
  serviceStatuses,
  type BundleStatus,
  type ConfigStatus,
  type ServiceStatus,
} from './status/status.js';
import { VERSION } from './version.js';

export interface ContainerOptions {
  /** Pass one in to follow the log from its first line. */
  logBook?: LogBook;
  /**
   * For `check` and `try`, also beside a running container: `data/` is a scratch folder, nothing is watched, no source
   * starts, and inputs, outputs and components that have a `wiring` are bound but not started.
   */
  trial?: boolean;
  deadlines?: Partial<Deadlines>;
  /** Called if `data/` is removed or replaced. The container has lost its lock and state then, and should be stopped. */
  onHomeLost?: () => void;
}

/** The name under which bundles can `use` the running container. */
const CONTAINER_SERVICE = 'keelson.container';
const POLL_MS = 10;
/**
 * With the rest of a stop, this is within the 90 s that systemd allows.
 * @limit Delivery | Delivering at a stop, while records make progress | {time} | What still waits is parked on disk.
 */
const LONGEST_FINISH_MS = 70_000;

/** One home at work. */
export class Container {
  readonly version = VERSION;
  readonly startedAt = new Date();
  /** `running` from the end of the first deployment pass. */
  state: 'starting' | 'running' | 'stopping' | 'stopped' = 'starting';
  /** How many records a stop could neither deliver nor store, as on a disk that stays full. */
  lostRecords = 0;
  private stopping: Promise<void> | undefined;

  private constructor(
    readonly kernel: Kernel,
    readonly deployer: Deployer,
    private readonly announcer: Announcer,
    private readonly leaveHome: () => void | Promise<void>,
  ) {
    kernel.scope.registerInstance(CONTAINER_SERVICE, adminOf(this));
  }

  /** Takes the home's lock and opens what is stored. Throws if another container has it. */
  static async open(
    folder: string,
    { logBook = new LogBook(), trial = false, deadlines, onHomeLost }: ContainerOptions = {},
  ): Promise<Container> {
    const home = { ...homeAt(folder), ...(trial && { data: await mkdtemp(join(tmpdir(), 'keelson-trial-')) }) };
    refuseHalfRestored(home);
    const leaveHome: Container['leaveHome'] = trial
      ? () => rm(home.data, { recursive: true, force: true })
      : lockHome(home, onHomeLost);
    try {
      await clearBuildFolders(home);
      const deadLetters = await DeadLetters.open(home.data, logBook.logger('keelson.routing'));
      const parked = await ParkedBatches.open(home.data, deadLetters);
      const kernel = createKernel({
        home,
        logBook,
        deadLetters,
        parked,
        trial,
        deadlines: { ...DEFAULT_DEADLINES, ...deadlines },
      });
      kernel.meters.gauge('dead_letters', 'Records that wait to be replayed or purged.', {}).read = () =>
        deadLetters.store.records;
      const announcer = new Announcer(kernel);
      const bundles = await BundleCatalog.open(home, (deployment) =>
        announcer.bundleFailed(deployment, deployment.startFailure!),
      );
      return new Container(kernel, new Deployer(kernel, bundles, announcer), announcer, leaveHome);
    } catch (error) {
      await leaveHome();
      throw error;
    }
  }

  /** Resolves when the first deployment pass is over. */
  async start(only?: Contents): Promise<void> {
    const { queues, router, home, log } = this.kernel;
    await queues.openStored();
    await this.kernel.parked.resumeAll(router);
    if (this.stopping) return;
    await this.deployer.start(only);
    if (this.stopping) return;
    this.state = 'running';
    for (const { id, bundle } of this.configs()) {
      if (!bundle) log.warn(`etc/${id}.cfg is not read by any running bundle`);
    }
    this.announcer.container('started', `Keelson ${VERSION} is running in ${home.root}`);
  }

  /** What cannot be delivered in time is stored with the routes still ahead of it. Safe to repeat. */
  stop(): Promise<void> {
    return (this.stopping ??= scopes.exit(() => this.shutDown()));
  }

  /** Opens a trial of this home in the same process. */
  openTrial(): Promise<Container> {
    return Container.open(this.kernel.home.root, { trial: true, deadlines: { drain: 200, stop: 1000 } });
  }

  bundles(): BundleStatus[] {
    return this.deployer.bundles
      .all()
      .map((deployment) => bundleStatus(this.kernel, deployment))
      .sort((a, b) => a.id - b.id);
  }

  configs(): ConfigStatus[] {
    return configStatuses(this.kernel, this.deployer);
  }

  services(): ServiceStatus[] {
    return serviceStatuses(this.kernel, this.deployer);
  }

  /** For the process's `uncaughtException` and `unhandledRejection`: fails the component whose code it was. */
  readonly onStrayError = (error: unknown): void => {
    const owner = scopes.getStore()?.owner;
    if (owner) owner.crash(error);
    else this.kernel.log.error({ err: error }, `uncaught error: ${messageOf(error)}`);
  };

  private async shutDown(): Promise<void> {
    const { router, queues, deadLetters, parked, deadlines } = this.kernel;
    const stores = [queues, deadLetters.store, parked.store];
    this.state = 'stopping';
    this.announcer.container('stopped', 'Keelson is stopping');
    let isParking = false;
    const parkAll = (this.kernel.parkAll = () => {
      if (isParking) return;
      isParking = true;
      router.startParking();
      for (const store of stores) store.release();
    });
    await this.deployer.freeze();
    await Promise.all(this.deployer.activations().map((activation) => activation.pauseSources()));
    await this.finishRoutes();
    parkAll();
    await this.deployer.stopAll();
    await this.until(() => router.routes.isIdle, deadlines.stop);
    await queues.close();
    await Promise.all([deadLetters.store.close(), parked.store.close()]);
    await this.kernel.states.close();
    await buildFoldersDiscarded();
    this.reportLosses();
    await this.leaveHome();
    this.state = 'stopped';
  }

  private reportLosses(): void {
    const { unsafeRecords, log } = this.kernel;
    const losses = [...unsafeRecords].filter(([, count]) => count > 0);
    this.lostRecords = losses.reduce((sum, [, count]) => sum + count, 0);
    if (this.lostRecords === 0) return;
    const shares = losses.map(([input, count]) => `${count} from ${input}`).join(', ');
    log.error(
      `the stop lost ${counted(this.lostRecords, 'record')} that it could neither deliver nor store: ${shares}`,
    );
  }

  /** Parking would put on the disk what a mask has yet to see, so routes go on for as long as they get somewhere. */
  private async finishRoutes(): Promise<void> {
    const { router, queues, deadlines, log } = this.kernel;
    const end = performance.now() + LONGEST_FINISH_MS;
    const finish = () => this.until(() => !router.routes.isWorking, deadlines.drain);
    await finish();
    if (!router.routes.isWorking) return;
    log.info('waiting for routes to finish the records that no source can send again');
    queues.release();
    router.leaveWithSources();
    for (let before; router.routes.isWorking && router.routes.progress !== before && performance.now() < end;) {
      before = router.routes.progress;
      await finish();
    }
  }

  /** The condition has to hold a few times running, since a batch may be between a queue and a route. */
  private async until(holds: () => boolean, milliseconds: number): Promise<void> {
    const deadline = performance.now() + milliseconds;
    for (let held = 0; held < 3 && performance.now() < deadline; held = holds() ? held + 1 : 0) await delay(POLL_MS);
  }
}
