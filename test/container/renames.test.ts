import { appendFileSync, copyFileSync, mkdirSync, readFileSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { bundle, makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { freePort, lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';

const EXAMPLES = join(import.meta.dirname, '../../etc/examples/adapters');
const cfg = (id) => `etc/${id}.cfg`;
const move = (home, from, to) => renameSync(home.path(cfg(from)), home.path(cfg(to)));
const copy = (home, from, to) => copyFileSync(home.path(cfg(from)), home.path(cfg(to)));
const logged = (running, text) => until(() => running.output().includes(text), text);
const messagesAt = (sink) => sink.records().map(({ logMessage }) => logMessage);
const output = (port, more = {}) => ({
  host: '127.0.0.1',
  port,
  format: 'json',
  connect_retry_interval_ms: 20,
  ...more,
});

/** Each way to rename gives the container that runs afterwards. */
const WAYS = {
  async 'with mv'(home, running, from, to) {
    move(home, from, to);
    return running;
  },
  async 'by a copy and a deletion'(home, running, from, to) {
    copy(home, from, to);
    await until(() => new RegExp(`${to} (started|is waiting for etc/${from}.cfg)`).test(running.output()));
    home.remove(cfg(from));
    return running;
  },
  async 'during a stop'(home, running, from, to) {
    await running.stop();
    move(home, from, to);
    return runKeelson(home);
  },
};

/** `add` writes one more record, of which the text ends in that word. */
const SOURCES = {
  'file.tail': {
    files: { 'app.log': '' },
    settings: { path: 'app.log' },
    add: (home, word) => appendFileSync(home.path('app.log'), `${word}\n`),
  },
  'workflow.collection': {
    files: { 'in/.keep': '' },
    settings: { directory: 'in', decoder: 'json', after: 'ignore', settle: '0', 'repeat.seconds': 0.05 },
    add: (home, word) => home.write(`in/${word}.json`, JSON.stringify({ logMessage: word })),
  },
  'gla.connector': {
    files: {
      'app.log': '',
      'app.adapter': readFileSync(join(EXAMPLES, 'log4j.adapter'), 'utf8')
        .replace(/(propertyName="directory"\s+propertyValue=|\bdirectory=)"[^"]*"/g, '$1"."')
        .replace(/(propertyName="fileName"\s+propertyValue=|\bfileName=)"[^"]*"/g, '$1"app.log"'),
    },
    settings: { configFile: 'app.adapter', via: 'cbe-to-event', 'multiline.timeout': '20ms' },
    add(home, word) {
      const [line] = readFileSync(join(EXAMPLES, 'log4j.log'), 'utf8').split('\n');
      appendFileSync(home.path('app.log'), `${line} ${word}\n`);
    },
  },
};

async function following(pid, settings = {}) {
  const source = SOURCES[pid];
  const sink = await lineSink();
  const home = makeHome({
    ...source.files,
    [cfg(`${pid}-old`)]: { ...source.settings, to: 'out', ...settings },
    [cfg('syslog.output-out')]: output(sink.port),
  });
  const words = () => messagesAt(sink).map((text) => text.split(' ').at(-1));
  const deliver = (word) => {
    source.add(home, word);
    return until(() => words().includes(word), word);
  };
  return { home, sink, words, deliver };
}

describe('an input whose cfg file is renamed', () => {
  for (const pid of Object.keys(SOURCES)) {
    for (const [way, rename] of Object.entries(WAYS)) {
      it(`goes on where ${pid} was, ${way}`, async () => {
        const { home, words, deliver } = await following(pid);
        let running = await runKeelson(home);
        await deliver('one');
        running = await rename(home, running, `${pid}-old`, `${pid}-new`);
        await logged(running, `${pid}-new takes over from ${pid}-old`);
        await deliver('two');
        await running.stop();
        running = await runKeelson(home);
        await deliver('three');
        expect(words()).to.deep.equal(['one', 'two', 'three']);
        expect(await running.client('bundle:diag')).to.equal('');
      });
    }
  }

  it('does not read again what waits for a route, and takes a corrected `to` along', async () => {
    const { home, words, deliver } = await following('file.tail', { to: 'uot' });
    SOURCES['file.tail'].add(home, 'one');
    const running = await runKeelson(home);
    await until(async () => (await running.rows('route:list')).some(({ id, waiting }) => id === 'uot' && waiting > 0));
    await running.client('bundle:diag');
    home.remove(cfg('file.tail-old'));
    home.write(cfg('file.tail-new'), { path: './app.log', to: 'out' });
    await deliver('two');
    expect(words()).to.deep.equal(['one', 'two']);
  });

  it('has its replay recognised after a kill, although its output was renamed too', async () => {
    const [port, otherPort] = [await freePort(), await freePort()];
    const home = makeHome({
      'app.log': 'one\ntwo\n',
      // The route that is missing keeps the checkpoint back.
      [cfg('file.tail-old')]: { path: 'app.log', to: 'a, late' },
      [cfg('syslog.output-a')]: output(port, { buffer: 'disk' }),
    });
    const crashing = await runKeelson(home);
    await until(async () => (await crashing.rows('queue:list'))[0].records === 2);
    await crashing.kill();
    home.remove(cfg('file.tail-old'));
    home.write(cfg('file.tail-new'), { path: 'app.log', to: 'b, late' });
    move(home, 'syslog.output-a', 'syslog.output-b');
    home.write(cfg('syslog.output-late'), output(otherPort));
    appendFileSync(home.path('app.log'), 'three\n');

    const [sink, other] = [await lineSink(port), await lineSink(otherPort)];
    await runKeelson(home);
    await until(() => messagesAt(sink).includes('three') && messagesAt(other).includes('three'));
    expect(messagesAt(sink)).to.deep.equal(['one', 'two', 'three']);
    expect(messagesAt(other)).to.deep.equal(['one', 'two', 'three']);
  });

  it('leaves its old name free for an input with checkpoints of its own', async () => {
    const { home, words, deliver } = await following('file.tail');
    let running = await runKeelson(home);
    await deliver('one');
    move(home, 'file.tail-old', 'file.tail-new');
    await logged(running, 'takes over');
    home.write('other.log', 'other\n');
    home.write(cfg('file.tail-old'), { path: 'other.log', to: 'out' });
    await until(() => words().includes('other'));
    await running.stop();
    running = await runKeelson(home);
    await deliver('two');
    await running.stop();
    expect(words()).to.deep.equal(['one', 'other', 'two']);
  });

  it('is followed in a home that has no list of instances yet', async () => {
    const { home, words, deliver } = await following('file.tail');
    const running = await runKeelson(home);
    await deliver('one');
    await running.stop();
    rmSync(home.path('data/instances.json'));
    move(home, 'file.tail-old', 'file.tail-new');
    await runKeelson(home);
    await deliver('two');
    expect(words()).to.deep.equal(['one', 'two']);
  });

  it('sends its dead letters through a route that the new file adds', async () => {
    const { home, sink } = await following('file.tail', { via: 'check' });
    home.write('deploy/check.ts', bundle('check', `ctx.route('check', () => { throw new Error('no'); });`));
    home.write('deploy/mask.ts', bundle('mask', `ctx.route('mask', (event) => { event.logMessage = 'masked'; });`));
    SOURCES['file.tail'].add(home, 'secret');
    let running = await runKeelson(home);
    await logged(running, 'failed at route check');
    await running.stop();
    home.write('deploy/check.ts', bundle('check', `ctx.route('check', () => {});`));
    home.remove(cfg('file.tail-old'));
    home.write(cfg('file.tail-new'), { path: 'app.log', via: 'check, mask', to: 'out' });
    running = await runKeelson(home);
    await running.client('dlq:replay --all');
    await until(() => sink.lines.length > 0);
    expect(messagesAt(sink)).to.deep.equal(['masked']);
  });
});

describe('an output whose cfg file is renamed', () => {
  async function backedUp(settings = { buffer: 'disk' }) {
    const [port, outPort] = [await freePort(), await freePort()];
    const home = makeHome({
      [cfg('http.input-in')]: { port, to: 'old' },
      [cfg('syslog.output-old')]: output(outPort, settings),
    });
    const post = (logMessage) =>
      fetch(`http://127.0.0.1:${port}/`, { method: 'POST', body: JSON.stringify({ logMessage }) });
    const sendTo = (running, to) => running.client(`config:property-set -p http.input-in to ${to}`);
    return { home, outPort, post, sendTo, running: await runKeelson(home) };
  }

  for (const [way, rename] of Object.entries(WAYS)) {
    it(`delivers the backlog first, ${way} and after a kill`, async () => {
      const { home, outPort, post, sendTo, running: first } = await backedUp();
      await post('one');
      const running = await rename(home, first, 'syslog.output-old', 'syslog.output-new');
      await logged(running, 'syslog.output-new takes over from syslog.output-old');
      await sendTo(running, 'new');
      await post('two');
      expect(await running.rows('queue:list')).to.containSubset([{ name: 'new', records: 2 }]);
      expect(running.output()).not.to.include('owner is gone');
      await running.kill();
      const sink = await lineSink(outPort);
      await runKeelson(home);
      await post('three');
      await until(() => sink.lines.length >= 3);
      expect(messagesAt(sink)).to.deep.equal(['one', 'two', 'three']);
    });
  }

  it('empties both queues if the copy has a backlog too, also after a restart', async () => {
    const { home, outPort, post, sendTo, running } = await backedUp();
    await post('one');
    copy(home, 'syslog.output-old', 'syslog.output-new');
    await sendTo(running, 'new');
    await post('two');
    home.remove(cfg('syslog.output-old'));
    await logged(running, 'takes over');
    await running.stop();
    const sink = await lineSink(outPort);
    await runKeelson(home);
    await until(() => sink.lines.length >= 2);
    expect(messagesAt(sink)).to.have.members(['one', 'two']);
  });

  it('gets the parked batches and dead letters that name the old ID, with no endpoint stated', async () => {
    const definition = `import { appendFileSync } from 'node:fs';
      import { defineBundle, defineOutput, Retry, z } from 'keelson';
      export default defineBundle({ name: 'my', components: [defineOutput({
        pid: 'my.output', schema: z.object({ file: z.string() }),
        open: (ctx) => ({ write(batch) {
          const [{ logMessage }] = batch.records();
          if (ctx.name === 'old') throw logMessage === 'dead' ? new Error('no') : new Retry('later');
          appendFileSync(ctx.home + '/' + ctx.config.file, logMessage + '\\n');
        } }) })] });`;
    const port = await freePort();
    const home = makeHome({
      'deploy/my.ts': definition,
      [cfg('my.output-old')]: { file: 'got', buffer: 'none' },
      [cfg('http.input-in')]: { port, to: 'old' },
    });
    const post = (logMessage) =>
      fetch(`http://127.0.0.1:${port}/`, { method: 'POST', body: JSON.stringify({ logMessage }) });
    let running = await runKeelson(home);
    await post('dead');
    const parked = post('parked').catch(() => {});
    await logged(running, 'will be tried again');
    await Promise.all([running.stop(), parked]);
    move(home, 'my.output-old', 'my.output-new');
    home.write(cfg('http.input-in'), { port, to: 'new' });
    running = await runKeelson(home);
    await running.client('dlq:replay --all');
    await until(() => readFileSync(home.path('got'), 'utf8') === 'parked\ndead\n');
  });

  it('forwards the files that a forwarding agent could not put in place, and goes on counting', async () => {
    const port = await freePort();
    const home = makeHome({
      out: 'a file in the way',
      [cfg('http.input-in')]: { port, to: 'old' },
      [cfg('workflow.forwarding-old')]: { directory: 'out/here', filename: '{seq}.json', 'close.udrs': 1 },
    });
    const running = await runKeelson(home);
    const post = () => fetch(`http://127.0.0.1:${port}/`, { method: 'POST', body: '{"logMessage":"x"}' });
    await post();
    await WAYS['by a copy and a deletion'](home, running, 'workflow.forwarding-old', 'workflow.forwarding-new');
    await logged(running, 'takes over');
    home.remove('out');
    mkdirSync(home.path('out'));
    await running.client('config:property-set -p http.input-in to new');
    await post();
    const files = () => readdirSync(home.path('out/here')).filter((name) => /^\d+\.json$/.test(name));
    await until(() => files().length === 2);
    expect(files().map((name) => Number.parseInt(name))).to.have.members([1, 2]);
    expect(running.output()).not.to.include('no agent');
  });

  it('reports a backlog that nobody takes over, and sends it to no other destination', async () => {
    const { home, post, running } = await backedUp();
    const other = await lineSink();
    await post('one');
    home.remove(cfg('syslog.output-old'));
    home.write(cfg('syslog.output-new'), output(other.port));
    const report = 'queue old: it holds 1 record, and its owner is gone';
    await logged(running, report);
    expect(await running.client('bundle:diag')).to.include(report);
    await running.stop();
    await logged(await runKeelson(home), report);
    expect(other.lines).to.deep.equal([]);
  });
});
