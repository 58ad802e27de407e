import { constants, lstatSync, readdirSync, readlinkSync } from 'node:fs';
import { realpath, stat } from 'node:fs/promises';
import { setImmediate as nextTurn } from 'node:timers/promises';

const LONGEST_TURN_MS = 5;

/**
 * The ID of another process that is still writing the file, however long it has been silent. Only Linux tells, and only
 * of the processes that this user may look at.
 */
export async function writerOf(path: string): Promise<number | undefined> {
  const stats = await stat(path, { bigint: true }).catch(() => undefined);
  // A file that was renamed into place since its last write is complete.
  if (!stats?.isFile() || stats.ctimeNs > stats.mtimeNs) return undefined;
  const target = await realpath(path).catch(() => path);
  let turnBegan = performance.now();
  // These calls never wait for a disk, and would take ten times as long through the thread pool.
  for (const pid of orElse([], () => readdirSync('/proc')).map(Number)) {
    if (Number.isNaN(pid) || pid === process.pid) continue;
    for (const descriptor of orElse([], () => readdirSync(`/proc/${pid}/fd`))) {
      const link = `/proc/${pid}/fd/${descriptor}`;
      if (orElse(false, () => readlinkSync(link) === target && (lstatSync(link).mode & constants.S_IWUSR) !== 0))
        return pid;
      if (performance.now() - turnBegan < LONGEST_TURN_MS) continue;
      await nextTurn();
      turnBegan = performance.now();
    }
  }
  return undefined;
}

/** Processes and their descriptors come and go. */
function orElse<Result>(fallback: Result, look: () => Result): Result {
  try {
    return look();
  } catch {
    return fallback;
  }
}
