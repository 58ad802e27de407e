import { isDeepStrictEqual } from 'node:util';
import { Conflict } from '../../common/errors.js';
import { settlesWithin } from '../../common/promises.js';
import type { ConfigFile } from '../../config/config-file.js';
import { LISTENER_KEY } from '../keeper.js';
import { switchOver, type Activation } from './activation.js';
import type { Announcer } from './announcer.js';
import type { BundleCode } from '../load/bundle-code.js';
import type { Deployment } from '../load/bundle-catalog.js';
import type { ConfigCatalog } from '../load/config-catalog.js';
import { METER_KEY } from '../host/create-context.js';
import { WINDOW_KEY } from '../host/input-window.js';
import { isInput } from '../host/input.js';
import { Instances, idOf } from './instances.js';
import type { Kernel } from '../kernel.js';
import { isOutput } from '../host/output.js';
import { portCycleAmong, renamesAmong } from './ports.js';
import { dependsOnOthers, startFailureOf, type StartFailure } from './start-failure.js';
import { Slot, type Prepared, type Unprepared } from './slot.js';
import { wantedOf, type Wanted } from './wanted.js';

/** The least time between a crash and the next start. */
const REST_MS = 1000;

/** The steps that bring one bundle from what runs to what is wanted. Each leaves it running, old or new. */
export class Transitions {
  /** Counts what has started or stopped. Whatever waits for others is tried again when it moves. */
  epoch = 0;
  readonly instances: Instances;
  /** Versions that are finishing outside any transition, by their component's ID. */
  private readonly retiring = new Map<Promise<void>, string>();

  constructor(
    private readonly kernel: Kernel,
    private readonly configs: ConfigCatalog,
    private readonly announcer: Announcer,
    private readonly onChange: () => void,
  ) {
    this.instances = new Instances(kernel, configs);
  }

  /** Before anything starts, since a source may replay to a renamed output that has yet to start. */
  async followRenamesOfTheStop(deployments: readonly Deployment[]): Promise<void> {
    const all = deployments.flatMap(({ candidate }) => (candidate ? wantedOf(candidate, this.configs) : []));
    await this.instances.pairUnlisted(all);
    this.instances.nameForks();
    for (const wanted of all.filter((one) => isOutput(one.component) && this.instances.mayHavePredecessor(one))) {
      const config = this.newSlot(wanted).settingsOf(wanted);
      const predecessor = config && this.instances.predecessorOf(wanted, config);
      if (predecessor) await this.instances.register(wanted, config, predecessor);
    }
  }

  /** Stops the components that have crashed, or whose file or bundle is gone. */
  stopUnwanted(deployment: Deployment): void {
    const { code, stopped, removed } = deployment;
    const instances = code && !stopped && !removed ? wantedOf(code, this.configs) : [];
    const wanted = new Set(instances.map(({ key }) => key));
    const renamed = deployment.candidate ? [] : [...this.renamesIn(deployment, instances).values()];
    for (const [key, slot] of deployment.slots) {
      if (renamed.includes(slot)) continue;
      const { crashed } = slot;
      slot.crashed = undefined;
      if (!wanted.has(key)) {
        if (slot.active && !stopped && !removed) this.announcer.settings(slot, 'removed', slot.binding, undefined);
        this.removeSlot(deployment, slot);
        this.epoch++;
      } else if (crashed && crashed.activation === slot.active) {
        this.suspend(deployment, slot);
        // A fault in a shipped component is not for the user to mend, so it is started again.
        this.noteFailure(slot, { ...startFailureOf(crashed.error), kind: deployment.isShipped ? 'passing' : 'failed' });
        slot.restingUntil = performance.now() + REST_MS;
        slot.tried = deployment.isShipped ? [] : this.triedWith(slot, slot.wanted);
      }
    }
  }

  /** Starts the bundle's new version, and then whichever components are missing or outdated. */
  async startWanted(deployment: Deployment, others: readonly Deployment[]): Promise<void> {
    if (deployment.candidate) await this.update(deployment, deployment.candidate, others);
    if (!deployment.code || deployment.stopped) return;
    const instances = wantedOf(deployment.code, this.configs);
    for (const [wanted, former] of this.renamesIn(deployment, instances)) await this.rename(deployment, former, wanted);
    // Where two conflict, the one that has been at work keeps its place, also after a restart.
    const isFresh = (wanted: Wanted) => Number(this.instances.isFresh(wanted));
    for (const wanted of instances.toSorted((a, b) => isFresh(a) - isFresh(b))) {
      await this.succeedLate(deployment, wanted);
      await this.refresh(deployment, wanted);
    }
  }

