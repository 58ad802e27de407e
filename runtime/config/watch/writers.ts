import { constants, lstatSync, readdirSync, readlinkSync } from 'node:fs';
import { realpath, stat } from 'node:fs/promises';
import { setImmediate as nextTurn } from 'node:timers/promises';

const LONGEST_TURN_MS = 5;

/**
 * Which files other processes are still writing, however long they have been silent. Only Linux tells, and only of the
 * processes that this user may look at. It looks once, when it is first asked.
 */
export class Writers {
  private descriptors: Promise<Map<string, [pid: number, link: string][]>> | undefined;

  /** As `holding`, but for a file that is saved by a rename, which its writer may close only afterwards. */
  async of(path: string): Promise<number | undefined> {
    const stats = await stat(path, { bigint: true }).catch(() => undefined);
    // A file that was renamed into place since its last write is complete.
    if (!stats?.isFile() || stats.ctimeNs > stats.mtimeNs) return undefined;
    return this.holding(path);
  }

  /** The ID of a process that has the file open for writing. */
  async holding(path: string): Promise<number | undefined> {
    const target = await realpath(path).catch(() => path);
    const holders = (await (this.descriptors ??= descriptorsByFile())).get(target);
    return holders?.find(([, link]) => orElse(false, () => (lstatSync(link).mode & constants.S_IWUSR) !== 0))?.[0];
  }
}

async function descriptorsByFile(): Promise<Map<string, [pid: number, link: string][]>> {
  const descriptors = new Map<string, [number, string][]>();
  let turnBegan = performance.now();
  // These calls never wait for a disk, and would take ten times as long through the thread pool.
  for (const pid of orElse([], () => readdirSync('/proc')).map(Number)) {
    if (Number.isNaN(pid) || pid === process.pid) continue;
    for (const descriptor of orElse([], () => readdirSync(`/proc/${pid}/fd`))) {
      const link = `/proc/${pid}/fd/${descriptor}`;
      const file = orElse('', () => readlinkSync(link));
      if (file.startsWith('/') && !descriptors.get(file)?.push([pid, link])) descriptors.set(file, [[pid, link]]);
      if (performance.now() - turnBegan < LONGEST_TURN_MS) continue;
      await nextTurn();
      turnBegan = performance.now();
    }
  }
  return descriptors;
}

/** Processes and their descriptors come and go. */
function orElse<Result>(fallback: Result, look: () => Result): Result {
  try {
    return look();
  } catch {
    return fallback;
  }
}
