import type { Context } from 'keelson';
import type { CollectionSettings } from './settings.js';
import { fetched, type Content } from './content.js';
import type { NamedFile } from './history.js';
import { nameNow, storedSamples, type CurrentFile, type Ledger } from './ledger.js';
import { isSame, type Stamp, type Visit } from '../places/place.js';
import { samplesOf, startsWith } from './samples.js';
import type { Survey } from './survey.js';

/** Knows a file under a new name: by its inode or else its size and time, and by samples of its bytes. */
export class Renames {
  private hasSampled = false;

  constructor(
    private readonly ctx: Context<CollectionSettings>,
    private readonly ledger: Ledger,
    private readonly survey: Survey,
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
    for (const file of await this.survey.list(visit)) {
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
      await history.add(file, await digestOf(file));
    }
  }

  private async reading<Result>(visit: Visit, file: NamedFile, read: (content: Content) => Promise<Result>) {
    const content = await fetched(visit, file.name, this.ctx.dataFolder);
    return read(content).finally(() => content.close());
  }
}
