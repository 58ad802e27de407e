// What SQLite and PostgreSQL each provide. Everything above this is written once, in the SQL that both understand.
import { statSync } from 'node:fs';
import type { ConnectionOptions } from 'node:tls';
import { MessageChannel } from 'node:worker_threads';

/** Stored: any change to the tables, or to how text filters are hashed, needs the next one and a step in each database. */
export const SCHEMA_VERSION = 2;
/** The `code` of a commit that went to a file which is no longer at the store's path. */
export const DISPLACED = 'STORE_DISPLACED';

/** Where a store is. Plain data, so that it can pass to a thread. */
export type Target = SqliteTarget | PostgresTarget;

export interface SqliteTarget {
  kind: 'sqlite';
  path: string;
}

export interface PostgresTarget {
  kind: 'postgres';
  /** They are tried in this order. */
  hosts: PostgresHost[];
  database: string;
  user: string | undefined;
  password: string | undefined;
  schema: string | undefined;
}

export interface PostgresHost {
  host: string;
  port: number;
  /** Left out for a plain connection. The certificate must hold `name`. */
  tls: { options: Omit<ConnectionOptions, 'checkServerIdentity'>; name: string } | undefined;
}

/** `snapshot` sees the store as of one moment, and creates and changes nothing. */
export type Access = 'write' | 'read' | 'snapshot';

/** One text for each row, end to end. */
export interface Cells {
  bytes: Uint8Array;
  ends: Uint32Array;
}

/** Events as the table `events` holds them. */
export interface Rows {
  uuids: Cells;
  categories: Cells;
  /** The whole event as JSON. */
  events: Cells;
  /** Microseconds since 1970. */
  times: Float64Array;
  audit: Uint8Array;
}

export interface Insertion {
  /** How many rows were new. */
  added: number;
  /** The rows whose UUID is stored with another text, and that text. */
  clashes: [row: number, stored: string][];
  /** The ID of the first row, if all rows are known to have been added with IDs that follow each other. */
  firstId?: number | undefined;
}

export type Parameter = string | number | Uint8Array | readonly number[] | readonly string[];

export interface Dialect {
  /** A table of the numbers in a list parameter, with the one column `value`. */
  list(parameter: string): string;
  /** A parameter that holds bytes. */
  bytes(parameter: string): string;
  /** Whether `event` is like a lower-case pattern, whatever the case of its ASCII letters. A backslash escapes. */
  eventLike(parameter: string): string;
  /** The byte at an offset, in hexadecimal. */
  hexAt(bytes: string, offset: string): string;
  /** Where there are several writers: keeps those that delete events waiting until the transaction ends. */
  readonly lockSummaries?: string;
}

export interface Sql {
  readonly dialect: Dialect;
  /** Parameters are `$1`, `$2` and so on. */
  query<Row extends unknown[]>(this: void, statement: string, ...parameters: Parameter[]): Promise<Row[]>;
  /** The JSON of those rows end to end, in a buffer of its own. */
  joinedEvents(this: void, firstId: number, lastId: number): Promise<Uint8Array>;
  /** An ID at or below which no row will ever be added. */
  settledId(this: void): Promise<number>;
}

export interface Database extends Sql {
  /** The connection is lost. */
  readonly isBroken: boolean;
  /** Resolves once the commit is synced. Only one may be open. */
  transaction<Result>(work: () => Promise<Result>): Promise<Result>;
  /** Adds the rows whose UUID is new. It comes first in its transaction. */
  insert(parts: readonly Rows[]): Promise<Insertion[]>;
  /** What the events and their indexes occupy, without the space that waits to be used again. */
  usedBytes(): Promise<number>;
  /** Gives the space of deleted rows back, where the database does not see to that itself. */
  reclaim(): Promise<void>;
  /** Whether an error is the fault of what was written, rather than of the moment. */
  blamesRows(error: unknown): boolean;
  close(): Promise<void>;
}

/** Roughly what some events occupy, with their keys, indexes and share of the text filters and summaries. */
export function footprint(rows: number, jsonBytes: number): number {
  return 190 * rows + 1.15 * jsonBytes;
}

export function startOf({ ends }: Cells, row: number): number {
  return row === 0 ? 0 : ends[row - 1];
}

export function textOf(cells: Cells, row: number): string {
  return Buffer.from(cells.bytes.subarray(startOf(cells, row), cells.ends[row])).toString();
}

/** An earlier version passes. A snapshot reads only what all have, and whoever else opens it migrates it. */
export function checkVersion(version: number): void {
  if (version >= 1 && version <= SCHEMA_VERSION) return;
  const remedy = version > SCHEMA_VERSION ? 'a newer release made it, so upgrade this one' : 'it is damaged';
  throw new Error(`its schema has version ${version}, and this release knows ${SCHEMA_VERSION}: ${remedy}`);
}

/** Tells the file at a path from any other that is open. Writing to a file that has lost its name gives no error. */
export function identityOf(path: string): string | undefined {
  const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
  return stats && `${stats.dev}:${stats.ino}`;
}

const { port1: nowhere } = new MessageChannel();
nowhere.close();

/**
 * Frees bytes now, and leaves them empty. They must be the only view of their buffer. A thread that makes little other
 * garbage would otherwise let some 60 MB of them pile up before it collects.
 */
export function release(bytes: Uint8Array): void {
  nowhere.postMessage(undefined, [bytes.buffer as ArrayBuffer]);
}
