// Files as they were at one moment. What is stored is only ever appended to, replaced by a rename or deleted, so an open
// file and its length keep that moment. SQLite writes in place, and there a read transaction keeps it.
import { closeSync, fstatSync, lstatSync, openSync, readSync, readdirSync, realpathSync, rmSync } from 'node:fs';
import { dirname, join, posix, relative } from 'node:path';
import { DatabaseSync, backup as copyDatabase, type DatabaseSyncInstance } from '@photostructure/sqlite';
import { codeOf, messageOf } from '../../common/errors.js';
import { RESTORING } from '../../container/home.js';
import { PRIVATE_FILE, PRIVATE_FOLDER } from '../../storage/files.js';
import { CHUNK_BYTES, MAX_ENTRIES, type Entry, type File, type Folder, type Link } from './archive.js';

/** Up to this size a file is read at once, which spares its descriptor and lets its owner write it in any way. */
const SMALL_BYTES = 64 * 1024;
const MAX_HELD_BYTES = 16 * 2 ** 20;
const SQLITE_MAGIC = 'SQLite format 3\0';
/** In SQLite's header. It is 2 in WAL mode, where a reader holds up no writer. */
const SQLITE_READ_VERSION_AT = 19;
const SQLITE_COMPANION = /-(wal|shm|journal)$/;
const BUSY_MS = 2000;

type Source = { bytes: Buffer } | { descriptor: number } | { database: DatabaseSyncInstance } | { path: string };
type Item = Folder | Link | (File & { source: Source });

interface Walk {
  /** Whether files are kept as they are now, rather than read when their turn comes. */
  pins: boolean;
  skips?(name: string): boolean;
  /** For a file in which a write is under way. */
  soundLengths?: Readonly<Record<string, number>>;
}

export class Snapshot {
  /** Links that lead nowhere. */
  readonly brokenLinks: string[] = [];
  /** By name, each after its folder. */
  private readonly items = new Map<string, Item>();
  private readonly databases = new Map<string, DatabaseSyncInstance>();
  private heldBytes = 0;

  has(name: string): boolean {
    return this.items.has(name);
  }

  /** Adds an empty folder, unless the name is taken. */
  reserve(name: string): boolean {
    if (this.has(name)) return false;
    this.put({ type: 'Directory', name, mode: PRIVATE_FOLDER, mtime: new Date() });
    return true;
  }

  /** Adds a file, or a folder with all in it, under `name`. It need not exist. */
  add(path: string, name: string, walk: Walk): void {
    const top = unlessGone(() => realpathSync(path));
    if (top !== undefined) this.visit(top, name, { ...walk, top, above: [] });
    else if (lstatSync(path, { throwIfNoEntry: false })) this.brokenLinks.push(name);
  }

  /** Copies the databases through `folder` first of all: their logs grow for as long as they are being read. */
  async *entries(folder: string): AsyncGenerator<Entry> {
    for (const item of this.items.values()) {
      if (item.type === 'File' && 'database' in item.source) {
        const descriptor = await copyOf(item.source.database, join(folder, 'database'), item.name);
        Object.assign(item, { source: { descriptor }, size: fstatSync(descriptor).size });
      }
    }
    for (const database of this.databases.values()) database.close();
    for (const item of this.items.values()) {
      if (item.type !== 'File') yield item;
      else if ('bytes' in item.source) yield { ...item, content: [item.source.bytes] };
      else if ('descriptor' in item.source) yield { ...item, content: chunksOf(item.source.descriptor, item.size) };
      else if ('path' in item.source) {
        const { path } = item.source;
        const descriptor = unlessGone(() => openSync(path, 'r'));
        if (descriptor === undefined) continue;
        const { size } = fstatSync(descriptor);
        yield { ...item, size, content: chunksOf(descriptor, size) };
      }
    }
  }

