import { expect } from 'chai';
import { SERVER_CFG, numbered } from '../server/support.ts';
import { afterTest } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';
import { startPostgres } from './peers/postgres-server.ts';

const URL_KEY = 'event.logging.db.url';

async function start(options?) {
  const postgres = await startPostgres(options);
  afterTest(() => postgres.remove());
  return postgres;
}

async function runServer(url) {
  const running = await runKeelson(makeHome({ [SERVER_CFG]: { [URL_KEY]: url } }));
  return {
    ...running,
    receive: (records) => running.client(`route:send eventlogcollector '${JSON.stringify(records)}'`),
    messages: async () => (await running.rows('event:search')).map(({ logMessage }) => logMessage),
    deadLetters: () => running.rows('dlq:list'),
    problem: (pattern) => until(async () => pattern.test(await running.client('bundle:diag')), `${pattern}`),
  };
}

const countIn = async (postgres) => (await postgres.query('SELECT count(*)::int FROM events'))[0].count;

describe('a PostgreSQL that cannot take events', function () {
  this.timeout(180_000);

  it('is left for the standby that is promoted, though it keeps the connection', async () => {
    const primary = await start();
    const standby = await start({ standbyOf: primary });
    const hosts = [standby, primary].map(({ port }) => `127.0.0.1:${port}`).join();
    const url = `${primary.url.replace(/@.*\//, `@${hosts}/`)}?target_session_attrs=read-write`;
    const running = await runServer(url);
    const { messages } = running;
    const send = (logMessage) => running.receive([{ logMessage }]);
    await send('first');
    expect(await messages()).to.deep.equal(['first']);
    await until(async () => (await countIn(standby)) === 1, 'the standby to catch up');

    await primary.query('ALTER SYSTEM SET default_transaction_read_only = on');
    await primary.query('SELECT pg_reload_conf()');
    await until(async () => (await primary.query('SHOW transaction_read_only'))[0].transaction_read_only === 'on');
    const sent = send('second');
    await running.problem(/read-only, as a standby is; .*read-only/);
    expect(await messages()).to.deep.equal(['first']);
    await standby.query('SELECT pg_promote()');
    await sent;
    expect(await messages()).to.deep.equal(['second', 'first']);
    expect([await countIn(primary), await countIn(standby)]).to.deep.equal([1, 2]);
    expect(await running.rows('dlq:list')).to.deep.equal([]);
    expect(running.output() + (await running.client('config:list'))).not.to.contain(primary.password);
  });

  it('holds them while its transaction IDs are near wraparound', async () => {
    const postgres = await start({ settings: { max_prepared_transactions: 1 } });
    const server = await runServer(postgres.url);
    await server.receive(numbered(1));
    // An open transaction keeps vacuum from curing it.
    await postgres.query(`BEGIN; CREATE TABLE old (); PREPARE TRANSACTION 'old'`);
    await postgres.skipTransactionIds(2 ** 31 - 2 ** 20);
    const sent = server.receive(numbered(3));
    await server.problem(/wraparound/);
    await postgres.query(`ROLLBACK PREPARED 'old'`);
    await postgres.query('VACUUM');
    await sent;
    expect([await countIn(postgres), await server.deadLetters()]).to.deep.equal([3, []]);
  });

  it('needs no TEMPORARY privilege for repeats, and refuses only the row that is too large for an index', async () => {
    const postgres = await start();
    await postgres.query(`CREATE ROLE plain LOGIN PASSWORD 'secret'; GRANT CREATE ON SCHEMA public TO plain;
      REVOKE TEMPORARY ON DATABASE postgres FROM PUBLIC`);
    const server = await runServer(postgres.url.replace(/\/\/.*@/, '//plain:secret@'));
    await server.receive(numbered(2));
    await postgres.query('CREATE INDEX ON events (event)');
    const noise = (count) => Array.from({ length: count }, () => crypto.randomUUID()).join();
    await server.receive([...numbered(3), { logMessage: noise(150) }, { logMessage: noise(1000) }]).catch(() => {});
    expect(await server.messages()).to.deep.equal(['m2', 'm1', 'm0']);
    expect(await server.deadLetters()).to.have.length(2);
  });
});
