import { SCHEMA_VERSION, checkVersion, type Access, type Sql } from './database.js';

/** The first half of the keys of our advisory locks: "KLSN". */
export const LOCK_CLASS = 0x4b4c534e;
export const SUMMARY_LOCK = `${LOCK_CLASS}, 1`;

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
  INSERT INTO keelson_schema VALUES (1);`;

// The function runs with its owner's rights, so that whoever may change events needs none on the summaries.
const SUMMARIES = `
  CREATE TABLE summaries (last_id bigint PRIMARY KEY, first_id bigint NOT NULL, row_count bigint NOT NULL, names text NOT NULL);
  CREATE TABLE summary_parts (part bigint PRIMARY KEY, dictionary bytea, codes bytea);
  ALTER TABLE summary_parts ALTER dictionary SET STORAGE EXTERNAL, ALTER codes SET STORAGE EXTERNAL;
  SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true);
  CREATE FUNCTION forget_summaries() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
  DECLARE
    gone bigint;
  BEGIN
    PERFORM pg_advisory_xact_lock(${SUMMARY_LOCK});
    IF TG_OP = 'TRUNCATE' THEN
      DELETE FROM summaries;
      DELETE FROM summary_parts;
      RETURN NULL;
    END IF;
    FOR gone IN DELETE FROM summaries USING (
      SELECT (SELECT min(last_id) FROM summaries WHERE last_id >= id) AS last_id, max(id) AS id FROM changed GROUP BY 1
    ) AS hit WHERE summaries.last_id = hit.last_id AND first_id <= hit.id RETURNING summaries.last_id LOOP
      DELETE FROM summary_parts WHERE part BETWEEN gone * 256 AND gone * 256 + 255;
    END LOOP;
    RETURN NULL;
  END $$;
  CREATE TRIGGER events_deleted AFTER DELETE ON events REFERENCING OLD TABLE AS changed EXECUTE FUNCTION forget_summaries();
  CREATE TRIGGER events_updated AFTER UPDATE ON events REFERENCING OLD TABLE AS changed EXECUTE FUNCTION forget_summaries();
  CREATE TRIGGER events_truncated AFTER TRUNCATE ON events EXECUTE FUNCTION forget_summaries();`;

/** What leads from each version to the next, starting with a database that has no tables. */
const MIGRATIONS = [SCHEMA, SUMMARIES];

/** Checks the tables, and makes or migrates them where that is due. Several servers may do so at once. */
export async function prepareSchema({ query }: Sql, access: Access): Promise<void> {
  const has = async (table: string) => (await query<[boolean]>('SELECT to_regclass($1) IS NOT NULL', table))[0][0];
  const [[encoding]] = await query<[string]>('SHOW server_encoding');
  if (encoding !== 'UTF8' && encoding !== 'SQL_ASCII') {
    throw new Error(`its encoding is ${encoding}, which cannot hold every text: create it with ENCODING 'UTF8'`);
  }
  const versionOf = async () => {
    if (!(await has('keelson_schema'))) return 0;
    const [[version]] = await query<[number]>('SELECT coalesce(max(version), 0) FROM keelson_schema');
    checkVersion(version);
    return version;
  };
  const found = await versionOf();
  if (found === 0 && access === 'snapshot') throw new Error('it is not an event store');
  if (found === SCHEMA_VERSION || access === 'snapshot') return;
  // A transaction may go on seeing the catalog as it was before it waited, so the lock is taken outside it.
  await query(`SELECT pg_advisory_lock(${LOCK_CLASS}, 0)`);
  const version = await versionOf();
  if (version === 0 && (await has('events')))
    throw new Error('it has a table events of another program: name a schema of our own');
  // Statements that are sent together are one transaction.
  await query(`${MIGRATIONS.slice(version).join('')} UPDATE keelson_schema SET version = ${SCHEMA_VERSION}`);
  await query(`SELECT pg_advisory_unlock(${LOCK_CLASS}, 0)`);
}
