import { dirname } from 'node:path';
import type { FollowedFile } from './followed-file.js';
import type { Ledger } from './ledger.js';
import { Listing, type FoundFile, type Selection } from './listing.js';
import { Newcomers } from './newcomers.js';
import type { Roster } from './roster.js';
import { formerNames } from './rotated-names.js';

/**
 * Compares the folders with the files that are known: notes which have moved, changed or gone, and admits the new ones.
 * It returns the folders in which a change matters.
 */
export async function takeCensus(
  roster: Roster,
  selection: Selection,
  from: 'beginning' | 'end',
): Promise<Set<string>> {
  const { ledger } = roster;
  const isFirst = adopt(ledger, selection);
  const folders = await selection.folders();
  const listing = new Listing(selection, (path, error) => roster.troubles.add(path, error));
  const wanted = [...roster.files].filter(({ entry }) => selection.matches(entry.name));
  for (const file of wanted) learnName(listing, file);
  await listing.addSelected(
    folders,
    wanted.filter((file) => !file.isLost).map(({ entry }) => entry.path),
  );

  // What was renamed or copied can have any name, so its whole folder is searched, once.
  const astray = wanted.filter((file) => file.awaitsScan || !(file.missing || listing.files.has(file.entry.identity)));
  for (const folder of new Set(astray.map(({ entry }) => dirname(entry.path)))) await listing.addAll(folder);

  const unknown = new Map(listing.files);
  for (const file of roster.files) {
    const found = listing.files.get(file.entry.identity);
    unknown.delete(file.entry.identity);
    if (found) relocate(file, found, listing);
    if (!selection.matches(file.entry.name)) await roster.setAside(file);
    else if (found) roster.found(file, found);
    else await roster.notFound(file);
  }
  for (const file of wanted) learnName(listing, file);
  await new Newcomers(roster, listing, selection).admit([...unknown.values()], isFirst ? from : 'beginning');
  if (isFirst) [ledger.selection, ledger.urgent] = [selection.key, true];
  roster.forgetLongLost();

  const present = [...roster.files].filter((file) => !file.isLost);
  return new Set([...folders, ...present.map(({ entry }) => dirname(entry.path))]);
}

function adopt(ledger: Ledger, selection: Selection): boolean {
  if (ledger.selection === selection.key) return false;
  ledger.since = Date.now();
  return true;
}

function learnName(listing: Listing, { entry: { name, path } }: FollowedFile): void {
  listing.names.add(name);
  if (path !== name && formerNames(path, true).includes(name)) listing.namesMarkedInside.add(name);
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
