import { expect } from 'chai';
import { bundle } from '../support/home.ts';
import { until } from '../support/waiting.ts';
import { PARTS, openShell } from './support.ts';

const TERMINAL = { columns: 100, rows: 30, colour: true };
const DEMO = bundle(
  'demo',
  `const command = (name, run, more) => ctx.command({ name: 'demo:' + name, description: name, run, ...more });
  command('words', ({ print }) => print('pear 10\\nApple 9\\nfig 100\\nfig 100'));
  command('endless', async ({ print, drained, signal }) => {
    for (let n = 1; !signal.aborted; n++) { print('line ' + n); await drained(); }
  });
  command('deaf', ({ print }) => new Promise(() => print('begun')));
  command('cat', ({ args }) => args[0], { arguments: [{ usage: '<text>', description: '', complete: () => ['two words'] }] });
  command('rows', ({ table }) => table(
    [{ name: '日本', count: 5, big: 2n ** 63n }, { name: 'a\\x1b[2J\\nb', count: 12, state: 'Active' }],
    { Name: (row) => row.name, Count: (row) => row.count, State: (row) => row.state },
  ), { lists: true });
  command('tags', ({ repeated }) => repeated.tag.join(), { options: [{ usage: '--tag <t>', description: '', repeats: true }] });
  ctx.route('demoRoute', () => {});`,
);

describe('the shell', () => {
  it('finds commands by alias and without their scope, and explains what it cannot find', async () => {
    const { run, errorOf } = await openShell({ 'deploy/demo.ts': DEMO });
    expect(await run('words | wc -l')).to.equal('4\n');
    expect(await run('tags --tag a --tag b')).to.equal('a,b\n');
    expect(await run('la')).to.equal(await run('bundle:list'));
    expect(await errorOf('bundle:lst')).to.equal('Command not found: bundle:lst; did you mean bundle:list?');
    expect(await errorOf('update')).to.include('could be bundle:update or config:update');
    expect(await errorOf('bundle:list --jsn'))
      .to.include("unknown option '--jsn'")
      .and.include('--json');
    expect(await errorOf('demo:cat')).to.include('Usage: demo:cat [options] <text>');
    expect(await run('help demo:cat')).to.equal(await run('demo:cat --help'));
    expect(await run('help demo'))
      .to.include('demo:rows')
      .and.not.include('bundle:list');
  });

  it('stops a line at the command that fails', async () => {
    const { begin } = await openShell();
    const { text, error } = await begin('echo one; nope; echo two').done;
    expect([text, error]).to.deep.equal(['one\n', 'Command not found: nope']);
  });

  it("prints Karaf's tables, with control characters shown and colour only on a terminal", async () => {
    const { run } = await openShell({ 'deploy/demo.ts': DEMO });
    expect((await run('demo:rows')).split('\n')).to.deep.equal([
      'Name          │ Count │ State',
      '──────────────┼───────┼───────',
      '日本          │     5 │',
      'a\\u001b[2J\\nb │    12 │ Active',
      '',
    ]);
    expect(await run('demo:rows --no-format | head -1')).to.equal('日本\t5\t\n');
    expect(await run('demo:rows --json | head -n 1')).to.equal('{"name":"日本","count":5,"big":9223372036854775808}\n');
    expect(await run('demo:rows', TERMINAL)).to.include('\x1b[32mActive\x1b[0m');
    expect(await run('demo:rows | grep -c "Active$"', TERMINAL)).to.equal('1\n');
  });

  it('has grep, head, tail, wc and sort', async () => {
    const { run, errorOf } = await openShell({ 'deploy/demo.ts': DEMO });
    const lines = async (filters) => (await run(`demo:words | ${filters}`)).trimEnd().split('\n').join();
    expect(await lines('grep -in apple')).to.equal('2:Apple 9');
    expect(await lines('grep -vw 100')).to.equal('pear 10,Apple 9');
    expect(await lines('grep -B1 -A1 Apple')).to.equal('pear 10,Apple 9,fig 100');
    expect(await lines('grep -cF .')).to.equal('0');
    expect(await lines('sort -fu')).to.equal('Apple 9,fig 100,pear 10');
    expect(await lines('sort -rn -k2 | tail -2')).to.equal('pear 10,Apple 9');
    expect(await lines('wc')).to.equal('4 8 32');
    expect(await errorOf('demo:words | grep -q plum')).to.include('no line matches');
    expect(await errorOf('demo:words | less')).to.include('these can: grep, head, tail, wc, sort');
    expect(await errorOf(`echo ${'a'.repeat(60)}! | grep '^(a+)+$'`)).to.include('takes more than a second');
  });

  it('ends a command when nobody reads on, and at Ctrl-C even if it does not listen', async () => {
    const { run, begin } = await openShell({ 'deploy/demo.ts': DEMO });
    expect(await run('demo:endless | grep 7 | head -2')).to.equal('line 7\nline 17\n');
    const deaf = begin('demo:deaf; echo after');
    await until(deaf.text);
    deaf.interrupt();
    expect(await deaf.done).to.include({ interrupted: true, text: 'begun\n' });
  });

  it('completes commands, options, bundles, PIDs, keys, values, routes and paths', async () => {
    const { complete } = await openShell({
      'deploy/demo.ts': DEMO,
      'deploy/parts.ts': PARTS,
      'etc/probe.output-one.cfg': { size: 2 },
    });
    const only = async (line) => (await complete(line)).join('|');
    expect(await only('bundle:li')).to.equal('bundle:list ');
    expect(await only('dia')).to.equal('diag ');
    expect(await only('list | gr')).to.equal('grep ');
    expect(await only('list --js')).to.equal('--json ');
    expect(await only('bundle:stop parts de')).to.equal('demo ');
    expect(await only('config:edit probe')).to.equal('probe.output-|probe.output-one ');
    expect(await only('config:property-set -p probe.output-one buf')).to.equal('buffer |buffer.max ');
    expect(await only('config:property-set -p probe.output-one mode d')).to.equal('down ');
    expect(await only('config:property-set -p lines.input-new via demo')).to.equal('demoRoute ');
    expect(await only('echo x; route:tap demo')).to.equal('demoRoute ');
    expect(await only('bundle:install deploy/pa')).to.equal('deploy/parts.ts ');
    expect(await only('demo:cat tw')).to.equal('two\\ words ');
    expect(await only('demo:cat "tw')).to.equal('"two words" ');
    expect(await only('config:property-set -p ../x ')).to.equal('');
  });

  it('shows, filters and follows the log, and sets its levels', async () => {
    const { run, rows, begin, errorOf } = await openShell();
    await run('log:log -l debug hidden; log:set debug keelson.shell; log:log -l debug shown; log:log -l error bad');
    expect((await rows('log:display keelson.shell')).map(({ message }) => message)).to.deep.equal(['shown', 'bad']);
    expect(await run('lde')).to.match(/^\S+Z \| ERROR \| keelson.shell \| bad\n$/);
    expect(await run('log:get --no-format')).to.equal('ROOT\tINFO\nkeelson.shell\tDEBUG\n');
    expect(await errorOf('log:set loud')).to.include('loud is not a level');
    const tail = begin('log:tail -n 1 -l warn');
    await until(tail.text);
    await run('log:log quiet; log:log -l warn "later\nforged"');
    await until(() => tail.text().includes('later\n    forged'));
    tail.interrupt();
    expect((await tail.done).text).not.to.include('quiet');
  });
});
