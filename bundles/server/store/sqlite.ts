import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { pathToFileURL } from 'node:url';
import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from '@photostructure/sqlite';
import {
  DISPLACED,
  SCHEMA_VERSION,
  checkVersion,
  identityOf,
  release,
  startOf,
  type Access,
  type Cells,
  type Database,
  type Dialect,
  type Insertion,
  type Parameter,
  type Rows,
  type SqliteTarget,
} from './database.js';

/** "KLSN", which tells our files from other programs'. */
const APPLICATION_ID = 0x4b4c534e;
const PAGE_BYTES = 16 * 1024;
const WAL_BYTES = 32 * 2 ** 20;
const BUSY_MS = 2000;
const SQLITE_TOOBIG = 18;
const SQLITE_CONSTRAINT = 19;
const DIGITS = 9;
/** A line: the event's start and length, its time with a sign, its flag, and its UUID and category padded with blanks. */
const TIME_AT = 2 * DIGITS;
const AUDIT_AT = TIME_AT + 1 + 2 * DIGITS;
const UUID_AT = AUDIT_AT + 1;
const ZERO = 0x30;
const MINUS = 0x2d;

// AUTOINCREMENT, because an ID that came back after retention would lie under a text filter that never saw its row.
const SCHEMA = `
  CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL UNIQUE,
    time INTEGER NOT NULL,
    stored INTEGER NOT NULL,
    category TEXT NOT NULL,
    audit INTEGER NOT NULL,
    event TEXT NOT NULL
  );
  CREATE INDEX events_time ON events (time);
  CREATE TABLE audit_markers (hash TEXT PRIMARY KEY, marker TEXT NOT NULL);
  CREATE TABLE text_blocks (
    block INTEGER PRIMARY KEY,
    first_id INTEGER NOT NULL,
    last_id INTEGER NOT NULL,
    min_time INTEGER NOT NULL,
    max_time INTEGER NOT NULL,
    stripes TEXT
  );
  CREATE TABLE text_filters (part INTEGER PRIMARY KEY, bits BLOB NOT NULL);
  PRAGMA application_id = ${APPLICATION_ID};`;

const FORGET_SUMMARY = `DELETE FROM summaries
  WHERE last_id = (SELECT min(last_id) FROM summaries WHERE last_id >= OLD.id) AND first_id <= OLD.id`;

const SUMMARIES = `
  CREATE TABLE summaries (last_id INTEGER PRIMARY KEY, first_id INTEGER NOT NULL, row_count INTEGER NOT NULL, names TEXT NOT NULL);
  CREATE TABLE summary_parts (part INTEGER PRIMARY KEY, dictionary BLOB, codes BLOB);
  CREATE TRIGGER event_deleted AFTER DELETE ON events BEGIN ${FORGET_SUMMARY}; END;
  CREATE TRIGGER event_updated AFTER UPDATE ON events BEGIN ${FORGET_SUMMARY}; END;
  CREATE TRIGGER summary_deleted AFTER DELETE ON summaries BEGIN
    DELETE FROM summary_parts WHERE part BETWEEN OLD.last_id * 256 AND OLD.last_id * 256 + 255;
  END;`;

/** What leads from each version to the next, starting with an empty file. */
const MIGRATIONS = [SCHEMA, SUMMARIES];

const MAX_STATEMENTS = 256;

const DIALECT: Dialect = {
  list: (parameter) => `json_each(${parameter})`,
  bytes: (parameter) => parameter,
  eventLike: (parameter) => `event LIKE ${parameter} ESCAPE '\\'`,
  hexAt: (bytes, offset) => `hex(substr(${bytes}, ${offset} + 1, 1))`,
};

export function openSqlite({ path }: SqliteTarget, access: Access): Database {
  const file = access === 'snapshot' ? openSnapshot(path) : openOrCreate(path);
  try {
    if (access !== 'snapshot') prepareForUse(file, access);
    if (numberOf(file, 'PRAGMA application_id') !== APPLICATION_ID) throw new Error('it is not an event store');
    checkVersion(numberOf(file, 'PRAGMA user_version'));
    if (access === 'snapshot') return new Sqlite(file, []);
    // At each opening, since a copy from `VACUUM INTO` or a dump has lost the mode. The log is there after a read.
    file.exec('PRAGMA journal_mode = WAL; SELECT count(*) FROM sqlite_schema');
    const parts = [path, `${path}-wal`, `${path}-shm`].map((part) => ({ path: part, identity: identityOf(part) }));
    return new Sqlite(file, parts);
  } catch (error) {
    file.close();
    throw error;
  }
}

function openOrCreate(path: string): DatabaseSyncInstance {
  if (!existsSync(path)) {
    // SQLite gives its other files the mode of this one.
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(path, '', { flag: 'a', mode: 0o600 });
  }
  return new DatabaseSync(path, { timeout: BUSY_MS });
}

