import { settlesWithin } from '../common/promises.js';
import { counted } from '../common/words.js';
import type { Container } from '../container/container.js';
import { wiredComponents } from '../container/wirings.js';
import type { Batch } from '../records/batch.js';
import { noSuchRoute } from '../shell/commands/route-choice.js';

const END = 'try:end';
const LOOK_EVERY_MS = 50;
const RETRY_PATIENCE_MS = 5000;
const STALL_PATIENCE_MS = 60_000;

/** Takes records through the `via` routes of a trial. Where a container would wait, it fails and says for what. */
export class TrialRoutes {
  private readonly standIns = new Map<string, { label: string; records: number }>();
  private arrived: Batch[] = [];

  constructor(
    private readonly container: Container,
    private readonly via: readonly string[],
    private readonly take: (batch: Batch) => Promise<void>,
  ) {
    const deployed = this.deployed();
    for (const { slot, wiring } of wiredComponents(container)) {
      for (const id of wiring.routes ?? []) {
        if (deployed.has(id) || this.standIns.has(id)) continue;
        const standIn = { label: slot.label, records: 0 };
        this.standIns.set(id, standIn);
        this.install(id, (batch) => (standIn.records += batch.length));
      }
    }
    const missing = via.find((id) => !this.deployed().has(id));
    if (missing !== undefined) throw this.undeployed(missing);
    this.install(END, (batch) => this.arrived.push(batch));
  }

  async send(batch: Batch): Promise<void> {
    const { router } = this.container.kernel;
    const sent = router.send(batch, { via: this.via, to: [END] }, { sender: 'try' });
    const since = performance.now();
    while (!(await settlesWithin(sent, LOOK_EVERY_MS))) {
      const waited = performance.now() - since;
      const holders = router.list().filter(({ waiting, inflight }) => waiting + inflight > 0);
      for (const { id, state, problem } of holders) {
        if (state === 'Missing') throw this.undeployed(id);
        if (state === 'Retrying' && waited > RETRY_PATIENCE_MS)
          throw new Error(`route ${id} keeps failing: ${problem}`);
      }
      if (waited > STALL_PATIENCE_MS) throw new Error(`route ${holders[0]?.id} has not finished a batch in a minute`);
    }
    await sent;
    for (const arrival of this.arrived.splice(0)) await this.take(arrival);
  }

  /** What was sent to routes that do not run in a trial. */
  notes(): string[] {
    return [...this.standIns]
      .filter(([, { records }]) => records > 0)
      .map(
        ([id, { label, records }]) => `${counted(records, 'record')} reached ${id}; ${label} does not run in a trial`,
      );
  }

  private deployed(): Set<string> {
    return new Set(this.container.kernel.router.list().flatMap(({ id, owner }) => (owner === undefined ? [] : id)));
  }

  /** The route may belong to a bundle that has failed. */
  private undeployed(id: string): Error {
    const troubles = this.container.bundles().flatMap(({ shipped, diagnostics }) => (shipped ? [] : diagnostics));
    return new Error([noSuchRoute(this.container, id).message, ...troubles].join('\n  '));
  }

  private install(id: string, note: (batch: Batch) => void): void {
    const handle = (batch: Batch) => {
      note(batch);
      return { batch };
    };
    const owner = { label: 'try', crash() {} };
    this.container.kernel.router.install([
      { id, owner, sendsTo: [], window: 1, unit: 'batches', relay: false, handle },
    ]);
  }
}
