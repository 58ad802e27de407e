import { setTimeout as delay, setImmediate as nextTurn } from 'node:timers/promises';

const POLL_MS = 15;
const QUIET_POLLS = 3;
/**
 * @limit Listeners | How long senders may go on writing to such an input as it stops | {time} | They are cut off with a
 *   warning.
 */
const DEADLINE_MS = 1500;
const AFTER_BACKLOG_MS = 500;

interface Waiting {
  cut?: AbortSignal;
  /** Whether more is to come although no bytes do. */
  isBusy?(this: void): boolean;
  /** Whether it is we who hold the senders up. That time does not count. */
  hasBacklog?(this: void): boolean;
}

/**
 * Waits until the sockets have nothing left to read, which no call can ask. False means that senders kept sending.
 * `received` counts bytes.
 */
export async function untilQuiet(received: () => number, { cut, isBusy, hasBacklog }: Waiting = {}): Promise<boolean> {
  let deadline = performance.now() + DEADLINE_MS;
  for (let quiet = 0, seen = received(); quiet < QUIET_POLLS; seen = received()) {
    await delay(POLL_MS);
    await nextTurn();
    quiet = received() === seen && !isBusy?.() ? quiet + 1 : 0;
    if (hasBacklog?.()) deadline = Math.max(deadline, performance.now() + AFTER_BACKLOG_MS);
    if (quiet === 0 && (performance.now() > deadline || cut?.aborted)) return false;
  }
  return true;
}
