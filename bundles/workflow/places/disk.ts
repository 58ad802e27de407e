import { copyFile, lstat, mkdir, readdir, rename, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import { syncFile, syncFolder, unlessMissing } from 'keelson/files';
import type { FileSystem } from './place.js';

export const disk: FileSystem = {
  isClosed: false,
  async list(folder) {
    const entries = await readdir(folder, { withFileTypes: true });
    return entries
      .filter((entry) => entry.isFile() || entry.isDirectory())
      .map((entry) => ({ name: entry.name, isFolder: entry.isDirectory() }));
  },
  async stat(path) {
    const stats = await unlessMissing(lstat(path));
    return stats && { size: stats.size, modified: stats.mtimeMs, inode: stats.ino, touched: stats.ctimeMs };
  },
  download: (path, localPath) => copyFile(path, localPath),
  async upload(localPath, path) {
    await copyFile(localPath, path);
    await syncFile(path);
    await syncFolder(dirname(path));
  },
  async rename(from, to) {
    await rename(from, to);
    await syncFolder(dirname(to));
  },
  remove: (path) => rm(path),
  async makeFolder(path) {
    await mkdir(path, { recursive: true });
  },
  close() {},
};
