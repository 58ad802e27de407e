import {
  createWriteStream,
  existsSync,
  lstatSync,
  mkdtempSync,
  readdirSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
} from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { settlesWithin } from '../../common/promises.js';
import { lockHome, refuseHalfRestored, requireFolder, type Home } from '../../container/home.js';
import type { DeclaredPath, Pause } from '../../container/pause.js';
import { VERSION } from '../../container/version.js';
import type { ShellClient } from '../../shell/client.js';
import { sizeText } from '../../shell/commands/layout.js';
import { outputTo, printTo } from '../../shell/output.js';
import { PRIVATE_FILE, syncFile, syncFolder } from '../../storage/files.js';
import { reach } from '../control.js';
import { undoAtExit } from '../exit.js';
import { writeArchive, type Manifest } from './archive.js';
import { isWithin, Snapshot } from './snapshot.js';

const ANSWER_WITHIN_MS = 60_000;
/** What belongs to one run, and the drafts of files that are being replaced. */
const TRANSIENT = /^data\/(builds|log|lost\+found|keelson\.pid|\.paused-.*)$|\/\.[^/]*\.[0-9a-f]{12}\.tmp$/;
/** The container gives bundles its own API, so a link to the installation is of use to editors only. */
const INSTALLATION = /\/node_modules\/keelson$/;
/** What goes without saying when the rest of a home is listed. */
const UNREMARKABLE = /^\.|^(node_modules|package\.json|tsconfig\.json)$|\.(tar|tar\.gz|tgz)$/;
const MAX_LISTED = 10;

export async function backup(home: Home, file: string): Promise<number> {
  const path = resolve(file);
  checkPaths(home, path);
  const scratch = mkdtempSync(join(dirname(path), '.keelson-backup-'));
  undoAtExit(() => rmSync(scratch, { recursive: true, force: true }));

  const snapshot = new Snapshot();
  for (const name of ['etc', 'deploy'] as const)
    snapshot.add(home[name], name, { pins: false, skips: (entry) => INSTALLATION.test(entry) });
  const container = await reach(home);
  const manifest = await (container ? pinRunning(home, snapshot, container) : pinStopped(home, snapshot));
  manifest.leftOut.push(...restOf(home, snapshot));

  const draft = join(scratch, 'archive');
  await writeArchive(manifest, snapshot.entries(scratch), createWriteStream(draft, { mode: PRIVATE_FILE }));
  await syncFile(draft);
  refuseExisting(path);
  renameSync(draft, path);
  await syncFolder(dirname(path));

  const output = outputTo(process.stdout);
  printTo(output, `Backed up ${home.root} to ${path} (${sizeText(statSync(path).size)})`, 'good');
  for (const setting of manifest.settings.filter(({ name }) => snapshot.has(name))) {
    if (!isWithin(manifest.home, setting.path))
      printTo(output, `Also in it: ${setting.path}, which ${setting.cfg} names`);
  }
  for (const what of manifest.leftOut) printTo(output, `Not in it: ${what}`, 'warning');
  return 0;
}

function checkPaths(home: Home, path: string): void {
  requireFolder(home);
  refuseHalfRestored(home);
  const folders = [home.etc, home.deploy, home.data].filter(existsSync);
  if (folders.length === 0) throw new Error(`${home.root} is not a home: it has no etc/, deploy/ or data/`);
  refuseExisting(path);
  if (!existsSync(dirname(path))) throw new Error(`there is no folder ${dirname(path)}`);
  const holder = folders.find((folder) => isWithin(realpathSync(folder), realpathSync(dirname(path))));
  if (holder) throw new Error(`${path} would be part of what is backed up; put it outside ${holder}`);
}

/** Whoever means `restore` and types `backup` must not lose the archive. */
function refuseExisting(path: string): void {
  if (lstatSync(path, { throwIfNoEntry: false })) throw new Error(`${path} exists, and a backup overwrites nothing`);
}

async function pinRunning(home: Home, snapshot: Snapshot, container: ShellClient): Promise<Manifest> {
  let manifest!: Manifest;
  const pinning = container.whilePaused(
    home,
    (pause) => (manifest = pin(home, snapshot, pause, container.greeting.home)),
  );
  if (!(await settlesWithin(pinning, ANSWER_WITHIN_MS)))
    throw new Error(`the container in ${home.root} does not pause; if it is of an earlier release, stop it first`);
  await pinning.finally(() => container.close());
  return manifest;
}

/** A trial reads the settings, and the lock keeps a container from starting just then. */
async function pinStopped(home: Home, snapshot: Snapshot): Promise<Manifest> {
  const [{ withTrial }, { declaredStorage }] = await Promise.all([
    import('../trial/trial.js'),
    import('../../container/pause.js'),
  ]);
  const storage = await withTrial(home, async (trial) => declaredStorage(trial));
  const unlock = existsSync(home.data) ? lockHome(home) : undefined;
  try {
    return pin(home, snapshot, { storage, soundLengths: {} }, home.root);
  } finally {
    unlock?.();
  }
}

/** `root` is the home as the paths in `storage` spell it, which a link or a mount can make another than ours. */
function pin(home: Home, snapshot: Snapshot, { storage, soundLengths }: Omit<Pause, 'marker'>, root: string): Manifest {
  const manifest: Manifest = {
    keelson: VERSION,
    time: new Date().toISOString(),
    home: root,
    settings: [],
    leftOut: [],
  };
  const walk = { pins: true, soundLengths, skips: (name: string) => TRANSIENT.test(name) };
  snapshot.add(home.data, 'data', walk);
  for (const place of storage) {
    if ('service' in place) {
      manifest.leftOut.push(`${place.service}, which ${place.cfg} names. Its own backup must be the later one`);
      continue;
    }
    const { cfg, key, prefix = '', path, files = ['.'] } = place;
    const isInside = isWithin(root, path);
    const name = isInside ? relative(root, path) || '.' : freeNameFor(place, snapshot);
    const source = isInside ? join(home.root, name) : path;
    for (const file of files) snapshot.add(join(source, file), join(name, file), walk);
    if (!isInside && !existsSync(path)) manifest.leftOut.push(`${path}, which ${cfg} names and which does not exist`);
    if (!isInside || place.namesHome) manifest.settings.push({ cfg, key, prefix, path, name });
  }
  return manifest;
}

/** Where something from outside the home will be once it is restored. An earlier restore may have left its like there. */
function freeNameFor({ path }: DeclaredPath, snapshot: Snapshot): string {
  for (let number = 1; ; number++) {
    const folder = `data/restored/${number}`;
    if (snapshot.reserve(folder)) return `${folder}/${basename(path)}`;
  }
}

/** Certificates, look-up tables and the folders of workflows often lie beside `etc/`. */
function restOf(home: Home, snapshot: Snapshot): string[] {
  const isStored = (name: string) => snapshot.has(name.replace(/-(wal|shm)$/, ''));
  const others = readdirSync(home.root).filter((name) => !isStored(name) && !UNREMARKABLE.test(name));
  const more = others.length > MAX_LISTED ? ` and ${others.length - MAX_LISTED} more` : '';
  return [
    ...(others.length > 0 ? [`the rest of the home (${others.slice(0, MAX_LISTED).join(', ')}${more})`] : []),
    ...snapshot.brokenLinks.map((name) => `${name}, a link that cannot be followed`),
  ];
}
