// A pattern gets a few milliseconds on the container's thread. A text that needs more is matched in another thread.
import { WorkerPool } from '../../workers/pool.js';
import { forEachWithin } from '../../workers/time-limit.js';

const OWN_THREAD_MS = 10;
const IDLE_MS = 10_000;

export interface MatchTask {
  pattern: RegExp;
  /** How a `RecordPattern` is to read it. Without this, it is only tested. */
  multiline?: boolean;
  milliseconds: number;
  texts: string[];
}

/** What `RecordPattern.locate` gives. */
export interface Located {
  places: Int32Array;
  beyond: string;
}

/** Undefined if the time was up. */
export type SlowMatch = Located | boolean | undefined;

/** Runs a user's pattern under its deadline, and hands the slow texts to a worker thread. */
export class SlowMatches {
  private readonly pool = new WorkerPool<MatchTask, SlowMatch[]>(new URL('match-worker.js', import.meta.url), {
    idleMs: IDLE_MS,
  });

  constructor(
    private readonly rules: Omit<MatchTask, 'texts'>,
    private readonly signal: AbortSignal,
  ) {}

  /** Calls `match` for each index, and returns the results for those at which that had to be broken off. */
  async after(
    count: number,
    match: (index: number) => void,
    textOf: (index: number) => string,
  ): Promise<Map<number, SlowMatch>> {
    const { rules, signal } = this;
    const slow: number[] = [];
    await forEachWithin(count, match, { milliseconds: OWN_THREAD_MS, signal, onOverrun: (index) => slow.push(index) });
    if (slow.length === 0) return new Map();
    const results = await this.pool.run({ ...rules, texts: slow.map(textOf) }, signal);
    return new Map(slow.map((index, at) => [index, results[at]]));
  }
}
