// Whose stored state is whose. Nothing on disk moves when a cfg file is renamed: the new instance is given the
// storage name of the old one, in one write that a crash leaves either old or new.
import { createHash } from 'node:crypto';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../common/errors.js';
import type { Counter, Meter } from '../../routing/meters.js';
import { Checkpoint } from '../../storage/checkpoint.js';
import { namesIn } from '../../storage/files.js';
import type { ConfigCatalog, EtcEntry } from '../load/config-catalog.js';
import { dataFolderOf } from '../home.js';
import { isInput } from '../host/input.js';
import type { Kernel } from '../kernel.js';
import { isOutput } from '../host/output.js';
import type { Slot } from './slot.js';
import type { Wanted } from './wanted.js';

/** What is remembered of a `PID-NAME.cfg`, also after it is gone. */
export interface KnownInstance {
  pid: string;
  name: string;
  /** Outputs of all kinds share one set of names, since these are route IDs. */
  isOutput: boolean;
  /** The NAME in its data folder, its queue and its origins: the first that it had, unless that one was taken. */
  storageName: string;
  /** Digests of its source or destination and of its file. Unknown for what a release without this list has left. */
  endpoint?: string;
  settings?: string;
  formerNames: string[];
  /** The queues of removed outputs that it empties beside its own. */
  adopted: string[];
}

type Config = Record<string, unknown>;
type Named = Pick<KnownInstance, 'pid' | 'name'>;

const VERSION = 1;
const MAX_FORMER_NAMES = 100;

export function idOf({ pid, name }: Named): string {
  return `${pid}-${name}`;
}

/** The list in `data/instances.json`, oldest first. */
export class Instances {
  private all: KnownInstance[] = [];
  private file: Checkpoint<KnownInstance[]> | undefined;
  private savedText = '[]';
  /** Those that this run has begun with nothing stored. */
  private readonly begunBlank = new WeakSet<KnownInstance>();

  constructor(
    private readonly kernel: Kernel,
    private readonly configs: ConfigCatalog,
  ) {}

  async load(): Promise<void> {
    this.file = await Checkpoint.open<KnownInstance[]>(join(this.kernel.home.data, 'instances.json'), VERSION);
    this.all = this.file.value ?? [];
    this.savedText = JSON.stringify(this.all);
  }

  /**
   * Release 0.1.0 kept no list. One data folder that has lost its cfg file and one cfg file without a data folder are
   * taken for a rename, but only of an input: checkpoints of other files do no harm, and a backlog could go astray.
   */
  async pairUnlisted(wanted: readonly Wanted[]): Promise<void> {
    if (this.file?.value !== undefined) return;
    const inputs = wanted.filter((one) => this.lists(one) && isInput(one.component) && one.component.endpoint);
    const folders = inputs.length > 0 ? await namesIn(join(this.kernel.home.data, 'components')) : [];
    for (const pid of new Set(inputs.map(({ component }) => component.pid))) {
      const present = this.configs.instances(pid);
      const left = folders
        .filter((folder) => folder.startsWith(`${pid}-`))
        .map((folder) => decodeURIComponent(folder.slice(pid.length + 1)))
        .filter((name) => !present.has(name));
      const blank = [...present.keys()].filter((name) => !this.hasState({ pid, storageName: name, isOutput: false }));
      if (left.length === 0 || blank.length === 0) continue;
      if (left.length > 1 || blank.length > 1) {
        const ids = (names: string[]) => names.map((name) => idOf({ pid, name })).join(', ');
        this.kernel.log.warn(
          `nothing tells whether the checkpoints of ${ids(left)} belong to ${ids(blank)}, so they stay unused`,
        );
        continue;
      }
      this.all.push({ pid, name: blank[0], isOutput: false, storageName: left[0], formerNames: left, adopted: [] });
      this.tellTakeOver({ pid, name: blank[0] }, { pid, name: left[0] });
    }
  }

  lists({ component }: Wanted): boolean {
    return component.instances === true;
  }

  /** An output also gets what an output of another kind has left under its name. */
  of({ component, name }: Wanted): KnownInstance | undefined {
    return this.all.find((one) => one.name === name && sharesNames(one, component.pid, isOutput(component)));
  }

  /** Whether an instance of its kind has been removed, which can be told without its settings. */
  mayHavePredecessor(wanted: Wanted): boolean {
    const { pid } = wanted.component;
    const present = this.lists(wanted) && this.configs.instances(pid);
    return present && this.all.some((one) => one.pid === pid && !present.has(one.name));
  }

