import { basename, dirname } from 'node:path';
import { FolderWatcher } from '../../config/watch/folder-watcher.js';

/** Calls `onChange` when a file has settled after being written, replaced, made or removed. */
export async function watchFile(
  path: string,
  onChange: () => void,
  onError: (error: Error) => void,
): Promise<FolderWatcher> {
  const name = basename(path);
  const watcher = new FolderWatcher(dirname(path), {
    accept: (entry) => entry === name,
    onChange,
    onError,
    onSlowWriter: (_, pid) => onError(new Error(`the change waits until process ${pid} has finished writing the file`)),
  });
  await watcher.start();
  return watcher;
}
