// Interrupts a route's code that never returns, such as an endless loop or a pattern that backtracks for ever.
//
// A thread watches the main one and, through the inspector, has V8 terminate what it is running. That unwinds the whole
// stack without any `catch` or `finally`, and discards the microtasks that are queued. So a user's code only ever runs
// through `isolated`, and meets the container again through `setImmediate`: nothing of ours is there to be lost.
import { Worker } from 'node:worker_threads';
import { scopes, type Turn } from '../scope.js';
import { ANSWER, CLOCK, HEARTBEAT, HOOK, INTERRUPT, TICK_MS } from './signals.js';

const HEARTBEAT_MS = 2 * TICK_MS;
const HANDSHAKE_MS = 2000;

const signals = new Int32Array(new SharedArrayBuffer(3 * Int32Array.BYTES_PER_ELEMENT));
const listeners = new Set<(elapsedMs: number) => void>();
let heartbeat: NodeJS.Timeout | undefined;
/** The call that the last samples have found the thread in, with no heartbeat between them. */
let suspect: { turn: Turn; row: number; since: number } | undefined;

/** Counts tenths of a second once a route is watched. Unlike the time, it is cheap enough to read for each record. */
export function coarseClock(): number {
  return signals[CLOCK];
}

/** Runs `work` soon, as a microtask with no other beside it. */
export function isolated(work: () => void): void {
  setImmediate(() => queueMicrotask(work));
}

/** Calls `listener` a few times a second until `unwatch`. Time in which the thread was blocked is left out. */
export function watch(listener: (elapsedMs: number) => void): void {
  listeners.add(listener);
  startWatchdog().ref();
}

export function unwatch(listener: (elapsedMs: number) => void): void {
  listeners.delete(listener);
  if (listeners.size === 0) heartbeat?.unref();
}

/** It runs from the first batch that a user's route gets. */
export function startWatchdog(): NodeJS.Timeout {
  return (heartbeat ??= scopes.exit(start).unref());
}

function start(): NodeJS.Timeout {
  Object.defineProperty(globalThis, Symbol.for(HOOK), { value: sample, configurable: true });
  const options = { workerData: signals, execArgv: [], resourceLimits: { maxYoungGenerationSizeMb: 1 } };
  // Without the thread, as when no file can be opened, routes run unwatched.
  new Worker(new URL('watchdog-worker.js', import.meta.url), options).on('error', () => {}).unref();
  return setInterval(() => {
    signals[HEARTBEAT] = signals[CLOCK];
    suspect = undefined;
    for (const listener of listeners) listener(HEARTBEAT_MS);
  }, HEARTBEAT_MS);
}

/** Called by the inspector, on top of whatever keeps the main thread from its heartbeat. */
function sample(): void {
  const turn = scopes.getStore()?.turn;
  if (!turn) return void (suspect = undefined);
  if (suspect?.turn !== turn || suspect.row !== turn.row) suspect = { turn, row: turn.row, since: performance.now() };
  const recover = turn.onBlocked(performance.now() - suspect.since + 2 * HEARTBEAT_MS);
  if (!recover) return;
  suspect = undefined;
  setImmediate(recover);
  // The code must not get any further, or it might return and leave the termination to strike ours.
  Atomics.store(signals, ANSWER, INTERRUPT);
  Atomics.wait(signals, ANSWER, INTERRUPT, HANDSHAKE_MS);
  leaveAsyncContext();
}

/** Node aborts if a callback ends and its entry stays on the stack of async contexts. An uncaught error clears that. */
function leaveAsyncContext(): void {
  process.setUncaughtExceptionCaptureCallback(() => {});
  (process as unknown as { _fatalException(error: Error): void })._fatalException(new Error('interrupted'));
  process.setUncaughtExceptionCaptureCallback(null);
}
