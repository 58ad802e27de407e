// Where deployed bundles are compiled to. Nothing here is synchronous: on a busy disk, deleting one file can take
// hundreds of milliseconds, and no record would move meanwhile.
import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from '../../common/errors.js';
import { oneAtATime } from '../../common/promises.js';
import type { Home } from '../home.js';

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

export function discardBuildFolder(folder: string): void {
  remove(folder).catch(() => {}); // The next start clears what is left.
}

/** Resolves when the folders that were discarded so far are gone. */
export function buildFoldersDiscarded(): Promise<void> {
  return removing(() => {});
}

export function clearBuildFolders(home: Home): Promise<void> {
  return remove(buildsFolder(home));
}