  /** Components that swap their ports would wait for each other for ever, so all of them let go first. */
  async untanglePorts(deployments: readonly Deployment[]): Promise<void> {
    const cycle = portCycleAmong(deployments.flatMap(({ slots }) => [...slots.values()]));
    if (cycle.length === 0) return;
    const labels = cycle.map(({ label }) => label).join(' and ');
    this.kernel.log.info(`${labels} swap their ports, so they stop and start again`);
    for (const deployment of deployments)
      for (const slot of deployment.slots.values()) if (cycle.includes(slot)) this.suspend(deployment, slot);
    await Promise.all(cycle.map(({ id }) => this.retired(id)));
  }

  removeSlot(deployment: Deployment, slot: Slot): void {
    deployment.slots.delete(slot.wanted.key);
    if (slot.active) this.retire(deployment, slot.active);
    slot.active = undefined;
    const { keeper } = this.kernel;
    // A version that is still ending may count once more.
    const uncounted = this.retired(slot.id).then(() => keeper.release(slot.lasting));
    this.finishLater(slot.id, Promise.all([slot.close(), keeper.release(slot), uncounted]));
  }

  async retired(id?: string): Promise<void> {
    await Promise.all([...this.retiring].filter(([, owner]) => id === undefined || owner === id).map(([done]) => done));
  }

  /** All components that run move to the new version together, or none does. */
  private async update(deployment: Deployment, candidate: BundleCode, others: readonly Deployment[]): Promise<void> {
    const wanted = wantedOf(candidate, this.configs);
    const slots = [...deployment.slots.values()];
    const triedWith = () => [
      ...wanted.map(({ entry }) => entry),
      deployment.stopped,
      dependsOnOthers(deployment.startFailure) && this.epoch,
    ];
    if (sameItems(deployment.tried, triedWith()) && !slots.some((slot) => slot.restartDue)) return;
    const outgoing = slots.flatMap((slot) => slot.active ?? []);
    const twin = others.find((other) => other.hasNameOf(deployment));
    const prepared: Prepared[] = [];
    let failure = twin && startFailureOf(new Conflict(`the name ${twin.name} already belongs to ${twin.location}`));
    for (const next of outgoing.length > 0 ? wanted : []) {
      const known = deployment.slots.get(next.key);
      // A new instance starts after the update, since it may have to take over from one that ends with it.
      if (failure || (known ? !known.active : this.instances.lists(next))) continue;
      const result = await this.prepare(deployment, known ?? this.newSlot(next), next, prepared, true);
      if ('failure' in result) failure = result.failure;
      else prepared.push(result);
    }
    if (deployment.candidate !== candidate)
      failure ??= startFailureOf(new Error('a newer version came while this one started'));
    failure ??= this.goLive(deployment, prepared, outgoing);
    if (failure) {
      for (const { activation } of prepared) this.retire(deployment, activation);
      if (deployment.candidate !== candidate) return;
      if (failure.reason !== deployment.startFailure?.reason) this.announcer.bundleFailed(deployment, failure);
      deployment.startFailure = failure;
      deployment.tried = triedWith();
      return;
    }
    const action = deployment.code ? 'updated' : 'installed';
    deployment.promote();
    this.epoch++;
    for (const slot of slots) if (slot.active && outgoing.includes(slot.active)) slot.active = undefined;
    this.stopUnwanted(deployment);
    if (!deployment.isShipped) this.announcer.bundle(deployment, action);
  }

  /** For each new input, the running one whose file is gone and that had the same port or source. */
  private renamesIn({ slots }: Deployment, instances: readonly Wanted[]): Map<Wanted, Slot> {
    const renames = renamesAmong(slots, instances);
    for (const wanted of instances) {
      const { key, component } = wanted;
      if (renames.has(wanted) || slots.get(key)?.active || !isInput(component) || !component.endpoint) continue;
      const config = this.instances.mayHavePredecessor(wanted) && this.newSlot(wanted).settingsOf(wanted);
      const predecessor = config && this.instances.predecessorOf(wanted, config);
      const former = predecessor && slots.get(`${idOf(predecessor)}.cfg`);
      if (former && former.active && !former.crashed && ![...renames.values()].includes(former))
        renames.set(wanted, former);
    }
    return renames;
  }

