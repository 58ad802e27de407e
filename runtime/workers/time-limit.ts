import { setImmediate as nextTurn, setTimeout as delay } from 'node:timers/promises';
import { Script, createContext, type Context } from 'node:vm';

let runner: { script: Script; context: Context } | undefined;

/** How long the work on one item may take, and what happens to an item that takes longer. */
export interface TimeLimit {
  /** The most time that one item may take. It shrinks with each overrun of a call, down to a tenth. */
  milliseconds: number;
  /** Called for an item that was broken off. */
  onOverrun(index: number): void;
  /** Once it is aborted, the next overrun throws its reason. */
  signal?: AbortSignal;
}

/**
 * Calls `work` for each index below `count`, and breaks off a call that takes too long, such as a regular expression
 * that backtracks without end. A call may be interrupted anywhere and then repeated, so it must do no harm twice.
 */
export async function forEachWithin(count: number, work: (index: number) => void, limit: TimeLimit): Promise<void> {
  for (const wasted of attempts(count, work, limit)) {
    // However many bad items there are, other work gets its share of the thread.
    await (wasted > 0 ? delay(wasted) : nextTurn());
    limit.signal?.throwIfAborted();
  }
}

/** The same without a pause, for a thread that has nothing else to do or a caller that cannot wait. */
export function forEachWithinSync(count: number, work: (index: number) => void, limit: TimeLimit): void {
  const attempt = attempts(count, work, limit);
  while (!attempt.next().done) limit.signal?.throwIfAborted();
}

/** Yields whenever the time is up: the milliseconds that an item has wasted if it is given up, and otherwise 0. */
function* attempts(count: number, work: (index: number) => void, limit: TimeLimit): Generator<number> {
  const { script, context } = (runner ??= { script: new Script('run()'), context: createContext() });
  let index = 0;
  let allowed = limit.milliseconds;
  const run = () => {
    for (; index < count; index++) work(index);
  };
  // One timer covers all items. An item is blamed only for time that it had to itself.
  for (let spent = 0; index < count;) {
    const [first, usage] = [index, process.cpuUsage()];
    try {
      context.run = run;
      script.runInContext(context, { timeout: allowed });
      return;
    } catch (error) {
      // It comes from the script's own realm, so it is no instance of our Error.
      if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
    } finally {
      context.run = undefined;
    }
    // On a busy machine the time may have passed without this thread running, so one overrun proves nothing.
    const used = Math.min(process.cpuUsage(usage).user / 1000, allowed);
    spent = index === first ? spent + used : 0;
    if (spent > allowed) {
      limit.onOverrun(index++);
      allowed = Math.ceil(Math.max(allowed * 0.75, limit.milliseconds / 10));
      yield spent;
      spent = 0;
    } else yield 0;
  }
}
