// What an installation has written. It lies beside those files, so that it goes wherever etc/ is copied.
import { createHash } from 'node:crypto';
import { readFile, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { Home } from '../../container/home.js';
import { Checkpoint } from '../../storage/checkpoint.js';
import { namesIn, unlessMissing } from '../../storage/files.js';
import type { Files } from './catalog.js';

const VERSION = 1;

/** By the file's name in `etc/`. */
type Digests = Record<string, string>;

export interface InstalledFile {
  name: string;
  state: 'unchanged' | 'edited' | 'missing';
}

export async function installedNames(home: Home): Promise<string[]> {
  return (await namesIn(home.etc)).flatMap((name) => /^\.feature-(.+)\.json$/.exec(name)?.[1] ?? []);
}

/** `undefined` if the feature is not installed. */
export async function installedFiles(home: Home, feature: string): Promise<InstalledFile[] | undefined> {
  if (!(await installedNames(home)).includes(feature)) return undefined;
  const { value = {} } = await Checkpoint.open<Digests>(pathOf(home, feature), VERSION);
  const stateOf = async ([listed, digest]: [string, string]): Promise<InstalledFile> => {
    const name = basename(listed);
    const bytes = await unlessMissing(readFile(join(home.etc, name)));
    return { name, state: !bytes ? 'missing' : digestOf(bytes) === digest ? 'unchanged' : 'edited' };
  };
  return Promise.all(Object.entries(value).map(stateOf));
}

export async function writeReceipt(home: Home, feature: string, files: Files): Promise<void> {
  const receipt = await Checkpoint.open<Digests>(pathOf(home, feature), VERSION);
  await receipt.save(Object.fromEntries([...files].map(([name, text]) => [name, digestOf(text)])));
}

export async function removeReceipt(home: Home, feature: string): Promise<void> {
  for (const path of [draftPathOf(home, feature), pathOf(home, feature)]) await rm(path, { force: true });
}

/** Where each file is written before it gets its name. One that a crash has left goes with the receipt. */
export function draftPathOf(home: Home, feature: string): string {
  return join(home.etc, `.feature-${feature}.tmp`);
}

function pathOf(home: Home, feature: string): string {
  return join(home.etc, `.feature-${feature}.json`);
}

function digestOf(content: string | Buffer): string {
  return createHash('sha256').update(content).digest('hex');
}