function openSnapshot(path: string): DatabaseSyncInstance {
  if (!existsSync(path)) throw new Error('there is no such file');
  const begin = (location: string | URL) => {
    const file = new DatabaseSync(location, { readOnly: true, timeout: BUSY_MS });
    file.exec('BEGIN; SELECT count(*) FROM sqlite_schema');
    return file;
  };
  try {
    return begin(path);
  } catch (error) {
    // On a read-only medium SQLite cannot make the files that readers share. Without a log it needs none.
    if (existsSync(`${path}-wal`)) throw error;
    return begin(`${pathToFileURL(path).href}?immutable=1`);
  }
}

function prepareForUse(file: DatabaseSyncInstance, access: Access): void {
  const isEmpty = () => numberOf(file, 'SELECT count(*) FROM sqlite_schema') === 0;
  file.exec('PRAGMA synchronous = FULL; PRAGMA fullfsync = ON');
  if (isEmpty()) {
    file.exec(`PRAGMA page_size = ${PAGE_BYTES}; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL`);
  }
  const due = () => {
    if (isEmpty()) return MIGRATIONS;
    const version = numberOf(file, 'PRAGMA user_version');
    return numberOf(file, 'PRAGMA application_id') === APPLICATION_ID && version > 0 ? MIGRATIONS.slice(version) : [];
  };
  if (due().length > 0) {
    file.exec('BEGIN IMMEDIATE');
    for (const migration of due()) file.exec(`${migration} PRAGMA user_version = ${SCHEMA_VERSION}`);
    file.exec('COMMIT');
  }
  // After the page size, since the cache's size is turned into a number of pages at once.
  file.exec(`
    PRAGMA temp_store = MEMORY;
    PRAGMA cache_size = ${access === 'write' ? -8192 : -4096};
    PRAGMA wal_autocheckpoint = ${WAL_BYTES / PAGE_BYTES};
    PRAGMA journal_size_limit = ${2 * WAL_BYTES};`);
}

function numberOf(file: DatabaseSyncInstance, statement: string): number {
  return Object.values(file.prepare(statement).get() as Record<string, number>)[0];
}

/** One of the files that a connection has open. */
interface Part {
  path: string;
  identity: string | undefined;
}

const isInPlace = ({ path, identity }: Part) => identityOf(path) === identity;

class Sqlite implements Database {
  readonly dialect = DIALECT;
  readonly isBroken = false;
  private readonly statements = new Map<string, StatementSyncInstance>();

  constructor(
    private readonly file: DatabaseSyncInstance,
    /** The database first, and then its log and the log's index. */
    private readonly parts: readonly Part[],
  ) {}

  query = async <Row extends unknown[]>(statement: string, ...parameters: Parameter[]): Promise<Row[]> => {
    const values = parameters.map((value) => (Array.isArray(value) ? JSON.stringify(value) : value));
    return this.prepared(statement).all(...values) as Row[];
  };

  joinedEvents = async (firstId: number, lastId: number): Promise<Uint8Array> => {
    const statement = `SELECT CAST(group_concat(event, '') AS BLOB) FROM events WHERE id BETWEEN $1 AND $2`;
    return (await this.query<[Uint8Array | null]>(statement, firstId, lastId))[0][0] ?? new Uint8Array();
  };

  async transaction<Result>(work: () => Promise<Result>): Promise<Result> {
    this.file.exec('BEGIN IMMEDIATE');
    try {
      const result = await work();
      this.file.exec('COMMIT');
      if (this.parts.every(isInPlace)) return result;
      throw Object.assign(new Error('its files were removed or replaced while in use'), { code: DISPLACED });
    } finally {
      if (this.file.isTransaction) this.file.exec('ROLLBACK');
    }
  }

  async insert(parts: readonly Rows[]): Promise<Insertion[]> {
    return parts.map((rows) => {
      const parameters = incomingParameters(rows);
      const { changes, lastInsertRowid } = this.prepared(INSERT).run(...parameters);
      const added = Number(changes);
      const isWhole = added === rows.times.length;
      const clashes = isWhole ? [] : (this.prepared(CLASHES).all(...parameters) as Insertion['clashes']);
      release(parameters[1]);
      return { added, clashes, firstId: isWhole ? Number(lastInsertRowid) - added + 1 : undefined };
    });
  }

  settledId = async (): Promise<number> =>
    (await this.query<[number]>('SELECT coalesce(max(id), 0) FROM events'))[0][0];

  async usedBytes(): Promise<number> {
    const [[bytes]] = await this.query<[number]>(
      'SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size',
    );
    return bytes;
  }

  /** Some free pages stay for the next events, which saves moving pages only to grow again. */
  async reclaim(): Promise<void> {
    const [[pages, free]] = await this.query<[number, number]>(
      'SELECT * FROM pragma_page_count, pragma_freelist_count',
    );
    const spare = Math.min(Math.floor(free - pages / 20), WAL_BYTES / PAGE_BYTES);
    if (spare > 0) this.file.exec(`PRAGMA incremental_vacuum(${spare})`);
  }

