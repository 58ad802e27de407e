import { basename, extname } from 'node:path';
import { unpackedName } from './archives.js';

/** What a rotation adds to a name: a number or a date, or a word. */
const MARK = /^[._-](\d[\d._:T-]*|old)$/;

/**
 * The names that `path` may have had before a rotation. The mark follows the whole name, as in `app.log.2.gz`, or with
 * `inside` stands before the extension, as in `app-2024-05-01.log`.
 */
export function formerNames(path: string, inside: boolean): string[] {
  const plain = unpackedName(path);
  const extension = inside ? extname(plain) : '';
  const marked = plain.slice(0, plain.length - extension.length);
  const names = plain === path || inside ? [] : [plain];
  for (let cut = marked.length - 2; cut > plain.length - basename(plain).length; cut--) {
    if ('._-'.includes(marked[cut]) && MARK.test(marked.slice(cut))) names.push(marked.slice(0, cut) + extension);
  }
  return names;
}

/** A file's name without folder and extension, with which any rotated name of it begins. */
export function stemOf(path: string): string {
  return basename(path, extname(path));
}

/** The stems of the files of which `path` can be a copy. */
export function possibleStems(path: string): string[] {
  const name = basename(path);
  return [...name.matchAll(/[._-]|$/g)].map(({ index }) => name.slice(0, index));
}
