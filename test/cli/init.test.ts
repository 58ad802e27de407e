import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { bundle, makeHome } from '../support/home.ts';
import { keelson } from '../support/keelson.ts';

const TSC = join(import.meta.dirname, '../../node_modules/typescript/bin/tsc');
const USER_TEST = `import assert from 'node:assert';
import { testBundle } from 'keelson/testing';
import mine from './mine.ts';
const { records } = await (await testBundle(mine)).run('mine', [{}]);
assert.equal(records[0].category, 'mine');
`;

describe('keelson init', () => {
  it('makes a home that passes check, has types and can test its bundles, and overwrites nothing', async () => {
    const home = makeHome({
      '.gitignore': 'mine',
      'deploy/mine.ts': bundle('mine', `ctx.route('mine', (event) => { event.category = 'mine'; });`),
      'deploy/mine.test.ts': USER_TEST,
    });
    const node = (...args) => spawnSync(process.execPath, args, { cwd: home.root, encoding: 'utf8' });
    expect((await keelson(home, 'init')).stdout).to.include('kept 1 as');
    expect(readFileSync(home.path('.gitignore'), 'utf8')).to.equal('mine');
    expect(existsSync(home.path('deploy/mask-cards.ts'))).to.equal(true);
    expect((await keelson(home, 'check')).stdout).to.include('0 errors, 0 warnings');
    expect(node('--import', import.meta.resolve('tsx'), 'deploy/mine.test.ts')).to.include({ status: 0, stderr: '' });

    home.write('deploy/wrong.ts', bundle('wrong', `ctx.rout('x');`));
    expect(node(TSC).stdout).to.match(/^deploy\/wrong.ts.*Property 'rout' does not exist.*\n$/);
  });

  it('mends the links of a home, and puts back no listener or bundle that was deleted', async () => {
    const home = makeHome();
    await keelson(home, 'init');
    const deleted = ['etc/syslog.input-udp.cfg', 'etc/console.cfg', 'deploy/mask-cards.ts'];
    const mended = ['node_modules/keelson', 'tsconfig.json', 'etc/examples/metrics.cfg'];
    for (const name of [...deleted, ...mended]) home.remove(name);
    expect((await keelson(home, 'init')).stdout).to.include('Added no cfg file or bundle');
    expect([...deleted, ...mended].filter((name) => existsSync(home.path(name)))).to.deep.equal(mended);
  });
});
