import { Container } from '#runtime/container/container.js';
import { Batch } from '#runtime/records/batch.js';
import { toItinerary } from '#runtime/routing/itinerary.js';
import { afterTest } from './cleanup.ts';

/** A container inside the test's own process: quick, and open to inspection. It is stopped after the test. */
export async function startContainer(home, options = {}) {
  const container = await Container.open(home.root, options);
  afterTest(() => container.stop());
  await container.start();
  const { router, logBook } = container.kernel;
  return {
    container,
    stop: () => container.stop(),
    /** What a bundle sees of the container. */
    admin: container.kernel.scope.resolve('keelson.container'),
    /** Resolves when what is in `etc/` and `deploy/` now has taken effect, or has been refused. */
    refresh: () => container.deployer.refresh(),
    send: (destination, records) =>
      router.send(records instanceof Batch ? records : Batch.from(records), toItinerary(destination), {
        sender: 'test',
      }),
    logger: (name) => logBook.logger(name),
    replayDeadLetters: () => container.kernel.replayer.replay(() => true),
    /** Deploys a route, and returns the list that its records are added to. */
    collect(id, onBatch?) {
      const records = [];
      const handle = (batch) => {
        for (const record of batch.records()) records.push(record);
        onBatch?.(batch);
        return { batch };
      };
      router.install([
        { id, owner: { label: 'test', crash() {} }, sendsTo: [], window: 1, unit: 'batches', relay: false, handle },
      ]);
      return records;
    },
    bundle: (name) => container.bundles().find((status) => status.name === name),
    route: (id) => router.routes.list().find((status) => status.id === id),
    /** Everything that is wrong with any bundle, as one text. */
    diagnostics: () =>
      container
        .bundles()
        .flatMap((status) => status.diagnostics)
        .join('\n'),
    log: () =>
      logBook.history
        .latest()
        .map(({ level, message }) => `${level} ${message}`)
        .join('\n'),
    async deadLetters() {
      const letters = [];
      for await (const { ids, batch, note } of container.kernel.deadLetters.store.entries()) {
        ids.forEach((id, row) => letters.push({ id, record: batch.record(row), ...note }));
      }
      return letters;
    },
  };
}
