import { messageOf } from '../../common/errors.js';
import { settlesWithin } from '../../common/promises.js';
import type { ConfigFile } from '../../config/config-file.js';
import type { Batch } from '../../records/batch.js';
import { getKey, setKey, type ValueMap } from '../../records/value.js';
import { isInternal, standIn, type Route } from '../../routing/route.js';
import { scopes } from '../../routing/scope.js';
import type { Container } from '../container.js';
import type { Slot } from '../lifecycle/slot.js';
import { describeStartFailure } from '../lifecycle/start-failure.js';
import type { BundleCode } from '../load/bundle-code.js';

const RECORD_MS = 10_000;

/** What one version of a route did with one record. */
export interface RouteEffect {
  /** What went on to the next route. */
  records: ValueMap[];
  /** What it sent elsewhere, by route. */
  sent: Record<string, ValueMap[]>;
  /** Why the record would become a dead letter, or be tried again. */
  error?: string | undefined;
}

/** One version of a step or bundle. */
export interface Version {
  /** Its code, unless that ships with Keelson: a path, or what is loaded in the live container. */
  bundle: string | BundleCode | undefined;
  /** The cfg file of the component in question. Without one, all of the bundle is meant. */
  config?: ConfigFile | undefined;
}

/** Runs a version in a trial container of its own, whose storage is thrown away and whose sends go nowhere. */
export class Sandbox {
  private effect: RouteEffect = { records: [], sent: {} };

  private constructor(
    private readonly trial: Container,
    private readonly slots: readonly Slot[],
  ) {
    trial.kernel.router.standIn = (id) =>
      standIn(id, 'preview', (batch) => {
        const { sent } = this.effect;
        setKey(sent, id, [...(getKey(sent, id) ?? []), ...batch.records()]);
      });
  }

  static open(live: Container, version: Version): Promise<Sandbox> {
    return scopes.exit(() => Sandbox.start(live, version, []));
  }

  private static async start(live: Container, version: Version, providers: BundleCode[]): Promise<Sandbox> {
    const { bundle, config } = version;
    const trial = await live.openTrial();
    let wanted: BundleCode[] = [];
    try {
      const configs = configsOfDeployed(live).filter(({ id }) => id.toLowerCase() !== config?.id.toLowerCase());
      await trial.start({
        configs: [...configs, ...(config ? [config] : [])],
        bundles: [...providers, ...(bundle ? [bundle] : [])],
      });
      const deployment = bundle ? trial.deployer.bundles.all().at(-1) : undefined;
      const slots = config
        ? trial.deployer.bundles.slots().filter(({ wanted: { entry } }) => entry?.content === config)
        : [...deployment!.slots.values()];
      const failure = slots.find((slot) => slot.startFailure)?.startFailure ?? deployment?.startFailure;
      if (!failure) return new Sandbox(trial, slots);
      // The live services would act for real, so a bundle that needs one gets a copy of its provider.
      if (failure.kind === 'waiting' && providers.length === 0)
        wanted = providersIn(live).filter(({ definition }) => definition.name !== deployment?.name);
      if (wanted.length === 0) throw new Error(describeStartFailure(failure));
    } catch (error) {
      await trial.stop();
      throw new Error(trial.kernel.logBook.mask(messageOf(error)), { cause: error });
    }
    await trial.stop();
    return Sandbox.start(live, version, wanted);
  }

  get routeIds(): string[] {
    return this.slots.flatMap(({ active }) => active?.routes ?? []).flatMap(({ id }) => (isInternal(id) ? [] : id));
  }

  /** One call at a time. */
  async run(id: string, record: Batch): Promise<RouteEffect> {
    const { router, logBook } = this.trial.kernel;
    const effect: RouteEffect = (this.effect = { records: [], sent: {} });
    const route = router.routes.route(id);
    if (!route || !this.routeIds.includes(id)) return { ...effect, error: 'its code has crashed' };
    const fail = (error: unknown) => void (effect.error = logBook.mask(messageOf(error)));
    // Under an ID of its own, so that the route works as ever when another of the bundle sends to it.
    const watched: Route = {
      ...route,
      id: `preview:${id}`,
      async handle(batch, progress) {
        try {
          const outcome = await route.handle(batch, progress);
          effect.records = outcome.batch.records();
          if (outcome.failures?.length) fail(outcome.failures[0].error);
        } catch (error) {
          fail(error);
        }
        return { batch: batch.select([]) };
      },
    };
    router.install([watched]);
    const sent = scopes.exit(() => router.send(record, { via: [], to: [watched.id] }, { sender: 'preview' }));
    if (await settlesWithin(sent, RECORD_MS)) return effect;
    throw new Error(`route ${id} has not finished a record in ${RECORD_MS / 1000} s`);
  }

  close(): Promise<void> {
    return this.trial.stop();
  }
}

/** The cfg files that no shipped bundle reads, each as it is in effect. */
function configsOfDeployed({ deployer }: Container): ConfigFile[] {
  const slots = deployer.bundles.slots();
  return deployer.configs.all().flatMap((entry) => {
    const slot = slots.find(({ wanted }) => wanted.entry?.id === entry.id);
    if (slot && !slot.wanted.code.isDeployed) return [];
    return slot?.binding?.file ?? (entry.content instanceof Error ? [] : entry.content);
  });
}

function providersIn({ kernel }: Container): BundleCode[] {
  return [...new Set(kernel.services.list().map(({ owner }) => owner.code))].filter(({ isDeployed }) => isDeployed);
}
