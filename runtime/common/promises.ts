import { setTimeout as delay } from 'node:timers/promises';

/** What one turn of the event loop counts for at most. */
const FAIR_TURN_MS = 20;

/**
 * Runs `job` one call at a time. The calls that come while it runs share the next run, so each caller's promise stands
 * for a run that began after its call.
 */
export function gathering(job: () => Promise<void>): () => Promise<void> {
  let last: Promise<void> = Promise.resolve();
  let next: Promise<void> | undefined;
  const run = () => {
    next = undefined;
    return job();
  };
  return () => (next ??= last = last.then(run, run));
}

/** Returns a function that runs each job once those before it have settled. */
export function oneAtATime(): <Result>(job: () => Result | Promise<Result>) => Promise<Result> {
  let last: Promise<unknown> = Promise.resolve();
  return (job) => {
    const turn = last.then(job);
    last = turn.catch(() => {});
    return turn;
  };
}

/** Whether `work` settles, either way, within the time. It leaves no timer behind. */
export function settlesWithin(work: Promise<unknown>, milliseconds: number): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, milliseconds, false);
    const settled = () => {
      clearTimeout(timer);
      resolve(true);
    };
    work.then(settled, settled);
  });
}

/** The same, but time in which other work hogs the thread does not count: `work` could not get on in it. */
export async function settlesGiven(work: Promise<unknown>, milliseconds: number): Promise<boolean> {
  for (let left = milliseconds; left > 0; left -= FAIR_TURN_MS)
    if (await settlesWithin(work, FAIR_TURN_MS)) return true;
  return false;
}

/** Resolves when the signal is aborted, or at once if it already is. */
export function whenAborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) resolve();
    else signal.addEventListener('abort', () => resolve(), { once: true });
  });
}

/** A promise with its two ends, as `Promise.withResolvers` gives from Node 22 on. */
export class Deferred<T = void> {
  resolve!: (value: T | PromiseLike<T>) => void;
  reject!: (error: unknown) => void;
  readonly promise = new Promise<T>((resolve, reject) => {
    this.resolve = resolve;
    this.reject = reject;
  });
}

/** Resolves when all have. */
export function all(promises: Promise<void>[]): Promise<void> {
  return promises.length === 1 ? promises[0] : Promise.all(promises).then(() => {});
}

/** Resolves with false if the signal ends the wait. */
export function pause(milliseconds: number, signal?: AbortSignal): Promise<boolean> {
  return delay(milliseconds, true, { signal }).catch(() => false);
}

/** A pause that can be cut short, for one waiter at a time. A ring while nobody waits ends the next pause. */
export class Alarm {
  private hasRung = false;
  private wake: (() => void) | undefined;

  ring(): void {
    this.hasRung = true;
    this.wake?.();
  }

  /** Also ends when `signal` is aborted. `milliseconds` may be `Infinity`. */
  async wait(milliseconds: number, signal?: AbortSignal): Promise<void> {
    if (!this.hasRung && !signal?.aborted) {
      const woken = new Promise<void>((resolve) => (this.wake = () => resolve()));
      signal?.addEventListener('abort', this.wake!);
      await (milliseconds < Infinity ? settlesWithin(woken, milliseconds) : woken);
      signal?.removeEventListener('abort', this.wake!);
    }
    this.hasRung = false;
  }
}
