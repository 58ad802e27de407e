import { lstat, stat } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { watch, type FSWatcher } from 'chokidar';
import { ageOf, isIgnoredName, scanFolder, type Accept, type Snapshot } from './folder-scan.js';
import { Writers } from './writers.js';

/** How long an entry must stay the same before it counts. */
const SETTLE_MS = 60;
/** How long it must stay away: some editors rename the original before they write the new file. */
const VANISH_MS = 180;
/** Mounted file systems lose notifications. */
const POLL_MS = 2000;
/** One save raises several notifications. */
const GATHER_MS = 10;
/** How often to look whether a writer has finished, since closing a file raises no notification. */
const WRITER_POLL_MS = 200;
/** How long a writer may be silent before that is worth a word. */
const WRITER_NEWS_MS = 2000;
/** How long `rescan` waits for an entry that keeps changing. */
const PATIENCE_MS = 600;

export interface FolderWatcherOptions {
  accept: Accept;
  /** Entries that do not count, whatever `accept` says. Default: dot files, and what editors leave. */
  isIgnored?: (name: string) => boolean;
  onChange(snapshot: ReadonlyMap<string, string>): void;
  /** A failure to look. The last snapshot stands, and watching goes on. */
  onError(error: Error): void;
  /** With this, a file does not count while another process has it open for writing. It is told if that lasts. */
  onSlowWriter?(name: string, pid: number): void;
}

interface Unsettled {
  fingerprint: string | undefined;
  since: number;
  writer?: 'unreported' | 'reported';
}

/** Reports a folder's entries whenever they have changed and come to rest. Notifications only say when to look. */
export class FolderWatcher {
  private readonly folder: string;
  private settled: Snapshot = new Map();
  /** Entries that differ from the snapshot, and since when they have looked as they do now. */
  private readonly unsettled = new Map<string, Unsettled>();
  private state: 'starting' | 'running' | 'closed' = 'starting';
  private scans: Promise<void> = Promise.resolve();
  private next: { timer: NodeJS.Timeout; due: number } | undefined;
  private notifier: { watchers: FSWatcher[]; folderIdentity: string } | undefined;
  private lastFailure: string | undefined;

  constructor(
    folder: string,
    private readonly options: FolderWatcherOptions,
  ) {
    this.folder = resolve(folder);
  }

  /** Gives the first snapshot, for which `onChange` is not called. An entry still being written follows later. */
  async start(): Promise<Snapshot> {
    await this.settle(SETTLE_MS);
    if (this.state === 'starting') this.state = 'running';
    return this.settled;
  }

  /** Gives a snapshot that includes what was written before the call. `onChange` has been told of it. */
  async rescan(): Promise<Snapshot> {
    await this.settle(PATIENCE_MS);
    return this.settled;
  }

  async close(): Promise<void> {
    this.state = 'closed';
    clearTimeout(this.next?.timer);
    await this.scans;
    await this.closeNotifier();
  }

  private async settle(patience: number): Promise<void> {
    await this.scan();
    const deadline = performance.now() + patience;
    while (this.unsettled.size > 0 && this.state !== 'closed' && performance.now() < deadline) {
      await sleep(SETTLE_MS + 2);
      await this.scan();
    }
  }

  /** Scans run one at a time. */
  private scan(): Promise<void> {
    this.scans = this.scans.then(async () => {
      if (this.state === 'closed') return;
      try {
        await this.keepNotifier();
        const began = performance.now();
        const seen = await scanFolder(this.folder, this.options.accept, this.options.isIgnored);
        await this.compare(seen, began);
        this.lastFailure = undefined;
      } catch (error) {
        this.unsettled.clear();
        this.fail(error as Error);
      }
      const pauses = [...this.unsettled.values()].map(({ writer }) => (writer ? WRITER_POLL_MS : SETTLE_MS + 2));
      this.scanWithin(Math.min(POLL_MS, ...new Set(pauses)));
    });
    return this.scans;
  }

