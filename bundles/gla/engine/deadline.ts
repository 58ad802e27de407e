import { messageOf } from 'keelson';
import { forEachWithinSync } from 'keelson/tasks';

/**
 * @limit Log adapter | The work of a pattern or class on a record | {time}, or {time SHORT_LIMIT_MS} after
 *   {count PATIENCE} overruns in a batch | The record is flagged.
 */
const LIMIT_MS = 500;
/** Once this many steps have overrun, the pattern is at fault, and the rest of a batch must not take hours. */
const PATIENCE = 3;
const SHORT_LIMIT_MS = 20;

/**
 * Calls `step` for each index in turn, and `fail` for one that throws or takes too long. A step may be cut short at any
 * point and begun again.
 */
export function eachWithinDeadline(
  count: number,
  step: (index: number) => void,
  fail: (index: number, reason: string) => void,
): void {
  let overruns = 0;
  const limit = {
    milliseconds: LIMIT_MS,
    onOverrun(index: number) {
      fail(index, `it took longer than ${limit.milliseconds} ms`);
      if (++overruns === PATIENCE) limit.milliseconds = SHORT_LIMIT_MS;
    },
  };
  const work = (index: number) => {
    try {
      step(index);
    } catch (error) {
      fail(index, messageOf(error));
    }
  };
  forEachWithinSync(count, work, limit);
}
