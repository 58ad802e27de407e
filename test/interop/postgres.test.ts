import { expect } from 'chai';
import pg from 'pg';
import { LOCK_CLASS } from '#bundles/server/store/postgres-schema.js';
import { authority } from '../support/certificates.ts';
import { describeStore } from '../server/store-suite.ts';
import { numbered, startServer } from '../server/support.ts';
import { afterTest } from '../support/cleanup.ts';
import { until } from '../support/waiting.ts';
import { startPostgres } from './peers/postgres-server.ts';

const URL_KEY = 'event.logging.db.url';

describe('the PostgreSQL store', () => {
  const ca = authority();
  let postgres;

  before(async () => {
    const { cert, key } = ca.issue('server', { hosts: ['127.0.0.1', 'db.example'] });
    postgres = await startPostgres({ settings: { ssl: 'on' }, files: { 'server.crt': cert, 'server.key': key } });
  });
  after(() => postgres.remove());

  async function create(options?) {
    const url = await postgres.newDatabase(options);
    const sql = (statement) => postgres.query(statement, [], url);
    return {
      url,
      sql,
      refuse: (word) => sql(`ALTER TABLE events ADD CHECK (strpos(event, '${word}') = 0)`),
      dropSummaries: () => sql('DROP FUNCTION forget_summaries CASCADE; DROP TABLE summaries, summary_parts'),
      setVersion: (version) => sql(`UPDATE keelson_schema SET version = ${version}`),
    };
  }

  describeStore({ create });

  it('is shared by servers that start together and store the same events in opposite orders', async () => {
    const { url, sql } = await create();
    const servers = await Promise.all([1, 2, 3].map(() => startServer({ [URL_KEY]: url })));
    const events = numbered(12_000, () => ({ customInfo: { padding: 'x'.repeat(700) } }));
    for (let start = 0; start < events.length; start += 3000) {
      const some = events.slice(start, start + 3000);
      await Promise.all(servers.map((server, index) => server.receive(index === 1 ? some.toReversed() : some)));
    }
    expect(await sql('SELECT count(*)::int AS rows FROM events')).to.deep.equal([{ rows: 12_000 }]);
    await until(async () => (await sql('SELECT block FROM text_blocks')).length >= 2, 'text filters');
    for (const [index, server] of servers.entries()) {
      for (const text of [`m${1201 + index}`, `m${5000 + index}`, `m${11_990 + index}`])
        expect(await server.messages({ text })).to.deep.equal([text]);
      expect(await server.deadLetters()).to.deep.equal([]);
      expect(server.log()).not.to.match(/^(warn|error)/im);
    }
    expect(postgres.log()).not.to.contain('deadlock');
  });

  it('builds no text filter over an ID whose row is yet to be committed', async () => {
    const { url, sql } = await create();
    const server = await startServer({ [URL_KEY]: url });
    await server.receive(numbered(1));
    const slow = new pg.Client(url);
    await slow.connect();
    afterTest(() => slow.end());
    await slow.query(`BEGIN; SELECT pg_advisory_xact_lock_shared(${LOCK_CLASS}, 'events'::regclass::oid::integer);
      INSERT INTO events (time, audit, uuid, category, event) VALUES (0, 0, 'late', 'system', '{"logMessage":"latecomer"}')`);
    await server.receive(numbered(8000, (index) => ({ eventUUID: `e${index}`, subject: 'x'.repeat(800) })));
    await until(async () => (await sql('SELECT 1 FROM pg_locks WHERE NOT granted')).length > 0, 'the filters to wait');
    await slow.query('COMMIT');
    await until(async () => (await sql('SELECT block FROM text_blocks')).length > 0, 'text filters');
    expect(await server.messages({ text: 'latecomer' })).to.deep.equal(['latecomer']);
  });

  for (const [title, limit] of [
    ['keeps the order of events that are written on two connections', 4],
    ['writes on one connection where the login may have no more', 2],
  ] as const) {
    it(title, async () => {
      const { url, sql } = await create();
      await sql(`CREATE ROLE most${limit} LOGIN PASSWORD 'secret' CONNECTION LIMIT ${limit};
        GRANT CREATE ON SCHEMA public TO most${limit}`);
      const server = await startServer({ [URL_KEY]: url.replace(/\/\/.*@/, `//most${limit}:secret@`) });
      const events = numbered(6000, () => ({ subject: 'x'.repeat(2000) }));
      await Promise.all(
        Array.from({ length: 12 }, (_, part) => server.receive(events.slice(500 * part, 500 * part + 500))),
      );
      const stored = await sql('SELECT uuid FROM events ORDER BY id');
      expect(stored.map(({ uuid }) => uuid)).to.deep.equal(events.map(({ eventUUID }) => eventUUID));
      expect(await server.deadLetters()).to.deep.equal([]);
    });
  }

  it('holds events while the database is down, and goes on by itself', async () => {
    const server = await startServer({ [URL_KEY]: (await create()).url });
    await server.receive(numbered(1));
    await server.search();
    const sendings = numbered(200).map((event) => server.receive([event]));
    await postgres.kill();
    sendings.push(server.receive(numbered(201)));
    await server.problem(/PostgreSQL at 127.0.0.1:\d+\/events\d+: .*ECONNREFUSED/);
    expect(await server.errorOf('event:search')).to.contain('ECONNREFUSED');
    await postgres.start();
    await Promise.all(sendings);
    expect(await server.search()).to.have.length(201);
    expect([server.diagnostics(), await server.deadLetters()]).to.deep.equal(['', []]);
  });

  it('lets the container stop while the database hangs', async () => {
    const server = await startServer({ [URL_KEY]: (await create()).url });
    await server.receive(numbered(1));
    const pids = postgres.pids();
    afterTest(() => pids.forEach((pid) => signal(pid, 'SIGCONT')));
    for (const pid of pids) signal(pid, 'SIGSTOP');
    const sent = server.receive([{ logMessage: 'parked' }]);
    await server.stop();
    await sent;
    expect(server.log()).not.to.contain('did not finish');
  });

  it('says that a password is wrong without showing it, and takes the right one live', async () => {
    const { pathname } = new URL((await create()).url);
    const server = await startServer({
      [URL_KEY]: `jdbc:postgresql://127.0.0.1:${postgres.port}${pathname}`,
      'event.logging.db.username': postgres.user,
    });
    await server.problem(/asks for a password/);
    await server.configure({ 'event.logging.db.password': 'not-it' });
    const sent = server.receive(numbered(1));
    await server.problem(/password authentication failed/);
    await server.configure({ 'event.logging.db.password': postgres.password });
    await sent;
    expect(await server.messages()).to.deep.equal(['m0']);
    expect(server.log()).not.to.contain('not-it').and.not.contain(postgres.password);
  });

  it("checks the server's certificate", async () => {
    const { url, sql } = await create();
    const server = await startServer({ [URL_KEY]: `${url}?sslmode=require` }, { 'ca.pem': ca.cert });
    await server.problem(/unable to verify.*ssl\.ca/);
    await server.configure({ 'ssl.ca': 'ca.pem', 'ssl.servername': 'other.example' });
    await server.problem(/does not match certificate/);
    await server.configure({ 'ssl.ca': 'ca.pem', 'ssl.servername': 'db.example' });
    await server.receive(numbered(1));
    await server.configure({ [URL_KEY]: `${url}?sslmode=verify-full&sslrootcert=ca.pem` });
    await server.receive(numbered(2));
    const connections = await sql(`SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
      WHERE application_name = 'keelson' AND datname = current_database()`);
    expect(connections).to.deep.equal([{ ssl: true }]);
  });

  it("refuses another program's table and a narrow encoding, and takes a schema of its own", async () => {
    const { url, sql } = await create();
    await sql('CREATE TABLE events (name text); CREATE SCHEMA logs');
    const server = await startServer({ [URL_KEY]: url });
    await server.problem(/a table events of another program/);
    await server.configure({ [URL_KEY]: (await create(`ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0`)).url });
    await server.problem(/its encoding is LATIN1/);
    await server.configure({ [URL_KEY]: `${url}?currentSchema=logs` });
    await server.receive(numbered(1));
    expect(await sql('SELECT uuid FROM logs.events')).to.deep.equal([{ uuid: 'uuid-0' }]);
  });
});

/** A connection's process may have ended meanwhile. */
function signal(pid, name) {
  try {
    process.kill(pid, name);
  } catch (error) {
    if (error.code !== 'ESRCH') throw error;
  }
}