  /** `path` is real but for its last step. */
  private visit(path: string, name: string, walk: Walk & { top: string; above: string[] }): void {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (!stats || walk.skips?.(name) || posix.basename(name) === RESTORING) return;
    const named = { name, mode: stats.mode & 0o777, mtime: stats.mtime };
    if (stats.isSymbolicLink()) {
      const target = unlessGone(() => realpathSync(path));
      if (target === undefined || (walk.above.includes(target) && !isWithin(walk.top, target)))
        this.brokenLinks.push(name);
      // A link stays one if it has its target with it. Otherwise the archive gets what it leads to.
      else if (!isWithin(walk.top, target)) this.visit(target, name, { ...walk, top: target });
      else this.put({ ...named, type: 'SymbolicLink', linkpath: relative(dirname(path), target) || '.' });
    } else if (stats.isDirectory()) {
      if (name !== '.') this.put({ ...named, type: 'Directory' });
      // Twice, since one listing can miss a file that is being replaced.
      const names = unlessGone(() => new Set([...readdirSync(path), ...readdirSync(path)])) ?? [];
      const below = { ...walk, above: [...walk.above, path] };
      for (const child of [...names].sort()) this.visit(join(path, child), posix.join(name, child), below);
    } else if (stats.isFile() && !this.isPinned(path, name)) {
      const content = walk.pins ? this.pin(path, walk.soundLengths?.[name]) : { size: stats.size, source: { path } };
      if (content) this.put({ ...named, type: 'File', ...content });
    }
  }

  private isPinned(path: string, name: string): boolean {
    const item = this.items.get(name);
    if (item?.type === 'File' && !('path' in item.source)) return true;
    return SQLITE_COMPANION.test(path) && this.databases.has(path.replace(SQLITE_COMPANION, ''));
  }

  private pin(path: string, soundLength = Infinity): { size: number; source: Source } | undefined {
    // To open and close the file once more would drop SQLite's locks on it.
    const known = this.databases.get(path);
    if (known) return { size: 0, source: { database: known } };
    const descriptor = unlessGone(() => openSync(path, 'r'));
    if (descriptor === undefined) return undefined;
    const size = Math.min(fstatSync(descriptor).size, soundLength);
    const isSmall = size <= SMALL_BYTES && this.heldBytes < MAX_HELD_BYTES;
    const bytes = read(descriptor, 0, isSmall ? size : SQLITE_READ_VERSION_AT + 1);
    const isDatabase =
      bytes.toString('latin1', 0, SQLITE_MAGIC.length) === SQLITE_MAGIC && bytes[SQLITE_READ_VERSION_AT] === 2;
    if (!isSmall && !isDatabase) return { size, source: { descriptor } };
    closeSync(descriptor);
    if (isDatabase) {
      this.databases.set(path, beginReading(path));
      return this.pin(path);
    }
    this.heldBytes += bytes.length;
    return { size: bytes.length, source: { bytes } };
  }

  private put(item: Item): void {
    const folder = posix.dirname(item.name);
    if (folder !== '.') this.reserve(folder);
    if (this.items.set(item.name, item).size > MAX_ENTRIES)
      throw new Error(`a backup holds ${MAX_ENTRIES} files at most, and ${item.name} is one more`);
  }
}

/** Whether `path` is the folder or lies in it. */
export function isWithin(folder: string, path: string): boolean {
  return relative(folder, path).split('/')[0] !== '..';
}

function unlessGone<Result>(look: () => Result): Result | undefined {
  try {
    return look();
  } catch (error) {
    if (['ENOENT', 'ELOOP'].includes(codeOf(error) ?? '')) return undefined;
    if (codeOf(error) !== 'EMFILE') throw error;
    throw new Error('a backup keeps every large file of data/ open, so it needs a higher ulimit -n');
  }
}

function beginReading(path: string): DatabaseSyncInstance {
  try {
    const database = new DatabaseSync(path, { readOnly: true, timeout: BUSY_MS });
    database.exec('BEGIN; SELECT count(*) FROM sqlite_schema');
    return database;
  } catch (cause) {
    throw new Error(`${path} cannot be read: ${messageOf(cause)}`, { cause });
  }
}

/** Resolves with the copy, open and without a name. It is made within the database's read transaction. */
async function copyOf(database: DatabaseSyncInstance, path: string, name: string): Promise<number> {
  const descriptor = openSync(path, 'wx+', PRIVATE_FILE);
  await copyDatabase(database, path).catch((cause: unknown) => {
    throw new Error(`${name} cannot be copied: ${messageOf(cause)}`, { cause });
  });
  rmSync(path);
  return descriptor;
}

function read(descriptor: number, position: number, length: number): Buffer {
  const bytes = Buffer.allocUnsafe(length);
  return bytes.subarray(0, readSync(descriptor, bytes, 0, length, position));
}

/** Closes the file after them, which frees its space if it has been deleted. */
function* chunksOf(descriptor: number, size: number): Generator<Buffer> {
  for (
    let position = 0, chunk;
    (chunk = read(descriptor, position, Math.min(size - position, CHUNK_BYTES))).length > 0;
  ) {
    position += chunk.length;
    yield chunk;
  }
  closeSync(descriptor);
}
