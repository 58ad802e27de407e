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
  /** Found in the message or another value but the severity, category and agent, in any case. It is never query syntax. */
  text?: string | undefined;
  /** Whole values, whatever their case, by field: `severity`, `correlationId`, `logSource.host.name`. */
  fields?: Readonly<Record<string, string>> | undefined;
  /** A condition such as `status >= 500 or ms > 2000`, or several that must all hold. See docs/conditions.md. */
  where?: string | readonly string[] | undefined;
  /** `text`, and the words of `where`, are also found in the severity, category and agent. */
  inLabels?: boolean | undefined;
  audit?: boolean | undefined;
  /** Included. */
  since?: Moment | undefined;
  /** Not included. */
  until?: Moment | undefined;
  /** What a time ago counts from, in milliseconds since 1970. Give every page of a search the same. Default: the present. */
  now?: number | undefined;
  /** Leaves out what was stored after `Events.lastId` or a plan gave this. */
  lastId?: number | undefined;
}

/** Which events are wanted, and in what form. */
export interface EventSelection extends EventFilter {
  /** Default: newest first. */
  oldestFirst?: boolean | undefined;
  /**
   * An eventUUID. Gives that event and its nearest neighbours from the same agent, host, application and file, half of
   * `limit` on each side and on one page. The filter applies to the neighbours.
   */
  around?: string | undefined;
  /** Gives only these fields, flat and named as here, with null for an absent one. `time` is the event's time. */
  select?: readonly string[] | undefined;
}

export interface EventQuery extends EventSelection {
  /** From 1 to 10,000. Default 50. A page of very large events may be shorter, and then has a `next`. */
  limit?: number | undefined;
  /** The `next` of the page before. */
  cursor?: string | undefined;
}

export interface EventPage {
  /** They may hold a bigint, so write them with `toJson`. */
  events: ValueMap[];
  /** There if more events match. */
  next?: string | undefined;
}

export interface FollowQuery extends EventFilter, Pick<EventSelection, 'select'> {
  /** How many of the newest stored events come first, from 0 to 10,000. Default 50. */
  limit?: number | undefined;
}

export interface ExportQuery extends EventSelection {
  /** JSON lines, or CSV with a header, in which no text can run as a spreadsheet's formula. */
  format: 'json' | 'csv';
  /** Any number, or Infinity. Default 50. */
  limit?: number | undefined;
  /** Gives the events of `follow`. */
  follow?: boolean | undefined;
}

export interface CountQuery extends EventFilter {
  /** Up to 8 fields, named as in a condition. */
  by?: readonly string[] | undefined;
  /** The length of an interval: milliseconds, or text such as `5m`. Intervals are counted from 1970, in UTC. */
  every?: number | string | undefined;
  /** Keeps the rows with the highest counts: with both `by` and `every`, that many in each interval. */
  top?: number | undefined;
}

/** Has each field of `by` under the name that it has there, with null for events that lack it. */
export type CountRow = ValueMap & {
  /** With `every`: where the interval starts, in ISO 8601. */
  time?: string;
  count: number;
};

export interface ReplayQuery extends EventFilter {
  /** A deployed route, and those to apply before it. */
  to: string;
  via?: readonly string[] | undefined;
  /** Default: all that match. */
  limit?: number | undefined;
}

/** What a replay with this `lastId`, and the same filter and `now`, would send. */
export interface ReplayPlan {
  matches: number;
  lastId: number;
}

export interface ReplayProgress {
  /** How many are safe so far, which a dead letter is too. */
  sent: number;
  /** How many records have failed at the replay's routes since it began. */
  failed: number;
}

export interface HistogramQuery extends EventFilter {
  /** The most bars that are wanted, from 1 to 1,000. Default 60. */
  bars?: number | undefined;
}

/** Without `since` it begins at the oldest event. Without `until` it ends with the newest, or now if `since` is given. */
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
  /** `TOO_MANY_GROUPS` for a count that has passed its limit. */
  code?: string | undefined;
}

/** Every call sees all events that were acknowledged before it. */
export interface Events {
  get(eventUUID: string, signal?: AbortSignal): Promise<ValueMap | undefined>;
  search(query: EventQuery, signal?: AbortSignal): Promise<EventPage>;
  /** Marks what is stored now, so that several calls can be about the same events. */
  lastId(signal?: AbortSignal): Promise<number>;
  histogram(query: HistogramQuery, signal?: AbortSignal): Promise<EventHistogram>;
  /** By time, and then with the highest count first. An interval without events has no row. */
  count(query: CountQuery, signal?: AbortSignal): Promise<CountRow[]>;
  /**
   * Yields the newest matches at once, oldest first and even if there are none. It then yields each further one, in the
   * order of storing, and ends when the signal is aborted. A slow reader falls behind, and misses nothing.
   */
  follow(query: FollowQuery, signal: AbortSignal): AsyncGenerator<ValueMap[]>;
  /** The results as text, in pieces of whole lines. The first piece, which may be empty, tells that the query is sound. */
  export(query: ExportQuery, signal: AbortSignal): AsyncGenerator<string>;
  planReplay(filter: EventFilter, signal?: AbortSignal): Promise<ReplayPlan>;
  /** Sends the matches that were stored before the call, oldest first. */
  replay(query: ReplayQuery, signal: AbortSignal): AsyncGenerator<ReplayProgress>;
}
