import { renameSync, rmSync } from 'node:fs';
import { DatabaseSync } from '@photostructure/sqlite';
import { expect } from 'chai';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { AGENT, SERVER_CFG, numbered, onSqlite, startServer } from './support.ts';

const FILE = 'data/events/events.db';

async function start(files = {}, to = 'eventlogcollector') {
  const port = await freePort();
  const home = makeHome({ [SERVER_CFG]: '', 'etc/http.input-in.cfg': { port, to }, ...files });
  const post = async (logMessage) => {
    const headers = { 'content-type': 'application/json' };
    const body = JSON.stringify({ logMessage });
    expect((await fetch(`http://127.0.0.1:${port}/`, { method: 'POST', headers, body })).ok).to.equal(true);
  };
  return { home, post, running: await runKeelson(home) };
}

const messagesIn = async (running) => (await running.rows('event:search')).map((event) => event.logMessage).sort();

describe('files that are taken from under a running container', () => {
  const ways = {
    'the folder of the store is removed': [(home) => home.remove('data/events'), []],
    'the database alone is removed': [(home) => home.remove(FILE), []],
    'its log alone is removed': [(home) => home.remove(`${FILE}-wal`), ['a copied', 'b before']],
    'a copy is moved over it': [(home) => renameSync(home.path('copy.db'), home.path(FILE)), ['a copied']],
  };
  for (const [way, [displace, left]] of Object.entries(ways)) {
    it(`lose no later event when ${way}`, async () => {
      const { home, post, running } = await start();
      await post('a copied');
      // Not by `onSqlite`, whose statement keeps the files open until it is collected, and the server waits for that.
      const file = new DatabaseSync(home.path(FILE), { timeout: 10_000 });
      file.exec(`VACUUM INTO '${home.path('copy.db')}'`);
      file.close();
      await post('b before');
      await messagesIn(running);
      displace(home);
      await post('c after');
      expect(await messagesIn(running)).to.deep.equal([...left, 'c after']);
      expect(running.output()).to.contain('events.db or its log was removed or replaced');
      await running.kill();
      expect(await messagesIn(await runKeelson(home))).to.deep.equal([...left, 'c after']);
      expect(onSqlite(home.path(FILE), 'PRAGMA journal_mode')[0].journal_mode).to.equal('wal');
    });
  }

  it('leave a database that was moved away whole, and retention at work in the new one', async () => {
    const server = await startServer({ 'retention.age.brief': '1ms', 'retention.interval': '10ms' });
    const briefOnesGo = async (count) => {
      await server.receive(numbered(count, (index) => ({ category: index === 0 ? 'system' : 'brief' })));
      await until(async () => (await server.messages()).join() === 'm0', 'retention');
    };
    await briefOnesGo(20);
    renameSync(server.home.path(FILE), server.home.path('old.db'));
    await briefOnesGo(5);
    expect(onSqlite(server.home.path('old.db'), 'SELECT uuid FROM events').map(({ uuid }) => uuid)).to.eql(['uuid-0']);
  });

  it('lose no event that waits in a queue whose folder is removed', async () => {
    const agent = (keys) => ({ agentid: 'agent1', 'agent.receiver.buffer.default': 'jms', ...keys });
    const [AGENT_CFG] = Object.keys(AGENT);
    const { home, post, running } = await start({ [AGENT_CFG]: agent({}) }, 'eventloggingagent');
    home.remove(SERVER_CFG);
    await until(
      () =>
        running.client('event:search').then(
          () => false,
          () => true,
        ),
      'the server to go',
    );
    await post('a before');
    home.remove('data/queues');
    await post('b after');
    expect(running.output()).to.contain('has been written again');
    await running.kill();
    home.write(SERVER_CFG, '');
    const again = await runKeelson(home);
    await until(async () => (await messagesIn(again)).join() === 'a before,b after', 'both events');
  });

  it('stop the container when all of data/ is removed, with what it has acknowledged since', async () => {
    const { home, post, running } = await start();
    await post('before');
    renameSync(home.path('data'), home.path('gone'));
    rmSync(home.path('gone'), { recursive: true });
    const acknowledged = await post('after').then(
      () => ['after'],
      () => [],
    );
    await until(() => running.output().includes('Keelson has stopped'), 'the stop');
    expect(running.output()).to.contain('was removed or replaced, so Keelson stops');
    expect(await running.stop()).to.equal(1);
    expect(await messagesIn(await runKeelson(home))).to.include.members(acknowledged);
  });
});
