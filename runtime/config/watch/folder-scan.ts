import { createHash, type Hash } from 'node:crypto';
import type { BigIntStats } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from '../../common/errors.js';

export type Accept = (name: string, isDirectory: boolean) => boolean;

/** The fingerprint of each entry of a folder, by name. It changes whenever the entry may have. */
export type Snapshot = ReadonlyMap<string, string>;

interface Entry {
  name: string;
  stats: BigIntStats;
}

/**
 * @limit Bundles | What is watched in a folder of `deploy/` | {count} entries, and only the top level of
 *   `node_modules` | Other changes are not noticed.
 */
const MAX_TREE_ENTRIES = 20_000;

/** Dot files, and what editors leave beside a file. Vim probes a folder by creating `4913`. */
export function isIgnoredName(name: string): boolean {
  return /^\.|~$|^#.*#$|\.sw[a-px]$|^4913$|___jb_(tmp|old)___$/.test(name);
}

/** One look at a folder, following symlinks. A missing folder is empty. */
export async function scanFolder(folder: string, accept: Accept, isIgnored = isIgnoredName): Promise<Snapshot> {
  const snapshot = new Map<string, string>();
  const wanted = (name: string) => !isIgnored(name) && (accept(name, false) || accept(name, true));
  for (const { name, stats } of await list(folder, wanted)) {
    if (!accept(name, stats.isDirectory())) continue;
    snapshot.set(name, stats.isDirectory() ? await treeFingerprint(join(folder, name), stats) : fingerprint(stats));
  }
  return snapshot;
}

async function list(
  folder: string,
  wanted = (name: string) => !isIgnoredName(name),
  mayRepeat = true,
): Promise<Entry[]> {
  const names = (await readdir(folder).catch(absent)) ?? [];
  const kept = names.filter(wanted).sort();
  const found = await Promise.all(kept.map((name) => stat(join(folder, name), { bigint: true }).catch(absent)));
  // It may have been renamed just now. With neither name seen, that would pass for a removal and then an addition.
  if (mayRepeat && found.includes(undefined)) return list(folder, wanted, false);
  return found.flatMap((stats, index) =>
    stats?.isFile() || stats?.isDirectory() ? [{ name: kept[index], stats }] : [],
  );
}

/** What was removed meanwhile, and a symlink that leads nowhere, are simply not there. */
function absent(error: NodeJS.ErrnoException): undefined {
  if (error.code === 'ENOENT' || error.code === 'ELOOP') return undefined;
  throw error;
}

/** The change time shows an edit that kept both size and modification time, as `cp -p` can. */
function fingerprint({ ino, size, mtimeNs, ctimeNs }: BigIntStats): string {
  return `${ino}:${size}:${mtimeNs}:${ctimeNs}`;
}

/** How many milliseconds ago the file with this fingerprint last changed. 0 for a folder. */
export function ageOf(fingerprint: string | undefined): number {
  const changedNs = fingerprint?.split(':')[3];
  return changedNs === undefined ? 0 : Math.max(Date.now() - Number(changedNs) / 1e6, 0);
}

async function treeFingerprint(root: string, stats: BigIntStats): Promise<string> {
  const hash = createHash('sha256');
  try {
    await hashTree(root, hash, { folders: new Set([`${stats.dev}:${stats.ino}`]), entries: 0 });
  } catch (error) {
    // One unreadable tree must not hide its neighbours. Whoever loads it meets the same error and reports it.
    hash.update(String(codeOf(error)));
  }
  return hash.digest('base64url');
}

/** A folder's own times are left out, since an editor's swap file changes them. */
async function hashTree(folder: string, hash: Hash, seen: { folders: Set<string>; entries: number }): Promise<void> {
  for (const { name, stats } of await list(folder)) {
    if (++seen.entries > MAX_TREE_ENTRIES) return;
    const path = join(folder, name);
    const identity = `${stats.dev}:${stats.ino}`;
    hash.update(`${path}\0${stats.isFile() ? fingerprint(stats) : ''}\0`);
    if (stats.isFile() || seen.folders.has(identity)) continue;
    seen.folders.add(identity);
    if (name !== 'node_modules') await hashTree(path, hash, seen);
    else for (const module of await list(path)) hash.update(`${module.name}\0${fingerprint(module.stats)}\0`);
  }
}
