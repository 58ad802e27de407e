import { lstat, rm, writeFile } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { codeOf, type Context } from 'keelson';
import type { CollectionSettings } from './settings.js';
import type { Layout } from './layout.js';
import { deliveredSoFar, nameNow, storedSamples, type CurrentFile, type Ledger, type WatchedFile } from './ledger.js';
import { NOT_FOR_OTHERS, isSame, type Visit } from '../places/place.js';

const REASON_SUFFIX = '.reason.txt';
/** With the suffix, and a character that is cut, within the 255 bytes that file systems allow. */
const MAX_STEM_BYTES = 240;
const MAX_WATCHED = 100;

/** What becomes of a file after its collection. */
export class Disposal {
  constructor(
    private readonly ctx: Context<CollectionSettings>,
    private readonly ledger: Ledger,
    private readonly layout: Layout,
  ) {}

  /** Does what the outcome of the ledger's current file asks for, and so frees the ledger for the next one. */
  async finishCurrent(visit: Visit): Promise<void> {
    const { ledger } = this;
    const { current } = ledger.state;
    if (!current?.outcome) return;
    const { outcome } = current;
    await ledger.save();
    const file = { ...current, name: nameNow(current) };
    const now = await visit.stat(visit.place.pathOf(file.name));
    // Another file may have taken its name, with the same size and time.
    const isThere = isSame(now, file) && now?.inode === (file.inode ?? now?.inode);
    const stays = this.ctx.config.after === 'ignore';
    if (outcome.is === 'done' && now && !isThere && !ledger.history.has(file)) {
      ledger.noteUnfinished(deliveredSoFar(current));
    } else if (outcome.is === 'done' || (outcome.is === 'cancelled' && stays)) {
      const samples = storedSamples(current)?.digest;
      const prefix = current.packedSamples ? undefined : current.safe.prefix;
      const touched = isThere ? now?.touched : undefined;
      const fingerprint = samples === undefined ? undefined : { samples, prefix, touched };
      await ledger.history.add(file, stays || !isThere ? samples : undefined, fingerprint);
      if (!stays) await this.putAway(visit, current, isThere);
    } else if (outcome.is === 'cancelled' && isThere) {
      await this.putAside(visit, current, ledger.fullReasons.get(current) ?? outcome.reason);
    }
    ledger.state.current = undefined;
  }

  /**
   * A writer that we cannot see goes on writing to its file wherever that has gone. So a file is watched for a while
   * after it is put away, and comes back if it grows. Returns whether one has.
   */
  async lookAfter(visit: Visit): Promise<boolean> {
    const { ctx, ledger } = this;
    const { watched } = ledger.state;
    let hasReturned = false;
    for (const entry of watched.slice()) {
      const { path, delivered } = entry;
      const now = await visit.stat(path);
      const home = visit.place.pathOf(delivered.name);
      if (now && now.size > entry.size) {
        if (await visit.stat(home)) continue; // The next file of its name goes first.
        ledger.noteUnfinished(delivered);
        await ledger.save();
        await move(visit, path, home, 1);
        hasReturned = true;
        ctx.log.warn(`${visit.place.describe(home)} grew after it was put away, so it is taken up again`);
      } else if (now && Date.now() < entry.since + ctx.config['settle.after']) continue;
      else if (now && entry.isToBeRemoved) await (await visit.files()).remove(path);
      watched.splice(watched.indexOf(entry), 1);
      ledger.saveSoon();
    }
    return hasReturned;
  }

  /** Brings a file back into the directory, unless it is there, and returns where it was. */
  async fetchBack(visit: Visit, name: string): Promise<string> {
    const { layout } = this;
    const { place } = visit;
    const path = place.pathOf(name);
    if (await visit.stat(path)) return path;
    // If the latest file of this name is gone, an older one must not stand in for it.
    const movedTo = this.ledger.state.moved.find((entry) => entry.name === name)?.path;
    const usual = [
      layout.usualPath(name),
      posix.join(layout.done, name),
      layout.renamed(name),
      posix.join(layout.failed, name),
    ];
    for (const earlier of movedTo === undefined ? usual : [movedTo]) {
      if (!(await visit.stat(earlier))) continue;
      await move(visit, earlier, path, 1);
      return earlier;
    }
    const elsewhere = movedTo === undefined ? 'among its done and failed files' : `at ${place.describe(movedTo)}`;
    throw new Error(`there is no file ${name} in ${place.describe()}, nor ${elsewhere}`);
  }

