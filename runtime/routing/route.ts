import type { Batch } from '../records/batch.js';
import type { Changes } from './changes.js';
import type { Itinerary, Position } from './itinerary.js';
import type { Owner } from './scope.js';

/** A record that a route could not take. It becomes a dead letter. */
export interface Failure {
  row: number;
  error: unknown;
}

export interface Outcome {
  /** What goes on to the next route. */
  batch: Batch;
  /** Rows of the batch that entered, in ascending order. */
  failures?: readonly Failure[];
}

/**
 * What a source does with records that it has not acknowledged at a stop: sends them again, or does that with their
 * origins, so that a destination which has them already can tell.
 */
export type Resends = 'anew' | 'with origin';

/** What outlives one try at a batch, for the next try or the route's next version. */
export interface Progress {
  /** The results of the rows that need not be run again. */
  saved?: { has(row: number): boolean } | undefined;
  /** What the route has changed in its state. */
  changes?: Changes | undefined;
  readonly position?: Position;
  /** How many rows are done, if the route can tell. */
  done?: number;
  readonly resends?: Resends | undefined;
}

/** Splits a batch and names the itinerary of each part. It may be asked again, so it has no side effects. */
export type Plan = (batch: Batch) => Iterable<readonly [Batch, Itinerary]>;

/** One version of the code behind a route ID. */
export interface Route {
  readonly id: string;
  readonly owner: Owner;
  /** The routes that it is known to send to. */
  readonly sendsTo: readonly string[];
  /** How much it works on at once, in `unit`s. One batch is always let in. */
  readonly window: number;
  readonly unit: 'batches' | 'records';
  /**
   * It only hands batches on, at once and in call order, and then waits for others. So its next version need not wait
   * for it, and its batches are never taken away from it.
   */
  readonly relay: boolean;
  readonly plan?: Plan;
  /** It reads fields one record at a time or not at all, so they need not be decoded beforehand. */
  readonly takesLazy?: boolean;
  /** Throwing `Retry` asks for another try. Any other throw makes dead letters of the whole batch. */
  handle(batch: Batch, progress: Progress): Outcome | Promise<Outcome>;
}

/** A route that lets every batch pass, after showing it to `note`. It stands in for one that does not run. */
export function standIn(id: string, label: string, note: (batch: Batch) => void): Route {
  const handle = (batch: Batch) => {
    note(batch);
    return { batch };
  };
  return { id, owner: { label, crash() {} }, sendsTo: [], window: 1, unit: 'batches', relay: false, handle };
}

/** A route ID with a colon is a step inside a component, which listings leave out unless asked. */
export function isInternal(id: string): boolean {
  return id.includes(':');
}
