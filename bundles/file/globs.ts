import { readdir, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, join, parse, resolve, sep } from 'node:path';
import type { Selection } from 'keelson/files';
import picomatch from 'picomatch';

/** @limit Log files | Folders that `path` leads to | {count} | The rest are left out, with a warning. */
const MAX_FOLDERS = 20_000;
const WILDCARD = /[*?[{]/;
const MAX_GLOB_LENGTH = 1024;
/** Each multiplies the ways in which a name can fail to match. */
const MAX_CHOICES = 12;

/** A folder without wildcards, and the levels below it. */
interface Glob {
  base: string;
  levels: Level[];
  matches(path: string): boolean;
}

type Level = '**' | ((name: string) => boolean);

export interface Globs {
  include: readonly string[];
  exclude: readonly string[];
  /** Where relative globs start. */
  home: string;
  /** A folder that is never followed. */
  own: string;
  /** Hears of a folder that cannot be searched. */
  warn(this: void, message: string): void;
}

export async function selectionOf({ include, exclude, home, own, warn }: Globs): Promise<Selection> {
  [...include, ...exclude].forEach(checkGlob);
  const globs = await Promise.all(include.map((text) => compile(text, home)));
  const byPath = await Promise.all(exclude.filter(hasFolder).map((text) => compile(text, home)));
  const byName = exclude.filter((text) => !hasFolder(text)).map(matcherOf);
  const excludes = (path: string) =>
    path.startsWith(own + sep) ||
    byName.some((matches) => matches(basename(path))) ||
    byPath.some((glob) => glob.matches(path));
  return {
    key: JSON.stringify([include, exclude]),
    matches: (path) => globs.some((glob) => glob.matches(path)) && !excludes(path),
    excludes,
    async folders() {
      const folders = new Set<string>();
      for (const { base, levels } of globs) await walk(base, levels, folders);
      if (folders.size >= MAX_FOLDERS) warn(`path leads to over ${MAX_FOLDERS} folders, and the rest are left out`);
      return [...folders];
    },
  };
}

function checkGlob(text: string): void {
  if (text === '') throw new Error('a glob is empty');
  if (text.length <= MAX_GLOB_LENGTH && (text.match(/\*+|\{/g)?.length ?? 0) <= MAX_CHOICES) return;
  const limits = `${MAX_GLOB_LENGTH} characters, or more than ${MAX_CHOICES} of * and {`;
  throw new Error(`the glob ${text.slice(0, 40)}… has more than ${limits}`);
}

function hasFolder(text: string): boolean {
  return text.includes('/') || text.includes(sep);
}

/** Parentheses and a leading `!` are common in names, and mean nothing to a shell's glob. */
function matcherOf(glob: string): (text: string) => boolean {
  return picomatch(glob.replace(/[()|]/g, '\\$&'), { nonegate: true, noextglob: true, posix: true });
}

async function compile(text: string, home: string): Promise<Glob> {
  const { root } = parse(text);
  const parts = text.slice(root.length).split(sep === '/' ? '/' : /[\\/]/);
  if (root === '' && parts[0] === '~') parts[0] = homedir();
  const first = parts.findIndex((part) => WILDCARD.test(part));
  const fixed = resolve(home, root, ...(first < 0 ? parts : parts.slice(0, first)));
  if (first < 0 && parts.at(-1) !== '' && !(await isFolder(fixed))) {
    return { base: resolve(fixed, '..'), levels: [], matches: (path) => path === fixed };
  }
  // A folder stands for the files in it.
  const below = first < 0 ? ['*'] : parts.slice(first).map((part) => part || '*');
  if (below.at(-1) === '**') below.push('*');
  const prefix = join(fixed, sep);
  const matches = matcherOf(below.join('/'));
  return {
    base: fixed,
    levels: below.slice(0, -1).map((part) => (part === '**' ? part : matcherOf(part))),
    matches: (path) => path.startsWith(prefix) && matches(path.slice(prefix.length).replaceAll(sep, '/')),
  };
}

async function isFolder(path: string): Promise<boolean> {
  return (await stat(path).catch(() => undefined))?.isDirectory() ?? false;
}

async function walk(folder: string, levels: readonly Level[], folders: Set<string>): Promise<void> {
  if (folders.size >= MAX_FOLDERS) return;
  folders.add(folder);
  const [level, ...deeper] = levels;
  if (level === undefined) return;
  if (level === '**') await walk(folder, deeper, folders);
  // The follower lists each of these folders too, and reports one that cannot be read.
  for (const entry of await readdir(folder, { withFileTypes: true }).catch(() => [])) {
    if (entry.isFile()) continue;
    const path = join(folder, entry.name);
    if (level === '**') {
      // As in a shell, ** follows no links, so it cannot go in circles.
      if (entry.isDirectory() && !entry.name.startsWith('.')) await walk(path, levels, folders);
    } else if (level(entry.name) && (entry.isDirectory() || (await isFolder(path)))) {
      await walk(path, deeper, folders);
    }
  }
}
