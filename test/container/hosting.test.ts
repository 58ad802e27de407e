import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { expect } from 'chai';
import { makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { until } from '../support/waiting.ts';

// An input that counts and notes its acknowledgements, and an output that appends to a file once that file exists.
const PLUGINS = `
import { appendFileSync, existsSync } from 'node:fs';
import { Batch, Retry, defineBundle, defineInput, defineOutput, setting, z } from 'keelson';

const counter = defineInput({
  pid: 'counter',
  schema: z.object({ upto: z.number() }),
  open(ctx) {
    const state = ctx.keep('state', () => ({ next: 0 }));
    return (async function* () {
      while (state.next < ctx.config.upto && !ctx.signal.aborted) {
        const n = state.next++;
        yield { batch: Batch.from([{ n }]), ack: () => appendFileSync(ctx.home + '/acks', n + '\\n') };
      }
    })();
  },
});
const lines = defineOutput({
  pid: 'lines',
  schema: z.object({ path: setting.path() }),
  open: (ctx) => ({
    write(batch, call) {
      if (!existsSync(ctx.config.path)) throw new Retry('no file');
      batch.records().forEach((record, row) => {
        if (record.bad) call.reject(row, new Error('unwritable'));
        else appendFileSync(ctx.config.path, JSON.stringify(record) + '\\n');
      });
    },
  }),
});
export default defineBundle({ name: 'plugins', components: [counter, lines] });`;

const linesOf = (home, name) =>
  existsSync(home.path(name))
    ? readFileSync(home.path(name), 'utf8')
        .split('\n')
        .filter(Boolean)
        .map((line) => JSON.parse(line))
    : [];
const upTo = (count) => Array.from({ length: count }, (_, n) => n);
const homeWith = (files) => makeHome({ 'deploy/plugins.ts': PLUGINS, ...files });

describe('inputs and outputs', () => {
  it('applies the shared settings, and acknowledges in order', async () => {
    const home = homeWith({
      'etc/counter-a.cfg': { upto: 50, to: 'file', category: 'security', audit: 'yes' },
      'etc/lines-file.cfg': { path: 'out' },
      out: '',
    });
    await startContainer(home);
    await until(() => linesOf(home, 'acks').length === 50);
    expect(linesOf(home, 'acks')).to.deep.equal(upTo(50));
    expect(linesOf(home, 'out')).to.deep.equal(upTo(50).map((n) => ({ n, category: 'security', audit: true })));
  });

  it('slows an input that nothing takes from, and acknowledges nothing', async () => {
    const home = homeWith({ 'etc/counter-a.cfg': { upto: 1e9, to: 'nowhere' } });
    const { route } = await startContainer(home);
    let last;
    const waiting = await until(() => last === (last = route('nowhere').waiting) && last);
    expect(waiting).to.be.below(20_000);
    expect(linesOf(home, 'acks')).to.deep.equal([]);
  });

  for (const buffer of ['memory', 'disk', 'none']) {
    it(`hands the backlog of a dead output to its next settings, with buffer = ${buffer}`, async () => {
      const home = homeWith({
        'etc/counter-a.cfg': { upto: 20, to: 'file' },
        'etc/lines-file.cfg': { path: 'dead', buffer },
        out: '',
      });
      const { route, refresh } = await startContainer(home);
      await until(() => route('file:write').state === 'Retrying');
      home.write('etc/lines-file.cfg', { path: 'out', buffer });
      home.write('etc/counter-a.cfg', { upto: 40, to: 'file' });
      await refresh();
      await until(() => linesOf(home, 'acks').length === 40 && linesOf(home, 'out').length >= 40);
      expect(linesOf(home, 'out').map(({ n }) => n)).to.deep.equal(upTo(40));
    });

    it(`loses and doubles nothing at a stop with a dead output, with buffer = ${buffer}`, async () => {
      const home = homeWith({
        'etc/counter-a.cfg': { upto: 20, to: 'file' },
        'etc/lines-file.cfg': { path: 'out', buffer },
      });
      const first = await startContainer(home);
      await until(() => first.route('file:write').state === 'Retrying');
      await first.stop();
      const acknowledged = linesOf(home, 'acks');
      expect(acknowledged).to.not.be.empty;
      home.remove('etc/counter-a.cfg');
      writeFileSync(home.path('out'), '');
      const second = await startContainer(home);
      await until(() => linesOf(home, 'out').length >= acknowledged.length);
      await second.stop();
      expect(linesOf(home, 'out').map(({ n }) => n)).to.deep.equal(acknowledged);
    });
  }

  it('lists a queue whose owner is gone, and drains it to a route', async () => {
    const home = homeWith({ 'etc/lines-file.cfg': { path: 'dead', buffer: 'disk' } });
    const { send, refresh, collect, container } = await startContainer(home);
    await send('file', [{ n: 0 }, { n: 1 }]);
    home.remove('etc/lines-file.cfg');
    await refresh();
    const { queues } = container.kernel;
    expect(queues.list()[0]).to.include({ name: 'file', owner: undefined, records: 2 });
    const rescued = collect('rescue');
    expect(await queues.drain('file', 'rescue', new AbortController().signal)).to.equal(2);
    expect([rescued, queues.list()]).to.deep.equal([[{ n: 0 }, { n: 1 }], []]);
  });

  it('makes a dead letter of a row that the output rejects', async () => {
    const home = homeWith({ 'etc/lines-file.cfg': { path: 'out' }, out: '' });
    const { send, deadLetters } = await startContainer(home);
    await send('file', [{ bad: true }, { n: 1 }]);
    expect(linesOf(home, 'out')).to.deep.equal([{ n: 1 }]);
    expect(await until(async () => (await deadLetters())[0])).to.deep.include({
      record: { bad: true },
      reason: 'unwritable',
    });
  });
});
