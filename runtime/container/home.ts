import { chmodSync, closeSync, constants, ftruncateSync, mkdirSync, openSync, readFileSync, writeSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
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

export class HomeInUse extends Error {}

const LOCK_CHECK_MS = 500;

/**
 * Makes `data/` private and takes its lock, which the system frees however the process ends. Returns the unlock.
 * `onLost` is called once if the lock's file is removed or replaced, as it is with all of `data/`.
 */
export function lockHome(home: Home, onLost?: () => void): () => void {
  const { tryLock } = createRequire(import.meta.url)('fs-native-extensions') as { tryLock: (fd: number) => boolean };
  mkdirSync(home.data, { recursive: true, mode: 0o700 });
  chmodSync(home.data, 0o700);
  const path = join(home.data, 'keelson.pid');
  const file = openSync(path, constants.O_RDWR | constants.O_CREAT, 0o600);
  if (!tryLock(file)) {
    closeSync(file);
    throw new HomeInUse(
      `a container is already running in ${home.root} (process ${readFileSync(path, 'utf8').trim()})`,
    );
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
