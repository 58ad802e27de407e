import { setTimeout as delay, setImmediate as nextTurn } from 'node:timers/promises';

const POLL_MS = 15;
const QUIET_POLLS = 3;
const DEADLINE_MS = 1500;
/** Bounds a stop's memory. It takes a sender that keeps sending, or the kernel buffers of hundreds of stalled ones. */
const MAX_FINISH_BYTES = 128 * 2 ** 20;

/**
 * Waits until the sockets have nothing left to read, which no call can ask. False means that senders kept sending.
 * `received` counts bytes.
 */
export async function untilQuiet(received: () => number, isBusy = () => false): Promise<boolean> {
  const deadline = performance.now() + DEADLINE_MS;
  const first = received();
  for (let quiet = 0, seen = first; quiet < QUIET_POLLS; seen = received()) {
    await delay(POLL_MS);
    await nextTurn();
    quiet = received() === seen && !isBusy() ? quiet + 1 : 0;
    if (quiet === 0 && (performance.now() > deadline || received() - first > MAX_FINISH_BYTES)) return false;
  }
  return true;
}
