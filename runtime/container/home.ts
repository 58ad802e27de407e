import {
  chmodSync,
  closeSync,
  constants,
  existsSync,
  ftruncateSync,
  mkdirSync,
  openSync,
  readFileSync,
  statSync,
  writeSync,
} from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { codeOf } from '../common/errors.js';
import { isOpenAt } from '../storage/files.js';

/** The folders of one container. */
export interface Home {
  readonly root: string;
  readonly etc: string;
  readonly deploy: string;
  readonly data: string;
}

export function homeAt(folder: string): Home {
  const root = resolve(folder);
  return { root, etc: join(root, 'etc'), deploy: join(root, 'deploy'), data: join(root, 'data') };
}

/** A name from a cfg file or a bundle as one harmless file name, which `decodeURIComponent` reads back. */
export function fileNameFor(name: string): string {
  return encodeURIComponent(name).replace(/^\./, '%2E').replaceAll('*', '%2A');
}

export function dataFolderOf(home: Home, storageId: string): string {
  return join(home.data, 'components', fileNameFor(storageId));
}

/** Where a restore unpacks, in each folder that it fills. The one in `data/` goes last. */
export const RESTORING = '.restoring';

/** Half a home must not run: it would make a new audit key and an empty store. */
export function refuseHalfRestored({ root, data }: Home): void {
  if (!existsSync(join(data, RESTORING))) return;
  throw new Error(`a restore into ${root} has not finished. If it was killed, delete ${data} and restore again`);
}

const LOCK_CHECK_MS = 500;

/**
 * Makes `data/` private and takes its lock, which the system frees however the process ends. Returns the unlock.
 * `onLost` is called once if the lock's file is removed or replaced, as it is with all of `data/`.
 */
export function lockHome(home: Home, onLost?: () => void): () => void {
  mkdirSync(home.data, { recursive: true, mode: 0o700 });
  chmodSync(home.data, 0o700);
  const path = lockPathOf(home);
  const file = openSync(path, constants.O_RDWR | constants.O_CREAT, 0o600);
  if (!tryLock(file)) {
    closeSync(file);
    throw new Error(`a container is already running in ${home.root} (process ${readFileSync(path, 'utf8').trim()})`);
  }
  // Overwriting in place needs no new block, so a container can start on a full disk and drain it.
  ftruncateSync(file, writeSync(file, `${process.pid}\n`, 0));
  const watch = setInterval(() => {
    try {
      if (isOpenAt(file, path)) return;
    } catch {
      return; // A disk that does not answer says nothing about the file.
    }
    clearInterval(watch);
    onLost?.();
  }, LOCK_CHECK_MS).unref();
  return () => {
    clearInterval(watch);
    closeSync(file);
  };
}

/** The process of the container that holds the home's lock, if there is one. */
export function lockHolderOf(home: Home): number | undefined {
  let file: number | undefined;
  try {
    file = openSync(lockPathOf(home), 'r+');
    const pid = Number.parseInt(readFileSync(file, 'utf8'));
    if (!(pid > 0)) return undefined;
    // This throws for a process that is gone. To try the lock then could make a container fail that is just starting.
    process.kill(pid, 0);
    return tryLock(file) ? undefined : pid;
  } catch (error) {
    if (['ENOENT', 'ENOTDIR', 'ESRCH', 'EPERM'].includes(codeOf(error) ?? '')) return undefined;
    throw error;
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

function lockPathOf(home: Home): string {
  return join(home.data, 'keelson.pid');
}

function tryLock(file: number): boolean {
  const locks = createRequire(import.meta.url)('fs-native-extensions') as { tryLock(fd: number): boolean };
  return locks.tryLock(file);
}

/** A mistyped --home must not become an empty container. */
export function requireFolder({ root }: Home): void {
  if (statSync(root, { throwIfNoEntry: false })?.isDirectory()) return;
  throw new Error(`there is no folder ${root}; keelson init --home ${root} makes a home there`);
}
