import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { Checkpoint, type Cutoff, type StreamPosition } from 'keelson';
import { History, type NamedFile } from './history.js';
import type { Likeness } from './likeness.js';
import { isSame, type Stamp } from './place.js';
import type { Delivered, Kin } from './repair.js';
import type { Samples } from './samples.js';

/** How far a file has come. */
export interface Progress {
  position?: StreamPosition;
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
  /** These two tell what became of the file during a stop. Only one that takes several batches has a likeness. */
  samples?: Samples;
  likeness?: Likeness;
  outcome?: Outcome;
}

/** What is known of the current file only until the container stops. */
export interface Flight {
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
}

const VERSION = 1;
const MAX_UNFINISHED = 1000;
const MAX_MOVED = 1000;
/** After a crash, about this much reading is done again. */
const SAVE_EVERY_MS = 1000;

function without<Entry extends { name: string }>(name: string, entries: readonly Entry[]): Entry[] {
  return entries.filter((entry) => entry.name !== name);
}

/** For a half-read file that cannot be read on. Nothing but the count if it is too small to have a likeness. */
export function deliveredSoFar({ name, skip, safe, likeness, resumes }: CurrentFile): Delivered {
  const count = Math.max(safe.position?.records ?? 0, skip);
  return !likeness && resumes?.count === count ? resumes : { name, count, likeness };
}

/** All that a workflow remembers. It outlives reloads, so a new version goes on at the next record. */
export class Ledger {
  readonly state: State;
  private inFlight: Flight | undefined;
  private savedAt = -Infinity;

  private constructor(
    private readonly checkpoint: Checkpoint<State>,
    readonly history: History,
  ) {
    const counts = { batchCount: 0, records: 0, cancelled: 0, cancelledInRow: 0 };
    this.state = { ...counts, unfinished: [], again: [], moved: [], ...checkpoint.value };
  }

  static async open(folder: string): Promise<Ledger> {
    const checkpoint = await Checkpoint.open<State>(join(folder, 'state.json'), VERSION);
    return new Ledger(checkpoint, await History.open(join(folder, 'collected.log')));
  }

  flightOf({ safe }: CurrentFile): Flight {
    return (this.inFlight ??= { sent: safe, cutoff: { position: Infinity, acknowledged: 0 } });
  }

  /** It must be saved before the first record is sent. Without `samples`, it is only to be cancelled. */
  begin(workflow: string, file: NamedFile, kin?: Kin, samples?: Samples): CurrentFile {
    const { state } = this;
    const { name, size, modified } = file;
    const again = samples && this.recollectionOf(file);
    const resumes = kin?.isExact ? kin.earlier : undefined;
    this.inFlight = undefined;
    this.noteAgain(name, undefined);
    state.unfinished = state.unfinished.filter((entry) => entry !== resumes);
    // The operator has settled the doubt. If that was about another file, the real repair can still resume.
    if (kin && !kin.isExact) kin.earlier.likeness = kin.earlier.last = undefined;
    const [batchCount, skip] = [++state.batchCount, again?.skip ?? resumes?.count ?? 0];
    return (state.current = {
      name,
      size,
      modified,
      batchCount,
      unique: randomUUID(),
      workflow,
      skip,
      resumes,
      safe: {},
      samples,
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
    if (delivered?.fields || delivered?.likeness)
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
