import { setTimeout as delay } from 'node:timers/promises';
import { messageOf } from '../../common/errors.js';
import { settlesWithin } from '../../common/promises.js';
import { counted } from '../../common/words.js';
import type { Container } from '../../container/container.js';
import type { Activation } from '../../container/lifecycle/activation.js';
import { wiredComponents } from '../../container/status/wirings.js';
import type { Batch } from '../../records/batch.js';
import type { Itinerary } from '../../routing/itinerary.js';
import { noSuchRoute } from '../../shell/commands/route.js';
import { standIn } from '../../routing/route.js';

const END = 'try:end';
const LOOK_EVERY_MS = 50;
/**
 * @limit Commands | A route in `keelson try` | {time} of retries, or {time STALL_PATIENCE_MS} for a batch | The trial
 *   fails.
 */
const RETRY_PATIENCE_MS = 5000;
const STALL_PATIENCE_MS = 60_000;

export interface TrialSinks {
  /** Takes what would reach the input's destinations. */
  result(batch: Batch): Promise<void>;
  /** Takes what a route sent anywhere else. `place` is such as `reached siem`. */
  aside(place: string, batch: Batch): Promise<void>;
}

/** Takes records through the `via` routes of a trial. Where a container would wait, it fails and says for what. */
export class TrialRoutes {
  private readonly standIns = new Map<string, { label: string; records: number }>();
  private readonly arrived: { place?: string; batch: Batch }[] = [];
  private readonly via: readonly string[];

  constructor(
    private readonly container: Container,
    { via, to }: Itinerary,
    private readonly sinks: TrialSinks,
  ) {
    this.via = via;
    const ends = [END, ...to.filter((id) => !via.includes(id))];
    const { routes } = container.kernel.router;
    for (const { id, route } of routes.lanes()) {
      if (!route || via.includes(id) || ends.includes(id)) continue;
      routes.tap(id, (batch) => this.arrived.push({ place: `passed ${id}`, batch }));
    }
    for (const { slot, wiring } of wiredComponents(container)) {
      for (const id of wiring.routes ?? []) {
        if (routes.route(id) || ends.includes(id)) continue;
        const reached = { label: slot.label, records: 0 };
        this.standIns.set(id, reached);
        this.install(id, (batch) => {
          reached.records += batch.length;
          this.arrived.push({ place: `reached ${id}`, batch });
        });
      }
    }
    const missing = via.find((id) => !routes.route(id));
    if (missing !== undefined) throw this.undeployed(missing);
    for (const id of ends) this.install(id, (batch) => this.arrived.push({ batch }));
  }

  send(batch: Batch): Promise<void> {
    return this.watch(this.container.kernel.router.send(batch, { via: this.via, to: [END] }, { sender: 'try' }));
  }

  /**
   * Stops the bundles, and takes what they flush. A container would keep that for its next start, but a trial has none. So
   * the `onStop` steps run while all routes are still there, and in the order of `via`, since one may flush into the next.
   */
  async finish(): Promise<void> {
    const { deployer } = this.container;
    await deployer.freeze();
    await this.watch(this.idle());
    const activations = deployer.activations();
    const ownersOf = (id: string) => activations.filter(({ routes }) => routes.some((route) => route.id === id));
    const inOrder = new Set([...this.via.flatMap(ownersOf), ...activations.toReversed()]);
    for (const activation of inOrder) {
      // One whose service is in use stops after its users, with the rest.
      const usesIt = (other: Activation) => other !== activation && other.restsOn(activation.instance);
      if (activations.some((other) => other.undos.length > 0 && usesIt(other))) continue;
      for (let undo; (undo = activation.undos.pop());) {
        const stopped = activation
          .run(async () => undo())
          .catch((error: unknown) => {
            throw new Error(`stopping ${activation.label} failed: ${messageOf(error)}`);
          });
        await this.watch(stopped.then(() => this.idle()));
      }
    }
    await this.watch(deployer.stopAll().then(() => this.idle()));
  }

  /** What was sent to routes that do not run in a trial. */
  notes(): string[] {
    return [...this.standIns]
      .filter(([, { records }]) => records > 0)
      .map(
        ([id, { label, records }]) => `${counted(records, 'record')} reached ${id}; ${label} does not run in a trial`,
      );
  }

  /** Waits for some work of the routes, and hands on what arrived meanwhile. */
  private async watch(work: Promise<void>): Promise<void> {
    const { router } = this.container.kernel;
    const since = performance.now();
    while (!(await settlesWithin(work, LOOK_EVERY_MS))) {
      const waited = performance.now() - since;
      const holders = router.routes.list().filter(({ waiting, inflight }) => waiting + inflight > 0);
      for (const { id, state, problem } of holders) {
        if (state === 'Missing') throw this.undeployed(id);
        if (state === 'Retrying' && waited > RETRY_PATIENCE_MS)
          throw new Error(`route ${id} keeps failing: ${problem}`);
      }
      if (waited <= STALL_PATIENCE_MS) continue;
      const stalled =
        holders.length > 0 ? `route ${holders[0].id} has not finished a batch` : 'a bundle has not stopped';
      throw new Error(`${stalled} in a minute`);
    }
    await work;
    for (const { place, batch } of this.arrived.splice(0))
      await (place === undefined ? this.sinks.result(batch) : this.sinks.aside(place, batch));
  }

  /** For sends that nobody awaits. */
  private async idle(): Promise<void> {
    do await delay(1);
    while (!this.container.kernel.router.routes.isIdle && this.container.state === 'running');
  }

  /** The route may belong to a bundle or a cfg file that has failed. */
  private undeployed(id: string): Error {
    const troubles = this.container.bundles().flatMap(({ shipped, diagnostics }) => (shipped ? [] : diagnostics));
    for (const { name, startFailure, wanted } of this.container.deployer.bundles.slots())
      if (name === id && startFailure && !wanted.code.isDeployed) troubles.push(startFailure.reason);
    return new Error([noSuchRoute(this.container, id).message, ...troubles].join('\n  '));
  }

  private install(id: string, note: (batch: Batch) => void): void {
    this.container.kernel.router.install([standIn(id, 'try', note)]);
  }
}
