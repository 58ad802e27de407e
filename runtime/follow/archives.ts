import { spawn } from 'node:child_process';
import { basename, extname } from 'node:path';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';

/** What a rotation adds to a name: a number or a date, or a word. */
const MARK = /^[._-](\d[\d._:T-]*|old)$/;

/** Node has no code for these, but a machine whose logs are packed so has the program that did it. */
const PROGRAMS = new Map(
  Object.entries({ '.xz': 'xz', '.lzma': 'xz', '.bz2': 'bzip2', '.zst': 'zstd', '.lz4': 'lz4' }),
);
const UNREADABLE = /\.(lzo|zip|7z|tgz|Z)$/;

export function isGzip(path: string): boolean {
  return /\.gz$/i.test(path);
}

export function isPacked(path: string): boolean {
  return isGzip(path) || PROGRAMS.has(extname(path));
}

export function isUnreadableArchive(path: string): boolean {
  return UNREADABLE.test(path);
}

/** The path that the file had before it was packed. */
export function unpackedName(path: string): string {
  return isPacked(path) ? path.slice(0, path.lastIndexOf('.')) : path;
}

/** What the archive at `path` holds, given its bytes. */
export async function* unpacked(path: string, packed: Readable): AsyncGenerator<Buffer, void> {
  const program = PROGRAMS.get(extname(path));
  if (!program) return yield* pipeline(packed, createGunzip({ chunkSize: 256 * 1024 }), () => {});
  const child = spawn(program, ['-dc'], { stdio: ['pipe', 'pipe', 'ignore'] });
  const failure = new Promise<string | undefined>((resolve) => {
    child.on('error', () => resolve(`the program ${program} is needed to unpack it, and cannot be run`));
    child.on('close', (code) => resolve(code === 0 ? undefined : `${program} finds it incomplete or damaged`));
  });
  pipeline(packed, child.stdin, () => {});
  try {
    yield* child.stdout;
    if (await failure) throw new Error(await failure);
  } finally {
    child.kill();
  }
}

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
