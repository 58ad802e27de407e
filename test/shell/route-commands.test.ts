import { expect } from 'chai';
import { bundle } from '../support/home.ts';
import { until } from '../support/waiting.ts';
import { PARTS, openShell } from './support.ts';

const marking = (mark) => bundle('marker', `ctx.route('mark', (event) => { event.mark = '${mark}'; });`);
const picky = (test) =>
  bundle('picky', `ctx.route('picky', (event) => { if (${test}) throw new Error('odd ' + event.n); });`);
const numbered = (count) => Array.from({ length: count }, (_, n) => ({ n }));

describe('the route:, queue: and dlq: commands', () => {
  it('say who waits for what, and show the trouble of inner steps on their owner', async () => {
    const { run, rows, send } = await openShell({
      'deploy/parts.ts': PARTS,
      'etc/lines.input-a.cfg': { to: 'nowhere' },
      'etc/probe.output-dead.cfg': { mode: 'down' },
      'etc/probe.output-fussy.cfg': { mode: 'picky' },
    });
    send('input:lines.input-a', numbered(2)).catch(() => {});
    await Promise.all([send('dead', numbered(1)), send('fussy', numbered(3))]);
    expect(await run('route:list | grep nowhere')).to.match(
      /Missing .* not deployed, named by lines.input-a; 2 records waiting from lines.input-a\n/,
    );
    const byId = Object.fromEntries((await rows('camel:route-list')).map((row) => [row.id, row]));
    expect(byId.dead).to.include({ state: 'Retrying', problem: 'the peer is down' });
    expect(byId.fussy).to.include({ failed: 3 });
    expect(Object.keys(byId).join()).not.to.include(':');
    expect(await run('route:list -a')).to.include('dead:write');
    expect(await rows('dlq:list --route fussy')).to.have.length(3);
    expect((await rows('top -d 0.1')).find(({ id }) => id === 'dead')).to.include({ queued: 1, total: 1 });
  });

  it('show what a route has dropped', async () => {
    const { run, send } = await openShell({
      'deploy/s.ts': bundle('s', `ctx.batchRoute('one', (b) => b.slice(0, 1));`),
    });
    await send('one', numbered(3));
    expect(await run('route:list')).to.match(/Total # \W+Dropped #[^]*\none\W+Started\W+3\W+2\W+0/);
  });

  it('drain what waits for a mistyped route', async () => {
    const { run, errorOf, collect, send, route } = await openShell({
      'deploy/s.ts': bundle('s', `ctx.route('copy', (event) => ctx.send('uot', event));`),
    });
    const records = collect('out');
    const sent = send('copy', numbered(3));
    await until(() => route('uot')?.waiting === 3);
    expect(await errorOf('route:drain out copy')).to.include('nothing waits for a missing route out');
    expect(await run('route:drain uot out')).to.include('Sent 3 records');
    await sent;
    expect(records).to.deep.equal(numbered(3));
  });

  it('replay dead letters through a route of your choice', async () => {
    const { run, collect, send, home, refresh } = await openShell({
      'deploy/m.ts': marking('a'),
      'deploy/p.ts': picky(true),
    });
    const records = collect('out');
    await send({ via: ['picky'], to: ['out'] }, numbered(1));
    home.write('deploy/p.ts', picky(false));
    await refresh();
    await run('dlq:replay --all --via mark');
    expect(records).to.deep.equal([{ n: 0, mark: 'a' }]);
  });

  it('take a route with a blank in its ID after --via', async () => {
    const { run, collect, send, home, refresh } = await openShell({
      'deploy/m.ts': bundle('marker', `ctx.route('my mark', (event) => { event.mark = 'a'; });`),
      'deploy/p.ts': picky(true),
    });
    const records = collect('out');
    await send({ via: ['picky'], to: ['out'] }, numbered(1));
    home.write('deploy/p.ts', picky(false));
    await refresh();
    await run('dlq:replay --all --via "my mark"');
    await run('route:send --via "my mark, picky" out hello');
    expect(records).to.deep.equal([
      { n: 0, mark: 'a' },
      { logMessage: 'hello', mark: 'a' },
    ]);
  });

  it('stop and start routes, and send to them', async () => {
    const { run, begin, errorOf, collect, route } = await openShell({ 'deploy/m.ts': marking('a') });
    const records = collect('out');
    await run('route:stop ma*');
    const sending = begin('route:send --via mark out two words');
    await until(() => route('mark').waiting === 1);
    await run('route:start mark');
    expect((await sending.done).text).to.include('Sent 1 record to out');
    await run(`route:send out '[{"id":9007199254740993},{}]'`);
    expect(records).to.deep.equal([{ logMessage: 'two words', mark: 'a' }, { id: 9007199254740993n }, {}]);
    expect(await errorOf('route:send mrak x')).to.include('route mrak is not deployed; did you mean mark?');
    expect(await errorOf(`route:send out '{"a":}'`)).to.include('line 1');
  });

  it('tap a route across a reload, and skip what comes too fast', async () => {
    const { begin, send, home, refresh } = await openShell({ 'deploy/m.ts': marking('a') });
    const tap = begin('route:tap mark --rate 20', { columns: 80, rows: 24, colour: false });
    await until(tap.text);
    await send('mark', [{ text: '\x9b' }]);
    home.write('deploy/m.ts', marking('b'));
    await refresh();
    await send('mark', numbered(5000));
    await until(() => /\(498\d records skipped\)/.test(tap.text()));
    tap.interrupt();
    expect((await tap.done).text).to.include('{"text":"\\u009b","mark":"a"}\n{"n":0,"mark":"b"}\n');
  });

  it('drain a queue whose owner is gone', async () => {
    const { run, rows, errorOf, send, collect } = await openShell({
      'deploy/parts.ts': PARTS,
      'etc/probe.output-dead.cfg': { mode: 'down', buffer: 'disk' },
    });
    const records = collect('out');
    await send('dead', numbered(3));
    expect(await errorOf('queue:drain dead out')).to.include('belongs to probe.output-dead');
    await run('config:delete probe.output-dead');
    expect(await run('queue:list')).to.match(/dead .* 3 .* its owner is gone/);
    await until(() => run('queue:drain dead out'));
    expect(records).to.deep.equal(numbered(3));
    expect(await rows('queue:list')).to.deep.equal([]);
  });

  it('list, show, replay and purge dead letters', async () => {
    const { run, rows, errorOf, send, collect, home, refresh } = await openShell({
      'deploy/p.ts': picky('event.n % 2'),
    });
    const records = collect('out');
    await send({ via: ['picky'], to: ['out'] }, numbered(10));
    const ids = async () => (await rows('dlq:list')).map(({ id }) => id);
    expect(await run('dlq:list -n 2'))
      .to.include('odd 3')
      .and.include('5 are stored')
      .and.not.include('odd 5');
    expect(await run('dlq:show 2')).to.match(/Ahead: +out\nReason: odd 3\n.*p\.ts:\d+.*\n(.*\n)*Record: \{"n":3\}/);
    expect(await errorOf('dlq:purge')).to.include('name IDs, --route ROUTE, --where CONDITION or --all');
    expect(await errorOf('dlq:show 99')).to.include('there is no dead letter 99');
    expect(await run('dlq:replay 1')).to.equal('Replayed 1 dead letter; 1 record failed meanwhile\n');
    expect(await run('dlq:purge 2-3')).to.equal('Purged 2 dead letters\n');
    expect(await ids()).to.deep.equal([4, 5, 6]);
    expect(await errorOf(`route:send picky '{"n":11}'`)).to.include('1 record failed at picky');

    home.write('deploy/p.ts', picky('false'));
    await refresh();
    expect(await run('dlq:replay --all')).to.equal('Replayed 4 dead letters\n');
    expect(records.slice(5).map(({ n }) => n)).to.deep.equal([7, 9, 1]);
    expect(await ids()).to.deep.equal([]);
  });
});
