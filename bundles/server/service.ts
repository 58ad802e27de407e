// The service `events`, which the shell, the REST service and the console share: `ctx.use<Events>('events')`.
import type { ValueMap } from 'keelson';

/**
 * Milliseconds since 1970, or text as people type it: `2027-01-02T10:30:00Z`, `2027-01-02` (UTC unless it names a
 * zone), `now`, or a time ago such as `10m`.
 */
export type Moment = number | string;

/**
 * Every condition must hold. The time of an event is its `logTimestamp`, else the agent's, else the server's, which
 * also stands in for one that lay in the future.
 */
export interface EventFilter {
  /** Found anywhere in the message or in another value, whatever its case. It is never query syntax. */
  text?: string | undefined;
  /** Whole values, whatever their case, by field: `severity`, `correlationId`, `logSource.host.name`. */
  fields?: Readonly<Record<string, string>> | undefined;
  /** A condition such as `status >= 500 or ms > 2000`, or several that must all hold. See docs/conditions.md. */
  where?: string | readonly string[] | undefined;
  audit?: boolean | undefined;
  /** Included. */
  since?: Moment | undefined;
  /** Not included. */
  until?: Moment | undefined;
}

export interface EventQuery extends EventFilter {
  /** From 1 to 10,000. Default 50. A page of very large events may be shorter, and then has a `next`. */
  limit?: number | undefined;
  /** The `next` of the page before. */
  cursor?: string | undefined;
}

export interface EventPage {
  /** Newest first. They may hold a bigint, so write them with `toJson`. */
  events: ValueMap[];
  /** There if more events match. */
  next?: string | undefined;
}

export interface HistogramQuery extends EventFilter {
  /** The most bars that are wanted, from 1 to 1,000. Default 60. */
  bars?: number | undefined;
}

/** Without `since` it begins at the oldest event, and without `until` it ends with the newest. */
export interface EventHistogram {
  /** Where the first bar starts, in milliseconds since 1970. */
  start: number;
  /** The width of each bar in milliseconds: a round time such as 5 minutes. */
  step: number;
  counts: number[];
}

/** What a call rejects with when the query is at fault. Any other error means that the store cannot answer now. */
export interface BadQuery extends Error {
  name: 'BadQuery';
}

/** Every call sees all events that were acknowledged before it. */
export interface Events {
  get(eventUUID: string, signal?: AbortSignal): Promise<ValueMap | undefined>;
  search(query: EventQuery, signal?: AbortSignal): Promise<EventPage>;
  histogram(query: HistogramQuery, signal?: AbortSignal): Promise<EventHistogram>;
}
