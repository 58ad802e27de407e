import { maskedEntries } from '../../config/describe.js';
import { formatDiagnostic } from '../../config/diagnostic.js';
import type { Binding } from './binding.js';
import type { Deployment } from '../load/bundle-catalog.js';
import type { Kernel, LifecycleEvent } from '../kernel.js';
import { describeStartFailure, type StartFailure } from './start-failure.js';
import type { Slot } from './slot.js';

type Action = LifecycleEvent['action'];
type Subject = Pick<LifecycleEvent, 'topic' | 'name'>;

/** Tells the log, and whoever follows the lifecycle, what changed. */
export class Announcer {
  private sequence = 0;
  private readonly waits = new Set<Slot>();
  private stranded = new Map<string, string>();

  constructor(private readonly kernel: Kernel) {}

  container(action: Action, message: string): void {
    this.announce({ topic: 'container', action, name: 'keelson', message });
  }

  bundle(deployment: Deployment, action: Action): void {
    const { name, location } = deployment;
    this.announce({ topic: 'bundle', action, name, message: `bundle ${name} ${action} (${location})` });
  }

  bundleFailed(deployment: Deployment, failure: StartFailure): void {
    const running = [...deployment.slots.values()].some((slot) => slot.active);
    this.tellFailure({ topic: 'bundle', name: deployment.name }, deployment.location, failure, running);
  }

  /** After `binding` has gone live in the slot, or has left it. */
  settings(slot: Slot, action: Action, before: Binding | undefined, binding: Binding | undefined): void {
    if (binding) this.warnings(slot, binding);
    const name = (binding ?? before)?.file.id ?? slot.id;
    const changes = changesOf(before, binding);
    const hasFile = slot.wanted.listed || Object.keys(changes).length > 0;
    if (hasFile) this.announce({ topic: 'config', action, name, message: `${slot.label} ${action}`, changes });
  }

  warnings(slot: Slot, { warnings }: Binding): void {
    for (const warning of warnings) this.kernel.logBook.logger(slot.id).warn(formatDiagnostic(warning));
  }

  /** A wait is told only by `flush`, since most are over by the end of the pass. */
  slotFailed(slot: Slot, failure: StartFailure): void {
    if (failure.kind === 'waiting') this.waits.add(slot);
    else this.tellOfSlot(slot, failure);
  }

  flush(): void {
    for (const slot of this.waits) if (slot.startFailure?.kind === 'waiting') this.tellOfSlot(slot, slot.startFailure);
    this.waits.clear();
    const told = this.stranded;
    this.stranded = this.kernel.queues.stranded();
    for (const [name, reason] of this.stranded) if (!told.has(name)) this.kernel.log.warn(`queue ${name}: ${reason}`);
  }

  private tellOfSlot(slot: Slot, failure: StartFailure): void {
    const { listed, entry } = slot.wanted;
    const ofFile = entry && (listed || slot.active);
    const subject = ofFile ? { topic: 'config' as const, name: entry.id } : { topic: 'bundle' as const, name: slot.id };
    this.tellFailure(subject, slot.label, failure, slot.active !== undefined);
  }

  private tellFailure(subject: Subject, label: string, failure: StartFailure, running: boolean): void {
    const waiting = failure.kind === 'waiting';
    const verb = waiting ? 'is' : running ? 'change refused:' : 'failed:';
    const message = `${failure.place ?? label} ${verb} ${describeStartFailure(failure)}${running ? '\n    The previous version keeps running.' : ''}`;
    this.announce({ ...subject, action: waiting ? 'waiting' : running ? 'refused' : 'failed', message });
  }

  private announce(event: Omit<LifecycleEvent, 'sequence' | 'time'>): void {
    const { log, logBook, lifecycle } = this.kernel;
    const message = logBook.mask(event.message);
    log[event.action === 'failed' || event.action === 'refused' ? 'error' : 'info'](message);
    lifecycle.add({ ...event, message, sequence: ++this.sequence, time: new Date().toISOString() });
  }
}

function changesOf(before: Binding | undefined, after: Binding | undefined): Record<string, string | undefined> {
  const valuesOf = (binding: Binding | undefined) =>
    new Map(binding?.file.entries.map(({ key, value }) => [key, value]));
  const [old, now] = [valuesOf(before), valuesOf(after)];
  const maskedOf = (binding: Binding | undefined) =>
    new Map(binding && maskedEntries(binding.file, binding.schema).map(({ key, value }) => [key, value]));
  const masked = maskedOf(after);
  // A key that is masked itself is in neither file, and so is left out.
  const keys = new Set([...maskedOf(before).keys(), ...masked.keys()]);
  const changed = [...keys].filter((key) => old.get(key) !== now.get(key));
  return Object.fromEntries(changed.map((key) => [key, masked.get(key)]));
}
