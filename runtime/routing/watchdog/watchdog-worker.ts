// The watchdog's thread. While the main thread misses its heartbeat, this has it look at what it is running.
import { Session } from 'node:inspector';
import { workerData } from 'node:worker_threads';
import { ANSWER, CLOCK, HEARTBEAT, HOOK, INTERRUPT, TICK_MS } from './signals.js';

const LATE_TICKS = 4;

const signals = workerData as Int32Array;
let session: Session | undefined;
let unanswered = 0;

function ask(method: string, parameters?: object): void {
  if (!session) (session = new Session()).connectToMainThread();
  unanswered++;
  session.post(method, parameters, () => {
    if (--unanswered > 0) return;
    session?.disconnect();
    session = undefined;
  });
}

setInterval(() => {
  if (Atomics.load(signals, ANSWER) === INTERRUPT) {
    ask('Runtime.terminateExecution');
    Atomics.store(signals, ANSWER, 0);
    Atomics.notify(signals, ANSWER);
  }
  const isLate = Atomics.add(signals, CLOCK, 1) - Atomics.load(signals, HEARTBEAT) >= LATE_TICKS;
  if (isLate && unanswered === 0) ask('Runtime.evaluate', { expression: `globalThis[Symbol.for('${HOOK}')]()` });
}, TICK_MS);
