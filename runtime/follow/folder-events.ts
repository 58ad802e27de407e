import { watch, type FSWatcher } from 'node:fs';
import { join } from 'node:path';

const MAX_WATCHED_FOLDERS = 1024;

/**
 * Hears of changes with one watch a folder, however many files it has. The events only make things quick: a folder that
 * cannot be watched, or that sends none, is still scanned.
 */
export class FolderEvents {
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
