// The process's file descriptors. With none left, Node closes each new connection and reports nothing.
import { closeSync, openSync, readFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { devNull } from 'node:os';
import { codeOf } from './errors.js';
import { atMostEvery } from './throttle.js';

/**
 * What connections must leave for journals, checkpoints and the control socket: this many, or a quarter.
 * @limit Listeners | File descriptors that connections leave free on Linux | {count}, or a quarter if that is fewer |
 *   New connections are refused. Raise `ulimit -n` or systemd's `LimitNOFILE`.
 */
const RESERVE = 128;
const CHECK_EVERY_MS = 1000;

/** An operator may raise the limit of a running process. */
const mayReadLimit = atMostEvery(CHECK_EVERY_MS);
let limit = Infinity;

/** Infinite where the system does not tell. */
function descriptorLimit(): number {
  try {
    if (mayReadLimit())
      limit = Number(/^Max open files +(\d+)/m.exec(readFileSync('/proc/self/limits', 'utf8'))?.[1] ?? Infinity);
  } catch {
    // Reading it takes a descriptor too, so the last one stands.
  }
  return limit;
}

function remedy(): string {
  const allowed = descriptorLimit();
  return `raise the limit${allowed < Infinity ? ` of ${allowed}` : ''} with ulimit -n, or LimitNOFILE under systemd`;
}

/** Why a new connection cannot stay, if it is in the reserve. The system gives out the lowest free number. */
export function descriptorShortage(socket: Socket): string | undefined {
  const { fd = 0 } = (socket as { _handle?: { fd?: number } })._handle ?? {};
  const allowed = descriptorLimit();
  if (fd < allowed - Math.min(RESERVE, allowed / 4)) return undefined;
  return `too many open files, and the last file descriptors are kept for storage; ${remedy()}`;
}

/** Logs when something else, such as a bundle that leaks, has taken the last descriptor, and when that is over. */
export function watchDescriptors(log: { info(message: string): void; error(message: string): void }): void {
  let wasOut = false;
  descriptorLimit();
  setInterval(() => {
    const isOut = isOutOfDescriptors();
    if (isOut && !wasOut)
      log.error(`out of file descriptors (too many open files), so every new connection is refused; ${remedy()}`);
    if (wasOut && !isOut) log.info('file descriptors are free again');
    wasOut = isOut;
  }, CHECK_EVERY_MS).unref();
}

function isOutOfDescriptors(): boolean {
  try {
    closeSync(openSync(devNull, 'r'));
    return false;
  } catch (error) {
    return codeOf(error) === 'EMFILE' || codeOf(error) === 'ENFILE';
  }
}
