import type { Logger } from 'pino';
import type { LogEvent } from '../event/event.js';
import type { DecodedBatch, FormatService } from '../codec/format.js';
import type { drop, RouteResult } from '../records/batch-editor.js';
import type { Batch } from '../records/batch.js';
import type { ByteWriter } from '../records/byte-writer.js';
import type { Value, ValueMap } from '../records/value.js';
import type { Destination, Itinerary } from '../routing/itinerary.js';
import type { Counter, Labels } from '../routing/meters.js';
import type { Plan } from '../routing/route.js';
import type { Queue } from '../storage/queue.js';
import type { StateKey } from '../storage/state-store.js';
import type { Command } from './command.js';

/**
 * What one version of a component can do. Routes, services, commands, queues and sources are declared during `start`,
 * take effect together once it has succeeded, and are undone when the version stops.
 */
export interface Context<Config = unknown> {
  /** The NAME of `PID-NAME.cfg`; otherwise the PID or the bundle's name. */
  readonly name: string;
  /** Unique in the container, and the same after a restart: the cfg file without `.cfg`, or the bundle's name. */
  readonly id: string;
  /** `id` as it was before the cfg file was renamed. It names `dataFolder`, and should name the source in an origin. */
  readonly storageId: string;
  readonly config: Config;
  readonly home: string;
  /** Where the component may keep its own files, under `data/`. It does not exist until the component makes it. */
  readonly dataFolder: string;
  /** The file from which a worker thread can `require` this version of the bundle, with its named exports. */
  readonly module: string;
  readonly log: Logger;
  /** Aborted when this version is replaced or stopped. */
  readonly signal: AbortSignal;

  /** Handles one record at a time. A throw makes that record a dead letter; throwing `Retry` tries it again. */
  route(this: void, id: string, handler: RouteHandler<Config>, options?: RouteOptions): void;
  /** Handles a batch at a time, and resolves when its records are safe. Returning nothing passes the batch on. */
  batchRoute(this: void, id: string, handler: BatchHandler, options?: BatchRouteOptions): void;
  /**
   * A route that only decides where records go. When its next version decides otherwise, batches that wait for a route
   * that is not deployed follow the new decision.
   */
  dispatch(this: void, id: string, plan: Plan, options: { sendsTo: readonly string[] }): void;
  /** Resolves when the records are safe. It waits for a route that is not deployed. */
  send(this: void, destination: Destination, records: Batch | object | readonly object[]): Promise<void>;
  /** Takes charge of the queue of that name, whose backlog outlives reloads and restarts. */
  queue(this: void, name: string, options: QueueOptions): Promise<QueueHandle>;
  /**
   * Runs `produce` once this version is live and the sources of the previous one have ended. Its signal is aborted at
   * a reload, and at the very start of a shutdown; it should then return promptly.
   */
  source(this: void, produce: (signal: AbortSignal) => void | Promise<void>): void;

  provide(this: void, name: string, service: unknown): void;
  /** If the service is missing, `start` ends here and runs again once it is there. The component restarts with it. */
  use<Service = unknown>(this: void, name: string): Service;
  /** `use` for a format. */
  format(this: void, name: string): FormatService;
  command(this: void, command: Command): void;

  /** A look-up table that follows its file. A broken edit is logged, and the last good rows stay. */
  file<Row = ValueMap>(this: void, path: string, options?: TableOptions): Promise<Table<Row>>;
  /** Restarts the component, as a cfg edit does, when the file changes or appears. Call it before reading the file. */
  dependsOn(this: void, path: string): Promise<void>;

  /**
   * Something that outlives reloads of this component. `create` runs only if no version holds the key, and the result
   * must hold no callback of this version. It is disposed, or its `close` is called, when no version asks for it.
   */
  keep<Kept>(this: void, key: string, create: () => Kept): Kept;
  /** A bounded map with expiry that outlives reloads, stops and crashes. A version's first call for a name sets the options. */
  state<Item = Value>(this: void, name: string, options?: StateOptions<Item>): State<Item>;
  /** Runs after this version's routes have finished, last registered first. */
  onStop(this: void, undo: () => unknown): void;

  /** A metric that keeps its count across reloads. Its name gains `keelson_`, and should end in `_total`. */
  counter(this: void, name: string, help: string, labels?: Labels): Counter;
  gauge(this: void, name: string, help: string, read: () => number, labels?: Labels): void;
  /** Counts records that were discarded on purpose. `reason` is one of a few fixed words. An output's do not count as delivered. */
  dropped(this: void, reason: string, count: number): void;
  /** Says why the component cannot work now, or with `undefined` that it can again. It is logged and shown in the shell. */
  problem(this: void, reason: string | undefined): void;
  /**
   * Tells of a fault that leaves the component working, such as a sender that was refused. At most one in ten seconds
   * is logged, and `bundle:diag` shows the latest for ten minutes.
   */
  warn(this: void, message: string): void;
}

/** The code of a route that sees one record at a time. */
export type RouteHandler<Config = unknown> = (event: LogEvent, config: Config) => RouteResult | Promise<RouteResult>;

