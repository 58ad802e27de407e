import { posix } from 'node:path';
import { codeOf, messageOf, type Context } from 'keelson';
import { isSame, type Stamp, type Visit } from '../places/place.js';
import { fetched, samplesOf, startsWith, type Content } from './content.js';
import type { NamedFile } from './history.js';
import { UNSAFE_NAME, type Layout } from './layout.js';
import { nameNow, storedSamples, type CurrentFile, type Ledger } from './ledger.js';
import type { CollectionSettings } from './settings.js';

const MAX_DEPTH = 32;

const naturalKey = (name: string) => name.replace(/\d+/g, (digits) => digits.padStart(24, '0'));

/** Finds the files of a directory, and tells when they have stopped changing. */
export class Scanner {
  /** The subfolders that the latest listing could not read, each with the cause. */
  unreadable: string[] = [];
  /** The latest listing, and since when we have seen each file as it is. Its own time may be that of an original. */
  private seen = new Map<string, NamedFile & { since: number }>();

  constructor(
    private readonly settings: CollectionSettings,
    private readonly layout: Layout,
    private readonly warn: (message: string) => void,
  ) {}

  /** In the order in which they are to be collected. */
  async list(visit: Visit): Promise<NamedFile[]> {
    const found: NamedFile[] = [];
    this.unreadable = [];
    await this.walk(visit, [], found);
    const now = performance.now();
    const sighting = (file: NamedFile) => {
      const before = this.seen.get(file.name);
      return before && isSame(before, file) && before.touched === file.touched ? before : { ...file, since: now };
    };
    this.seen = new Map(found.map((file) => [file.name, sighting(file)]));
    const { order, 'order.descending': descending } = this.settings;
    const sorted = found
      .map((file) => ({ file, key: naturalKey(file.name) }))
      .sort((a, b) => (order === 'name' ? 0 : a.file[order] - b.file[order]) || (a.key < b.key ? -1 : 1))
      .map(({ file }) => file);
    return descending ? sorted.reverse() : sorted;
  }

  /** How long a listed file has yet to stay as it is. */
  millisecondsToSettle(name: string): number {
    return (this.seen.get(name)?.since ?? -Infinity) + this.settings.settle - performance.now();
  }

  /** The same for as long as each listing has shown the file as it is. */
  sightingOf(name: string): object | undefined {
    return this.seen.get(name);
  }

  private async walk(visit: Visit, steps: string[], found: NamedFile[]): Promise<void> {
    const { place } = visit;
    for (const entry of await (await visit.files()).list(place.pathOf(steps.join('/')))) {
      if (UNSAFE_NAME.test(entry.name)) continue;
      const name = posix.join(...steps, entry.name);
      if (!(entry.isFolder ? this.layout.enters(name) : this.layout.takes(name))) continue;
      if (/[\p{Cc}\ufffd\\]/u.test(entry.name)) {
        this.warn(
          `${JSON.stringify(name)} is left alone: its name has a backslash or a control character, or is not UTF-8`,
        );
      } else if (!entry.isFolder) {
        const stamp = entry.stamp ?? (await visit.stat(place.pathOf(name)));
        if (stamp) found.push({ name, ...stamp });
      } else if (steps.length < MAX_DEPTH) await this.walkSubfolder(visit, [...steps, entry.name], found);
      else this.warn(`${name} is left alone: it lies more than ${MAX_DEPTH} folders deep`);
    }
  }

  private async walkSubfolder(visit: Visit, steps: string[], found: NamedFile[]): Promise<void> {
    const files = await visit.files();
    try {
      await this.walk(visit, steps, found);
    } catch (error) {
      if (files.isClosed) throw error;
      if (codeOf(error) !== 'ENOENT') this.unreadable.push(`${steps.join('/')} cannot be read: ${messageOf(error)}`);
    }
  }
}

/**
 * Tells which file is which. One under a new name is known by its inode or else its size and time, and by samples of
 * its bytes. One with the name, size and time of a collected file is known by its content.
 */
export class Recognition {
  private hasSampled = false;
  /** The sightings of files on a server that were found to be collected ones. */
  private readonly compared = new WeakSet<object>();

  constructor(
    private readonly ctx: Context<CollectionSettings>,
    private readonly ledger: Ledger,
    private readonly scanner: Scanner,
  ) {}

  /** Notes where the file that is being collected is now. */
  async followCurrent(visit: Visit, current: CurrentFile): Promise<void> {
    const { ledger } = this;
    const [name, samples] = [nameNow(current), storedSamples(current)];
    const hasInode = current.inode !== undefined;
    const mayBeIt = (file: Stamp) => (hasInode ? file.inode === current.inode : isSame(file, current));
    const stamp = await visit.stat(visit.place.pathOf(name));
    if (!samples || (stamp && mayBeIt(stamp))) return;
    // If the directory itself is away, this throws, and the file may well come back.
    for (const file of await this.scanner.list(visit)) {
      if (file.name === name || !mayBeIt(file) || ledger.history.has(file)) continue;
      if (!(await this.reading(visit, file, (content) => startsWith(content, samples)))) continue;
      current.renamedTo = file.name;
      for (const entry of ledger.state.unfinished) if (entry.batchCount === current.batchCount) entry.name = file.name;
      this.ctx.log.info(`${name} was renamed to ${file.name} during its collection`);
      return;
    }
  }

  /** Notes which files of the listing were collected under another name. */
  async followCollected(visit: Visit, listing: readonly NamedFile[]): Promise<void> {
    const { history } = this.ledger;
    // One that cannot be read is reported when it is collected.
    const digestOf = (file: NamedFile) =>
      this.reading(visit, file, samplesOf).then(
        ({ digest }) => digest,
        () => undefined,
      );
    for (const { name } of await history.followRenames(listing, digestOf)) {
      this.ctx.log.info(`${name} was collected before, under another name`);
    }
    // Files that stay since before their samples were kept. On a server, each would have to be downloaded.
    if (!visit.place.isLocal || this.hasSampled) return;
    this.hasSampled = true;
    for (const file of listing.filter((listed) => history.has(listed) && !history.hasSamplesOf(listed))) {
      await history.add(file, await digestOf(file), history.fingerprintOf(file));
    }
  }

  async wasCollected(visit: Visit, file: NamedFile): Promise<boolean> {
    const { history } = this.ledger;
    if (!history.has(file)) return false;
    const known = history.fingerprintOf(file);
    const sighting = this.scanner.sightingOf(file.name)!;
    const { isLocal } = visit.place;
    // On a server, each of the files that stay would have to be downloaded at each start.
    const isUntouched = isLocal
      ? known?.touched === file.touched
      : this.ctx.config.after === 'ignore' || this.compared.has(sighting);
    if (!known || isUntouched) return true;
    const fits = async (content: Content) =>
      (await samplesOf(content)).digest === known.samples && (!known.prefix || content.hasPrefix(known.prefix));
    const isCollected = await this.reading(visit, file, fits).catch(() => undefined);
    if (isCollected && isLocal) await history.confirm(file, known);
    else if (isCollected) this.compared.add(sighting);
    // One that cannot be read is compared at the next run.
    return isCollected ?? true;
  }

  private async reading<Result>(visit: Visit, file: NamedFile, read: (content: Content) => Promise<Result>) {
    const content = await fetched(visit, file.name, this.ctx.dataFolder);
    return read(content).finally(() => content.close());
  }
}
