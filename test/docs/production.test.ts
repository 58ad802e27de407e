import { execSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { call } from '../http/support.ts';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { blocksOf, followInCheckout } from '../support/manual.ts';
import { freePort } from '../support/network.ts';

describe('the pages on operating', () => {
  it('serve metrics as docs/metrics.md shows', () =>
    followInCheckout('docs/metrics.md', {
      ports: [9464],
      first: ['keelson init', "sed -i 's/^port = .*/port = 9464/' etc/examples/metrics.cfg"],
    }));

  it('log JSON and read a secret as docs/production.md shows', async () => {
    const [[settings, commands, printed], port] = [blocksOf('docs/production.md'), await freePort()];
    const home = makeHome({ [settings.file]: settings.text.replace('8181', port) });
    const [prepare, run] = commands.text.split('\n');
    execSync(prepare, { cwd: home.root });
    const running = await runKeelson(home, { args: run.split(' ').slice(2) });
    const withoutTimes = (text) => text.replace(/"time":"[^"]*"/g, '');
    expect(withoutTimes(running.output())).to.include(withoutTimes(printed.text));
    const authorization = `Bearer ${readFileSync(home.path('secrets/token'), 'utf8').trim()}`;
    expect(await call(`http://127.0.0.1:${port}/api/overview`, { headers: { authorization } })).to.include({
      status: 200,
    });
  });
});
