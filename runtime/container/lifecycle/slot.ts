import { messageOf } from '../../common/errors.js';
import { secretFilesOf } from '../../config/bind.js';
import { emptyConfigFile, type ConfigFile } from '../../config/config-file.js';
import { ConfigError } from '../../config/diagnostic.js';
import { watchFile, type FolderWatcher } from '../../config/watch/folder-watcher.js';
import { scopes } from '../../routing/scope.js';
import { Activation, type Instance } from './activation.js';
import { bindComponent, type Binding } from './binding.js';
import { createContext } from '../host/create-context.js';
import { isInput } from '../host/input.js';
import type { Kernel } from '../kernel.js';
import { isOutput } from '../host/output.js';
import { placeOfMissing, startFailureOf, type StartFailure } from './start-failure.js';
import type { Wanted } from './wanted.js';

/** A version that has started, and has yet to go live. */
export interface Prepared {
  slot: Slot;
  wanted: Wanted;
  activation: Activation;
  binding: Binding;
  /** Why the newest cfg file was passed over for the last good one. */
  refusal?: StartFailure;
}

/** A start that failed. The activation, if it got that far, has to be retired. */
export interface Unprepared {
  failure: StartFailure;
  activation?: Activation;
}

/** One component instance across its versions: which one runs, and why the wanted one does not. */
export class Slot implements Instance {
  readonly id: string;
  readonly name: string;
  readonly label: string;
  storageName: string;
  active: Activation | undefined;
  /** The settings that last went live. */
  binding: Binding | undefined;
  startFailure: StartFailure | undefined;
  /** What the last start was tried with. */
  tried: readonly unknown[] = [];
  /** Something besides its code and settings asks for a new version. */
  restartDue = false;
  /** An error that nobody caught, and the version that it came from. */
  crashed: { activation: Activation; error: unknown } | undefined;
  restingUntil = 0;
  sourcesEnded = Promise.resolve();
  readonly lasting = {};
  private readonly watchers = new Map<string, Promise<FolderWatcher>>();

  constructor(
    private readonly kernel: Kernel,
    public wanted: Wanted,
    private readonly onChange: () => void,
  ) {
    ({ id: this.id, name: this.name, label: this.label } = wanted);
    this.storageName = this.name;
  }

  get storageId(): string {
    return this.id.slice(0, -this.name.length) + this.storageName;
  }

  /** From something that is kept across versions. */
  crash(error: unknown): void {
    if (this.active) this.active.crash(error);
    else this.kernel.logBook.logger(this.id).error({ err: error }, messageOf(error));
  }

  onCrash(activation: Activation, error: unknown): void {
    this.crashed = { activation, error };
    this.onChange();
  }

  async dependOn(path: string): Promise<void> {
    if (this.kernel.trial) return;
    const restart = () => {
      this.restartDue = true;
      this.onChange();
    };
    const log = this.kernel.logBook.logger(this.id);
    const watch = () => watchFile(path, restart, (error) => log.error(`watching ${path}: ${error.message}`));
    if (!this.watchers.has(path)) this.watchers.set(path, scopes.exit(watch));
    await this.watchers.get(path);
  }

  /** Watches the files that the wanted settings read values from, also the missing ones that they are refused for. */
  async followSecretFiles({ entry, component }: Wanted): Promise<void> {
    if (!entry || entry.content instanceof Error) return;
    const paths = secretFilesOf(entry.content, component.schema, { home: this.kernel.home.root });
    await Promise.all(paths.map((path) => this.dependOn(path)));
  }

  /** Throws if the wanted settings are refused. */
  bind(wanted: Wanted): Binding {
    const file = wanted.entry?.content ?? emptyConfigFile(wanted.component.pid);
    if (file instanceof Error) throw file;
    if (wanted.entry && file.entries.length === 0 && this.binding && this.binding.file.entries.length > 0) {
      throw new ConfigError([
        { file: file.label, message: 'the edit left no settings; delete the file if that is meant' },
      ]);
    }
    return bindComponent(this.kernel, wanted.component, file);
  }

  /** The wanted settings, unless they are refused. */
  settingsOf(wanted: Wanted): Binding['config'] | undefined {
    try {
      return this.bind(wanted).config;
    } catch {
      return undefined;
    }
  }

  /** Starts a new version beside the running one, with the wanted settings or with those of `file`. */
  async prepare(wanted: Wanted, siblings: readonly Activation[], file?: ConfigFile): Promise<Prepared | Unprepared> {
    let activation: Activation | undefined;
    let bound: Binding | undefined;
    try {
      const binding = (bound = file ? bindComponent(this.kernel, wanted.component, file) : this.bind(wanted));
      const ctx = createContext(
        (activation = new Activation(this.kernel, this, wanted.code, siblings)),
        binding.config,
      );
      const { component } = wanted;
      // A trial only runs what can be a route of the user's: nothing that listens, connects or stores.
      const onlyBound =
        this.kernel.trial && wanted.listed && (isInput(component) || isOutput(component) || component.wiring);
      await activation.start(() => {
        if (!onlyBound) return component.start(ctx);
        for (const key of component.formatKeys ?? [])
          if (typeof binding.config[key] === 'string') ctx.format(binding.config[key]);
        return component.check?.(ctx);
      });
      if (component.pure) this.kernel.pureRoutes.adopt(activation, ctx, component.pid, binding.input);
      return { slot: this, wanted, activation, binding };
    } catch (error) {
      const place = bound && placeOfMissing(error, bound, wanted.component.formatKeys);
      return { failure: { ...startFailureOf(error), place }, activation };
    }
  }

  async close(): Promise<void> {
    for (const watcher of this.watchers.values())
      await watcher.then(
        (opened) => opened.close(),
        () => {},
      );
    this.watchers.clear();
  }
}