  private async putAway(visit: Visit, current: CurrentFile, isThere: boolean): Promise<void> {
    const { ctx, ledger, layout } = this;
    const name = nameNow(current);
    const from = visit.place.pathOf(name);
    const watched = { size: current.size, since: Date.now(), delivered: deliveredSoFar(current) };
    if (ctx.config.after === 'remove') {
      const path = posix.join(posix.dirname(from), `.removed-${current.unique}`);
      const files = await visit.files();
      if (isThere) ledger.noteMoved(name, undefined);
      const cannotGrow = visit.place.isBucket || ctx.config['settle.after'] === 0;
      if (isThere && (cannotGrow || (await isOurs(visit, from)))) return files.remove(from);
      // Some servers let us remove a file, but not rename it.
      if (isThere) await files.rename(from, path).catch(() => files.remove(from));
      // If it was not there, a crash may have come just after the rename.
      await this.watch(visit, { ...watched, path, isToBeRemoved: true });
    } else if (isThere) {
      const path = await move(visit, from, layout.usualPath(name), current.batchCount);
      ledger.noteMoved(name, path === layout.usualPath(name) ? undefined : path);
      if (ctx.config.after === 'rename')
        await ledger.history.add({ ...current, name: posix.join(posix.dirname(name), posix.basename(path)) });
      await this.watch(visit, { ...watched, path });
    }
  }

  private async watch(visit: Visit, entry: WatchedFile): Promise<void> {
    if (visit.place.isBucket) return;
    const { state } = this.ledger;
    state.watched = [...state.watched.filter(({ path }) => path !== entry.path), entry];
    if (state.watched.length <= MAX_WATCHED) return;
    const [{ path, size, isToBeRemoved }] = state.watched;
    const now = isToBeRemoved ? await visit.stat(path) : undefined;
    if (now && now.size > size) return;
    if (now) await (await visit.files()).remove(path);
    state.watched.shift();
  }

  private async putAside(visit: Visit, current: CurrentFile, reason: string): Promise<void> {
    const { ledger } = this;
    const name = nameNow(current);
    const path = await move(visit, visit.place.pathOf(name), posix.join(this.layout.failed, name), current.batchCount);
    ledger.noteMoved(name, path);
    const copy = { path, stamp: await visit.stat(path) };
    for (const entry of ledger.state.unfinished) if (entry.batchCount === current.batchCount) entry.copy = copy;
    await ledger.save();
    const stem = Buffer.from(posix.basename(path)).toString('utf8', 0, MAX_STEM_BYTES);
    const note = join(this.ctx.dataFolder, 'reason');
    await writeFile(note, `${reason}\n`, { mode: NOT_FOR_OTHERS });
    const files = await visit.files();
    await files.upload(note, posix.join(posix.dirname(path), stem + REASON_SUFFIX)).finally(() => rm(note));
  }
}

/** Whether it is a local file of our own user, whose writers Linux shows us. */
async function isOurs({ place }: Visit, path: string): Promise<boolean> {
  return place.isLocal && process.platform === 'linux' && (await lstat(path)).uid === process.getuid?.();
}

/** Also from one disk to another. */
async function move(visit: Visit, from: string, to: string, tag: number): Promise<string> {
  try {
    return await visit.move(from, to, tag);
  } catch (error) {
    if (codeOf(error) !== 'EXDEV') throw error;
    const files = await visit.files();
    const copy = posix.join(posix.dirname(to), `.${tag}.part`);
    await files.upload(from, copy);
    const path = await visit.move(copy, to, tag);
    await files.remove(from);
    return path;
  }
}
