import { AsyncLocalStorage } from 'node:async_hooks';
import type { Batch } from '../records/batch.js';
import type { Itinerary } from './itinerary.js';
import type { Progress } from './route.js';

/** Whose code it is: one running version of a component. */
export interface Owner {
  readonly label: string;
  /** Why it cannot work at the moment, such as a peer that is down. */
  readonly problem?: string | undefined;
  /** Aborted when this version is replaced or stopped. */
  readonly signal?: AbortSignal;
  /** Its code threw where no caller could catch it. */
  crash(error: unknown): void;
}

/** The turns, or the call, whose records a send holds. */
export type Handlers = readonly { sends: number }[];

/** A route at work on one batch. */
export interface Call {
  readonly routeId: string;
  readonly batch: Batch | undefined;
  readonly progress: Progress;
  /** How many batches it has sent outside any turn. */
  sends: number;
  /** Aborted when the batch is about to be taken away from this version. */
  readonly overdue: AbortSignal;
  /** Holds the batch's acknowledgement back until something that the route sent is safe. */
  track(sending: Promise<void>): void;
  /** Settles as `sent` does, or earlier if the container stores the batch in order to let this version go. */
  follow(batch: Batch, itinerary: Itinerary, sent: Promise<void>, handlers: Handlers): Promise<void>;
}

export interface Scope {
  readonly owner: Owner;
  /** Cleared when the call ends, since timers and sockets that it made keep the scope alive. */
  call?: Call | undefined;
  readonly turn?: Turn;
}

/** Follows code through timers and promises, to tell whose a stray error is, and from which route a send comes. */
export const scopes = new AsyncLocalStorage<Scope>();

/** One call of a user's handler, which is run again as a whole if one of its sends is taken back. */
export abstract class Turn implements Scope {
  /** The row that it is on. */
  row = 0;
  /** How many batches hold something that it sent, and how many of those are not safe yet. */
  sends = 0;
  unsafeSends = 0;

  constructor(private readonly outer: Scope) {}

  get owner(): Owner {
    return this.outer.owner;
  }

  get call(): Call | undefined {
    return this.outer.call;
  }

  get turn(): Turn {
    return this;
  }

  /** It has kept the thread to itself for so long. To have it interrupted, return what is to be done afterwards. */
  abstract onBlocked(milliseconds: number): (() => void) | undefined;
}

/** The batch that the running code was called for, if it runs in a route. */
export function batchAtWork(): Batch | undefined {
  return scopes.getStore()?.call?.batch;
}
