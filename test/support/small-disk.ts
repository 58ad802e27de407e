import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, mkdirSync, rmSync } from 'node:fs';
import { afterTest } from './cleanup.ts';

/**
 * Puts a home's `data/` on a file system of that size, which only the commands run in that home see. Nothing, where
 * the system has no user namespaces.
 */
export async function onSmallDisk(home, megabytes) {
  const data = home.path('data');
  mkdirSync(data);
  const script = `mount -t tmpfs -o size=${megabytes}m,mode=700 tmpfs "$0" && echo mounted && exec cat`;
  const holder = spawn('unshare', ['--map-root-user', '--mount', 'sh', '-c', script, data]);
  const ended = once(holder, 'close').then(
    () => false,
    () => false,
  );
  if (!(await Promise.race([once(holder.stdout, 'data'), ended]))) return undefined;
  afterTest(() => holder.kill() && ended);
  home.launcher = ['nsenter', `--target=${holder.pid}`, '--user', '--mount', '--preserve-credentials'];

  const ballast = `/proc/${holder.pid}/root${data}/ballast`;
  return {
    /** Takes every free byte, as another program might. */
    fill() {
      try {
        for (const chunk = Buffer.alloc(2 ** 20); ;) appendFileSync(ballast, chunk);
      } catch (error) {
        if (error.code !== 'ENOSPC') throw error;
      }
    },
    free: () => rmSync(ballast),
  };
}
