import { expect } from 'chai';
import { bundle, makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { until } from '../support/waiting.ts';

const numbered = (from, to) => Array.from({ length: to - from }, (_, index) => ({ n: from + index }));
const through = (...via) => ({ via, to: ['out'] });
const plan = (via, to) => `
  ctx.route('count', (event) => { event.passes = (event.passes ?? 0) + 1; });
  ctx.route('mask', (event) => { event.masked = true; });
  ctx.dispatch('entry', (batch) => [[batch, { via: ${JSON.stringify(via)}, to: ${JSON.stringify(to)} }]], { sendsTo: [] });`;

async function start(body, extra = '') {
  const home = makeHome({ 'deploy/routes.ts': bundle('routes', body, extra) });
  const running = await startContainer(home, { deadlines: { drain: 200 } });
  const deploy = (name, text) => {
    home.write(`deploy/${name}.ts`, bundle(name, text));
    return running.refresh();
  };
  return { ...running, home, deploy, out: running.collect('out') };
}

describe('routing', () => {
  it('makes senders wait for a missing route, and says who waits', async () => {
    const { send, route, deploy, out } = await start('');
    const sent = [send(through('mask'), numbered(0, 2)), send(through('mask'), numbered(2, 3))];
    expect(route('mask')).to.deep.include({ state: 'Missing', waiting: 3, waitingSenders: ['test'] });
    await deploy('mask', `ctx.route('mask', (event) => event.n === 1 ? drop : undefined);`);
    await Promise.all(sent);
    expect(out).to.deep.equal([{ n: 0 }, { n: 2 }]);
    expect(route('mask')).to.include({ total: 3, dropped: 1 });
  });

  it('makes a dead letter of the one record that throws, as it entered, and replays it from there', async () => {
    const { send, out, deadLetters, deploy, container } = await start(`
      ctx.route('first', (event) => { event.passes = (event.passes ?? 0) + 1; });
      ctx.route('second', (event) => { event.spoilt = true; if (event.n === 1) throw new Error('bad one'); delete event.spoilt; });`);
    await send(through('first', 'second'), numbered(0, 3));
    expect(out.map(({ n }) => n)).to.deep.equal([0, 2]);
    const [letter] = await deadLetters();
    expect(letter).to.deep.include({
      record: { n: 1, passes: 1 },
      reason: 'bad one',
      route: 'second',
      ahead: { via: [], to: ['out'] },
    });
    expect(letter.frames[0]).to.match(/deploy\/routes\.ts:5:/);

    await deploy('routes', `ctx.route('second', () => {});`);
    expect(await container.kernel.replayer.replay(() => true)).to.equal(1);
    expect([out.at(-1), await deadLetters()]).to.deep.equal([{ n: 1, passes: 1 }, []]);
  });

  it('retries only the record that asked, on that edge alone', async () => {
    const { send, out, collect } = await start(`
      let calls = 0;
      ctx.route('flaky', (event) => { if (++calls === 2 || calls === 3) throw new Retry('later'); ctx.send('out', { n: event.n, calls }); });`);
    const other = collect('other');
    await send(['flaky', 'other'], numbered(0, 3));
    expect(out).to.deep.equal([
      { n: 0, calls: 1 },
      { n: 1, calls: 4 },
      { n: 2, calls: 5 },
    ]);
    expect(other).to.deep.equal(numbered(0, 3));
  });

  it('runs an async route with bounded concurrency, across batches, and emits in order', async () => {
    const { send, out } = await start(`
      let busy = 0;
      ctx.route('slow', async (event) => {
        event.busy = ++busy;
        for (let turns = (event.n * 7) % 5; turns >= 0; turns--) await new Promise(setImmediate);
        busy--;
      }, { concurrency: 4 });`);
    await Promise.all([
      ...numbered(0, 10).map((record) => send(through('slow'), [record])),
      send(through('slow'), numbered(10, 40)),
    ]);
    expect(out.map(({ n }) => ({ n }))).to.deep.equal(numbered(0, 40));
    expect(Math.max(...out.slice(0, 10).map(({ busy }) => busy))).to.equal(4);
    expect(Math.max(...out.map(({ busy }) => busy))).to.equal(4);
  });

  it('holds the acknowledgement for a send that the route did not await', async () => {
    const { send, route, collect } = await start(`ctx.route('copy', (event) => { ctx.send('later', event); });`);
    let safe = false;
    const sent = send('copy', numbered(0, 2)).then(() => (safe = true));
    await until(() => route('later')?.waiting === 2);
    expect(safe).to.equal(false);
    const later = collect('later');
    await sent;
    expect(later).to.deep.equal(numbered(0, 2));
  });

  it('refuses a cycle, when it is declared and when it is first travelled', async () => {
    const { send, deadLetters, deploy, diagnostics } = await start(`
      ctx.route('ping', (event) => ctx.send('pong', event));
      ctx.route('pong', (event) => ctx.send('ping', event));`);
    await send('ping', [{ n: 0 }]);
    expect((await deadLetters()).map(({ reason }) => reason)).to.deep.equal([
      'routes would form a cycle: pong -> ping -> pong',
    ]);
    await deploy('loop', `ctx.route('a', () => {}, { sendsTo: ['b'] }); ctx.route('b', () => {}, { sendsTo: ['a'] });`);
    expect(diagnostics()).to.include('cycle: a -> b -> a');
  });

  it('lets a corrected name free the batches that wait, without repeating a route', async () => {
    const { send, deploy, out, collect } = await start(plan(['count', 'maks'], ['out', 'sime']));
    const siem = collect('siem');
    const sent = send('entry', [{ n: 0 }]);
    await deploy('routes', plan(['count', 'mask'], ['out', 'sime']));
    await deploy('routes', plan(['count', 'mask'], ['out', 'siem']));
    await sent;
    expect([out, siem]).to.deep.equal([[{ n: 0, passes: 1, masked: true }], [{ n: 0, passes: 1, masked: true }]]);
  });

  it('neither skips a missing route nor doubles a copy when a correction is applied twice', async () => {
    const { send, deploy, out, collect } = await start(plan(['count'], ['out', 'sime']));
    const siem = collect('siem');
    const sent = send('entry', [{ n: 0 }]);
    await deploy('routes', plan(['late', 'count'], ['out', 'siem']));
    await deploy('routes', `${plan(['late', 'count'], ['out', 'siem'])} /* saved again */`);
    await deploy('late', `ctx.route('late', (event) => { event.masked = true; });`);
    await sent;
    expect([out, siem]).to.deep.equal([[{ n: 0, passes: 1 }], [{ n: 0, passes: 1, masked: true }]]);
  });

  it('applies a correction to a batch that meets the missing route only later, such as a dead letter', async () => {
    const { container, send, deploy, out } = await start(plan(['check'], ['old']));
    await deploy('check', `ctx.route('check', () => { throw new Error('not yet'); });`);
    await send('entry', [{ n: 0 }]);
    await deploy('routes', plan(['check'], ['out']));
    await deploy('check', `ctx.route('check', () => {});`);
    expect(await container.kernel.replayer.replay(() => true)).to.equal(1);
    expect(out).to.deep.equal([{ n: 0 }]);
  });

  for (const [where, before, after] of [
    ['a via route', plan(['count', 'picky'], ['out']), plan(['mask', 'count', 'picky'], ['out'])],
    ['a destination', plan(['count'], ['picky']), plan(['count', 'mask'], ['picky'])],
  ]) {
    it(`replays a failure at ${where} through a mask that was added since`, async () => {
      const { send, out, deploy, container } = await start(`${before} ctx.route('picky', () => { throw 1; });`);
      await send('entry', numbered(0, 1));
      const passOn = where === 'a via route' ? '' : `await ctx.send('out', event);`;
      await deploy('routes', `${after} ctx.route('picky', async (event) => { ${passOn} });`);
      await container.kernel.replayer.replay(() => true);
      expect(out).to.deep.equal([{ n: 0, passes: 1, masked: true }]);
    });
  }

  for (const sends of [
    `await ctx.send('out', event); await ctx.send('later', event);`,
    `await Promise.all([ctx.send('later', event), ctx.send('out', event)]);`,
    `await ctx.send('out', event); await ctx.send('later', event); await ctx.send('last', event);`,
  ]) {
    it(`repeats no send at a reload of: ${sends}`, async () => {
      const body = `ctx.route('both', async (event) => { ${sends} }, { concurrency: 2 });`;
      const { send, out, deploy, route, collect } = await start(body);
      const sent = send('both', numbered(0, 5));
      await until(() => route('later')?.waiting === 2);
      await deploy('routes', `${body} ctx.log.info('next');`);
      await until(() => out.length >= 4);
      const [later, last] = [collect('later'), collect('last')];
      await sent;
      for (const records of sends.includes('last') ? [out, later, last] : [out, later])
        expect(records).to.have.deep.members(numbered(0, 5));
    });
  }

  it('takes back a replay that waits for a missing route', async () => {
    const { container, home, send, deploy, route, deadLetters } = await start(plan(['check'], ['out']));
    await deploy('check', `ctx.route('check', () => { throw new Error('not yet'); });`);
    await send('entry', [{ n: 0 }]);
    home.remove('deploy/check.ts');
    await deploy('other', '');
    await until(() => route('check') === undefined);
    const cancel = new AbortController();
    const replayed = container.kernel.replayer.replay(() => true, cancel);
    await until(() => route('check') !== undefined);
    cancel.abort();
    expect(await replayed).to.equal(0);
    expect(await deadLetters()).to.have.length(1);
  });

  for (const restarts of [false, true]) {
    it(`replaces a route whose send cannot be taken back, and delivers it once${restarts ? ' after a restart' : ''}`, async () => {
      const running = await start(`ctx.route('copy', async (event) => { await ctx.send(['side', 'dead'], event); });`);
      const { home, send, deploy, out } = running;
      const side = running.collect('side');
      const sent = [send(through('copy'), [{ n: 0 }])];
      await deploy('routes', `ctx.route('copy', () => {});`);
      await Promise.all([...sent, send(through('copy'), [{ n: 1 }])]);
      expect([out, side]).to.deep.equal([numbered(0, 2), numbered(0, 1)]);

      if (restarts) await running.stop();
      const last = restarts ? await startContainer(home) : running;
      const dead = last.collect('dead');
      await last.stop();
      expect(dead).to.deep.equal(numbered(0, 1));
      const next = await startContainer(home);
      expect([next.route('dead'), next.route('side')]).to.deep.equal([undefined, undefined]);
    });
  }

  it('parks at a stop what waits, retries or hangs, and resumes it in order with the routes still ahead', async () => {
    const { home, send, stop } = await start(`
      ctx.route('retrying', () => { throw new Retry('down'); });
      ctx.route('hung', () => new Promise(() => {}));`);
    const ways = ['missing', 'retrying', 'hung'];
    const sent = ways.flatMap((way) => [0, 1].map((n) => send(through(way), [{ way, n }])));
    await stop();
    await Promise.all(sent);

    home.write(
      'deploy/routes.ts',
      bundle('routes', `for (const id of ${JSON.stringify(ways)}) ctx.route(id, (event) => { event.passed = id; });`),
    );
    const next = await startContainer(home);
    const out = next.collect('out');
    await until(() => out.length === 6);
    for (const way of ways)
      expect(out.filter((record) => record.way === way)).to.deep.equal([0, 1].map((n) => ({ way, n, passed: way })));
    await next.stop();
    expect((await startContainer(home)).route('out')).to.equal(undefined);
  });

  it('lets an endless loop in a pool cost one dead letter', async () => {
    const { send, out, deadLetters } = await start(
      `ctx.route('heavy', heavy, { pool: { deadlineMs: 500 } });`,
      `export function heavy(event) { while (event.n === 1); if (event.n === 2) throw new Error('plain'); event.done = true; }`,
    );
    await send(through('heavy'), numbered(0, 4));
    expect(out).to.deep.equal([
      { n: 0, done: true },
      { n: 3, done: true },
    ]);
    const letters = await deadLetters();
    expect(letters.map(({ record, reason }) => [record.n, reason])).to.deep.equal([
      [1, 'the route passed its deadline of 500 ms'],
      [2, 'plain'],
    ]);
    expect(letters[1].frames[0]).to.match(/routes\.ts:2:/);
  });
});
