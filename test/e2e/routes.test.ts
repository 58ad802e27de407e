import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { bundle, makeHome } from '../support/home.ts';
import { keelson, runKeelson } from '../support/keelson.ts';
import { connectTo, freePort, lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';

const asFile = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join('');
const numbered = (count) => Array.from({ length: count }, (_, n) => ({ n }));

/** A file of records goes through the route `mine` to a TCP receiver. */
async function pipeline(body, records, { input = { via: 'mine' }, output = {}, files = {} } = {}) {
  const sink = await lineSink();
  const home = makeHome({
    'in.json': asFile(records),
    'deploy/mine.ts': bundle('mine', body),
    'etc/file.tail-in.cfg': { path: 'in.json', decoder: 'json', to: 'out', ...input },
    'etc/syslog.output-out.cfg': { host: '127.0.0.1', port: sink.port, format: 'json', ...output },
    ...files,
  });
  const arrived = async (count) => {
    await until(() => sink.lines.length >= count, `${count} records`, 50_000);
    return sink.records();
  };
  return { home, sink, arrived, running: await runKeelson(home) };
}

function textOnDisk(folder) {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'latin1'))
    .join();
}

describe("an output's via", () => {
  const mask = `ctx.route('mine', (event) => replaceText(event, /secret/g, '****'));`;

  it('is applied before its buffer', async () => {
    const options = { input: {}, output: { via: 'mine', buffer: 'disk' } };
    const { home, arrived, running } = await pipeline(mask, [{ logMessage: 'a secret' }], options);
    expect((await arrived(1))[0].logMessage).to.equal('a ****');
    await running.kill();
    expect(textOnDisk(home.path('data/queues')))
      .to.include('a ****')
      .and.not.include('secret');
  });

  it('makes records wait while it is not deployed, which check reports', async () => {
    const options = { input: {}, output: { via: 'later' } };
    const { home, sink, arrived, running } = await pipeline('', [{ logMessage: 'a secret' }], options);
    await until(async () => (await running.rows('route:list')).some(({ id, waiting }) => id === 'later' && waiting));
    const checked = await keelson(home, 'check');
    expect([checked.code, sink.lines]).to.deep.equal([1, []]);
    expect(checked.stdout + checked.stderr).to.match(/syslog\.output-out\.cfg.*later/);
    home.write('deploy/later.ts', bundle('later', mask.replace('mine', 'later')));
    expect((await arrived(1))[0].logMessage).to.equal('a ****');
    expect((await keelson(home, 'check')).code).to.equal(0);
  });
});

