import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from '../../common/errors.js';
import { oneAtATime } from '../../common/promises.js';
import type { Owner } from '../../routing/scope.js';
import { checkBundle, type Bundle } from '../definition.js';
import type { Home } from '../home.js';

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
    if (this.buildFolder) remove(this.buildFolder).catch(() => {}); // The next start clears what is left.
  }
}

// Where deployed bundles are compiled to. Nothing here is synchronous: on a busy disk, deleting one file can take
// hundreds of milliseconds, and no record would move meanwhile.

const removing = oneAtATime();
const buildsFolder = (home: Home) => join(home.data, 'builds');
const remove = (folder: string) => removing(() => rm(folder, { recursive: true, force: true }));

/** Names are used again, since Node remembers every path that it has resolved. */
export async function newBuildFolder(home: Home): Promise<string> {
  await mkdir(buildsFolder(home), { recursive: true });
  for (let number = 1; ; number++) {
    const folder = join(buildsFolder(home), String(number));
    try {
      await mkdir(folder);
      return folder;
    } catch (error) {
      if (codeOf(error) !== 'EEXIST') throw error;
    }
  }
}

/** Resolves when the folders that were discarded so far are gone. */
export function buildFoldersDiscarded(): Promise<void> {
  return removing(() => {});
}

export function clearBuildFolders(home: Home): Promise<void> {
  return remove(buildsFolder(home));
}
