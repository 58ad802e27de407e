import { messageOf } from '../../common/errors.js';
import { Deferred, settlesWithin } from '../../common/promises.js';
import { isConfigFileName, type ConfigFile } from '../../config/config-file.js';
import { scanFolder, type Snapshot } from '../../config/watch/folder-scan.js';
import { FolderWatcher } from '../../config/watch/folder-watcher.js';
import { scopes } from '../../routing/scope.js';
import type { Activation } from './activation.js';
import type { Announcer } from './announcer.js';
import type { BundleCatalog, Deployment } from '../load/bundle-catalog.js';
import type { BundleCode } from '../load/bundle-code.js';
import { ConfigCatalog } from '../load/config-catalog.js';
import type { Kernel } from '../kernel.js';
import { Transitions } from './transitions.js';

/** What a trial runs in place of `etc/` and `deploy/`. A bundle is a path, or a version that is loaded elsewhere. */
export interface Contents {
  configs: readonly ConfigFile[];
  bundles: readonly (string | BundleCode)[];
}

/** A transition that takes longer goes on by itself, so that one slow start holds up no other change. */
const PATIENCE_MS = 300;
const RETRY_MS = 2000;

const acceptsConfig = (name: string, isDirectory: boolean) => !isDirectory && isConfigFileName(name);
const acceptsDeployed = (name: string) => name !== 'node_modules';

/** Compares what `etc/` and `deploy/` ask for with what runs, and closes the gap one transition at a time. */
export class Deployer {
  readonly configs: ConfigCatalog;
  private readonly transitions: Transitions;
  private readonly watchers: Record<'etc' | 'deploy', FolderWatcher>;
  private readonly unread: { etc?: Snapshot; deploy?: Snapshot } = {};
  private readonly underWay = new Set<Promise<void>>();
  private round: Promise<void> | undefined;
  private due = false;
  private quiet: Deferred | undefined;
  private retryTimer: NodeJS.Timeout | undefined;
  private closing = false;
  private isFirstPass = true;
  private saved = Promise.resolve();

  constructor(
    private readonly kernel: Kernel,
    readonly bundles: BundleCatalog,
    private readonly announcer: Announcer,
  ) {
    this.configs = new ConfigCatalog(kernel.home.etc);
    this.transitions = new Transitions(kernel, this.configs, announcer, () => this.reconcile());
    const watch = (folder: 'etc' | 'deploy', accept: typeof acceptsConfig) =>
      new FolderWatcher(kernel.home[folder], {
        accept,
        onChange: (snapshot) => this.take({ [folder]: snapshot }),
        onError: (error) => this.logFault(`watching ${folder}/`, error),
        onSlowWriter: (name, pid) =>
          kernel.log.warn(`${folder}/${name} waits until process ${pid} has finished writing it`),
      });
    this.watchers = { etc: watch('etc', acceptsConfig), deploy: watch('deploy', acceptsDeployed) };
  }

  /** Resolves when the first pass is over: everything has started, failed, or waits for something. */
  async start(only?: Contents): Promise<void> {
    const { home, trial } = this.kernel;
    await this.transitions.instances.load();
    if (only) {
      this.configs.replaceWith(only.configs);
      for (const source of only.bundles) await this.bundles.include(source);
      this.reconcile();
      return this.settled();
    }
    const [etc, deploy] = await Promise.all(
      trial
        ? [scanFolder(home.etc, acceptsConfig), scanFolder(home.deploy, acceptsDeployed)]
        : [this.watchers.etc.start(), this.watchers.deploy.start()],
    );
    this.take({ etc, deploy, ...this.unread });
    await this.settled();
  }

  /** Looks at both folders now, and resolves when what they hold has taken effect or has been refused. */
  async refresh(): Promise<void> {
    const [etc, deploy] = await Promise.all([this.watchers.etc.rescan(), this.watchers.deploy.rescan()]);
    this.take({ etc, deploy });
    await this.settled();
  }

  /** For a trial: takes the cfg file at `path` as if it lay in `etc/`. */
  async tryOut(path: string): Promise<void> {
    await this.configs.add(path);
    this.reconcile();
    await this.settled();
  }

  /** Lasts across restarts. Stopping resolves once the bundle has finished its work. */
  async setStopped(deployment: Deployment, stopped: boolean): Promise<void> {
    const changed = deployment.stopped !== stopped;
    const ids = [...deployment.slots.values()].map(({ id }) => id);
    deployment.stopped = stopped;
    if (changed) this.announcer.bundle(deployment, stopped ? 'stopped' : 'started');
    for (const slot of deployment.slots.values()) slot.restartDue ||= !slot.active;
    this.reconcile();
    await this.settled();
    if (stopped) await this.retired(ids);
    await this.bundles.save();
  }

  /** Gives each component a new version, as an update does, so no connection or batch is lost. */
  async restart(deployment: Deployment): Promise<void> {
    for (const slot of deployment.slots.values()) slot.restartDue = true;
    await this.setStopped(deployment, false);
  }

