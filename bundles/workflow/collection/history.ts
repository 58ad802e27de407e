import { open, readFile } from 'node:fs/promises';
import { unlessMissing, writeAtomically } from 'keelson/files';
import { digestOf } from '../format-settings.js';
import type { Stamp } from '../places/place.js';
import type { Prefix } from './content.js';

export interface NamedFile extends Stamp {
  /** Its path below the directory. */
  name: string;
}

const HEADER = 'collected files, version 1';
const DAY_MS = 86_400_000;
/**
 * @limit Workflows | The memory of a collected file | {time} after it was last seen | If it comes back, it is collected
 *   again.
 */
const MEMORY_MS = 30 * DAY_MS;

function keyOf({ name, size, modified }: NamedFile): string {
  return digestOf(`${size} ${modified} ${name}`);
}

/** What a rename leaves as it is. */
function stampKeyOf({ size, modified, inode }: Stamp): string {
  return digestOf(`${size} ${modified} ${inode}`);
}

/** What tells a file under another name. It is kept only of files that were not put away. */
type Traits = [stampKey: string, samples: string];

/** What tells a file from another with the same name, size and time. */
export interface Fingerprint {
  /** The digest of the samples of its stored bytes. */
  samples: string;
  /** The bytes that were decoded, unless it is compressed. */
  prefix?: Prefix;
  /** While a local file has this, it need not be read to know that it is the same. */
  touched?: number;
}

/** The files that have been collected. It is a log, so that one more costs the same however many there are. */
export class History {
  private readonly lastSeen = new Map<string, number>();
  private readonly traits = new Map<string, Traits>();
  private readonly fingerprints = new Map<string, Fingerprint>();
  private nextTidying = 0;

  private constructor(private readonly path: string) {}

  static async open(path: string): Promise<History> {
    const [header, ...lines] = ((await unlessMissing(readFile(path, 'utf8'))) ?? HEADER).split('\n');
    if (header !== HEADER) throw new Error(`${path} does not start with "${HEADER}"`);
    // A line that a crash has torn is passed over. The ledger still has its file.
    const history = new History(path);
    for (const line of lines) {
      const [words, json] = line.split('\t');
      const [key, time, stampKey, samples] = words.split(' ');
      if (!/^\d{13}$/.test(time)) continue;
      history.note(key, Number(time), samples ? [stampKey, samples] : undefined, fingerprintIn(json));
    }
    return history;
  }

  /** Asking keeps a file in memory. */
  has(file: NamedFile): boolean {
    const key = keyOf(file);
    return this.lastSeen.has(key) && Boolean(this.lastSeen.set(key, Date.now()));
  }

  hasSamplesOf(file: NamedFile): boolean {
    return this.traits.has(keyOf(file));
  }

  /** Release 0.1.0 kept none. */
  fingerprintOf(file: NamedFile): Fingerprint | undefined {
    return this.fingerprints.get(keyOf(file));
  }

  /** With the digest of its samples, it will be known after a rename. */
  add(file: NamedFile, samples?: string, fingerprint?: Fingerprint): Promise<void> {
    return this.append(keyOf(file), samples === undefined ? undefined : [stampKeyOf(file), samples], fingerprint);
  }

  /** Notes that the file still has its fingerprint, although it was touched. */
  confirm(file: NamedFile, fingerprint: Fingerprint): Promise<void> {
    const key = keyOf(file);
    return this.append(key, this.traits.get(key), { ...fingerprint, touched: file.touched });
  }

  /**
   * Finds the files of a listing that have the size, the time and the samples of a collected one whose name is gone,
   * and knows them as collected from then on.
   */
  async followRenames(listing: readonly NamedFile[], samplesOf: (file: NamedFile) => Promise<string | undefined>) {
    const unknown = this.traits.size > 0 ? listing.filter((file) => !this.lastSeen.has(keyOf(file))) : [];
    if (unknown.length === 0) return [];
    const present = new Set(listing.map(keyOf));
    const gone = new Map<string, Set<string>>();
    for (const [key, [stampKey]] of this.traits) {
      if (!present.has(key)) gone.set(stampKey, (gone.get(stampKey) ?? new Set<string>()).add(key));
    }
    const renamed: NamedFile[] = [];
    for (const file of unknown) {
      const keys = gone.get(stampKeyOf(file));
      const samples = keys && (await samplesOf(file));
      const former = samples && [...keys].find((key) => this.traits.get(key)?.[1] === samples);
      if (!former) continue;
      await this.add(file, samples, this.fingerprints.get(former));
      await this.append(former, undefined, this.fingerprints.get(former));
      renamed.push(file);
    }
    return renamed;
  }

  /** Call it after `has` was asked about all that is in the directory. */
  async tidy(): Promise<void> {
    const now = Date.now();
    if (now < this.nextTidying) return;
    this.nextTidying = now + DAY_MS;
    if (this.lastSeen.size === 0) return;
    for (const [key, time] of this.lastSeen) {
      if (now - time > MEMORY_MS) for (const map of [this.lastSeen, this.traits, this.fingerprints]) map.delete(key);
    }
    const lines = [...this.lastSeen].map(([key, time]) =>
      lineOf(key, time, this.traits.get(key), this.fingerprints.get(key)),
    );
    await writeAtomically(this.path, HEADER + lines.join(''));
  }

  private async append(key: string, traits: Traits | undefined, fingerprint: Fingerprint | undefined): Promise<void> {
    if (this.lastSeen.size === 0) await writeAtomically(this.path, HEADER);
    const now = Date.now();
    const handle = await open(this.path, 'as');
    await handle.writeFile(lineOf(key, now, traits, fingerprint)).finally(() => handle.close());
    this.note(key, now, traits, fingerprint);
  }

  private note(key: string, time: number, traits: Traits | undefined, fingerprint: Fingerprint | undefined): void {
    this.lastSeen.set(key, time);
    if (traits) this.traits.set(key, traits);
    else this.traits.delete(key);
    if (fingerprint) this.fingerprints.set(key, fingerprint);
    else this.fingerprints.delete(key);
  }
}

function lineOf(key: string, time: number, traits: readonly string[] = [], fingerprint?: Fingerprint): string {
  return `\n${[key, time, ...traits].join(' ')}${fingerprint ? `\t${JSON.stringify(fingerprint)}` : ''}`;
}

function fingerprintIn(json: string | undefined): Fingerprint | undefined {
  try {
    return json === undefined ? undefined : (JSON.parse(json) as Fingerprint);
  } catch {
    return undefined;
  }
}