  /**
   * An update under another name. The window that keeps acknowledgements in order goes along, and so does the listener
   * or whatever follows the source, since only that knows which records are still on their way.
   */
  private async rename(deployment: Deployment, former: Slot, wanted: Wanted): Promise<void> {
    const { keeper } = this.kernel;
    const outgoing = former.active ? [former.active] : [];
    const waiting = deployment.slots.get(wanted.key);
    if (waiting) this.removeSlot(deployment, waiting);
    const slot = Object.assign(this.newSlot(wanted), { sourcesEnded: former.sourcesEnded });
    const config = slot.settingsOf(wanted);
    if (config) slot.storageName = await this.instances.register(wanted, config, this.instances.of(former.wanted));
    const hasItsSource = wanted.component.endpoint !== undefined && slot.storageName === former.storageName;
    keeper.lend(former.active ?? former, slot, (key) => {
      const name = key.slice(`${former.label}: `.length);
      const goesAlong =
        name.startsWith(LISTENER_KEY) || name === WINDOW_KEY || (hasItsSource && !name.startsWith(METER_KEY));
      return goesAlong ? `${slot.label}: ${name}` : undefined;
    });
    this.announcer.settings(former, 'removed', former.binding, undefined);
    const result = await this.prepare(deployment, slot, wanted, [], false);
    if ('failure' in result) this.removeSlot(deployment, slot);
    else if (!this.goLive(deployment, [result], outgoing)) former.active = undefined;
    else {
      this.retire(deployment, result.activation);
      this.removeSlot(deployment, slot);
    }
    this.removeSlot(deployment, former);
  }

  /** An output that began as a copy takes over when its original is removed. If it is unused, it restarts in its place. */
  private async succeedLate(deployment: Deployment, wanted: Wanted): Promise<void> {
    const { instances } = this;
    const slot = deployment.slots.get(wanted.key);
    if (!slot?.active || !slot.binding || !isOutput(wanted.component)) return;
    const predecessor = instances.predecessorOf(slot.wanted, slot.binding.config);
    const own = instances.of(wanted);
    if (!predecessor || !own) return;
    await this.awaitEnd(deployment, idOf(predecessor));
    if (!instances.hasState(predecessor) || !instances.isUnused(own)) {
      instances.succeed(own, predecessor, false);
      return this.noteLive(slot);
    }
    this.suspend(deployment, slot);
    await this.retired(slot.id);
    instances.succeed(own, predecessor, instances.isUnused(own));
    // What it has kept belongs to the data folder that it gives up.
    await this.kernel.keeper.release(slot);
    slot.tried = [];
  }

  /** Finds out whose stored state a component that does not run will start with, or that it must not start. */
  private async register(deployment: Deployment, slot: Slot, wanted: Wanted): Promise<Unprepared | undefined> {
    const { instances } = this;
    const config = instances.lists(wanted) ? slot.settingsOf(wanted) : undefined;
    if (!config) return undefined;
    const predecessor = instances.predecessorOf(wanted, config);
    const original = predecessor ? undefined : instances.originalOf(wanted);
    if (original) {
      const reason = `waiting for etc/${original}.cfg to be removed, since this copy of it would deliver everything twice`;
      return { failure: { kind: 'waiting', reason, frames: [] } };
    }
    if (predecessor) await this.awaitEnd(deployment, idOf(predecessor));
    slot.storageName = await instances.register(wanted, config, predecessor);
    return undefined;
  }

  /** Of an instance whose file is gone. It may have gone during this pass. */
  private async awaitEnd(deployment: Deployment, id: string): Promise<void> {
    const slot = deployment.slots.get(`${id}.cfg`);
    if (slot) this.removeSlot(deployment, slot);
    await this.retired(id);
  }

  private noteLive(slot: Slot): void {
    this.instances.noteLive(slot);
    this.finishLater(slot.id, this.instances.save());
  }

  /** Restarts one component if its settings, its files or its services have changed. */
  private async refresh(deployment: Deployment, wanted: Wanted): Promise<void> {
    const slot = deployment.slots.get(wanted.key) ?? this.newSlot(wanted);
    deployment.slots.set(wanted.key, slot);
    await slot.followSecretFiles(wanted);
    const stale = slot.active?.isStale ?? false;
    const forced = stale || slot.restartDue;
    const resting = slot.startFailure?.kind === 'passing' && performance.now() < slot.restingUntil;
    if (!forced && (resting || sameItems(slot.tried, this.triedWith(slot, wanted)))) return;
    slot.wanted = wanted;
    if (forced || !this.keepsSettings(slot, wanted)) {
      if (!slot.active) await settlesWithin(this.retired(slot.id), this.kernel.deadlines.stop);
      const held = slot.active ? undefined : await this.register(deployment, slot, wanted);
      const result = held ?? (await this.prepare(deployment, slot, wanted, [], forced));
      const outgoing = slot.active ? [slot.active] : [];
      const failure = 'failure' in result ? result.failure : this.goLive(deployment, [result], outgoing);
      if (failure && !('failure' in result)) this.retire(deployment, result.activation);
      if (failure && stale) this.suspend(deployment, slot);
      if (failure) this.noteFailure(slot, failure);
    }
    slot.tried = this.triedWith(slot, wanted);
  }

