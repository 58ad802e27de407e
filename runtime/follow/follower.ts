import { watch, type FSWatcher } from 'node:fs';
import { join } from 'node:path';
import { Alarm } from '../common/promises.js';
import { scanFiles } from './scan.js';
import type { FollowedFile } from './followed-file.js';
import { Checkpoints } from './checkpoints.js';
import type { Selection } from './listing.js';
import { Tracker } from './tracker.js';
import { CHUNK_BYTES, type Stretch, type TextRules } from './stretch.js';
import { Problems, type FollowerHost } from './problems.js';
import { Turns, type Offer, type Pace } from './turns.js';

/** The files of one round share a save of the checkpoints. */
const ROUND_FILES = 1000;
/** A file that grew within this time is looked at in every poll, and the others in every scan. */
const ACTIVE_MS = 60_000;
/** The pause after a scan, as a multiple of its processor time: when names change, and when nothing is heard. */
const BUSY_PAUSE = 3;
const IDLE_PAUSE = 150;
const LONGEST_PAUSE_MS = 30_000;
/** @limit Log files | Watched folders of an input | {count} | Others are polled. */
const MAX_WATCHED_FOLDERS = 1024;

/** Which files to follow, and how. */
export interface FollowOptions extends Pace {
  selection: Selection;
  /** For text: NULs at the end of a file are then not written yet, and a file that is plainly in another waits. */
  charset?: TextRules;
  /** Where to begin in the files that are there when the selection is first followed. Default: the beginning. */
  from?: 'beginning' | 'end';
  /** Ends after the last byte of the files that are there now. */
  once?: boolean;
  /** Reads each file as far as it goes before the next, the oldest first. Otherwise the files take turns. */
  oneByOne?: boolean;
  /** How often to look for changes that the system does not report. Default: 1000. */
  pollMs?: number;
  /** Called after each scan that finds no selected file. */
  onNone?(this: void): void;
}

/** A followed file, and how many of its bytes are done. */
export interface FileStatus {
  /** The name under which it is followed, and where it lies. */
  name: string;
  path: string;
  /** How many bytes it is known to have, and how many of them are safe. */
  size: number;
  done: number;
}

/**
 * Follows files through rotation, truncation and restarts. Keep it across reloads: it holds the checkpoints, and one
 * `follow` at a time goes on where the last one stopped. Once kept, it has no callback of a `follow` that has ended.
 */
export class Follower {
  private readonly events = new FolderEvents((path) => this.heard(path));
  private byPath = new Map<string, FollowedFile>();
  private selection: Selection | undefined;
  private namesChanged = false;
  private readonly alarm = new Alarm();

  private constructor(private readonly tracker: Tracker) {}

  /** `path` is the file for the checkpoints. It need not exist. */
  static async open(path: string): Promise<Follower> {
    const problems = new Problems();
    return new Follower(new Tracker(await Checkpoints.open(path, (error) => problems.saved(error)), problems));
  }

  /** Ends soon after `signal` is aborted. A file that cannot be read is the host's problem, and is tried again. */
  async *follow(options: FollowOptions, host: FollowerHost, signal: AbortSignal): AsyncGenerator<Stretch> {
    const { tracker } = this;
    const { once = false, pollMs = 1000 } = options;
    const turns = new Turns(tracker, once ? { ...options, endMs: 0 } : options, () => this.heard());
    tracker.charset = options.charset;
    this.begin(options.selection, host);
    try {
      let [earliestScan, latestScan, nextPoll] = [0, 0, 0];
      const nextScan = () => (this.namesChanged ? earliestScan : latestScan);
      while (!signal.aborted) {
        if (performance.now() >= nextScan()) {
          const cost = await this.scan(options);
          earliestScan = performance.now() + Math.min(cost * BUSY_PAUSE, pollMs);
          latestScan = once
            ? Infinity
            : performance.now() + Math.max(pollMs, Math.min(cost * IDLE_PAUSE, LONGEST_PAUSE_MS));
        }
        if (performance.now() >= nextPoll) {
          this.pollActive();
          nextPoll = performance.now() + pollMs;
        }
        this.wakeDueFiles(turns);
        const offers = await this.round(turns, once || options.oneByOne === true);
        while (!signal.aborted && !(await tracker.checkpoints.saveIfUrgent())) await this.alarm.wait(pollMs, signal);
        for (const { stretch, settle } of offers) {
          if (signal.aborted) return;
          yield stretch;
          settle();
        }
        if (tracker.ready.size > 0 || signal.aborted) continue;
        tracker.problems.tell(once);
        if (once && !this.namesChanged) return;
        const due = Math.min(nextScan(), nextPoll, this.wakeDueFiles(turns));
        await this.alarm.wait(Math.max(Math.ceil(due - performance.now()), 0), signal);
      }
    } finally {
      this.selection = undefined;
      tracker.problems.attach(undefined);
    }
  }

