import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { expect } from 'chai';
import { makeHome } from '../support/home.ts';
import { KEELSON } from '../support/keelson.ts';

describe('keelson try with -', () => {
  it('refuses input that never ends, and keeps none of it', () => {
    const home = makeHome({ 'etc/route.filter-all.cfg': { keep: 'a' } });
    const options = { cwd: home.root, env: { ...process.env, TMPDIR: makeHome().path('etc') } };
    const { status, stderr } = spawnSync('sh', ['-c', 'yes | "$0" "$1" try all -', process.execPath, KEELSON], options);
    expect(String(stderr)).to.contain('standard input has more than 1 GiB');
    expect([status, readdirSync(options.env.TMPDIR)]).to.deep.equal([1, []]);
  });
});
