import { open, readFile } from 'node:fs/promises';
import { unlessMissing, writeAtomically } from 'keelson';
import { digestOf } from './format-settings.js';
import type { Stamp } from './place.js';

export interface NamedFile extends Stamp {
  /** Its path below the directory. */
  name: string;
}

const HEADER = 'collected files, version 1';
const DAY_MS = 86_400_000;
/** A file is forgotten once it has not been seen for this long. */
const MEMORY_MS = 30 * DAY_MS;

function keyOf({ name, size, modified }: NamedFile): string {
  return digestOf(`${size} ${modified} ${name}`);
}

/** The files that have been collected. It is a log, so that one more costs the same however many there are. */
export class History {
  private nextTidying = 0;

  private constructor(
    private readonly path: string,
    private readonly lastSeen: Map<string, number>,
  ) {}

  static async open(path: string): Promise<History> {
    const [header, ...lines] = ((await unlessMissing(readFile(path, 'utf8'))) ?? HEADER).split('\n');
    if (header !== HEADER) throw new Error(`${path} does not start with "${HEADER}"`);
    // A line that a crash has torn is passed over. The ledger still has its file.
    const entries = lines.map((line) => line.split(' ')).filter(([, time]) => /^\d{13}$/.test(time));
    return new History(path, new Map(entries.map(([key, time]) => [key, Number(time)])));
  }

  /** Asking keeps a file in memory. */
  has(file: NamedFile): boolean {
    const key = keyOf(file);
    return this.lastSeen.has(key) && Boolean(this.lastSeen.set(key, Date.now()));
  }

  async add(file: NamedFile): Promise<void> {
    if (this.lastSeen.size === 0) await writeAtomically(this.path, HEADER);
    const [key, now] = [keyOf(file), Date.now()];
    const handle = await open(this.path, 'as');
    await handle.writeFile(`\n${key} ${now}`).finally(() => handle.close());
    this.lastSeen.set(key, now);
  }

  /** Call it after `has` was asked about all that is in the directory. */
  async tidy(): Promise<void> {
    const now = Date.now();
    if (now < this.nextTidying) return;
    this.nextTidying = now + DAY_MS;
    if (this.lastSeen.size === 0) return;
    for (const [key, time] of this.lastSeen) if (now - time > MEMORY_MS) this.lastSeen.delete(key);
    await writeAtomically(this.path, [HEADER, ...[...this.lastSeen].map((entry) => entry.join(' '))].join('\n'));
  }
}
