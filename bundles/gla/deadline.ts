import { Script, createContext } from 'node:vm';
import { messageOf } from 'keelson';

const DEADLINE_MS = 1000;
const LEEWAY_MS = 100;

// A script's timeout is the one way to stop a running regular expression without ending the thread.
const script = new Script('work()');
const sandbox = createContext({ work() {} });

/**
 * Calls `step` for each index in turn, and `fail` for one that throws or passes the deadline. A step may be cut short
 * at any point and begun again.
 */
export function eachWithinDeadline(
  count: number,
  step: (index: number) => void,
  fail: (index: number, reason: string) => void,
): void {
  let next = 0;
  let began = 0;
  sandbox.work = () => {
    for (began = performance.now(); next < count; began = performance.now(), next++) step(next);
  };
  while (next < count) {
    try {
      script.runInContext(sandbox, { timeout: DEADLINE_MS + LEEWAY_MS, displayErrors: false });
    } catch (error) {
      if (next === count) break;
      const timedOut = (error as NodeJS.ErrnoException | undefined)?.code === 'ERR_SCRIPT_EXECUTION_TIMEOUT';
      if (!timedOut) fail(next++, messageOf(error));
      else if (performance.now() - began >= DEADLINE_MS) fail(next++, `it took longer than ${DEADLINE_MS} ms`);
    }
  }
}