  private async compare(seen: Snapshot, began: number): Promise<void> {
    const next = new Map(this.settled);
    const now = performance.now();
    // A new name waits with a vanished one, so that a renamed file is never there twice.
    const mayBeRename = [...next.keys()].some((name) => !seen.has(name));
    const writers = new Writers();
    let changed = false;
    for (const name of new Set([...seen.keys(), ...next.keys(), ...this.unsettled.keys()])) {
      const fingerprint = seen.get(name);
      const earlier = this.unsettled.get(name);
      const wait = !seen.has(name) || (mayBeRename && !next.has(name)) ? VANISH_MS : SETTLE_MS;
      if (fingerprint === next.get(name)) {
        this.unsettled.delete(name);
        continue;
      }
      // What was there long before the start need not be watched for a while.
      const since = now - (this.state === 'starting' ? ageOf(fingerprint) : 0);
      const entry = earlier && earlier.fingerprint === fingerprint ? earlier : { fingerprint, since };
      this.unsettled.set(name, entry);
      if (began - entry.since < wait || (await this.isBeingWritten(name, entry, writers))) continue;
      if (fingerprint === undefined) next.delete(name);
      else next.set(name, fingerprint);
      this.unsettled.delete(name);
      changed = true;
    }
    if (!changed) return;
    this.settled = new Map([...next].sort(([a], [b]) => (a < b ? -1 : 1)));
    if (this.state === 'running') this.options.onChange(this.settled);
  }

  private async isBeingWritten(name: string, entry: Unsettled, writers: Writers): Promise<boolean> {
    const pid = this.options.onSlowWriter && (await writers.of(join(this.folder, name)));
    if (pid === undefined) return false;
    entry.writer ??= 'unreported';
    if (entry.writer === 'reported' || performance.now() - entry.since < WRITER_NEWS_MS) return true;
    entry.writer = 'reported';
    this.options.onSlowWriter?.(name, pid);
    return true;
  }

  private scanWithin(delay: number): void {
    const due = performance.now() + delay;
    if (this.state === 'closed' || (this.next && this.next.due <= due)) return;
    clearTimeout(this.next?.timer);
    const timer = setTimeout(() => {
      this.next = undefined;
      void this.scan();
    }, delay).unref();
    this.next = { timer, due };
  }

  /** Notifications follow an inode, so a folder that appears or is replaced needs a new subscription. */
  private async keepNotifier(): Promise<void> {
    const folderIdentity = await stat(this.folder).then(
      ({ dev, ino, birthtimeMs }) => `${dev}:${ino}:${birthtimeMs}`,
      () => 'missing',
    );
    if (folderIdentity === this.notifier?.folderIdentity) return;
    await this.closeNotifier();
    // While an entry is unsettled the next scan is near, and hastening it for each write would only burn time.
    const look = () => this.scanWithin(this.unsettled.size > 0 ? SETTLE_MS : GATHER_MS);
    const isLink = (await lstat(this.folder).catch(() => undefined))?.isSymbolicLink();
    const watchers = [
      watch(this.folder, { ignoreInitial: true, atomic: false, ignored: (path) => this.ignores(path) }),
    ];
    // Only the parent hears that a symlink has been pointed elsewhere.
    if (isLink) {
      const parent = dirname(this.folder);
      watchers.push(watch(parent, { ignoreInitial: true, depth: 0, ignored: (path) => resolve(path) !== parent }));
    }
    for (const watcher of watchers) {
      watcher
        .on('all', look)
        .on('ready', look)
        // Kubernetes updates a mounted folder by pointing its `..data` link elsewhere.
        .on('raw', (_, path) => ['..data', basename(this.folder)].includes(basename(path ?? '')) && look())
        .on('error', (error) => this.fail(error as Error));
    }
    this.notifier = { watchers, folderIdentity };
  }

  private async closeNotifier(): Promise<void> {
    await Promise.all(this.notifier?.watchers.map((watcher) => watcher.close()) ?? []);
  }

  private ignores(path: string): boolean {
    const [entry, ...below] = relative(this.folder, path).split(sep);
    if (entry === '' || entry === '..') return false;
    const { isIgnored = isIgnoredName } = this.options;
    if (isIgnored(entry) || below.some(isIgnoredName) || below.slice(0, -1).includes('node_modules')) return true;
    return !this.options.accept(entry, true) && (below.length > 0 || !this.options.accept(entry, false));
  }

  private fail(error: Error): void {
    if (this.state === 'closed' || error.message === this.lastFailure) return;
    this.lastFailure = error.message;
    this.options.onError(error);
  }
}

/** Calls `onChange` when a file has settled after being written, replaced, made or removed. */
export async function watchFile(
  path: string,
  onChange: () => void,
  onError: (error: Error) => void,
): Promise<FolderWatcher> {
  const name = basename(path);
  const watcher = new FolderWatcher(dirname(path), {
    accept: (entry) => entry === name,
    isIgnored: () => false,
    onChange,
    onError,
    onSlowWriter: (_, pid) => onError(new Error(`the change waits until process ${pid} has finished writing the file`)),
  });
  await watcher.start();
  return watcher;
}
