import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import type { StreamPosition } from 'keelson/codec';
import { Checkpoint } from 'keelson/files';
import type { Cutoff } from 'keelson/records';
import type { Prefix, Samples } from './content.js';
import { History, type NamedFile } from './history.js';
import { isSame, type Stamp } from '../places/place.js';
import type { Delivered, Resumption } from './repair.js';

/** How far a file has come. */
export interface Progress {
  position?: StreamPosition;
  /** The bytes up to there. */
  prefix?: Prefix;
  /** The format's settings under which `position` was reached. */
  format?: string;
  /** Where the next piece of an undecodable rest starts. */
  rawOffset?: number;
}

/** What is still to be done with a file whose records are safe. */
export type Outcome = { is: 'done' } | { is: 'cancelled'; reason: string } | { is: 'left' };

/** The file that is being collected. Its records keep their origin when it is read again after a crash. */
export interface CurrentFile extends NamedFile {
  batchCount: number;
  unique: string;
  /** The workflow's name when the file was begun. Release 0.1.0 did not store it. */
  workflow?: string;
  /** How many of its records an earlier version of the file has delivered. */
  skip: number;
  safe: Progress;
  /** That earlier version. */
  resumes?: Delivered;
  /** Where it is now. Its records keep the name under which it was begun. */
  renamedTo?: string;
  /** These tell what became of the file: of its content, and of the file itself if that is compressed. */
  samples?: Samples;
  packedSamples?: Samples;
  outcome?: Outcome;
}

/** A file that was put away a short while ago. */
export interface WatchedFile {
  path: string;
  size: number;
  since: number;
  delivered: Delivered;
  isToBeRemoved?: boolean;
}

/** What is known of the current file only until the container stops. */
export interface InFlight {
  sent: Progress;
  cutoff: Cutoff;
}

export interface Recollection {
  name: string;
  skip: number;
  /** Known once the file is back in the directory. It keeps `skip` from costing another file its records. */
  stamp?: Stamp;
}

interface State {
  batchCount: number;
  records: number;
  cancelled: number;
  cancelledInRow: number;
  halt?: { is: 'stopped' | 'aborted'; reason?: string };
  current?: CurrentFile;
  /** Files that were given up half-way, oldest first. */
  unfinished: Delivered[];
  /** Files to collect again but for so many records, whatever is known of them. */
  again: Recollection[];
  /** Where the latest file of a name went, if that is not the first place to look. Oldest first. */
  moved: { name: string; path: string }[];
  /** Oldest first. */
  watched: WatchedFile[];
}

const VERSION = 1;
/** @limit Workflows | Cancelled files that can resume | the latest {count} | An older one is delivered whole. */
const MAX_UNFINISHED = 1000;
const MAX_MOVED = 1000;
/** After a crash, about this much reading is done again. */
const SAVE_EVERY_MS = 1000;

function without<Entry extends { name: string }>(name: string, entries: readonly Entry[]): Entry[] {
  return entries.filter((entry) => entry.name !== name);
}

export function nameNow({ name, renamedTo }: CurrentFile): string {
  return renamedTo ?? name;
}

export function storedSamples({ samples, packedSamples }: CurrentFile): Samples | undefined {
  return packedSamples ?? samples;
}

/** For a file that has changed, or may yet. */
export function deliveredSoFar(current: CurrentFile): Delivered {
  const { skip, safe, resumes } = current;
  const name = nameNow(current);
  const count = safe.position?.records ?? 0;
  if (count > skip) return { name, count, prefix: safe.prefix, inode: current.inode };
  return resumes?.count === skip ? { ...resumes, name, copy: undefined } : { name, count: skip };
}

/** Release 0.1.0 kept a `likeness` of each unfinished file, and of its copy only the path, in `moved`. */
function upgraded(entry: Delivered, moved: State['moved']): Delivered[] {
  if (!('likeness' in entry)) return [entry];
  const { name, count, fields, text } = entry;
  const path = moved.find((file) => file.name === name)?.path;
  return fields ? [{ name, count, fields, text, copy: path === undefined ? undefined : { path } }] : [];
}

/** All that a workflow remembers. It outlives reloads, so a new version goes on at the next record. */
export class Ledger {
  readonly state: State;
  /** Why a file is cancelled, with text of its records. That is for the reason file, and is not stored. */
  readonly fullReasons = new WeakMap<CurrentFile, string>();
  private inFlight: InFlight | undefined;
  private savedAt = -Infinity;

  private constructor(
    private readonly checkpoint: Checkpoint<State>,
    readonly history: History,
  ) {
    const counts = { batchCount: 0, records: 0, cancelled: 0, cancelledInRow: 0 };
    this.state = { ...counts, unfinished: [], again: [], moved: [], watched: [], ...checkpoint.value };
    this.state.unfinished = this.state.unfinished.flatMap((entry) => upgraded(entry, this.state.moved));
  }

  static async open(folder: string): Promise<Ledger> {
    const checkpoint = await Checkpoint.open<State>(join(folder, 'state.json'), VERSION);
    return new Ledger(checkpoint, await History.open(join(folder, 'collected.log')));
  }

  inFlightOf({ safe }: CurrentFile): InFlight {
    return (this.inFlight ??= { sent: safe, cutoff: { position: Infinity, acknowledged: 0 } });
  }

  /** It must be saved before the first record is sent. Without `samples`, it is only to be cancelled. */
  begin(
    workflow: string,
    file: NamedFile,
    resumption?: Resumption,
    samples?: Pick<CurrentFile, 'samples' | 'packedSamples'>,
  ): CurrentFile {
    const { state } = this;
    const { name, size, modified, inode } = file;
    const again = samples && this.recollectionOf(file);
    const resumes = resumption?.earlier;
    this.inFlight = undefined;
    this.noteAgain(name, undefined);
    // Only a cancelled file can return once another has taken its name.
    const isOver = (entry: Delivered) => entry === resumes || (samples && entry.name === name && !entry.fields);
    state.unfinished = state.unfinished.filter((entry) => !isOver(entry));
    const [batchCount, skip] = [++state.batchCount, again?.skip ?? resumption?.skip ?? 0];
    const unique = randomUUID();
    return (state.current = {
      name,
      size,
      modified,
      inode,
      batchCount,
      unique,
      workflow,
      skip,
      resumes,
      safe: {},
      ...samples,
    });
  }

  recollectionOf(file: NamedFile): Recollection | undefined {
    return this.state.again.find(({ name, stamp = file }) => name === file.name && isSame(stamp, file));
  }

  noteAgain(name: string, wish: Recollection | undefined): void {
    this.state.again = without(name, this.state.again).concat(wish ?? []);
  }

  noteMoved(name: string, path: string | undefined): void {
    const others = without(name, this.state.moved);
    this.state.moved = others.concat(path === undefined ? [] : { name, path }).slice(-MAX_MOVED);
  }

  noteUnfinished(delivered: Delivered | undefined): void {
    if (delivered?.fields || delivered?.prefix)
      this.state.unfinished = [...this.state.unfinished, delivered].slice(-MAX_UNFINISHED);
  }

  save(): Promise<void> {
    this.savedAt = performance.now();
    return this.checkpoint.save(() => this.state);
  }

  /** For a change that a crash may undo. A failure shows at the next `save`. */
  saveSoon(): void {
    if (performance.now() - this.savedAt > SAVE_EVERY_MS) this.save().catch(() => {});
  }

  async close(): Promise<void> {
    if (this.savedAt > 0) await this.save();
  }
}
