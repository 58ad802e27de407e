import { readdirSync, statSync } from 'node:fs';
import { DatabaseSync } from '@photostructure/sqlite';
import { expect } from 'chai';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { freePort } from '../support/network.ts';
import { describeStore } from './store-suite.ts';
import { AGENT, SERVER_CFG, numbered, onSqlite, startServer } from './support.ts';

const FILE = 'data/events/events.db';

describe('the SQLite store', () => {
  describeStore({
    create() {
      const path = makeHome().path('store/events.db');
      const sql = (statement) => onSqlite(path, statement);
      return {
        url: `sqlite:${path}`,
        sql,
        refuse: (word) =>
          sql(`CREATE TRIGGER picky BEFORE INSERT ON events WHEN instr(NEW.event, '${word}')
            BEGIN SELECT RAISE(ABORT, 'not this one'); END`),
        dropSummaries: () =>
          ['TRIGGER event_deleted', 'TRIGGER event_updated', 'TABLE summaries', 'TABLE summary_parts'].forEach((what) =>
            sql(`DROP ${what}`),
          ),
        setVersion: (version) => sql(`PRAGMA user_version = ${version}`),
      };
    },
  });

  it('keeps its files private, and leaves one file after a stop', async () => {
    const server = await startServer();
    await server.receive(numbered(1));
    const folder = server.home.path('data/events');
    const paths = [folder, ...readdirSync(folder).map((name) => `${folder}/${name}`)];
    expect(paths.map((path) => statSync(path).mode & 0o777)).to.deep.equal([0o700, 0o600, 0o600, 0o600]);
    await server.search();
    await server.stop();
    expect(readdirSync(folder)).to.deep.equal(['events.db']);
  });

  it('waits while another program holds the lock, says so, and can be searched meanwhile', async () => {
    const server = await startServer();
    await server.receive(numbered(1));
    const other = new DatabaseSync(server.home.path(FILE));
    other.exec('BEGIN IMMEDIATE');
    const sent = server.receive([{ logMessage: 'held' }]);
    await server.problem(/events\.db: .*database is locked/);
    expect(await server.messages()).to.deep.equal(['m0']);
    other.close();
    await sent;
    expect(await server.messages()).to.deep.equal(['held', 'm0']);
    expect([server.diagnostics(), await server.deadLetters()]).to.deep.equal(['', []]);
  });

  it("leaves another program's file alone", async () => {
    const elsewhere = makeHome({ 'notes.txt': 'some text that is no database, and long enough to tell' });
    onSqlite(elsewhere.path('other.db'), 'CREATE TABLE accounts (name)');
    const server = await startServer({ 'event.logging.db.url': `sqlite:${elsewhere.path('other.db')}` });
    await server.problem(/other\.db: it is not an event store/);
    await server.configure({ 'event.logging.db.url': `jdbc:sqlite:${elsewhere.path('notes.txt')}` });
    await server.problem(/notes\.txt: .*not a database/);
    expect(onSqlite(elsewhere.path('other.db'), 'SELECT name FROM sqlite_schema')).to.have.length(1);
  });

  it('makes a dead letter of an event past the size limit', async () => {
    const server = await startServer();
    await server.receive([{ logMessage: 'before' }, { logMessage: 'x'.repeat(2 ** 25) }, { logMessage: 'after' }]);
    expect(await server.messages()).to.deep.equal(['after', 'before']);
    expect(await server.run('dlq:list')).to.contain('the limit is 32 MB');
  });

  it('has every acknowledged event after kill -9', async () => {
    const port = await freePort();
    const home = makeHome({ ...AGENT, [SERVER_CFG]: '', 'etc/http.input-in.cfg': { port } });
    const running = await runKeelson(home);
    const acknowledged = [];
    const post = async (event) => {
      const { ok } = await fetch(`http://127.0.0.1:${port}/`, {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify(event),
      });
      if (ok && acknowledged.push(event.logMessage) === 30) await running.kill();
    };
    await Promise.allSettled(numbered(60).map(post));
    const stored = await (await runKeelson(home)).rows('event:search --limit 100');
    expect(acknowledged.length).to.be.at.least(30);
    expect(stored.map((event) => event.logMessage)).to.include.members(acknowledged);
  });
});