  status(): FileStatus[] {
    return [...this.tracker.files]
      .filter((file) => !file.isLost)
      .map(({ entry: { name, path, seen, limit, done } }) => ({
        name,
        path,
        size: Math.max(limit ?? seen[0], done),
        done,
      }));
  }

  /** Saves the checkpoints. Acknowledgements that come later are not kept. */
  async close(): Promise<void> {
    this.events.close();
    await this.tracker.checkpoints.close();
    await this.tracker.open.closeAll();
  }

  private begin(selection: Selection, host: FollowerHost): void {
    this.selection = selection;
    this.tracker.problems.attach(host);
    // This reader may find records in what the last one left.
    for (const file of this.tracker.files) {
      if (file.rest.length > 0) [file.unoffered, file.lastStop] = [true, undefined];
      if (file.rest.length > 0 || file.missing || file.successor) this.tracker.ready.add(file);
    }
  }

  /** Returns the milliseconds that it took. */
  private async scan({ selection, from = 'beginning', once, onNone }: FollowOptions): Promise<number> {
    const { tracker } = this;
    const [began, usage] = [performance.now(), process.cpuUsage()];
    this.namesChanged = false;
    tracker.problems.tell(once);
    tracker.problems.clear();
    const { folders, settled, isEmpty } = await scanFiles(tracker, selection, from);
    if (isEmpty) onNone?.();
    const present = [...tracker.files].filter((file) => !file.missing);
    this.byPath = new Map(present.map((file) => [file.entry.path, file]));
    if (this.events.watch(once ? new Set() : folders) || !settled) this.namesChanged = true;
    const { user, system } = process.cpuUsage(usage);
    return Math.min(performance.now() - began, (user + system) / 1000);
  }

  private pollActive(): void {
    for (const file of this.tracker.open.files()) {
      if (file.missing || Date.now() - file.modified < ACTIVE_MS) this.tracker.ready.add(file);
    }
  }

  /** Returns when the next is due. */
  private wakeDueFiles({ alarms }: Turns): number {
    const now = performance.now();
    let next = Infinity;
    for (const [file, due] of alarms) {
      if (due <= now) this.tracker.ready.add(file);
      next = Math.min(next, due);
    }
    return next;
  }

  private async round(turns: Turns, oneByOne: boolean): Promise<Offer[]> {
    const { ready } = this.tracker;
    const offers: Offer[] = [];
    const files: FollowedFile[] = [];
    for (const file of ready) if (files.push(file) === ROUND_FILES) break;
    let bytes = 0;
    for (const file of files) {
      ready.delete(file);
      const offer = await turns.take(file);
      if (!offer) continue;
      offers.push(offer);
      if (oneByOne) {
        this.tracker.ready = new Set([file, ...ready]);
        break;
      }
      if ((bytes += offer.stretch.bytes.length) >= CHUNK_BYTES) break;
    }
    return offers;
  }

  private heard(path?: string): void {
    const file = path === undefined ? undefined : this.byPath.get(path);
    if (file && !file.isLost) this.tracker.ready.add(file);
    else if (path === undefined || file || this.selection?.matches(path)) this.namesChanged = true;
    else return;
    this.alarm.ring();
  }
}

/**
 * Hears of changes with one watch a folder, however many files it has. The events only make things quick: a folder that
 * cannot be watched, or that sends none, is still scanned.
 */
class FolderEvents {
  private readonly watchers = new Map<string, FSWatcher>();

  /** `path` is given if a file was written to, and left out if names have changed. */
  constructor(private readonly onChange: (path?: string) => void) {}

  /** True if a folder was added, in which something may have happened unheard. */
  watch(folders: ReadonlySet<string>): boolean {
    for (const folder of this.watchers.keys()) if (!folders.has(folder)) this.forget(folder);
    const before = this.watchers.size;
    for (const folder of folders) {
      if (this.watchers.size < MAX_WATCHED_FOLDERS && !this.watchers.has(folder)) this.add(folder);
    }
    return this.watchers.size > before;
  }

  close(): void {
    this.watch(new Set());
  }

  private add(folder: string): void {
    try {
      const watcher = watch(folder, { persistent: false }, (event, name) => {
        // The folder itself may be gone. A watch would not hear of another that takes its name.
        if (event === 'rename' && name !== null && folder.endsWith(name)) this.forget(folder);
        this.onChange(event === 'change' && name !== null ? join(folder, name) : undefined);
      });
      this.watchers.set(
        folder,
        watcher.on('error', () => this.forget(folder)),
      );
    } catch {
      // It does not exist yet, or the system has no watch left.
    }
  }

  private forget(folder: string): void {
    this.watchers.get(folder)?.close();
    this.watchers.delete(folder);
  }
}
