// `${file:PATH}`: values that come from files, as Docker and Kubernetes mount their secrets.
import { isUtf8 } from 'node:buffer';
import { closeSync, openSync, readSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { codeOf } from '../common/errors.js';
import { ValueError } from './diagnostic.js';

/** @limit Configuration | A file that `${file:…}` reads | {bytes} | The cfg file is refused. */
const MAX_BYTES = 64 * 1024;
/**
 * Each one is watched.
 * @limit Configuration | Files that one cfg file reads with `${file:…}` | {count} | The cfg file is refused.
 */
const MAX_FILES = 64;

/** The files that one cfg file's placeholders name. Each is read once, so all its uses agree. */
export class SecretFiles {
  /** By absolute path, also those that could not be read. */
  private readonly results = new Map<string, string | undefined | ValueError>();

  constructor(private readonly home: string) {}

  get paths(): string[] {
    return [...this.results.keys()];
  }

  get texts(): string[] {
    return [...this.results.values()].filter((result) => typeof result === 'string');
  }

  /** An empty file is an error unless it is optional, since an empty token could leave a listener open. */
  read(name: string, isOptional: boolean): string {
    if (name === '') throw new ValueError('a path must follow file:, as in ${file:/run/secrets/password}');
    const path = resolve(this.home, name);
    if (!this.results.has(path)) {
      if (this.results.size === MAX_FILES) throw new ValueError(`a cfg file can read at most ${MAX_FILES} files`);
      this.results.set(path, readText(path));
    }
    const result = this.results.get(path);
    if (result instanceof ValueError) throw result;
    if (result || isOptional) return result ?? '';
    throw new ValueError(`the file ${path} ${result === undefined ? 'does not exist' : 'is empty'}`);
  }
}

/** Without a BOM and the line ends at its end. `undefined` if there is no such file. */
function readText(path: string): string | undefined | ValueError {
  const fault = (cause: string) => new ValueError(`the file ${path} ${cause}`);
  try {
    // Opening a pipe would wait for a writer.
    if (!statSync(path).isFile()) return fault('is not a regular file');
    const bytes = readStart(path, MAX_BYTES + 1);
    if (bytes.length > MAX_BYTES) return fault('is larger than 64 KiB, the limit for a value from a file');
    if (!isUtf8(bytes) || bytes.includes(0)) return fault('is not UTF-8 text (UTF-16, Latin-1 or binary, perhaps)');
    return new TextDecoder().decode(bytes).replace(/(?<![\r\n])[\r\n]+$/, '');
  } catch (error) {
    const code = codeOf(error);
    if (code === 'ENOENT') return undefined;
    return fault(code === 'EACCES' ? `cannot be read by user ${process.getuid?.()}` : `cannot be read (${code})`);
  }
}

function readStart(path: string, length: number): Buffer {
  const [file, bytes] = [openSync(path, 'r'), Buffer.alloc(length)];
  try {
    return bytes.subarray(0, readSync(file, bytes));
  } finally {
    closeSync(file);
  }
}

/** The forms in which a message may hold a file's text: whole, as JSON, or as the parts that a setting is read into. */
export function formsOf(text: string): string[] {
  const items = text.split(/[\r\n,]+/).map((item) => item.trim());
  const urls = items.filter((item) => item.includes('://') && URL.canParse(item)).map((item) => new URL(item));
  const ofUrls = urls.flatMap(({ host, hostname, pathname }) => [host, hostname, pathname.replace(/\/$/, '')]);
  return [text, text.trim(), JSON.stringify(text).slice(1, -1), ...items, ...ofUrls];
}