  /** Builds a deployed bundle again even though its files look unchanged. */
  async rebuild(deployment: Deployment): Promise<void> {
    deployment.builtFrom.clear();
    await this.refresh();
  }

  /** Resolves when no transition is under way or due. */
  settled(): Promise<void> {
    return this.round || this.underWay.size > 0 ? (this.quiet ??= new Deferred()).promise : Promise.resolve();
  }

  /** Resolves when the components with these IDs have no version left that is finishing its work. */
  async retired(ids: readonly string[]): Promise<void> {
    await Promise.all(ids.map((id) => this.transitions.retired(id)));
  }

  /** For components whose files were taken back: those that have stored nothing leave no trace in `data/`. */
  async forget(ids: readonly string[]): Promise<void> {
    await this.retired(ids);
    for (const id of ids) await this.transitions.instances.forgetIfBlank(id);
  }

  activations(): Activation[] {
    return this.bundles.slots().flatMap((slot) => slot.active ?? []);
  }

  /** Takes no more changes. */
  async freeze(): Promise<void> {
    this.closing = true;
    clearTimeout(this.retryTimer);
    await Promise.all([this.watchers.etc.close(), this.watchers.deploy.close(), this.settled()]);
    await this.saved;
  }

  /** After `freeze`. A component that uses a service ends before the one that provides it. */
  async stopAll(): Promise<void> {
    for (const deployment of this.bundles.all().reverse()) {
      for (const slot of deployment.slots.values()) this.transitions.removeSlot(deployment, slot);
      this.bundles.forget(deployment);
    }
    await this.transitions.retired();
  }

  private take(snapshots: Deployer['unread']): void {
    Object.assign(this.unread, snapshots);
    this.reconcile();
  }

  private reconcile(): void {
    this.due = !this.closing;
    this.round ??= scopes.exit(async () => {
      await Promise.resolve();
      while (this.due) await this.pass().catch((error: unknown) => this.logFault('deploying', error));
      this.round = undefined;
      if (this.underWay.size > 0) return;
      if (!this.closing) this.announcer.flush();
      this.quiet?.resolve();
      this.quiet = undefined;
    });
  }

  private async pass(): Promise<void> {
    const { transitions, bundles } = this;
    const { etc, deploy } = this.unread;
    delete this.unread.etc;
    delete this.unread.deploy;
    this.due = false;
    await Promise.all([etc && this.configs.update(etc), deploy && bundles.update(deploy)]);
    if (this.isFirstPass) await transitions.followRenamesOfTheStop(bundles.all());
    this.isFirstPass = false;
    const { epoch } = transitions;
    const idle = bundles.all().filter(({ busy }) => !busy);
    // Stopping comes first, since it frees names and ports.
    for (const deployment of idle) {
      transitions.stopUnwanted(deployment);
      if (!deployment.removed) continue;
      this.announcer.bundle(deployment, 'removed');
      bundles.forget(deployment);
    }
    // Formats start first, since they add keys to the cfg files that name them.
    const hasFormats = ({ code, candidate }: Deployment) => Number(Boolean((candidate ?? code)?.definition.formats));
    idle.sort((a, b) => hasFormats(b) - hasFormats(a));
    for (const deployment of idle) if (!deployment.removed && !this.closing) await this.startWanted(deployment);
    if (!this.closing) await transitions.untanglePorts(bundles.all().filter(({ busy }) => !busy));
    if (deploy) this.saveSoon();
    this.due ||= transitions.epoch !== epoch && !this.closing;
    this.retryLater();
  }

  private async startWanted(deployment: Deployment): Promise<void> {
    deployment.busy = true;
    const work = this.transitions
      .startWanted(deployment, this.bundles.all())
      .catch((error: unknown) => this.logFault(`deploying ${deployment.location}`, error))
      .finally(() => (deployment.busy = false));
    if (await settlesWithin(work, PATIENCE_MS)) return;
    this.underWay.add(work);
    void work.then(() => {
      this.underWay.delete(work);
      this.reconcile();
    });
  }

  /** A pass does not wait for the disk, but a stop does. */
  private saveSoon(): void {
    this.saved = this.saved
      .then(() => this.bundles.save())
      .catch((error: unknown) => this.logFault('saving the bundle IDs', error));
  }

  private retryLater(): void {
    const mayPass = [...this.bundles.all(), ...this.bundles.slots()].some(
      (one) => one.startFailure?.kind === 'passing',
    );
    if (this.closing || this.retryTimer || !mayPass) return;
    this.retryTimer = setTimeout(() => {
      this.retryTimer = undefined;
      this.transitions.epoch++;
      this.reconcile();
    }, RETRY_MS).unref();
  }

  private logFault(doing: string, error: unknown): void {
    this.kernel.log.error({ err: error }, `${doing} failed: ${messageOf(error)}`);
  }
}
