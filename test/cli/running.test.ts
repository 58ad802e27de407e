import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, statSync } from 'node:fs';
import { expect } from 'chai';
import { afterTest } from '../support/cleanup.ts';
import { bundle, makeHome } from '../support/home.ts';
import { KEELSON, keelson, runKeelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';

function spawnVerb(home, ...args) {
  const child = spawn(process.execPath, [KEELSON, ...args, '--home', home.root]);
  const result = { child, stdout: '', stderr: '', code: once(child, 'close').then(([code]) => code) };
  child.stdout.on('data', (text) => (result.stdout += text));
  child.stderr.on('data', (text) => (result.stderr += text));
  afterTest(() => child.kill('SIGKILL'));
  return result;
}

describe('keelson run and client', () => {
  it('line up a table that holds wide characters', async () => {
    const home = makeHome({
      'deploy/wide.ts': bundle('wide', `ctx.route('日本', () => {}); ctx.route('four', () => {});`),
    });
    await runKeelson(home);
    const { stdout, stderr } = await keelson(home, 'client', 'route:list');
    expect(stderr).to.equal('');
    const rest = (id) =>
      stdout
        .split('\n')
        .find((line) => line.includes(id))
        .replace(id, '');
    expect(rest('日本')).to.equal(rest('four'));
  });

  it('serve one home, survive stray errors and a closed stdout, and exit despite a leaked handle', async () => {
    const home = makeHome({
      'deploy/leaky.ts': bundle('leaky', `setTimeout(() => {}, 1e9);`),
      'deploy/wild.ts': bundle('wild', `setTimeout(() => Promise.reject(new Error('stray')), 50);`),
    });
    const running = spawnVerb(home, 'run');
    await until(() => running.stdout.includes('stray') && running.stdout.includes(' is running in '));
    running.child.stdout.destroy();

    const second = await keelson(home, 'run');
    expect(second.code).to.equal(1);
    expect(second.stderr).to.include(`already running in ${home.root} (process ${running.child.pid})`);
    expect(await keelson(home, 'client', 'log:log', 'a  b', ';', 'ld', '-n', '1', '|', 'wc', '-l')).to.include({
      code: 0,
      stdout: '1\n',
    });
    expect(await keelson(home, 'client', 'nope')).to.deep.equal({
      code: 1,
      stdout: '',
      stderr: 'Command not found: nope\n',
    });
    for (const name of ['keelson.sock', 'log/keelson.log'])
      expect(statSync(home.path(`data/${name}`)).mode & 0o777).to.equal(0o600);

    running.child.kill('SIGHUP');
    expect(await running.code).to.equal(0);
    expect(readFileSync(home.path('data/log/keelson.log'), 'utf8'))
      .to.include('| a  b\n')
      .and.include('has stopped');
    expect(await keelson(home, 'client', 'list'))
      .to.have.property('stderr')
      .that.includes('no container is running');
  });

  it('run lines from stdin up to the first that fails, and end a command at SIGINT', async () => {
    const home = makeHome();
    const { client } = await runKeelson(home);
    const script = spawnVerb(home, 'client');
    script.child.stdin.end('\uFEFF# a script\r\necho one\r\n\r\nnope\r\necho two\r\n');
    expect([await script.code, script.stdout]).to.deep.equal([1, 'one\n']);
    expect((await keelson(home, 'client', 'config:edit my.pid; property-set a b')).stderr).to.include('was not saved');

    const tail = spawnVerb(home, 'client', 'log:tail');
    await until(() => tail.stdout);
    tail.child.kill('SIGINT');
    expect(await tail.code).to.equal(130);
    expect(await client('echo alive')).to.equal('alive\n');
  });

  it('tell starting from running, and stop cleanly in the midst of it', async () => {
    const slow = `ctx.onStop(() => writeFileSync(ctx.home + '/undone', ''));
      writeFileSync(ctx.home + '/begun', '');
      while (!existsSync(ctx.home + '/go')) await new Promise((resolve) => setTimeout(resolve, 10));`;
    const home = makeHome({
      'deploy/slow.ts': bundle('slow', slow, `import { existsSync, writeFileSync } from 'node:fs';`),
    });
    const running = spawnVerb(home, 'run');
    await until(() => existsSync(home.path('begun')));
    await until(async () => /Starting .* slow/.test((await keelson(home, 'client', 'bundle:list')).stdout));
    const status = await keelson(home, 'status');
    expect([status.code, status.stdout.split(' ')[0]]).to.deep.equal([1, 'Starting']);
    running.child.kill('SIGTERM');
    await until(() => running.stdout.includes('is stopping'));
    home.write('go', '');
    expect(await running.code).to.equal(0);
    expect(existsSync(home.path('undone'))).to.equal(true);
  });
});

describe('keelson start, status and stop', () => {
  it('work in the background, in a home with a very long path, also after a kill', async () => {
    const root = makeHome().path(`${'long name '.repeat(20)}/${'é'.repeat(100)}`);
    const home = { root };
    expect((await keelson(home, 'start')).stderr).to.include('there is no folder');
    mkdirSync(root, { recursive: true });
    await (await runKeelson(home)).kill();
    expect(await keelson(home, 'status')).to.include({ code: 3, stdout: `Not Running in ${root}\n` });

    afterTest(() => keelson(home, 'stop'));
    const started = await keelson(home, 'start');
    expect(started.code).to.equal(0);
    expect(started.stdout).to.include('is running in').and.include('has no etc/ folder');
    expect((await keelson(home, 'status')).code).to.equal(0);
    expect(await keelson(home, 'start'))
      .to.have.property('stderr')
      .that.includes('already running');
    expect(await keelson(home, 'stop')).to.include({ code: 0, stdout: `Stopped in ${root}\n` });
    expect(existsSync(`${root}/data/keelson.sock`)).to.equal(false);
  });
});
