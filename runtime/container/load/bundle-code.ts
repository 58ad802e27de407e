import type { Owner } from '../../routing/scope.js';
import { discardBuildFolder } from './build-folders.js';
import { checkBundle, type Bundle } from '../definition.js';

let serials = 0;

/** One loaded version of a bundle's module. It owns whatever the module's top level started. */
export class BundleCode implements Owner {
  readonly serial = ++serials;
  /** Whoever still needs it: its bundle, and each version of a component that has not retired. */
  readonly users = new Set<Owner | object>();
  exports: Readonly<Record<string, unknown>> = {};
  definition!: Bundle;
  private readonly ending = new AbortController();

  constructor(
    readonly label: string,
    /** The file that a worker loads. */
    readonly module: string,
    /** A folder to delete with the code, if it was built from `deploy/`. */
    private readonly buildFolder?: string,
  ) {}

  /** It comes from `deploy/`, rather than with Keelson. */
  get isDeployed(): boolean {
    return this.buildFolder !== undefined;
  }

  get signal(): AbortSignal {
    return this.ending.signal;
  }

  adopt(exports: Readonly<Record<string, unknown>>): this {
    this.exports = exports;
    // A CommonJS file may assign the bundle to module.exports.
    this.definition = checkBundle(exports.default ?? ('name' in exports ? exports : undefined));
    return this;
  }

  crash(error: unknown): void {
    for (const user of this.users) if ('crash' in user) user.crash(error);
  }

  release(user: object): void {
    this.users.delete(user);
    if (this.users.size > 0) return;
    this.ending.abort();
    if (this.buildFolder) discardBuildFolder(this.buildFolder);
  }
}
