import { cpSync, readFileSync, renameSync } from 'node:fs';
import { expect } from 'chai';
import { defineBundle, drop } from 'keelson';
import { testBundle } from 'keelson/testing';
import { Batch } from '#runtime/records/batch.js';
import { numberedOrigin } from '#runtime/records/origin.js';
import { bundle, makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { until } from '../support/waiting.ts';

const ONCE = {
  record: `ctx.route('once', async (event) => {
    if (seen.has(event.id)) return drop;
    seen.set(event.id, true);
    if (event.hook) await globalThis.stateHook(event);
  }, { concurrency: 1 });`,
  batch: `ctx.batchRoute('once', async (batch) => {
    const fresh = batch.filter((row) => {
      const id = batch.column('id').get(row);
      return !seen.has(id) && !seen.set(id, true);
    });
    for (const event of fresh.records()) if (event.hook) await globalThis.stateHook(event);
    return fresh;
  });`,
};
const once = (kind, extra = '') => bundle('once', `const seen = ctx.state('seen'); ${ONCE[kind]} ${extra}`);

async function start(home) {
  const running = await startContainer(home);
  const results = running.collect('end');
  return {
    ...running,
    results,
    async pass(...records) {
      const events = records.map((record) => (typeof record === 'string' ? { id: record } : record));
      await running.send({ via: ['once'], to: ['end'] }, events);
      return results.splice(0).map(({ id }) => id);
    },
    /** Sends as a file does, from which the records can come again. */
    fromFile(ids, to, cutoff?) {
      const origin = { ...numberedOrigin('file', '1', 0, ids.length), cutoff };
      const batch = Batch.from(ids.map((id) => ({ id }))).withOrigin(origin);
      const sending = { sender: 'test', resends: 'with origin' } as const;
      return running.container.kernel.router.send(batch, { via: ['once'], to: [to] }, sending);
    },
  };
}

/** What a start would find if the container were killed now. */
function afterKill(home) {
  const copy = makeHome({ 'deploy/once.ts': readFileSync(home.path('deploy/once.ts')) });
  cpSync(home.path('data/components'), copy.path('data/components'), { recursive: true });
  return start(copy);
}

for (const kind of ['record', 'batch']) {
  describe(`ctx.state in a ${kind} route`, () => {
    afterEach(() => delete globalThis.stateHook);

    it('outlives a reload, a stop and a kill', async () => {
      const home = makeHome({ 'deploy/once.ts': once(kind) });
      const first = await start(home);
      expect(await first.pass('a', 'b', 'a')).to.eql(['a', 'b']);
      home.write('deploy/once.ts', once(kind, '// edited\n'));
      await first.refresh();
      expect(await first.pass('a', 'c')).to.eql(['c']);
      expect(await (await afterKill(home)).pass('a', 'c', 'd')).to.eql(['d']);
      await first.stop();
      expect(await (await start(home)).pass('b', 'c', 'e')).to.eql(['e']);
    });

    it('shows a change at once, and stores it only when its records are safe', async () => {
      const home = makeHome({ 'deploy/once.ts': once(kind) });
      const running = await start(home);
      const held = running.fromFile(['a'], 'missing');
      await until(() => running.route('missing')?.waiting);
      expect(await running.pass('a', 'b')).to.eql(['b']);
      expect(await (await afterKill(home)).pass('a', 'b')).to.eql(['a']);
      running.collect('missing');
      await held;
      expect(await (await afterKill(home)).pass('a', 'b')).to.eql([]);
    });

    it('forgets a batch that a stop leaves with its source, and keeps one that is parked further on', async () => {
      const home = makeHome({ 'deploy/once.ts': once(kind) });
      const running = await start(home);
      const left = running.fromFile(['a'], 'missing').catch((error) => error);
      const parked = running.send({ via: ['once'], to: ['later'] }, [{ id: 'b' }]);
      await running.stop();
      await parked;
      expect(await left).to.be.an('error');
      expect(await (await start(home)).pass('a', 'b')).to.eql(['a']);
    });

    it('does not take a retry, a dead letter or a batch that is parked at the route for a repeat', async () => {
      const home = makeHome({ 'deploy/once.ts': once(kind, 'globalThis.StateRetry = Retry;') });
      const running = await start(home);
      let tries = 0;
      globalThis.stateHook = () => {
        if (++tries < 3) throw new globalThis.StateRetry('not yet');
      };
      expect(await running.pass('a', { id: 'b', hook: true }, 'a', 'b', 'c')).to.eql(['a', 'b', 'c']);

      globalThis.stateHook = () => Promise.reject(new Error('broken'));
      expect(await running.pass({ id: 'd', hook: true })).to.eql([]);
      expect(await running.pass('d')).to.eql(['d']);

      globalThis.stateHook = () => Promise.reject(new globalThis.StateRetry('never'));
      const parked = running.pass('e', { id: 'f', hook: true });
      await until(() => running.route('once').state === 'Retrying');
      await running.stop();
      await parked;
      globalThis.stateHook = () => {};
      const { results } = await start(home);
      await until(() => results.length > 0);
      expect(results.map(({ id }) => id)).to.eql(['e', 'f']);
    });

    it('forgets the rows of a file that a later route cancels', async () => {
      const cancel = bundle('cancel', `ctx.route('cancel', () => { throw new CancelBatch('no'); });`);
      const home = makeHome({
        'deploy/once.ts': once(kind),
        'deploy/cancel.ts': `import { CancelBatch } from 'keelson';\n${cancel}`,
      });
      const running = await start(home);
      await running.fromFile(['a', 'b'], 'cancel', { position: Infinity, acknowledged: 0 });
      expect(await running.pass('a', 'b')).to.eql(['a', 'b']);
    });
  });
}

describe('ctx.state', () => {
  it('serves two routes on one way', async () => {
    const routes = `const totals = ctx.state('totals');
      for (const id of ['a', 'b']) ctx.route(id, (event) => totals.set('n', (event.n = (totals.get('n') ?? 0) + 1)));`;
    const { send, results } = await start(makeHome({ 'deploy/twice.ts': bundle('twice', routes) }));
    await Promise.all([1, 2, 3].map(() => send({ via: ['a', 'b'], to: ['end'] }, [{}])));
    expect(results.at(-1).n).to.equal(6);
  });

  it('follows a renamed cfg file, also across a stop', async () => {
    const home = makeHome({ 'etc/route.dedupe-first.cfg': 'by = id' });
    const running = await start(home);
    await running.send({ via: ['first'], to: ['end'] }, [{ id: 'a' }]);
    renameSync(home.path('etc/route.dedupe-first.cfg'), home.path('etc/route.dedupe-second.cfg'));
    await running.refresh();
    await running.send({ via: ['second'], to: ['end'] }, [{ id: 'a' }, { id: 'b' }]);
    expect(running.results).to.eql([{ id: 'a' }, { id: 'b' }]);
    await running.stop();
    renameSync(home.path('etc/route.dedupe-second.cfg'), home.path('etc/route.dedupe-once.cfg'));
    expect(await (await start(home)).pass('a', 'b', 'c')).to.eql(['c']);
  });

  it('stores what is set outside a route, and hands over what has expired during a stop', async () => {
    const timers = (body) =>
      bundle(
        'timers',
        `const due = ctx.state('due', { onExpiry: (all) => ctx.send('end', { all: all.map((entry) => entry.slice(0, 2)) }) }); ${body}`,
      );
    const home = makeHome({
      'deploy/timers.ts': timers(`ctx.onStop(() => { due.set('a', [1n], Date.now()); due.set('b', 2); });`),
    });
    await (await start(home)).stop();
    home.write('deploy/timers.ts', timers(''));
    const { results } = await start(home);
    await until(() => results.length > 0);
    expect(results).to.eql([{ all: [['a', [1n]]] }]);
  });

  it('hands an expired value over again after a kill, though its key has a new one', async () => {
    const routes = `const due = ctx.state('due', { onExpiry: (all) => ctx.send('reports', { all }) });
      ctx.route('once', ({ id, until }) => due.set('key', id, until));`;
    const home = makeHome({ 'deploy/once.ts': bundle('once', routes) });
    const running = await start(home);
    await running.pass({ id: 'old', until: 0 });
    await until(() => running.route('reports')?.waiting);
    await running.pass({ id: 'new', until: Date.now() + 3600_000 });
    const reports = (await afterKill(home)).collect('reports');
    running.collect('reports');
    await until(() => reports.length > 0);
    expect(reports).to.eql([{ all: [['key', 'old', 0]] }]);
  });

  it('works in testBundle, in memory, and refuses what passes its limits', async () => {
    let state;
    const definition = defineBundle({
      name: 'once',
      start(ctx) {
        state = ctx.state('seen', { maxKeys: 2, ttlMs: 60_000 });
        ctx.route('once', ({ id }) => (state.has(id) ? drop : state.set(id, { id })));
      },
    });
    const tested = await testBundle(definition);
    const { records, deadLetters } = await tested.run('once', [{ id: 'a' }, { id: 'a' }, { id: 7 }, {}, { id: 'c' }]);
    expect(records).to.eql([{ id: 'a' }, { id: 7 }, { id: 'c' }]);
    expect(deadLetters[0].reason).to.equal("a state's key must be text, not undefined");
    expect(state.entries().map((entry) => entry.slice(0, 2))).to.eql([
      ['7', { id: 7 }],
      ['c', { id: 'c' }],
    ]);
    expect(tested.log().at(-1).message).to.contain('state seen is full');
    expect([state.delete('7'), state.delete('7'), state.size]).to.eql([true, false, 1]);
    state.set('c', 1, Date.now() - 1);
    expect([state.get('c'), state.size]).to.eql([undefined, 0]);
    expect(() => state.set('k'.repeat(4097), 1)).to.throw('the limit is 4 KB');
    expect(() => state.set('k', 'v'.repeat(65_536))).to.throw('the limit is 64 KB');
    await testBundle(definition);
    expect(state.size).to.equal(0);
  });
});