  blamesRows(error: unknown): boolean {
    const code = Number((error as { errcode?: number }).errcode) & 0xff;
    return code === SQLITE_TOOBIG || code === SQLITE_CONSTRAINT;
  }

  async close(): Promise<void> {
    const [database, ...others] = this.parts;
    const isDisplaced = database && !isInPlace(database);
    // SQLite leaves the log of a displaced file behind, where it would be applied to the file that took its place.
    try {
      if (isDisplaced) this.file.exec('PRAGMA wal_checkpoint');
    } finally {
      this.file.close();
      if (isDisplaced) for (const { path } of others.filter(isInPlace)) rmSync(path, { force: true });
    }
  }

  private prepared(statement: string): StatementSyncInstance {
    let prepared = this.statements.get(statement);
    if (!prepared) {
      prepared = this.file.prepare(statement.replace(/\$(?=\d)/g, '?'));
      prepared.setReturnArrays(true);
      // Each shape of a search's condition is a statement of its own.
      if (this.statements.size === MAX_STATEMENTS) this.statements.clear();
      this.statements.set(statement, prepared);
    }
    return prepared;
  }
}

// Binding a value costs more than inserting it, so a whole batch is bound at once and SQL cuts it into rows:
// a JSON list that only counts them, a table of fixed-width lines, and the events end to end.

const field = (at: number | string, width: number | string) => `substr($2, key * $4 + ${at} + 1, ${width})`;
const number = (at: number, width: number) => `CAST(${field(at, width)} AS INTEGER)`;
const text = (at: number | string, width: string) => `rtrim(${field(at, width)})`;

const INCOMING = `WITH incoming AS (SELECT
    key AS row,
    ${number(TIME_AT, 1 + 2 * DIGITS)} AS time,
    ${number(AUDIT_AT, 1)} AS audit,
    ${text(UUID_AT, '$5')} AS uuid,
    ${text(`${UUID_AT} + $5`, '$6')} AS category,
    CAST(substr($3, ${number(0, DIGITS)} + 1, ${number(DIGITS, DIGITS)}) AS TEXT) AS event
  FROM json_each($1))`;

const INSERT = `${INCOMING} INSERT INTO events (uuid, time, stored, category, audit, event)
  SELECT uuid, time, CAST(unixepoch('subsec') * 1e6 AS INTEGER), category, audit, event FROM incoming WHERE true
  ON CONFLICT (uuid) DO NOTHING`;

const CLASHES = `${INCOMING} SELECT incoming.row, events.event
  FROM incoming CROSS JOIN events USING (uuid) WHERE events.event <> incoming.event`;

type IncomingParameters = [counter: string, lines: Buffer, events: Uint8Array, ...widths: number[]];

function incomingParameters({ uuids, categories, events, times, audit }: Rows): IncomingParameters {
  const [uuidWidth, categoryWidth] = [widthOf(uuids), widthOf(categories)];
  const width = UUID_AT + uuidWidth + categoryWidth;
  const lines = Buffer.allocUnsafeSlow(times.length * width).fill(' ');
  for (let row = 0, at = 0; row < times.length; row++, at += width) {
    const start = startOf(events, row);
    putNumber(lines, at, start);
    putNumber(lines, at + DIGITS, events.ends[row] - start);
    putTime(lines, at + TIME_AT, times[row]);
    lines[at + AUDIT_AT] = ZERO + audit[row];
    putCell(lines, at + UUID_AT, uuids, row);
    putCell(lines, at + UUID_AT + uuidWidth, categories, row);
  }
  return [`[${'0,'.repeat(times.length - 1)}0]`, lines, events.bytes, width, uuidWidth, categoryWidth];
}

function widthOf(cells: Cells): number {
  return cells.ends.reduce((width, end, row) => Math.max(width, end - startOf(cells, row)), 0);
}

function putTime(lines: Buffer, at: number, time: number): void {
  const low = Math.abs(time) % 10 ** DIGITS;
  lines[at] = time < 0 ? MINUS : ZERO;
  putNumber(lines, at + 1, ((Math.abs(time) - low) / 10 ** DIGITS) | 0);
  putNumber(lines, at + 1 + DIGITS, low | 0);
}

function putNumber(lines: Buffer, at: number, value: number): void {
  for (let digit = at + DIGITS - 1; digit >= at; digit--) {
    const rest = (value / 10) | 0;
    lines[digit] = ZERO + value - 10 * rest;
    value = rest;
  }
}

function putCell(lines: Buffer, at: number, cells: Cells, row: number): void {
  const { bytes } = cells;
  for (let from = startOf(cells, row), end = cells.ends[row]; from < end; from++) lines[at++] = bytes[from];
}