  /** The removed instance of its kind with the same source or destination, unless the two were known to be different. */
  predecessorOf(wanted: Wanted, config: Config): KnownInstance | undefined {
    if (!this.mayHavePredecessor(wanted)) return undefined;
    const { pid } = wanted.component;
    const [own, present] = [this.of(wanted), this.configs.instances(pid)];
    const { endpoint, settings } = this.digestsOf(wanted, config);
    const older = own?.endpoint === endpoint ? this.all.slice(0, this.all.indexOf(own!)) : this.all;
    const removed = older.filter((one) => one.pid === pid && one.endpoint === endpoint && !present.has(one.name));
    if (removed.length === 0) return undefined;
    // Several may read one source, and then each goes to the file that has its very settings.
    const unlisted = [...present].filter(([name]) => !this.all.some((one) => one.pid === pid && one.name === name));
    const spokenFor = unlisted.map(([, entry]) => settingsDigest(entry));
    return (
      removed.findLast((one) => one.settings === settings) ??
      removed.findLast((one) => !spokenFor.includes(one.settings))
    );
  }

  /** For a new input that would only deliver everything a second time: the ID of the one whose file it is a copy of. */
  originalOf(wanted: Wanted): string | undefined {
    const { component, name, entry } = wanted;
    if (!this.lists(wanted) || !isInput(component) || !component.endpoint || this.kernel.trial) return undefined;
    const { pid } = component;
    const hasRun = (other: string) =>
      this.all.some((one) => one.pid === pid && one.name === other) ||
      (!this.isTaken(other, pid, false) && this.hasState({ pid, storageName: other, isOutput: false }));
    if (hasRun(name)) return undefined;
    const settings = settingsDigest(entry);
    const original = [...this.configs.instances(pid)].find(
      ([other, file]) => other !== name && hasRun(other) && settingsDigest(file) === settings,
    );
    return original?.[1].id;
  }

  /** Lists an instance that is about to start, and gives it what its predecessor has left. Returns its storage name. */
  async register(wanted: Wanted, config: Config, predecessor: KnownInstance | undefined): Promise<string> {
    if (!this.lists(wanted)) return wanted.name;
    const digests = this.digestsOf(wanted, config);
    const own = this.of(wanted) ?? this.add(wanted, digests);
    own.pid = wanted.component.pid;
    if (predecessor) {
      const isOutdated = !own.isOutput && own.endpoint !== digests.endpoint;
      this.succeed(Object.assign(own, digests), predecessor, isOutdated || !this.hasState(own));
    }
    await this.save();
    return own.storageName;
  }

  /** Takes a removed instance off the list, if it has nothing to hand to a successor. */
  async forgetIfBlank(id: string): Promise<void> {
    const isBlank = (one: KnownInstance) => one.formerNames.length + one.adopted.length === 0 && !this.hasState(one);
    this.all = this.all.filter((one) => idOf(one) !== id || !isBlank(one));
    this.nameForks();
    await this.save();
  }

  /** Takes over from a predecessor. Unless it takes the whole, `own` keeps what it has stored and adopts the backlog. */
  succeed(own: KnownInstance, predecessor: KnownInstance, isWhole: boolean): void {
    const { name, storageName, formerNames, adopted } = predecessor;
    if (isWhole) own.storageName = storageName;
    this.begunBlank.delete(own);
    this.all = this.all.filter((one) => one !== predecessor);
    own.formerNames = [...own.formerNames, ...formerNames, name].filter((former) => former !== own.name);
    own.formerNames = own.formerNames.slice(-MAX_FORMER_NAMES);
    own.adopted.push(...adopted, ...(own.isOutput && !isWhole ? [storageName] : []));
    if (isWhole || own.isOutput) this.tellTakeOver(own, predecessor);
    this.nameForks();
  }

  /** Lets the dead letters, parked batches and queues of the instances that it has succeeded find a live one. */
  noteLive({ id, name, wanted, active, binding }: Slot): void {
    const { router, queues } = this.kernel;
    const routeIds = active!.routes.map((route) => route.id);
    const own = this.lists(wanted) ? this.of(wanted) : undefined;
    // A former name that is in use again leads nowhere else.
    for (const one of this.all) {
      const isInUse = (former: string) =>
        one.isOutput ? routeIds.includes(former) : one.pid === own?.pid && former === own.name;
      one.formerNames = one.formerNames.filter((former) => !isInUse(former));
    }
    if (!own) return;
    Object.assign(own, this.digestsOf(wanted, binding!.config));
    for (const former of own.formerNames) {
      for (const routeId of routeIds) {
        if (routeId === `input:${id}`)
          router.corrections.noteRename(`input:${idOf({ pid: own.pid, name: former })}`, routeId);
        else if (own.isOutput && routeId.split(':')[0] === name)
          router.corrections.noteRename(former + routeId.slice(name.length), routeId);
      }
    }
    own.adopted = own.adopted.filter((queue) => queues.recordsIn(queue) > 0);
    for (const queue of own.adopted) queues.adopt(queue, active!.queues[0].item.options.to);
  }

