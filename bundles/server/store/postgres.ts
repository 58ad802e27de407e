import { isIP } from 'node:net';
import { pipeline } from 'node:stream/promises';
import { checkServerIdentity, type ConnectionOptions } from 'node:tls';
import pg from 'pg';
import { from as copyFrom, to as copyTo } from 'pg-copy-streams';
import {
  footprint,
  release,
  textOf,
  type Access,
  type Database,
  type Dialect,
  type Insertion,
  type Parameter,
  type PostgresHost,
  type PostgresTarget,
  type Rows,
} from './database.js';
import { isWorthKeeping } from './fresh-rows.js';
import { COPIED_COLUMNS, copiedValue, copyData } from './postgres-rows.js';
import { LOCK_CLASS, SUMMARY_LOCK, prepareSchema } from './postgres-schema.js';

/**
 * @limit Server | The wait for a connection to PostgreSQL, and for an answer | {time} and {time ANSWER_MS} | Events
 *   wait, and the server tries its hosts again.
 */
const CONNECT_MS = 10_000;
const ANSWER_MS = 60_000;
/** Well below the second after which PostgreSQL looks for a deadlock. */
const ROW_LOCK_MS = 200;
const SAMPLED_PAGES = 2000;

/** Writers share this lock. Whoever holds it alone knows that no insert is under way on any server. */
const WRITERS = `${LOCK_CLASS}, 'events'::regclass::oid::integer`;
const LOCK_NOT_AVAILABLE = '55P03';
const DEADLOCK = '40P01';
const READ_ONLY = '25006';
/** Data exceptions, except a sequence at its end; constraints; and what a trigger raises. */
const ROW_FAULTS = /^(22(?!00H)|23|P0001)/;
/** It also stands for transaction IDs near wraparound and for a table at its largest, which are no row's fault. */
const LIMIT_EXCEEDED = '54000';
/** Where PostgreSQL finds a value too large for an index that someone has added. */
const INDEXING = /^(_bt_check_third_page|index_form_tuple|make_tsvector|GinFormTuple)/;

/** Every read is written for an index, but a table that grows fast has no statistics that tell the planner so. */
const BY_INDEX = ['seqscan', 'bitmapscan', 'hashjoin', 'mergejoin']
  .map((plan) => `SET enable_${plan} = off;`)
  .join(' ');

const DIALECT: Dialect = {
  list: (parameter) => `unnest(${parameter}::bigint[]) AS list (value)`,
  bytes: (parameter) => `${parameter}::bytea`,
  eventLike: (parameter) => `lower(event) LIKE ${parameter}`,
  hexAt: (bytes, offset) => `to_hex(get_byte(${bytes}, (${offset})::integer))`,
  lockSummaries: `SELECT pg_advisory_xact_lock(${SUMMARY_LOCK})`,
};

/** Takes the first host that accepts writes. Where none does, whoever only reads makes do with a standby. */
export async function openPostgres(target: PostgresTarget, access: Access): Promise<Database> {
  const failures: [PostgresHost, Error][] = [];
  let standby: Postgres | undefined;
  for (const host of target.hosts) {
    try {
      const { postgres, isReadOnly } = await connect(target, host, access);
      if (isReadOnly && standby) await postgres.close();
      else if (isReadOnly) standby = postgres;
      else return await Promise.resolve(standby?.close()).then(() => postgres);
    } catch (error) {
      failures.push([host, error as Error]);
    }
  }
  if (standby) return standby;
  if (failures.length === 1) throw failures[0][1];
  const causeOf = ({ message, code }: NodeJS.ErrnoException) => message || code;
  throw new Error(failures.map(([{ host, port }, error]) => `${host} port ${port}: ${causeOf(error)}`).join('; '));
}

async function connect(target: PostgresTarget, { host, port, tls }: PostgresHost, access: Access) {
  const { database, user, password, schema } = target;
  const client = new pg.Client({
    host,
    port,
    database,
    user,
    // As a function, so that a server which wants one gets a clear answer.
    password: () => password ?? Promise.reject(new Error('it asks for a password: set event.logging.db.password')),
    ssl: tlsOptions(tls),
    application_name: 'keelson',
    connectionTimeoutMillis: CONNECT_MS,
    keepAlive: true,
  });
  for (const type of [pg.types.builtins.INT8, pg.types.builtins.NUMERIC]) client.setTypeParser(type, Number);
  const postgres = new Postgres(client);
  try {
    await client.connect();
    const isReadOnly = (await postgres.query<[string]>('SHOW transaction_read_only'))[0][0] === 'on';
    if (isReadOnly && access === 'write') throw new Error('it is read-only, as a standby is');
    if (schema) await postgres.query(`SET search_path = ${client.escapeIdentifier(schema)}`);
    // A server that hangs in a transaction must not keep the others waiting for its locks.
    const mode =
      access === 'snapshot'
        ? 'BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY'
        : `SET default_transaction_isolation = 'read committed'; SET idle_in_transaction_session_timeout = ${ANSWER_MS / 2}`;
    await postgres.query(`SET jit = off; ${access === 'write' ? '' : BY_INDEX} ${mode};
      SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`);
    await prepareSchema(postgres, access);
    return { postgres, isReadOnly };
  } catch (error) {
    await postgres.close();
    throw error;
  }
}

