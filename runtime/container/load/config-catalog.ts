import { basename, join } from 'node:path';
import { idOfFile, readConfigFile, type ConfigFile } from '../../config/config-file.js';

/** A file in `etc/` as it was last read. A new one is made for each change, so identity tells whether it changed. */
export interface EtcEntry {
  /** The file's name without `.cfg`. */
  readonly id: string;
  readonly path: string;
  readonly fingerprint: string;
  /** The content, or why it could not be read. */
  readonly content: ConfigFile | Error;
}

/** What `etc/` holds. */
export class ConfigCatalog {
  private byName = new Map<string, EtcEntry>();

  constructor(private readonly folder: string) {}

  async update(snapshot: ReadonlyMap<string, string>): Promise<void> {
    const read = async ([name, fingerprint]: [string, string]): Promise<[string, EtcEntry]> => {
      const known = this.byName.get(name);
      return [name, known?.fingerprint === fingerprint ? known : await entryAt(join(this.folder, name), fingerprint)];
    };
    this.byName = new Map(await Promise.all([...snapshot].sort(([a], [b]) => (a < b ? -1 : 1)).map(read)));
  }

  /** Adds a file from elsewhere, in place of one with its name, until the next update. */
  async add(path: string): Promise<void> {
    if (this.byName.get(basename(path))?.path !== path) this.byName.set(basename(path), await entryAt(path, ''));
  }

  /** For a trial: stands in for what the folder holds. */
  replaceWith(files: readonly ConfigFile[]): void {
    const entryOf = (content: ConfigFile) => ({ id: content.id, path: content.label, fingerprint: '', content });
    this.byName = new Map(files.map((file) => [`${file.id}.cfg`, entryOf(file)]));
  }

  all(): EtcEntry[] {
    return [...this.byName.values()];
  }

  /** `PID.cfg`. Like keys, PIDs ignore case. */
  singleton(pid: string): EtcEntry | undefined {
    return this.all().find(({ id }) => id.toLowerCase() === pid.toLowerCase());
  }

  /** Each `PID-NAME.cfg`, by NAME. */
  instances(pid: string): Map<string, EtcEntry> {
    const prefix = `${pid.toLowerCase()}-`;
    const entries = this.all().filter(({ id }) => id.length > prefix.length && id.toLowerCase().startsWith(prefix));
    return new Map(entries.map((entry) => [entry.id.slice(prefix.length), entry]));
  }
}

async function entryAt(path: string, fingerprint: string): Promise<EtcEntry> {
  const content = await readConfigFile(path).catch((error: Error) => error);
  return { id: idOfFile(path), path, fingerprint, content };
}