  /** An edit that changes no value, or undoes a refused one, restarts nothing. */
  private keepsSettings(slot: Slot, wanted: Wanted): boolean {
    if (slot.active?.code !== wanted.code) return false;
    try {
      const binding = slot.bind(wanted);
      if (!isDeepStrictEqual(binding.config, slot.binding?.config)) return false;
      this.announcer.warnings(slot, binding);
      [slot.binding, slot.startFailure] = [binding, undefined];
      return true;
    } catch {
      return false;
    }
  }

  /** When a new version is needed whatever the cfg file says, a refused file gives way to the last good one. */
  private async prepare(
    deployment: Deployment,
    slot: Slot,
    wanted: Wanted,
    siblings: readonly Prepared[],
    needed: boolean,
  ): Promise<Prepared | Unprepared> {
    const beside = siblings.map(({ activation }) => activation);
    const attempt = async (file?: ConfigFile) => {
      const result = await slot.prepare(wanted, beside, file);
      if ('failure' in result && result.activation) {
        if (result.failure.kind === 'waiting' && !slot.active) this.inherit(slot, result.activation);
        this.retire(deployment, result.activation);
      }
      return result;
    };
    slot.restartDue = false;
    const result = await attempt();
    const lastGood = slot.binding?.file;
    const fileIsNew = wanted.entry !== undefined && lastGood !== undefined && lastGood !== wanted.entry.content;
    if (!('failure' in result) || !fileIsNew || !(needed || !slot.active)) return result;
    const fallback = await attempt(lastGood);
    return 'failure' in fallback ? result : { ...fallback, refusal: result.failure };
  }

  private goLive(
    deployment: Deployment,
    prepared: readonly Prepared[],
    outgoing: readonly Activation[],
  ): StartFailure | undefined {
    const incoming = prepared.map(({ activation }) => activation);
    try {
      switchOver(this.kernel, incoming, outgoing);
    } catch (error) {
      return startFailureOf(error);
    }
    for (const activation of outgoing) this.retire(deployment, activation);
    for (const { slot, wanted, activation, binding, refusal } of prepared) {
      const { active: previous, binding: before } = slot;
      deployment.slots.set(wanted.key, slot);
      Object.assign(slot, { wanted, active: activation, binding, startFailure: refusal && slot.startFailure });
      if (previous?.code !== wanted.code && previous && before?.file === binding.file)
        this.announcer.warnings(slot, binding);
      else this.announcer.settings(slot, previous ? 'updated' : 'started', before, binding);
      if (refusal) this.noteFailure(slot, refusal);
      this.noteLive(slot);
      slot.tried = this.triedWith(slot, wanted);
      this.finishLater(slot.id, this.kernel.keeper.release(slot));
      deployment.stopFault = undefined;
    }
    this.epoch++;
    return undefined;
  }

  /** Stops a component that cannot go on, and holds what it keeps for its next version. */
  private suspend(deployment: Deployment, slot: Slot): void {
    if (!slot.active) return;
    this.inherit(slot, slot.active);
    this.retire(deployment, slot.active);
    slot.active = undefined;
  }

  private inherit(slot: Slot, activation: Activation): void {
    this.kernel.keeper.share(activation, slot, (key) => !key.startsWith(`${slot.label}: ${LISTENER_KEY}`));
  }

  private retire(deployment: Deployment, activation: Activation): void {
    const wasLive = activation.phase === 'live';
    const retire = async () => {
      await activation.withdraw();
      const fault = await activation.retire();
      if (fault) activation.log.error(`${activation.label}: ${fault}`);
      if (!wasLive) return;
      deployment.stopFault = fault ?? deployment.stopFault;
      this.epoch++;
      this.onChange();
    };
    this.finishLater(activation.instance.id, retire());
    if (wasLive) this.epoch++;
  }

  private finishLater(id: string, work: Promise<unknown>): void {
    const done: Promise<void> = work.then(() => {}).finally(() => this.retiring.delete(done));
    this.retiring.set(done, id);
  }

  private noteFailure(slot: Slot, failure: StartFailure): void {
    const repeated = failure.reason === slot.startFailure?.reason && dependsOnOthers(failure);
    slot.startFailure = failure;
    if (!repeated) this.announcer.slotFailed(slot, failure);
  }

  private triedWith(slot: Slot, { code, entry }: Wanted): unknown[] {
    return [code.serial, entry, dependsOnOthers(slot.startFailure) ? this.epoch : undefined];
  }

  private newSlot(wanted: Wanted): Slot {
    return new Slot(this.kernel, wanted, this.onChange);
  }
}

function sameItems(a: readonly unknown[], b: readonly unknown[]): boolean {
  return a.length === b.length && a.every((item, index) => item === b[index]);
}