function tlsOptions(tls: PostgresHost['tls']): ConnectionOptions | false {
  if (!tls) return false;
  const { options, name } = tls;
  return {
    ...options,
    ...(isIP(name) === 0 && { servername: name }),
    checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate),
  };
}

class Postgres implements Database {
  readonly dialect = DIALECT;
  isBroken = false;
  /** Replays come in runs, so after one duplicate the quick way is not tried until a transaction has none. */
  private expectsDuplicates = false;
  private last: Promise<unknown> = Promise.resolve();

  constructor(private readonly client: pg.Client) {
    client.on('error', () => (this.isBroken = true)).on('end', () => (this.isBroken = true));
  }

  query = <Row extends unknown[]>(text: string, ...values: Parameter[]): Promise<Row[]> =>
    this.inTurn(async () => (await this.client.query<Row>({ text, values, rowMode: 'array' })).rows);

  /** Through COPY, since any other answer is turned into a string, which takes longer than all else that is done to it. */
  joinedEvents = (firstId: number, lastId: number): Promise<Uint8Array> => {
    const select = `SELECT coalesce(string_agg(event, ''), '')
      FROM (SELECT event FROM events WHERE id BETWEEN ${firstId} AND ${lastId} ORDER BY id) AS ordered`;
    return this.inTurn(() =>
      pipeline(this.client.query(copyTo(`COPY (${select}) TO STDOUT (FORMAT binary)`)), copiedValue),
    );
  };

  async transaction<Result>(work: () => Promise<Result>): Promise<Result> {
    try {
      await this.query('BEGIN');
      const result = await work();
      await this.query('COMMIT');
      return result;
    } catch (error) {
      await this.query('ROLLBACK').catch(() => this.close());
      throw error;
    }
  }

  /** COPY cannot skip a duplicate. It is tried first all the same, since it is several times as fast. */
  async insert(parts: readonly Rows[]): Promise<Insertion[]> {
    if (this.expectsDuplicates) return this.insertAlone(parts);
    await this.query(
      `SAVEPOINT quick; SELECT pg_advisory_xact_lock_shared(${WRITERS}); SET LOCAL lock_timeout = ${ROW_LOCK_MS}`,
    );
    try {
      await this.copy(parts);
      let next = parts.some(isWorthKeeping) ? await this.firstIdOf(parts) : undefined;
      return parts.map(({ times: { length } }) => ({
        added: length,
        clashes: [],
        firstId: next && (next += length) - length,
      }));
    } catch (error) {
      const { code, constraint } = error as pg.DatabaseError;
      if (constraint !== 'events_uuid' && code !== LOCK_NOT_AVAILABLE && code !== DEADLOCK) throw error;
      await this.query('ROLLBACK TO quick');
      return this.insertAlone(parts);
    }
  }

  /** In one exchange, which is a transaction of its own, since other reads share the connection. */
  settledId = (): Promise<number> =>
    this.inTurn(async () => {
      const results = (await this.client.query(`SET LOCAL lock_timeout = 5000; SELECT pg_advisory_xact_lock(${WRITERS});
        SELECT coalesce(max(id), 0) AS id FROM events`)) as unknown as pg.QueryResult<{ id: number }>[];
      return results.at(-1)!.rows[0].id;
    });

  /** The files do not shrink when rows are deleted, so this weighs the live rows of a sample of pages. */
  async usedBytes(): Promise<number> {
    const [[pages]] = await this.query<[number]>(
      `SELECT pg_relation_size('events') / current_setting('block_size')::integer`,
    );
    const share = Math.min(SAMPLED_PAGES / pages, 1);
    const [[rows, bytes]] = await this.query<[number, number]>(
      'SELECT count(*), coalesce(sum(octet_length(event)), 0) FROM events TABLESAMPLE SYSTEM ($1)',
      100 * share,
    );
    return footprint(rows, bytes) / share;
  }

