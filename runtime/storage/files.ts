import { randomBytes } from 'node:crypto';
import { fstatSync, statSync } from 'node:fs';
import { mkdir, open, readdir, rename, rm, writeFile, type FileHandle } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { codeOf } from '../common/errors.js';

export const PRIVATE_FILE = 0o600;
export const PRIVATE_FOLDER = 0o700;

export function otherVersion(path: string, found: number, known: number): Error {
  const writer = found > known ? 'a newer' : 'an older';
  return new Error(`${path} has format version ${found}, from ${writer} release. This one reads version ${known}`);
}

/** The result of a file operation, or undefined if there is no such file. */
export async function unlessMissing<T>(operation: Promise<T>): Promise<T | undefined> {
  try {
    return await operation;
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}

/** Whether an open file still has that name. Writing to one that was removed or replaced gives no error. */
export function isOpenAt(descriptor: number, path: string): boolean {
  const [opened, named] = [
    fstatSync(descriptor, { bigint: true }),
    statSync(path, { bigint: true, throwIfNoEntry: false }),
  ];
  return opened.ino === named?.ino && opened.dev === named.dev;
}

/** Makes a file's content survive a power cut. Its name needs `syncFolder`. */
export async function syncFile(path: string): Promise<void> {
  const handle = await open(path, 'r');
  await handle.datasync().finally(() => handle.close());
}

/** Makes the folder's new, renamed and removed names survive a power cut. */
export async function syncFolder(folder: string): Promise<void> {
  const handle = await open(folder, 'r');
  await handle.sync().finally(() => handle.close());
}

/** Creates a folder and its missing parents, for the owner alone and durably. */
export async function makeFolder(folder: string): Promise<void> {
  const deepest = resolve(folder);
  const topmost = await mkdir(deepest, { recursive: true, mode: PRIVATE_FOLDER });
  if (topmost === undefined) return;
  for (let made = deepest; made.length >= topmost.length; made = dirname(made)) await syncFolder(dirname(made));
}

/** The names in a folder, sorted. A folder that is not there yet is empty. */
export async function namesIn(folder: string): Promise<string[]> {
  return ((await unlessMissing(readdir(folder))) ?? []).sort();
}

/** Reads up to `length` bytes into a buffer of their own. The result is shorter only where the file ends. */
export async function readAt(handle: FileHandle, offset: number, length: number): Promise<Buffer> {
  const bytes = Buffer.allocUnsafeSlow(length);
  let filled = 0;
  while (filled < length) {
    const { bytesRead } = await handle.read(bytes, filled, length - filled, offset + filled);
    if (bytesRead === 0) break;
    filled += bytesRead;
  }
  return bytes.subarray(0, filled);
}

export async function readRange(path: string, offset: number, length: number): Promise<Buffer> {
  const handle = await open(path, 'r');
  return readAt(handle, offset, length).finally(() => handle.close());
}

const DRAFT_NAME = /^\.(.*)\.[0-9a-f]{12}\.tmp$/s;

/** Keeps a draft's name within the 255 bytes that file systems allow. */
function draftStem(name: string): string {
  return Buffer.from(name).toString('utf8', 0, 230);
}

/** Clears away what a crash in `writeAtomically` left in a folder: of one file, or of all. */
export async function removeDrafts(folder: string, ofFile?: string): Promise<void> {
  for (const name of await namesIn(folder)) {
    const stem = DRAFT_NAME.exec(name)?.[1];
    if (stem !== undefined && (ofFile === undefined || stem === draftStem(ofFile)))
      await rm(join(folder, name), { force: true });
  }
}

/** Replaces a file so that a reader, or a restart after a crash, finds all of the old content or all of the new. */
export async function writeAtomically(
  path: string,
  data: string | Uint8Array | Uint8Array[],
  mode = PRIVATE_FILE,
): Promise<void> {
  const folder = dirname(path);
  const draft = join(folder, `.${draftStem(basename(path))}.${randomBytes(6).toString('hex')}.tmp`);
  // Each step waits for a turn of a busy event loop, and acknowledgements wait for all of them. So there are few.
  const create = () => open(draft, 'wx', mode);
  const handle: FileHandle = (await unlessMissing(create())) ?? (await makeFolder(folder).then(create));
  try {
    if (mode !== PRIVATE_FILE) await handle.chmod(mode); // The umask may have narrowed it.
    await writeFile(handle, data);
    await handle.datasync();
    await rename(draft, path);
  } catch (error) {
    await Promise.allSettled([handle.close(), rm(draft, { force: true })]);
    throw error;
  }
  await Promise.all([handle.close(), syncFolder(folder)]);
}
