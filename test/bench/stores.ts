// Keelson with its server on either database, and a way to look into that database.
import { existsSync } from 'node:fs';
import { DatabaseSync } from '@photostructure/sqlite';
import pg from 'pg';
import { postgresPrograms, startPostgres } from '../interop/peers/postgres-server.ts';
import { afterTest } from '../support/cleanup.ts';
import { connectTo, freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { Unavailable, startKeelson, usageOf } from './programs.ts';

const PATIENCE_MS = 600_000;
/** The text filters count as built when no more rows than this lie past them. */
const UNFILTERED_ROWS = 20_000;

/** PostgreSQL with its default settings, and `ask` for the first column of a query. */
export async function postgres() {
  if (!postgresPrograms()) throw new Unavailable('PostgreSQL is not installed');
  const server = await startPostgres();
  afterTest(server.remove);
  const client = new pg.Client(server.url);
  await client.connect();
  afterTest(() => client.end());
  const ask = async (text) => (await client.query({ text, rowMode: 'array' })).rows.map(([value]) => value);
  const cpuSeconds = () => server.pids().reduce((sum, pid) => sum + usageOf(pid).cpuSeconds, 0);
  return { server, ask, cpuSeconds };
}

export function sqlite(path) {
  let file;
  return async (text) => {
    if (!existsSync(`${path}-wal`) && !file) return [];
    if (!file) {
      file = new DatabaseSync(path, { readOnly: true });
      afterTest(() => file.close());
    }
    return file
      .prepare(text)
      .all()
      .map((row) => Object.values(row)[0]);
  };
}

/** Syslog over TCP into the store: SQLite, or else the given PostgreSQL. */
export async function startStoring(database?, { agent = {}, files = {} } = {}) {
  const port = await freePort();
  const running = await startKeelson({
    'etc/syslog.input-in.cfg': { port },
    'etc/org.talend.eventlogging.agent.cfg': { agentid: 'agent1', ...agent },
    'etc/org.talend.eventlogging.server.cfg': database ? { 'event.logging.db.url': database.server.url } : {},
    ...files,
  });
  const ask = database?.ask ?? sqlite(running.home.path('data/events/events.db'));
  const reaches = (query, id) => until(async () => Number((await ask(query))[0]) >= id, query, PATIENCE_MS);
  return {
    ...running,
    ask,
    socket: await connectTo(port),
    /** Resolves when that many events are committed, and their text filters are built. */
    async holds(records) {
      await reaches('SELECT max(id) FROM events', records);
      await reaches('SELECT coalesce(max(last_id), 0) FROM text_blocks', records - UNFILTERED_ROWS);
    },
  };
}
