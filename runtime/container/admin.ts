import type { DeadLetterNote } from '../routing/dead-letters.js';
import type { Meter } from '../routing/meters.js';
import type { RouteStatus } from '../routing/route-status.js';
import { sampleRoute, type Sample, type Sampling } from '../routing/sampling.js';
import type { RecordStore } from '../storage/record-store.js';
import type { Command } from './command.js';
import type { Container } from './container.js';
import type { History, LogEntry } from './log-book.js';
import type { LifecycleEvent } from './kernel.js';
import type { QueueStatus } from './host/queues.js';
import type { PreviewRequest, PreviewedRecord } from './preview/preview.js';
import { configHashes, type ConfigHashes } from './status/config-hashes.js';
import { routeRows } from './status/route-rows.js';
import type { BundleStatus, ConfigStatus, ServiceStatus } from './status/status.js';
import { troublesOf, type Trouble } from './status/troubles.js';
import { wiringsOf, type WiredComponent } from './status/wirings.js';

/** What a bundle may read and do in the running container: the service `keelson.container`. */
export interface Admin {
  readonly version: string;
  readonly startedAt: Date;
  /** The home's folder. */
  readonly home: string;
  /** The latest entries of the container's log. */
  readonly log: Pick<History<LogEntry>, 'latest' | 'follow'>;
  /** The latest changes to what runs, and those that were refused. */
  readonly lifecycle: Pick<History<LifecycleEvent>, 'latest' | 'follow'>;
  readonly deadLetters: Pick<RecordStore<DeadLetterNote>, 'records' | 'entries'>;

  bundles(): BundleStatus[];
  configs(): ConfigStatus[];
  configHashes(): ConfigHashes;
  services(): ServiceStatus[];
  /** Every component, and how it says that it connects. */
  components(): WiredComponent[];
  /** With `withInternal`, a stage such as `out:write` has its own row. Otherwise it counts towards `out`. */
  routes(withInternal?: boolean): RouteStatus[];
  queues(): QueueStatus[];
  meters(): Meter[];
  /** Everything that is wrong now, with what blocks first. */
  troubles(): Trouble[];
  /** Samples what comes out of a route, and never holds it up. */
  sample(routeId: string, sampling: Sampling): AsyncGenerator<Sample>;
  /**
   * Compares a changed step or bundle with the live one, on copies of the next records. It ends at the request's `count`
   * or `timeoutMs`, or when the signal is aborted. It throws a `PreviewRefused` if the file or the request is at fault.
   */
  preview(request: PreviewRequest, signal: AbortSignal): AsyncGenerator<PreviewedRecord>;
  /** A service that may be missing. Unlike with `ctx.use`, the caller neither waits for it nor restarts with it. */
  service<Service>(name: string): Service | undefined;
  command(name: string): Command | undefined;

  /** The text without the secrets that the container knows. */
  mask(text: string): string;
  /** Makes a secret known, so that no log or listing shows it. */
  hide(secret: string): void;
  /** Makes senders wait at a route, or lets them go on. */
  setStopped(routeId: string, stopped: boolean): void;
  /** Starts a bundle again. A deployed one is built and loaded anew. */
  reload(bundleName: string): Promise<unknown>;
  /** Looks at `etc/` and `deploy/` now, and resolves when the changes are applied. */
  refresh(): Promise<unknown>;
  /** Resolves when the changes that are under way are applied. */
  settled(): Promise<unknown>;
}

export function adminOf(container: Container): Admin {
  const { kernel, deployer, version, startedAt } = container;
  const { logBook, router } = kernel;
  return {
    version,
    startedAt,
    home: kernel.home.root,
    log: logBook.history,
    lifecycle: kernel.lifecycle,
    deadLetters: kernel.deadLetters.store,
    bundles: () => container.bundles(),
    configs: () => container.configs(),
    configHashes: () => configHashes(deployer),
    services: () => container.services(),
    components: () => wiringsOf(container),
    routes: (withInternal = false) => routeRows(container, withInternal),
    queues: () => kernel.queues.list(),
    meters: () => kernel.meters.all(),
    troubles: () => troublesOf(container),
    sample: (routeId, sampling) => sampleRoute(router.routes, routeId, sampling),
    async *preview(request, signal) {
      yield* (await import('./preview/preview.js')).previewChange(container, request, signal);
    },
    service: (name) => kernel.services.get(name)?.item.resolve(name),
    command: (name) => kernel.commands.get(name)?.item,
    mask: (text) => logBook.mask(text),
    hide: (secret) => logBook.hide(secret),
    setStopped: (routeId, stopped) => router.routes.setStopped(routeId, stopped),
    reload(bundleName) {
      const deployment = deployer.bundles.all().findLast(({ name }) => name === bundleName);
      if (!deployment) throw new Error(`there is no bundle ${bundleName}`);
      return deployment.isShipped ? deployer.restart(deployment) : deployer.rebuild(deployment);
    },
    refresh: () => deployer.refresh(),
    settled: () => deployer.settled(),
  };
}
