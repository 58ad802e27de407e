// A restore unpacks into hidden folders, and moves things into place once the whole archive has proved sound. It works
// synchronously, so that no write is under way when a signal has it undo its steps.
import {
  closeSync,
  existsSync,
  fsyncSync,
  futimesSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readdirSync,
  renameSync,
  rmSync,
  rmdirSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { basename, join, relative, resolve } from 'node:path';
import { editConfigFile } from '../../config/edit.js';
import { lockHome, refuseHalfRestored, RESTORING, type Home } from '../../container/home.js';
import { outputTo, printTo } from '../../shell/output.js';
import { PRIVATE_FILE, PRIVATE_FOLDER, syncFolder } from '../../storage/files.js';
import { undoAtExit } from '../exit.js';
import { readArchive, type File, type Folder, type Link, type Manifest, type Sink, type Unpacker } from './archive.js';
import { isWithin } from './snapshot.js';

const LOCK = 'keelson.pid';
/** What a start that stored nothing leaves in `data/`, and what a new volume has. */
const NO_DATA = [LOCK, 'keelson.sock', 'log', 'builds', 'lost+found'];
const REPLACED = ['etc', 'deploy'];

export async function restore(home: Home, file: string): Promise<number> {
  const path = resolve(file);
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? true) throw new Error(`there is no file ${path}`);
  refuseData(home);
  const staging = new Staging(home);
  undoAtExit(() => staging.undo());
  staging.begin();
  const manifest = await readArchive(path, staging);
  const notes = await redirectSettings(home, manifest, staging);
  notes.push(...(await staging.commit()));

  const output = outputTo(process.stdout);
  printTo(output, `Restored ${home.root} as of ${manifest.time}`, 'good');
  for (const note of notes) printTo(output, note, 'warning');
  for (const what of manifest.leftOut) printTo(output, `Not in the backup: ${what}`, 'warning');
  printTo(output, `Next: keelson run${home.root === process.cwd() ? '' : ` --home ${home.root}`}`);
  return 0;
}

function refuseData(home: Home): void {
  refuseHalfRestored(home);
  const found = (existsSync(home.data) ? readdirSync(home.data) : []).find((name) => !NO_DATA.includes(name));
  if (found === undefined) return;
  throw new Error(
    `${home.root} has data (data/${found}), which a restore never overwrites. Move data/ away, or name another --home`,
  );
}

/** Keeps the restored home off the files of the old one, which may still be in use. */
async function redirectSettings(
  home: Home,
  { home: oldHome, settings }: Manifest,
  staging: Staging,
): Promise<string[]> {
  const notes: string[] = [];
  for (const { cfg, key, prefix, path, name } of settings) {
    if (path === join(home.root, name)) continue;
    await editConfigFile(staging.pathOf(cfg), new Map([[key, prefix + name]]));
    if (!isWithin(oldHome, path))
      writeFileSync(staging.pathOf(`${name}.was`), relative(oldHome, path), {
        flag: 'wx',
        mode: PRIVATE_FILE,
        flush: true,
      });
    notes.push(`${path} is now ${name}, and ${key} in ${cfg} says so`);
  }
  return notes;
}

/** `etc/`, `deploy/` and `data/` may each be a volume of its own, so each has its own hidden folder, as has the rest. */
class Staging implements Unpacker {
  /** The folders that are being filled. `data/` comes first. */
  private readonly bases = new Set<string>();
  private readonly folders: string[] = [];
  private undos: (() => void)[] = [];

  constructor(private readonly home: Home) {}

  /** The lock is held until the process ends. */
  begin(): void {
    const { root, data } = this.home;
    this.make(root);
    const hadLock = existsSync(join(data, LOCK));
    this.make(data, PRIVATE_FOLDER);
    try {
      lockHome(this.home);
    } catch (error) {
      // The folder is another process's by now.
      this.undos = [];
      throw error;
    }
    if (!hadLock) this.undos.push(() => rmSync(join(data, LOCK)));
    refuseData(this.home);
    this.hiddenIn(data);
  }

  pathOf(name: string): string {
    const [top, ...rest] = name.split('/');
    const { root } = this.home;
    return this.isBase(top) ? join(this.hiddenIn(join(root, top)), ...rest) : join(this.hiddenIn(root), name);
  }

  folder({ name, mode }: Folder): void {
    if (this.isBase(name)) this.make(join(this.home.root, name), mode | PRIVATE_FOLDER);
    else mkdirSync(this.pathOf(name), mode | PRIVATE_FOLDER);
    this.folders.push(this.pathOf(name));
  }

  file({ name, mode, mtime }: File): Sink {
    const descriptor = openSync(this.pathOf(name), 'wx', mode);
    return {
      write: (chunk) => writeFileSync(descriptor, chunk),
      end() {
        futimesSync(descriptor, mtime, mtime);
        fsyncSync(descriptor);
        closeSync(descriptor);
      },
    };
  }

  link({ name, linkpath }: Link): void {
    symlinkSync(linkpath, this.pathOf(name));
  }

  /** Resolves with what the operator should know. */
  async commit(): Promise<string[]> {
    for (const folder of this.folders) await syncFolder(folder);
    // Shipped cfg files that stayed beside the restored ones would open ports that the old home had closed.
    const notes = REPLACED.flatMap((name) => this.setAside(join(this.home.root, name)));
    const bases = [...this.bases].reverse();
    for (const base of bases) this.moveAll(join(base, RESTORING), base);
    for (const base of new Set([...bases, this.home.root])) await syncFolder(base);
    this.undos = [];
    for (const base of bases) rmSync(join(base, RESTORING), { recursive: true });
    await syncFolder(this.home.data);
    return notes;
  }

  undo(): void {
    for (const undo of this.undos.reverse()) undo();
  }

  private isBase(name: string): boolean {
    return name === 'data' || REPLACED.includes(name);
  }

  private make(folder: string, mode?: number): void {
    const topmost = mkdirSync(folder, { recursive: true, mode });
    if (topmost !== undefined) this.undos.push(() => rmSync(topmost, { recursive: true }));
  }

  private hiddenIn(base: string): string {
    const hidden = join(base, RESTORING);
    if (this.bases.has(base)) return hidden;
    // Of a restore that was killed.
    rmSync(hidden, { recursive: true, force: true });
    this.make(hidden, PRIVATE_FOLDER);
    this.bases.add(base);
    return hidden;
  }

  private setAside(base: string): string[] {
    if (!existsSync(base) || readdirSync(base).every((name) => name === RESTORING)) return [];
    const aside = mkdtempSync(join(base, '.before-restore-'));
    this.undos.push(() => rmdirSync(aside));
    this.moveAll(base, aside, [RESTORING, basename(aside)]);
    return [`What was in ${basename(base)}/ is now in ${relative(this.home.root, aside)}`];
  }

  private moveAll(from: string, to: string, except: readonly string[] = []): void {
    const names = readdirSync(from).filter((name) => !except.includes(name));
    const present = new Set(readdirSync(to));
    // SQLite would apply the log of a deleted database to the restored one.
    const taken = names.flatMap((name) => [name, `${name}-wal`]).find((name) => present.has(name));
    if (taken) throw new Error(`${join(to, taken)} exists, and a restore never overwrites data`);
    for (const name of names) {
      renameSync(join(from, name), join(to, name));
      this.undos.push(() => renameSync(join(to, name), join(from, name)));
    }
  }
}