describe('a route', () => {
  for (const [what, code] of [
    ['an endless loop', 'for (;;);'],
    ['a loop after an await', 'await null; for (;;);'],
    ['a pattern that backtracks', `/(a+)+$/.test('a'.repeat(60) + 'b');`],
    ['a promise that never resolves', 'await new Promise(() => {});'],
  ]) {
    it(`loses one record to the dead letters for ${what}, and goes on`, async () => {
      const handler = `${code.includes('await') ? 'async' : ''} (event) => { if (event.n === 40) { ${code} } }`;
      const body = `ctx.route('mine', ${handler}, { deadlineMs: 2000 });`;
      const { arrived, running } = await pipeline(body, numbered(100));
      expect((await arrived(99)).map(({ n }) => n)).to.deep.equal([...Array(100).keys()].filter((n) => n !== 40));
      const letters = await running.rows('dlq:list');
      expect(letters.map(({ reason }) => reason)).to.deep.equal(['the route passed its deadline of 2000 ms']);
      expect(await running.stop()).to.equal(0);
    });
  }

  it('has a deadline by default, also for a batch, and SIGTERM ends the container in the midst of a loop', async () => {
    const body = `ctx.batchRoute('mine', () => { console.log('looping'); for (;;); });`;
    const { home, running } = await pipeline(body, numbered(1));
    await until(() => running.output().includes('looping'));
    expect(await running.stop()).to.equal(0);
    const letters = await (await runKeelson(home)).rows('dlq:list');
    expect(letters.map(({ reason }) => reason)).to.deep.equal(['the route passed its deadline of 7000 ms']);
  });

  it('is reported as stalled if it keeps a whole batch', async () => {
    const { running } = await pipeline(`ctx.batchRoute('mine', () => new Promise(() => {}));`, numbered(1));
    await until(async () => (await running.rows('route:list')).some(({ state }) => state === 'Stalled'));
    expect(await running.client('bundle:diag').catch(String)).to.include('route mine');
  });

  it('keeps what it says of a record out of the log', async () => {
    const body = `ctx.route('mine', (event) => { JSON.parse(event.logMessage); });`;
    const { running } = await pipeline(body, [{ logMessage: 'hunter2' }]);
    await until(() => running.output().includes('failed at route mine'));
    expect(running.output())
      .to.match(/SyntaxError.*mine\.ts:3/)
      .and.not.include('hunter2');
    expect(await running.client('dlq:list --json')).to.include('hunter2');
  });

  it('replaces a record with a part of it that it returns', async () => {
    const records = [{ payload: { n: 1 }, secret: 1 }, { payload: [{ n: 2 }, { n: 3 }] }];
    const { arrived } = await pipeline(`ctx.route('mine', (event) => event.payload);`, records);
    expect(await arrived(3)).to.deep.equal([{ n: 1 }, { n: 2 }, { n: 3 }]);
  });

  it('drops a whole batch', async () => {
    const { sink, running } = await pipeline(`ctx.batchRoute('mine', () => drop);`, numbered(3));
    await until(async () => (await running.rows('route:list')).find(({ id }) => id === 'mine').dropped === 3);
    expect(sink.lines).to.deep.equal([]);
  });

  it('waits no longer after each scattered retry than after the first', async () => {
    // With waits that double up to 5 s, these would take minutes.
    const body = `const tried = new Set();
      ctx.route('mine', ({ n }) => { if (n % 25 === 1 && tried.size < tried.add(n).size) throw new Retry('busy'); });`;
    const { arrived } = await pipeline(body, numbered(1000));
    expect((await arrived(1000)).map(({ n }) => n)).to.deep.equal([...Array(1000).keys()]);
  });
});

describe('a clean stop under load', () => {
  const slowMask = `ctx.route('mine', async (event) => {
    await new Promise((resolve) => setTimeout(resolve, 25));
    replaceText(event, /secret/g, '****');
  }, { concurrency: 4 });`;
  const secrets = (count) => numbered(count).map(({ n }) => ({ logMessage: `secret ${n}` }));
  const masked = (count) => numbered(count).map(({ n }) => `**** ${n}`);

  it('lets a slow mask finish what a TCP sender cannot send again', async () => {
    const port = await freePort();
    const files = { 'etc/syslog.input-tcp.cfg': { port, proto: 'tcp', via: 'mine', to: 'out' } };
    const { home, running, arrived } = await pipeline(slowMask, [], { files });
    (await connectTo(port)).write(
      secrets(1200)
        .map(({ logMessage }) => `<14>Jan  1 00:00:00 h a: ${logMessage}\n`)
        .join(''),
    );
    await until(async () => (await running.rows('route:list')).find(({ id }) => id === 'mine').inflight > 0);
    expect(await running.stop()).to.equal(0);
    expect(textOnDisk(home.path('data'))).not.to.include('secret');
    await runKeelson(home);
    expect((await arrived(1200)).map(({ logMessage }) => logMessage)).to.deep.equal(masked(1200));
  });

  it('leaves the rest of a file in the file', async () => {
    const { home, running, arrived } = await pipeline(slowMask, secrets(20_000));
    await until(async () => (await running.rows('route:list')).find(({ id }) => id === 'mine').inflight > 0);
    expect(await running.stop()).to.equal(0);
    expect(textOnDisk(home.path('data'))).not.to.include('secret');
    home.write(
      'deploy/mine.ts',
      bundle('mine', `ctx.route('mine', (event) => replaceText(event, /secret/g, '****'));`),
    );
    await runKeelson(home);
    expect((await arrived(20_000)).map(({ logMessage }) => logMessage)).to.deep.equal(masked(20_000));
  });
});
