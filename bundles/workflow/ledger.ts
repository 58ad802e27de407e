import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { Checkpoint, type Cutoff, type StreamPosition } from 'keelson';
import { History, type NamedFile } from './history.js';
import type { Delivered } from './repair.js';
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
  /** How many of its records an earlier version of the file has delivered. */
  skip: number;
  safe: Progress;
  /** Left out for a file that could not be unpacked. */
  samples?: Samples;
  outcome?: Outcome;
}

/** What is known of the current file only until the container stops. */
export interface Flight {
  sent: Progress;
  cutoff: Cutoff;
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
  again: { name: string; skip: number }[];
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

  /** It must be saved before the first record is sent. */
  begin({ name, size, modified }: NamedFile, resumed?: Delivered, samples?: Samples): CurrentFile {
    const { state } = this;
    this.inFlight = undefined;
    const again = state.again.find((entry) => entry.name === name);
    if (again) state.unfinished = without(name, state.unfinished);
    this.noteAgain(name, undefined);
    const [batchCount, skip] = [++state.batchCount, again?.skip ?? resumed?.count ?? 0];
    return (state.current = { name, size, modified, batchCount, unique: randomUUID(), skip, safe: {}, samples });
  }

  isWantedAgain(name: string): boolean {
    return this.state.again.some((entry) => entry.name === name);
  }

  noteAgain(name: string, skip: number | undefined): void {
    this.state.again = without(name, this.state.again).concat(skip === undefined ? [] : { name, skip });
  }

  noteMoved(name: string, path: string | undefined): void {
    const others = without(name, this.state.moved);
    this.state.moved = others.concat(path === undefined ? [] : { name, path }).slice(-MAX_MOVED);
  }

  /** Replaces what was known of an earlier version of a file. */
  noteUnfinished(earlier: Delivered | undefined, delivered: Delivered | undefined): void {
    const others = this.state.unfinished.filter((entry) => entry !== earlier);
    this.state.unfinished = (delivered ? [...others, delivered] : others).slice(-MAX_UNFINISHED);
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
