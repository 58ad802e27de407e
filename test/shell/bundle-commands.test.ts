import { existsSync, readFileSync, readdirSync } from 'node:fs';
import { expect } from 'chai';
import { bundle } from '../support/home.ts';
import { openShell } from './support.ts';

const marking = (mark) => bundle('marker', `ctx.route('mark', (event) => { event.mark = '${mark}'; });`);

async function markOf(shell) {
  const records = shell.collect('out');
  await shell.send({ via: ['mark'], to: ['out'] }, [{}]);
  return records[0].mark;
}

describe('the bundle: commands', () => {
  it('list, stop, start and restart bundles by ID, name, file or pattern', async () => {
    const { run, rows, errorOf } = await openShell({ 'deploy/m.ts': marking('a') });
    const [{ id }] = await rows('bundle:list marker');
    expect(await run('bundle:list -t 80')).to.match(
      /^START LEVEL 100 , List Threshold: 80\nID │ State  │ Lvl │ Version │ Name\n[─┼]+\n *\d+ │ Active │  80 │ 0.0.0   │ marker\n$/,
    );
    expect(await run(`bundle:stop ${id}`)).to.include('Resolved');
    expect(await run('start m.ts')).to.include('Active');
    expect(await run('bundle:restart mark.*')).to.include('Active');
    expect(await run('bundle:headers marker'))
      .to.include('Bundle-Location = deploy/m.ts')
      .and.include('Routes = mark');
    expect(await errorOf('bundle:stop markr')).to.include('there is no bundle markr; did you mean marker?');
  });

  it('flag a refused update, and say what a bundle waits for', async () => {
    const { home, refresh, run } = await openShell({
      'deploy/m.ts': marking('a'),
      'deploy/user.ts': bundle('user', `ctx.use('rates');`),
    });
    home.write('deploy/m.ts', 'export default {{');
    await refresh();
    expect(await run('list | grep marker')).to.match(/Active .* update refused/);
    expect(await run('bundle:diag'))
      .to.include('deploy/m.ts:1:')
      .and.include('waiting for service rates');
    home.write('deploy/rates.ts', bundle('rates', `ctx.provide('rates', {});`));
    await refresh();
    expect(await run('service:list rates')).to.equal(
      '[rates]\n-------\nProvided by :\n bundle rates\nUsed by:\n bundle user\n\n',
    );
  });

  it('install, update and uninstall a file, and keep deploy/ sound when one is refused', async () => {
    const shell = await openShell({
      'work/m.ts': marking('first'),
      'work/next.ts': marking('second'),
      'work/broken.ts': 'export default {{',
      'work/notes.txt': '',
    });
    const { home, run, errorOf } = shell;
    expect(await run('bundle:install -s work/m.ts')).to.match(/^Bundle ID: \d+\n.*Active/);
    expect(await errorOf('bundle:install work/m.ts')).to.include('exists already');
    expect(await errorOf('bundle:install work/notes.txt')).to.include('is not a bundle');
    expect(await errorOf('bundle:install work/broken.ts'))
      .to.include('was not installed')
      .and.include('broken.ts:1:');
    await run('bundle:update marker work/next.ts');
    expect(await errorOf('bundle:update marker work/broken.ts')).to.include('deploy/m.ts is as it was');
    expect(await markOf(shell)).to.equal('second');
    expect(shell.diagnostics()).to.equal('');
    expect(readdirSync(home.path('deploy'))).to.deep.equal(['.previous', 'm.ts']);

    expect(await errorOf('bundle:uninstall formats')).to.include('is shipped');
    await run('bundle:uninstall marker');
    expect(shell.bundle('marker')).to.equal(undefined);
    expect(existsSync(home.path('deploy/m.ts'))).to.equal(false);
    expect(readFileSync(home.path('deploy/.previous/m.ts'), 'utf8')).to.equal(marking('second'));
  });

  it('install and replace a folder', async () => {
    const shell = await openShell({ 'work/m/package.json': '{}', 'work/m/index.ts': marking('first') });
    await shell.run(`bundle:install file://${shell.home.path('work/m')}`);
    shell.home.write('work/m/index.ts', marking('second'));
    await shell.run('bundle:update marker work/m');
    expect(await markOf(shell)).to.equal('second');
    await shell.run('bundle:update marker deploy/.previous/m');
    expect(await markOf(shell)).to.equal('first');
  });
});
