import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { Checkpoint, type Cutoff, type StreamPosition } from 'keelson';
import { History, type NamedFile } from './history.js';
import type { Delivered } from './repair.js';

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
  /** Files to collect from their start, whatever is known of them. */
  again: string[];
}

const VERSION = 1;
const MAX_UNFINISHED = 1000;
/** After a crash, about this much reading is done again. */
const SAVE_EVERY_MS = 1000;

/** All that a workflow remembers. It outlives reloads, so a new version goes on at the next record. */
export class Ledger {
  readonly state: State;
  private inFlight: Flight | undefined;
  private savedAt = -Infinity;

  private constructor(
    private readonly checkpoint: Checkpoint<State>,
    readonly history: History,
  ) {
    const fresh = { batchCount: 0, records: 0, cancelled: 0, cancelledInRow: 0, unfinished: [], again: [] };
    this.state = checkpoint.value ?? fresh;
  }

  static async open(folder: string): Promise<Ledger> {
    const checkpoint = await Checkpoint.open<State>(join(folder, 'state.json'), VERSION);
    return new Ledger(checkpoint, await History.open(join(folder, 'collected.log')));
  }

  flightOf({ safe }: CurrentFile): Flight {
    return (this.inFlight ??= { sent: safe, cutoff: { position: Infinity, acknowledged: 0 } });
  }

  /** It must be saved before the first record is sent. */
  begin({ name, size, modified }: NamedFile, resumed: Delivered | undefined): CurrentFile {
    const { state } = this;
    this.inFlight = undefined;
    if (state.again.includes(name)) state.unfinished = state.unfinished.filter((entry) => entry.name !== name);
    state.again = state.again.filter((other) => other !== name);
    const [batchCount, skip] = [++state.batchCount, resumed?.count ?? 0];
    return (state.current = { name, size, modified, batchCount, unique: randomUUID(), skip, safe: {} });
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
