import { realpath } from 'node:fs/promises';
import { basename, join, relative, sep } from 'node:path';
import { Checkpoint } from '../../storage/checkpoint.js';
import type { BundleCode } from './bundle-code.js';
import type { Home } from '../home.js';
import { isBundleEntry, loadCopy, loadDeployed, loadShipped } from './loader.js';
import { startFailureOf, type StartFailure } from '../lifecycle/start-failure.js';
import type { Slot } from '../lifecycle/slot.js';

/** A shipped bundle or an entry of `deploy/`, across its versions. */
export class Deployment {
  /** The version whose components run. */
  code: BundleCode | undefined;
  /** A newer version that has loaded and has yet to take over. */
  candidate: BundleCode | undefined;
  /** Why the newest version is not the one that runs. */
  startFailure: StartFailure | undefined;
  /** What the candidate was last tried with. */
  tried: readonly unknown[] = [];
  /** What went wrong when a version of it stopped. */
  stopFault: string | undefined;
  readonly slots = new Map<string, Slot>();
  stopped = false;
  removed = false;
  busy = false;
  /** The entries of `deploy/` that the last build read, with their fingerprints. */
  builtFrom = new Map<string, string | undefined>();

  constructor(
    readonly id: number,
    /** `bundles/NAME` or `deploy/NAME`. */
    readonly location: string,
  ) {}

  get isShipped(): boolean {
    return this.location.startsWith('bundles/');
  }

  /** The version that tells what it is: the one that runs, or else the one that waits. */
  get loaded(): BundleCode | undefined {
    return this.code ?? this.candidate;
  }

  get name(): string {
    return this.loaded?.definition.name ?? this.location.slice(this.location.indexOf('/') + 1);
  }

  /** A release may ship a bundle under a name that a user has taken. They clash only if both `start` under it. */
  hasNameOf(other: Deployment): boolean {
    const own = this.code?.definition;
    if (other === this || !own || own.name !== other.candidate?.definition.name) return false;
    return this.isShipped ? own.start !== undefined : !other.isShipped;
  }

  propose(candidate: BundleCode | undefined): void {
    this.candidate?.release(this);
    this.candidate = candidate;
    this.startFailure = undefined;
    this.tried = [];
  }

  promote(): void {
    this.code?.release(this);
    [this.code, this.candidate, this.startFailure, this.tried] = [this.candidate, undefined, undefined, []];
  }
}

interface SavedBundles {
  ids: Record<string, number>;
  stopped: string[];
}

const SAVED_VERSION = 1;

/** Which bundles there are. As in Karaf, a bundle keeps its ID, and stays stopped, across restarts. */
export class BundleCatalog {
  private readonly deployments = new Map<string, Deployment>();
  private readonly ids: Map<string, number>;

  private constructor(
    private readonly home: Home,
    private readonly saved: Checkpoint<SavedBundles>,
    private readonly onLoadFailure: (deployment: Deployment) => void,
  ) {
    this.ids = new Map(Object.entries(saved.value?.ids ?? {}));
  }

  static async open(home: Home, onLoadFailure: (deployment: Deployment) => void): Promise<BundleCatalog> {
    const saved = await Checkpoint.open<SavedBundles>(join(home.data, 'bundles.json'), SAVED_VERSION);
    const catalog = new BundleCatalog(home, saved, onLoadFailure);
    for (const code of loadShipped()) {
      const deployment = catalog.add(code.label);
      code.users.add(deployment);
      deployment.propose(code);
    }
    return catalog;
  }

  all(): Deployment[] {
    return [...this.deployments.values()];
  }

  /** Each bundle's `loaded` version. */
  loaded(): BundleCode[] {
    return this.all().flatMap(({ loaded }) => loaded ?? []);
  }

  slots(): Slot[] {
    return this.all().flatMap(({ slots }) => [...slots.values()]);
  }

  /** Builds each bundle whose files changed, and marks those whose entry is gone. */
  async update(snapshot: ReadonlyMap<string, string>): Promise<void> {
    const names = [...snapshot.keys()].filter((name) => isBundleEntry(this.home, name)).sort();
    for (const deployment of this.all()) {
      deployment.removed = !deployment.isShipped && !names.includes(deployment.location.slice('deploy/'.length));
    }
    for (const name of names) {
      const deployment = this.deployments.get(`deploy/${name}`) ?? this.add(`deploy/${name}`);
      const { builtFrom } = deployment;
      const changed =
        builtFrom.size === 0 || [...builtFrom].some(([entry, fingerprint]) => snapshot.get(entry) !== fingerprint);
      const mayBeMended =
        deployment.startFailure?.kind === 'load' &&
        [...snapshot.keys()].some((entry) => !builtFrom.has(entry) && !names.includes(entry));
      if (changed || mayBeMended) await this.load(deployment, name, snapshot, names);
    }
  }

  /** For a trial: adds the bundle at a path, or a copy of one that runs. Throws if it does not load. */
  async include(source: string | BundleCode): Promise<void> {
    const deployment = this.add(typeof source === 'string' ? `deploy/${basename(source)}` : source.label);
    if (typeof source === 'string') deployment.propose((await loadDeployed(this.home, source, deployment)).code);
    else deployment.propose(await loadCopy(this.home, source, deployment));
  }

  forget(deployment: Deployment): void {
    deployment.propose(undefined);
    deployment.promote();
    this.deployments.delete(deployment.location);
  }

  async save(): Promise<void> {
    const ids = Object.fromEntries(this.all().map(({ location, id }) => [location, id]));
    const stopped = this.all()
      .filter((deployment) => deployment.stopped)
      .map(({ location }) => location);
    if (JSON.stringify({ ids, stopped }) !== JSON.stringify(this.saved.value)) await this.saved.save({ ids, stopped });
  }

  private add(location: string): Deployment {
    const id = this.ids.get(location) ?? Math.max(0, ...this.ids.values()) + 1;
    const deployment = new Deployment(id, location);
    deployment.stopped = this.saved.value?.stopped.includes(location) ?? false;
    this.ids.set(location, id);
    this.deployments.set(location, deployment);
    return deployment;
  }

  private async load(
    deployment: Deployment,
    name: string,
    snapshot: ReadonlyMap<string, string>,
    bundles: string[],
  ): Promise<void> {
    let read: string[];
    try {
      const { code, inputs } = await loadDeployed(this.home, name, deployment);
      deployment.propose(code);
      const folder = await realpath(this.home.deploy);
      // In a Kubernetes mount the real files lie in a hidden folder that mirrors the visible names.
      read = inputs.map(
        (input) =>
          relative(folder, input)
            .split(sep)
            .find((part) => !part.startsWith('.')) ?? name,
      );
    } catch (error) {
      deployment.propose(undefined);
      deployment.startFailure = { ...startFailureOf(error), kind: 'load' };
      this.onLoadFailure(deployment);
      // The mistake may be in any file that it could import.
      read = [...snapshot.keys()].filter((entry) => !bundles.includes(entry) || deployment.builtFrom.has(entry));
    }
    deployment.builtFrom = new Map([name, ...read].map((entry) => [entry, snapshot.get(entry)]));
  }
}