/** The options of `ctx.route`. */
export interface RouteOptions {
  /** How many records an async handler may work on at once; they still leave in order. Default 64. */
  concurrency?: number;
  /** A record that takes longer, apart from waiting for `send`, becomes a dead letter. Default 7000. */
  deadlineMs?: number;
  /**
   * Runs the handler in worker threads, where a record that takes longer than the deadline (default 1000 ms) becomes
   * a dead letter. The handler must be a named export of the bundle's module.
   */
  pool?: boolean | { threads?: number; deadlineMs?: number };
  /** The routes that the handler sends to, so that a cycle is refused at deployment instead of at the first record. */
  sendsTo?: readonly string[];
}

/** What a batch route or an output gets beside its batch. */
export interface BatchCall {
  /** Makes a dead letter of one row. If the handler returns a batch of its own, it must leave that row out. */
  reject(this: void, row: number, error: unknown): void;
}

/** The code of a route that sees a whole batch at a time. */
export type BatchHandler = (batch: Batch, call: BatchRouteCall) => BatchResult | Promise<BatchResult>;

/** What a batch route gets beside its batch. */
export interface BatchRouteCall extends BatchCall {
  /** Where the batch goes after this route. `send` takes it, also later and after a trip through JSON. */
  readonly ahead: Itinerary;
}

/** Nothing passes the batch on, `drop` discards all of it, and a batch takes its place. */
export type BatchResult = Batch | typeof drop | void;

/** The options of `ctx.batchRoute`. */
export interface BatchRouteOptions {
  /** How many batches the handler may have unresolved. They are begun in order. Default 1. */
  window?: number;
  /** If the handler keeps the thread to itself for longer, its batch becomes dead letters. Default 7000. */
  deadlineMs?: number;
  /**
   * The handler only hands the batch to a queue or to `send`, before its first `await`. It then has no window, and a
   * reload neither waits for it nor repeats it.
   */
  relay?: boolean;
  sendsTo?: readonly string[];
}

/** The options of `ctx.queue`. */
export interface QueueOptions {
  mode: 'memory' | 'disk';
  /** Default 1 GB. */
  maxBytes?: number;
  /** How much the route is given at a time. Default 4 MiB. */
  windowBytes?: number;
  /** The route that gets what is put in. */
  to: string;
}

/** A queue, as the component that has claimed it with `ctx.queue` sees it. */
export type QueueHandle = Pick<Queue, 'put' | 'state' | 'stats'>;

/** A key of a state, its value, and when it expires. */
export type StateEntry<Item = Value> = [key: string, value: Item, expiresAt: number];

/** The limits of a state, and what happens as its keys expire. */
export interface StateOptions<Item = Value> {
  /** How long a key lasts after it was last set. Default: for ever. */
  ttlMs?: number;
  /** Past this many, the key that was set longest ago is forgotten. The default is the most, 1,024,000. */
  maxKeys?: number;
  /**
   * Gets the keys that have expired, soon afterwards or at the next start. Until then they can still be read. If it
   * rejects, or the container is killed first, it gets them again.
   */
  onExpiry?(this: void, entries: StateEntry<Item>[]): unknown;
}

/**
 * What a route changes here is stored after its records are safe and before they are acknowledged. It is undone if they
 * are to pass the route again.
 */
export interface State<Item = Value> {
  /** How many keys it holds. */
  readonly size: number;
  /** A copy of the value. To change it, set it again. */
  get(key: StateKey): Item | undefined;
  has(key: StateKey): boolean;
  /** Takes what a record can hold. `expiresAt` is in milliseconds since 1970, and by default `ttlMs` from now. */
  set(key: StateKey, value: Item, expiresAt?: number): void;
  /** For hot loops: adds a value that is bytes to `out`, and gives its expiry. Nothing if the key is not there. */
  getBytes(key: StateKey, out: ByteWriter): number | undefined;
  /** For hot loops: sets a stretch of a writer's bytes as the value. */
  setBytes(key: StateKey, from: ByteWriter, start: number, end: number, expiresAt?: number): void;
  /** Whether the key was there. */
  delete(key: StateKey): boolean;
  /** The key that was set longest ago comes first. */
  entries(): StateEntry<Item>[];
  /**
   * Resolves when what this route has read is stored, as far as the records of another source have set it. A route that
   * drops records for what it has read returns only then. It gives nothing if there is nothing to wait for.
   */
  settled(): Promise<void> | undefined;
}

/** The options of `ctx.file`. */
export interface TableOptions {
  /** A format's name. Default: the file's extension. */
  decoder?: string;
  /** Settings of that format, such as `{ 'csv.delimiter': ';' }`. */
  settings?: Readonly<Record<string, string>>;
  /** In place of `settings`: the settings of a component that has the format's keys, by its `formatKeys`. */
  config?: Record<string, unknown>;
  /** The field that `get` looks at. Default: the first. */
  key?: string;
  /**
   * Takes each version of the file in place of the table, which stays empty: for a caller that keeps many rows in a
   * form of its own. A throw refuses the version.
   */
  accept?(batches: AsyncIterable<DecodedBatch>): Promise<void>;
}

/** A look-up table from `ctx.file`. It follows its file. */
export interface Table<Row = ValueMap> {
  readonly rows: readonly Row[];
  /** The last row whose key field reads as this text. */
  get(key: unknown): Row | undefined;
}
