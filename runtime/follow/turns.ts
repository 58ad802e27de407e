import { isPacked } from './archives.js';
import type { FollowedFile } from './followed-file.js';
import type { Stop } from './checkpoints.js';
import type { Tracker } from './tracker.js';
import type { Stretch } from './stretch.js';

/**
 * How long a rotated file must be quiet before its writer counts as gone.
 * @limit Log files | Quiet in an open file that was deleted, or moved out of sight | {time} and {time MOVED_QUIET_MS} |
 *   The file is closed.
 */
const ROTATED_QUIET_MS = 5000;
/** How long a quiet file stays open that was moved out of sight, but not deleted. */
const MOVED_QUIET_MS = 300_000;

export interface Pace {
  /** After this long without a write, what the reader has left is offered as `idle`. Default: never. */
  idleMs?: number;
  /** After this long it is offered as `ended`, although the file has not been rotated. Default: never. */
  endMs?: number;
  /** How much is read at a time, for a reader whose work takes many times that memory. Default: about 1 MB. */
  chunkBytes?: number;
}

export interface Offer {
  stretch: Stretch;
  /** Call it when the reader is through with the stretch. */
  settle(this: void): void;
}

/** What happens when it is a file's turn: a read, a stop, or a wait for the time of one. */
export class Turns {
  /** The files that need a turn at some time even if nothing is written. */
  readonly alarms = new Map<FollowedFile, number>();

  constructor(
    private readonly tracker: Tracker,
    private readonly pace: Pace,
    private readonly needScan: () => void,
  ) {}

  async take(file: FollowedFile): Promise<Offer | undefined> {
    this.alarms.delete(file);
    if (file.predecessor) this.tracker.ready.add(file.predecessor);
    if (file.predecessor || file.awaitsScan) return undefined;
    const isAtStop = () => file.upcoming.length > 0 && file.upcoming[0].at <= file.position;
    if (!isAtStop()) {
      if (!(await this.read(file))) return undefined;
      if (file.unoffered && file.rest.length > 0) return this.offer(file);
      // A stop beyond the end was in lines that a copy lacks.
      if (file.atEnd) file.upcoming.length = 0;
      if (!(await this.stopIfDue(file))) return undefined;
    }
    const [stop] = file.upcoming;
    const sequel = stop.sequel === undefined ? undefined : await this.sequelOf(file, stop.sequel);
    return stop.sequel !== undefined && file.successor?.awaitsScan ? undefined : this.offer(file, stop, sequel);
  }

  /** False if the file could not be read. */
  private async read(file: FollowedFile): Promise<boolean> {
    const { tracker } = this;
    if (file.isSpent) return (file.atEnd = true);
    try {
      const content = await tracker.open.get(file);
      if (typeof content === 'object' && (await file.read(content, tracker.charset, this.pace.chunkBytes))) {
        if (file.atEnd && isPacked(file.entry.path)) await tracker.open.close(file);
        return true;
      }
      if (content !== 'moved') await tracker.disown(file);
      file.awaitsScan = true;
      this.needScan();
    } catch (error) {
      tracker.problems.add(file.entry.path, error);
      file.entry.stamp = undefined;
      tracker.release(file);
      await tracker.open.close(file).catch(() => {});
    }
    return false;
  }

  /** For a file that is read to its end. */
  private async stopIfDue(file: FollowedFile): Promise<boolean> {
    const { idleMs, endMs = Infinity } = this.pace;
    const { successor, position: at } = file;
    const stopped = file.lastStop?.at === at ? file.lastStop : undefined;
    if (file.rest.length === 0 || stopped?.ended) {
      await this.finish(file);
      return false;
    }
    const quiet = performance.now() - file.grewAt;
    // Once the writer has moved on to the next file, only the rest of a record can still be on its way.
    const untilEnd = successor
      ? Math.min((idleMs ?? 0) - Math.max(quiet, Date.now() - file.modified), endMs)
      : Math.min(file.rotated || file.isSpent ? ROTATED_QUIET_MS : Infinity, endMs) - quiet;
    const untilIdle = idleMs === undefined || stopped || successor ? Infinity : idleMs - quiet;
    const wait = Math.min(untilEnd, untilIdle);
    if (wait > 0) {
      if (wait < Infinity) this.setAlarm(file, performance.now() + wait);
      return false;
    }
    const sequel = idleMs !== undefined && file.mayHaveSequel ? await this.sequelOf(file, Infinity) : undefined;
    if (successor?.awaitsScan) return false;
    file.addStop({ at, ended: untilEnd <= 0, sequel: sequel?.bytes.length });
    return true;
  }

  /** A stop costs a save of every file's entry, so the more files there are, the more alarms ring together. */
  private setAlarm(file: FollowedFile, due: number): void {
    const grid = this.tracker.files.size / 10;
    this.alarms.set(file, Math.ceil(due / grid) * grid);
  }

  private async finish(file: FollowedFile): Promise<void> {
    this.tracker.release(file);
    if (!file.missing || file.isLost) return;
    const due = file.grewAt + (file.deleted ? ROTATED_QUIET_MS : MOVED_QUIET_MS);
    if (due > performance.now()) this.setAlarm(file, due);
    else await this.tracker.lose(file);
  }

  private async sequelOf({ successor }: FollowedFile, length: number): Promise<Stretch | undefined> {
    if (!successor || successor.cursor > 0 || successor.awaitsScan) return undefined;
    if (successor.rest.length === 0 && !(await this.read(successor))) return undefined;
    return successor.stretch({ bytes: successor.rest.subarray(0, length), idle: true, ended: false }, () => {});
  }

  private offer(file: FollowedFile, stop?: Stop, sequel?: Stretch): Offer {
    let settled = false;
    const settle = () => {
      if (settled) return;
      settled = true;
      if (stop) file.lastStop = file.upcoming.shift();
      file.unoffered = false;
      file.compact();
      if (!file.atEnd || file.rest.length > 0 || file.rotated || file.successor) this.tracker.ready.add(file);
    };
    const details = { idle: stop !== undefined, ended: stop?.ended ?? false, sequel };
    return { stretch: file.stretch(details, settle, stop), settle };
  }
}
