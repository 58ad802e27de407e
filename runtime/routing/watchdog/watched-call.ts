import { Deferred } from '../../common/promises.js';
import { overrunError } from '../record-route.js';
import { Turn, scopes } from '../scope.js';
import { isolated, startWatchdog } from './watchdog.js';

/** Calls a user's batch handler, and fails the call if it keeps the thread to itself until the deadline. */
export function callWatched<Result>(handle: () => Result | Promise<Result>, deadlineMs: number): Promise<Result> {
  const result = new Deferred<Result>();
  let isOver = false;
  const end =
    <Outcome>(settle: (outcome: Outcome) => void) =>
    (outcome: Outcome) => {
      isOver = true;
      setImmediate(settle, outcome);
    };
  const turn = new BatchTurn((blockedMs) =>
    isOver || blockedMs < deadlineMs ? undefined : () => end(result.reject)(overrunError(deadlineMs)),
  );
  startWatchdog();
  isolated(() => void scopes.run(turn, async () => handle()).then(end(result.resolve), end(result.reject)));
  return result.promise;
}

class BatchTurn extends Turn {
  constructor(private readonly judge: (blockedMs: number) => (() => void) | undefined) {
    super(scopes.getStore()!);
  }

  onBlocked(milliseconds: number): (() => void) | undefined {
    return this.judge(milliseconds);
  }
}
