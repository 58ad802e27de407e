import { readFile, rm } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import { crc32 } from 'node:zlib';
import { gathering } from '../common/promises.js';
import { otherVersion, removeDrafts, unlessMissing, writeAtomically } from './files.js';

/** The file is there, but does not hold what was saved. */
class DamagedCheckpoint extends Error {
  override name = 'DamagedCheckpoint';

  constructor(path: string, cause: string) {
    super(`${path} is damaged: ${cause}. Restore it from a backup, or delete it to start afresh`);
  }
}

/** The last member of the JSON object, which covers the text before it. */
const CHECKSUM = /,"crc32":(\d+)\}\s*$/;

/**
 * A small piece of JSON state in a file of its own, which a crash leaves either old or new. The file is one line,
 * `{"version":1,"value":…,"crc32":…}`, and one that was edited by hand may leave out `crc32`.
 */
export class Checkpoint<T> {
  private wanted: T | (() => T) | undefined;

  private constructor(
    private readonly path: string,
    private readonly version: number,
    /** What was found at open, then what was last saved. */
    public value: T | undefined,
  ) {}

  /** Neither the file nor its folder need exist. */
  static async open<T>(path: string, version: number): Promise<Checkpoint<T>> {
    await removeDrafts(dirname(path), basename(path));
    const text = await unlessMissing(readFile(path, 'utf8'));
    return new Checkpoint(path, version, text === undefined ? undefined : (parse(path, text, version) as T));
  }

  /** For state that can be done without: a damaged file is deleted, after a call to `onDamage`. */
  static async openOrDiscard<T>(path: string, version: number, onDamage?: () => void): Promise<Checkpoint<T>> {
    try {
      return await Checkpoint.open<T>(path, version);
    } catch (error) {
      if (!(error instanceof DamagedCheckpoint)) throw error;
      onDamage?.();
      await rm(path);
      return new Checkpoint<T>(path, version, undefined);
    }
  }

  /**
   * Resolves once this value or a later one is synced. A function is called only when its write begins, so state that
   * changes often is gathered once a write.
   */
  save(value: T | (() => T)): Promise<void> {
    this.wanted = value;
    if (typeof value !== 'function') this.value = value;
    return this.write();
  }

  private readonly write = gathering(() => {
    this.value = typeof this.wanted === 'function' ? (this.wanted as () => T)() : this.wanted;
    const covered = JSON.stringify({ version: this.version, value: this.value }).slice(0, -1);
    return writeAtomically(this.path, `${covered},"crc32":${crc32(covered)}}\n`);
  });
}

function parse(path: string, text: string, version: number): unknown {
  const checksum = CHECKSUM.exec(text);
  if (checksum && crc32(text.slice(0, checksum.index)) !== Number(checksum[1])) {
    throw new DamagedCheckpoint(path, 'its checksum does not match');
  }
  let saved: unknown;
  try {
    saved = JSON.parse(text);
  } catch {
    throw new DamagedCheckpoint(path, text === '' ? 'it is empty' : 'it is not JSON');
  }
  if (typeof saved !== 'object' || saved === null || !('version' in saved) || typeof saved.version !== 'number') {
    throw new DamagedCheckpoint(path, 'it has no version');
  }
  if (saved.version !== version) throw otherVersion(path, saved.version, version);
  return 'value' in saved ? saved.value : undefined;
}
