import { once } from 'node:events';
import { appendFileSync, readdirSync } from 'node:fs';
import { connect } from 'node:net';
import { DatabaseSync } from '@photostructure/sqlite';
import { expect } from 'chai';
import { afterTest } from '../support/cleanup.ts';
import { bundle, makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { followInCheckout } from '../support/manual.ts';
import { freePort, lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { AGENT, SERVER, backUp, makeFolder, post, refusal, restored, succeed } from './support.ts';

const BACKUPS = Number(process.env.BACKUPS ?? 2);

function storedMessages(path) {
  const database = new DatabaseSync(path, { readOnly: true, timeout: 5000 });
  try {
    expect(database.prepare('PRAGMA integrity_check').get().integrity_check).to.equal('ok');
    const rows = database.prepare(`SELECT event ->> 'logMessage' AS message FROM events`).all();
    return rows.map(({ message }) => message);
  } finally {
    database.close();
  }
}

const lacking = (messages, expected) => {
  const present = new Set(messages);
  return expected.filter((message) => !present.has(message));
};

async function expectIntactTrail(container, events) {
  const printed = await container.client('audit:verify');
  expect(printed)
    .to.include(`${events} events proved`)
    .and.not.match(/warning|gap|altered|marker/);
}

describe('keelson backup of a running home', function () {
  this.timeout(120_000 * BACKUPS);

  it('does what docs/backup.md shows', () => followInCheckout('docs/backup.md'));

  it('holds every acknowledged event once, under load and with an output that is down', async () => {
    const [port, sinkPort] = [await freePort(), await freePort()];
    const log = makeFolder().path('app.log');
    const home = makeHome({
      'etc/http.input-main.cfg': { port, via: 'picky' },
      'etc/file.tail-app.cfg': { path: log, audit: true },
      'etc/syslog.output-far.cfg': { host: '127.0.0.1', port: sinkPort, format: 'json' },
      [AGENT]: {
        agentid: 'one',
        'agent.sender.destination.default': 'eventlogcollector, far',
        'agent.sender.destination.audit': 'eventlogcollector, far',
      },
      [SERVER]: 'preprocessing.eventCategory = system\n',
      'deploy/picky.ts': bundle(
        'picky',
        `ctx.route('picky', (event) => { if (event.logMessage.startsWith('bad')) throw new Error('no'); });`,
      ),
    });
    const original = await runKeelson(home);

    const [acknowledged, refused, written] = [[], [], []];
    let [isLoading, next] = [true, 0];
    afterTest(() => (isLoading = false));
    const send = async (audit) => {
      while (isLoading) {
        const [good, lines] = [audit ? 'audit' : 'plain', 'audit line'].map((kind) =>
          Array.from({ length: 10 }, () => `${kind} ${next++}`),
        );
        const bad = `bad ${next++}`;
        appendFileSync(log, `${lines.join('\n')}\n`);
        written.push(...lines);
        await post(
          port,
          [...good, bad].map((msg) => ({ msg, audit })),
        );
        acknowledged.push(...good);
        refused.push(bad);
      }
    };
    const senders = Promise.all([true, false, true, false].map(send));
    const backups = [];
    while (backups.length < BACKUPS) {
      const before = acknowledged.length;
      await until(() => acknowledged.length > before + 500);
      backups.push({ expected: [...acknowledged], dead: [...refused], ...(await backUp(home)) });
    }
    isLoading = false;
    await senders;
    const key = await original.client('audit:key');
    await original.kill();

    for (const { archive, expected, dead } of backups) {
      const copy = await restored(archive);
      const container = await runKeelson(copy);
      const sink = await lineSink(sinkPort);
      await post(port, { msg: 'audit afterwards', audit: true });
      // The tailed file has grown since, so a checkpoint that was ahead of the data would leave a hole.
      const all = [...expected, ...written, 'audit afterwards'];
      const delivered = () => sink.records().map(({ logMessage }) => logMessage);
      await until(
        () => sink.lines.length >= all.length && lacking(delivered(), all).length === 0,
        'delivery',
        90_000,
        500,
      );
      await until(async () => (await container.rows('queue:list')).every(({ records }) => records === 0));

      const stored = storedMessages(copy.path('data/events/events.db'));
      expect(lacking(stored, all)).to.deep.equal([]);
      expect(new Set(stored).size).to.equal(stored.length);
      expect(new Set(delivered()).size).to.equal(sink.lines.length);
      await expectIntactTrail(container, stored.filter((message) => message.startsWith('audit')).length);
      expect(await container.client('audit:key')).to.equal(key);
      const letters = (await container.client('dlq:list --limit 1000000 --json')).match(/bad \d+/g);
      expect(lacking(letters, dead)).to.deep.equal([]);
      expect(container.output()).not.to.match(/damaged|unfinished/);
      await container.kill();
      await sink.close();
    }
  });

  it('keeps parked batches and states, also of a stopped home', async () => {
    const [port, httpPort, sink] = [await freePort(), await freePort(), await lineSink()];
    const home = makeHome({
      'etc/syslog.input-tcp.cfg': { port, via: 'later', to: 'far' },
      'etc/http.input-main.cfg': { port: httpPort, via: 'once', to: 'far' },
      'etc/route.dedupe-once.cfg': { by: 'logMessage', window: '1h' },
      'etc/syslog.output-far.cfg': { host: '127.0.0.1', port: sink.port, format: 'json' },
    });
    const first = await runKeelson(home);
    await post(httpPort, { msg: 'seen' });
    await once(connect(port, '127.0.0.1').end('<13>parked\n').resume(), 'close');
    await first.stop();
    expect(readdirSync(home.path('data/parked'))).not.to.be.empty;
    const archives = [(await backUp(home)).archive];
    const second = await runKeelson(home);
    archives.push((await backUp(home)).archive);
    await second.stop();

    for (const archive of archives) {
      sink.lines.length = 0;
      const copy = await restored(archive);
      copy.write('deploy/later.ts', bundle('later', `ctx.route('later', () => {});`));
      const container = await runKeelson(copy);
      await post(httpPort, [{ msg: 'seen' }, { msg: 'new' }]);
      await until(() => sink.lines.length >= 2);
      await container.stop();
      expect(sink.records().map(({ logMessage }) => logMessage)).to.have.members(['parked', 'new']);
    }
  });

  const places = {
    'outside the home': (_home, outside) => [outside.path('far.db'), outside.root],
    'in the home, by their whole path': (home) => [home.path('store/near.db'), home.path('numbers')],
    'beside data/': () => ['near.db', 'numbers'],
  };
  for (const [where, placesOf] of Object.entries(places)) {
    it(`takes a store and a sequence that lie ${where}, and restores them into the new home`, async () => {
      const [port, outside] = [await freePort(), makeFolder()];
      outside.write('not-ours.txt', 'x');
      const home = makeHome({ 'etc/http.input-main.cfg': { port } });
      const [store, agentsequencedir] = placesOf(home, outside);
      home.write(SERVER, { 'event.logging.db.url': `sqlite:${store}` });
      home.write(AGENT, { agentid: 'one', agentsequencedir });
      const original = await runKeelson(home);
      await post(port, [{ msg: 'first', audit: true }]);
      await until(() => original.client('event:search first').then((text) => text.includes('first')));
      await original.client('bundle:stop server');
      const running = await backUp(home);
      await original.client('bundle:start server');
      await original.stop();
      const stopped = await backUp(home);

      for (const { archive, printed } of [running, stopped]) {
        expect(printed.includes(`Also in it: ${store}`)).to.equal(where === 'outside the home');
        expect(printed).not.to.include('Not in it');
        const copy = await restored(archive);
        const names = readdirSync(copy.root, { recursive: true }).join();
        expect(names).to.include('one.json').and.not.include('not-ours');
        const container = await runKeelson(copy);
        await container.client('bundle:start server');
        await post(port, [{ msg: 'second', audit: true }]);
        await until(() => expectIntactTrail(container, 2).then(() => true));
        await container.stop();
        const heads = readdirSync(copy.root, { recursive: true }).filter((name) => name.includes('audit-heads-'));
        expect(heads, 'the heads that were saved go on').to.have.length(1);
      }
      expect(storedMessages(store.startsWith('/') ? store : home.path(store))).to.deep.equal(['first']);
    });
  }

  it('follows the settings that run when an edit was refused, and refuses to guess once stopped', async () => {
    const store = makeFolder().path('far.db');
    const home = makeHome({ [SERVER]: { 'event.logging.db.url': `sqlite:${store}` } });
    const container = await runKeelson(home);
    home.write(SERVER, { 'event.logging.db.url': 'oracle:events' });
    await until(() => container.output().includes('expected sqlite:PATH'));
    expect((await backUp(home)).printed).to.include(
      `Not in it: ${store}, which ${SERVER} names and which does not exist`,
    );
    await container.stop();
    const folder = makeFolder();
    expect(await refusal(home, 'backup', folder.path('x.tgz'))).to.include(`${SERVER} does not tell where its data is`);
    expect(readdirSync(folder.root)).to.deep.equal([]);
  });

  it('goes on by itself if a backup dies in the pause', async () => {
    const home = makeHome();
    await runKeelson(home);
    const socket = connect(home.path('data/keelson.sock')).setEncoding('utf8');
    afterTest(() => socket.destroy());
    let replies = '';
    socket.on('data', (text) => (replies += text)).write('{"kind":"pause"}\n');
    await until(() => replies.includes('the container went on after 5 s'));
    expect(await succeed(home, 'status')).to.include('Running');
    expect(readdirSync(home.path('data')).join()).not.to.include('paused');
  });
});