  hasState({ pid, storageName, isOutput: hasQueue }: Pick<KnownInstance, 'pid' | 'storageName' | 'isOutput'>): boolean {
    const folder = dataFolderOf(this.kernel.home, idOf({ pid, name: storageName }));
    return (
      (existsSync(folder) && readdirSync(folder).length > 0) || (hasQueue && this.kernel.queues.isUsed(storageName))
    );
  }

  /** Whether it is an instance that has stored nothing yet. */
  isFresh(wanted: Wanted): boolean {
    const { component, name } = wanted;
    const unlisted = { pid: component.pid, storageName: name, isOutput: isOutput(component) };
    return this.lists(wanted) && !this.hasState(this.of(wanted) ?? unlisted);
  }

  /** Whether an output has never had a record, though it may have written files of its own as it started. */
  isUnused(output: KnownInstance): boolean {
    const { meters, queues } = this.kernel;
    const hasDelivered = (meter: Meter) =>
      meter.name === 'keelson_output_records_total' &&
      meter.labels.component === idOf(output) &&
      (meter as Counter).value > 0;
    if (queues.isUsed(output.storageName)) return false;
    return !this.hasState(output) || (this.begunBlank.has(output) && !meters.all().some(hasDelivered));
  }

  /** The route that records fork to is a part of their origin, which must not change with the name of an output. */
  nameForks(): void {
    const outputs = this.all.filter((one) => one.isOutput && one.name !== one.storageName);
    this.kernel.router.corrections.forkNames = new Map(outputs.map(({ name, storageName }) => [name, storageName]));
  }

  /** A container must start on a full disk, so a failure is only logged. The next change tries again. */
  async save(): Promise<void> {
    const text = JSON.stringify(this.all);
    if (text === this.savedText || this.kernel.trial) return;
    try {
      await this.file?.save(() => this.all);
      this.savedText = text;
    } catch (error) {
      this.kernel.log.warn(`cannot save data/instances.json, which follows renamed cfg files: ${messageOf(error)}`);
    }
  }

  private add({ component, name }: Wanted, digests: Pick<KnownInstance, 'endpoint' | 'settings'>): KnownInstance {
    const kind = { pid: component.pid, isOutput: isOutput(component) };
    let storageName = name;
    for (let count = 2; this.isTaken(storageName, kind.pid, kind.isOutput); count++) storageName = `${name}~${count}`;
    const instance = { ...kind, name, storageName, ...digests, formerNames: [], adopted: [] };
    this.all.push(instance);
    if (!this.hasState(instance)) this.begunBlank.add(instance);
    this.nameForks();
    return instance;
  }

  private isTaken(storageName: string, pid: string, ofOutput: boolean): boolean {
    return this.all.some(
      (one) => sharesNames(one, pid, ofOutput) && [one.storageName, ...one.adopted].includes(storageName),
    );
  }

  /** Digests, because a URL or a file may hold a secret. */
  private digestsOf({ component, entry }: Wanted, config: Config): Pick<KnownInstance, 'endpoint' | 'settings'> {
    const settings = settingsDigest(entry);
    const stated = component.endpoint?.(config, this.kernel.home.root);
    if (stated !== undefined) return { endpoint: digest([stated].flat().toSorted()), settings };
    // Files without settings differ in nothing but their names, so those must be what counts.
    return { endpoint: settings === digest([]) ? digest([entry?.id]) : settings, settings };
  }

  private tellTakeOver(successor: Named, predecessor: Named): void {
    this.kernel.log.info(`${idOf(successor)} takes over from ${idOf(predecessor)}, whose cfg file is gone`);
  }
}

function sharesNames(instance: KnownInstance, pid: string, ofOutput: boolean): boolean {
  return ofOutput ? instance.isOutput : instance.pid === pid;
}

/** The same for files that differ only in comments, order and the case of keys. */
function settingsDigest(entry: EtcEntry | undefined): string | undefined {
  if (!entry || entry.content instanceof Error) return undefined;
  return digest(entry.content.entries.map(({ key, value }) => `${key.toLowerCase()}=${value}`).sort());
}

function digest(parts: readonly unknown[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 32);
}
