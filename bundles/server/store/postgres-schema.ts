import { SCHEMA_VERSION, checkVersion, type Access, type Sql } from './database.js';

/** The first half of the keys of our advisory locks: "KLSN". */
export const LOCK_CLASS = 0x4b4c534e;

// The event is text rather than jsonb, which refuses NUL and lone surrogates and would not give back the same digits.
const SCHEMA = `
  CREATE TABLE events (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    time bigint NOT NULL,
    stored bigint NOT NULL DEFAULT (date_part('epoch', now()) * 1e6)::bigint,
    audit smallint NOT NULL,
    uuid text COLLATE "C" NOT NULL CONSTRAINT events_uuid UNIQUE,
    category text COLLATE "C" NOT NULL,
    event text COLLATE "C" NOT NULL
  );
  CREATE INDEX events_time ON events (time, id);
  CREATE TABLE audit_markers (hash text COLLATE "C" PRIMARY KEY, marker text NOT NULL);
  CREATE TABLE text_blocks (
    block bigint PRIMARY KEY,
    first_id bigint NOT NULL,
    last_id bigint NOT NULL,
    min_time bigint NOT NULL,
    max_time bigint NOT NULL,
    stripes text
  );
  CREATE TABLE text_filters (part bigint PRIMARY KEY, bits bytea NOT NULL);
  ALTER TABLE text_filters ALTER bits SET STORAGE PLAIN;
  CREATE TABLE keelson_schema (version integer NOT NULL);
  INSERT INTO keelson_schema VALUES (${SCHEMA_VERSION});`;

/** Checks the tables, and makes them in a database that has none. Several servers may do so at once. */
export async function prepareSchema({ query }: Sql, access: Access): Promise<void> {
  const has = async (table: string) => (await query<[boolean]>('SELECT to_regclass($1) IS NOT NULL', table))[0][0];
  const [[encoding]] = await query<[string]>('SHOW server_encoding');
  if (encoding !== 'UTF8' && encoding !== 'SQL_ASCII') {
    throw new Error(`its encoding is ${encoding}, which cannot hold every text: create it with ENCODING 'UTF8'`);
  }
  if (!(await has('keelson_schema'))) {
    if (access === 'snapshot') throw new Error('it is not an event store');
    // A transaction may go on seeing the catalog as it was before it waited, so the lock is taken outside it.
    await query(`SELECT pg_advisory_lock(${LOCK_CLASS}, 0)`);
    if (!(await has('keelson_schema'))) {
      if (await has('events')) throw new Error('it has a table events of another program: name a schema of our own');
      await query(SCHEMA);
    }
    await query(`SELECT pg_advisory_unlock(${LOCK_CLASS}, 0)`);
  }
  checkVersion((await query<[number]>('SELECT coalesce(max(version), 0) FROM keelson_schema'))[0][0]);
}