  async reclaim(): Promise<void> {}

  blamesRows(error: unknown): boolean {
    if (!(error instanceof pg.DatabaseError)) return false;
    return error.code === LIMIT_EXCEEDED ? INDEXING.test(error.routine ?? '') : ROW_FAULTS.test(error.code ?? '');
  }

  async close(): Promise<void> {
    this.isBroken = true;
    await this.client.end().catch(() => {});
  }

  /** Nothing, if another server drew IDs while these rows were copied. */
  private async firstIdOf(parts: readonly Rows[]): Promise<number | undefined> {
    const [first, last] = [parts[0].uuids, parts.at(-1)!.uuids];
    const [[firstId, lastId]] = await this.query<[number, number]>(
      'SELECT (SELECT id FROM events WHERE uuid = $1), (SELECT id FROM events WHERE uuid = $2)',
      textOf(first, 0),
      textOf(last, last.ends.length - 1),
    );
    return lastId + 1 - firstId === parts.reduce((rows, { times }) => rows + times.length, 0) ? firstId : undefined;
  }

  /** With no other insert under way, UUIDs that overlap between servers cannot deadlock. */
  private async insertAlone(parts: readonly Rows[]): Promise<Insertion[]> {
    const numbers = (of: 'times' | 'audit') => parts.flatMap((rows) => Array.from(rows[of]));
    const texts = (of: 'uuids' | 'categories' | 'events') =>
      parts.flatMap((rows) => Array.from(rows[of].ends, (_, row) => textOf(rows[of], row)));
    const columns = [numbers('times'), numbers('audit'), texts('uuids'), texts('categories'), texts('events')];
    await this.query(`SELECT pg_advisory_xact_lock(${WRITERS})`);
    // As arrays, since a temporary table would need a privilege that is often withheld.
    // The outer query does not see the new rows, so the first of a UUID stands in for what was added.
    const skipped = await this.query<[place: number, stored: string | null]>(
      `WITH incoming AS (
        SELECT place - 1 AS place, time, audit, uuid COLLATE "C" AS uuid, category, event
        FROM unnest($1::bigint[], $2::smallint[], $3::text[], $4::text[], $5::text[])
        WITH ORDINALITY AS given (time, audit, uuid, category, event, place)),
      firsts AS (SELECT DISTINCT ON (uuid) * FROM incoming ORDER BY uuid, place),
      added AS (
        INSERT INTO events (${COPIED_COLUMNS}) SELECT ${COPIED_COLUMNS} FROM firsts ORDER BY place
        ON CONFLICT (uuid) DO NOTHING RETURNING uuid)
      SELECT incoming.place,
        nullif(coalesce((SELECT event FROM events WHERE uuid = incoming.uuid), firsts.event), incoming.event)
      FROM incoming JOIN firsts USING (uuid)
      WHERE incoming.place <> firsts.place OR incoming.uuid NOT IN (SELECT uuid FROM added)`,
      ...columns,
    );
    this.expectsDuplicates = skipped.length > 0;
    let end = 0;
    return parts.map(({ times: { length } }) => {
      const start = (end += length) - length;
      const own = skipped.filter(([place]) => place >= start && place < end);
      const clashes: Insertion['clashes'] = [];
      for (const [place, stored] of own) if (stored !== null) clashes.push([place - start, stored]);
      return { added: length - own.length, clashes };
    });
  }

  private async copy(parts: readonly Rows[]): Promise<void> {
    const statement = `COPY events (${COPIED_COLUMNS}) FROM STDIN (FORMAT binary)`;
    const made: Uint8Array[] = [];
    await this.inTurn(() => pipeline(copyData(parts, made), this.client.query(copyFrom(statement))));
    made.forEach(release);
  }

  /** Runs one exchange at a time, and gives the connection up if the server falls silent. */
  private inTurn<Result>(exchange: () => Promise<Result>): Promise<Result> {
    const result = this.last.then(async () => {
      const silence = new Error(`it has not answered for ${ANSWER_MS / 1000} s`);
      const timer = setTimeout(() => this.client.connection.stream.destroy(silence), ANSWER_MS);
      try {
        return await exchange();
      } catch (error) {
        // The primary is elsewhere now, and only a new connection finds it.
        if ((error as pg.DatabaseError).code === READ_ONLY) await this.close();
        throw error;
      } finally {
        clearTimeout(timer);
      }
    });
    this.last = result.catch(() => {});
    return result;
  }
}
