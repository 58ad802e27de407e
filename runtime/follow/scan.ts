import { basename, dirname, join } from 'node:path';
import { formerNames } from './archives.js';
import type { FollowedFile } from './followed-file.js';
import type { Tracker } from './tracker.js';
import { Listing, type FoundFile, type Selection } from './listing.js';
import { Candidates } from './candidates.js';

/** A listing that overlaps a rotation can miss files, so it is repeated until two agree, but no more often than this. */
const MAX_LISTINGS = 5;
/** Where whole trees have gone, as those of containers do, the neighbours of only so many folders are searched. */
const MAX_SEARCHES = 32;
/** The times of files come from a coarse clock: it lags by milliseconds on Linux, and by two seconds on some disks. */
const FILE_CLOCK_LAG_MS = 2000;

export interface ScanResult {
  /** The folders in which a change matters. */
  folders: Set<string>;
  /** False if files moved meanwhile, so that another scan should follow at once. */
  settled: boolean;
  isEmpty: boolean;
}

/** Compares the folders with the known files: notes which have moved, changed or gone, and admits the new ones. */
export async function scanFiles(
  tracker: Tracker,
  selection: Selection,
  from: 'beginning' | 'end',
): Promise<ScanResult> {
  const { checkpoints } = tracker;
  const isFirst = checkpoints.selection !== selection.key;
  const began = Date.now();
  const folders = await selection.folders();
  const wanted = new Set([...tracker.files].filter(({ entry }) => selection.matches(entry.name)));
  let listing = await list(tracker, selection, folders, wanted);
  for (let count = 1, earlier = ''; count < MAX_LISTINGS; count++) {
    const moves = movesIn(listing, wanted);
    if (moves === earlier) break;
    [earlier, listing] = [moves, await list(tracker, selection, folders, wanted)];
  }

  if (isFirst) checkpoints.since = fileTimeAt(began, listing);

  const unknown = new Map(listing.files);
  for (const file of tracker.files) {
    const found = listing.files.get(file.entry.identity);
    unknown.delete(file.entry.identity);
    if (found) relocate(file, found, listing);
    if (!wanted.has(file) && !found?.selected) await tracker.setAside(file);
    else if (found) tracker.found(file, found);
    else await tracker.notFound(file);
  }
  for (const file of wanted) learnName(listing, file);
  const admitted = await new Candidates(tracker, listing, isFirst ? from : 'beginning').admit([...unknown.values()]);
  if (isFirst) [checkpoints.selection, checkpoints.urgent] = [selection.key, true];
  tracker.tidy((path) => listing.has(path));

  const paths = [...tracker.files].filter((file) => !file.isLost).map(({ entry }) => entry.path);
  return {
    folders: new Set([...folders, ...paths.map(dirname)]),
    settled: admitted && tracker.justMissed.size === 0,
    isEmpty: listing.files.size === 0,
  };
}

async function list(tracker: Tracker, selection: Selection, folders: readonly string[], wanted: Set<FollowedFile>) {
  const listing = new Listing(selection, (path, error) => tracker.problems.add(path, error));
  const files = [...wanted];
  for (const file of files) learnName(listing, file);
  const paths = files.filter((file) => !file.isLost).map(({ entry }) => entry.path);
  await listing.addSelected(folders, paths);
  // What was renamed or copied can have any name, so its whole folder is searched, once.
  const astray = files.filter((file) => file.awaitsScan || !(file.missing || listing.files.has(file.entry.identity)));
  let searches = 0;
  for (const folder of new Set(astray.map(({ entry }) => dirname(entry.path)))) {
    await listing.addAll(folder);
    // One that is still open can be finished wherever it is.
    const gone = astray.filter((file) => !listing.files.has(file.entry.identity) && !tracker.open.peek(file));
    const names = gone.flatMap(({ entry }) => (dirname(entry.path) === folder ? basename(entry.name) : []));
    if (names.length > 0 && searches++ < MAX_SEARCHES) await listing.addNearby(folder, new Set(names));
  }
  return listing;
}

/** A time that no file written from `now` on lies before, but those that were rotated earlier do. */
function fileTimeAt(now: number, listing: Listing): number {
  let time = now - FILE_CLOCK_LAG_MS;
  for (const found of rotatedIn(listing)) time = Math.max(time, found.modified + 0.001);
  return Math.min(time, now);
}

function rotatedIn(listing: Listing): FoundFile[] {
  return [...listing.files.values()].filter(({ listedAs }) => listing.formerNameOf(listedAs) !== undefined);
}

/** Empty if every file is where it was. Otherwise it tells where they and all rotated files are. */
function movesIn(listing: Listing, files: Set<FollowedFile>): string {
  const pathOf = ({ entry }: FollowedFile) => listing.files.get(entry.identity)?.path;
  const moved = [...files].filter((file) => !file.missing && pathOf(file) !== file.entry.path);
  if (moved.length === 0) return '';
  const rotated = rotatedIn(listing).map(({ identity, path }) => identity + path);
  return JSON.stringify([moved.map(pathOf), rotated.sort()]);
}

function learnName(listing: Listing, { entry: { name, path } }: FollowedFile): void {
  listing.names.add(name);
  if (path === name) return;
  const alias = join(dirname(path), basename(name));
  if (formerNames(path, true).includes(name)) listing.namesMarkedInside.add(name);
  if (alias !== name && !listing.names.has(alias) && formerNames(path, false).includes(alias))
    listing.aliases.set(alias, name);
}

function relocate(file: FollowedFile, found: FoundFile, listing: Listing): void {
  const { entry } = file;
  const { listedAs } = found;
  if (listedAs !== entry.name && found.selected && listing.formerNameOf(listedAs) === undefined) {
    // A name that it goes on under, unless it is one more form of rotation.
    if (!formerNames(listedAs, true).includes(entry.name)) entry.name = listedAs;
  }
  file.rotated = listedAs !== entry.name;
}
