import { execFile } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { expect } from 'chai';
import { makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { keelson } from '../support/keelson.ts';
import { PAGES, blocksOf } from '../support/manual.ts';
import { until } from '../support/waiting.ts';

/** Every whole bundle and test of the manual. */
const examples = Object.fromEntries(
  PAGES.flatMap(blocksOf)
    .filter(({ file, text }) => file?.startsWith('deploy/') || text.includes('export default defineBundle'))
    .map(({ file, text }, index) => [file ?? `deploy/example-${index}.ts`, text]),
);

describe('the bundles of the manual', () => {
  it('run as written', async () => {
    const home = makeHome({
      ...examples,
      'etc/owners.csv': 'host,owner\r\nweb1,shop\r\n',
      'in/1': 'beat 1\nbeat 2\n',
      'etc/spool-a.cfg': { folder: 'in', to: 'beats' },
      'etc/append-beats.cfg': { path: 'beats.txt', format: 'shout' },
    });
    const { send, collect, diagnostics } = await startContainer(home);
    expect(diagnostics()).to.equal('');
    const out = collect('out');
    const pass = async () => {
      const event = { logMessage: 'card 4111111111111111', logSource: { 'host.name': 'web1' } };
      await send({ via: ['payments', 'owner', 'score'], to: ['out'] }, [event, { severity: 'DEBUG' }]);
      return out.at(-1);
    };
    expect(await pass()).to.deep.include({
      logMessage: 'card ****',
      customInfo: { zone: 'payments', owner: 'shop', repeats: false },
    });
    home.write('etc/owners.csv', 'host,owner\nweb1,platform\n');
    await until(async () => (await pass()).customInfo.owner === 'platform');
    await until(
      () =>
        existsSync(home.path('beats.txt')) &&
        readFileSync(home.path('beats.txt'), 'utf8').startsWith('"BEAT 1"\n"BEAT 2"\n'),
    );
  });

  it('remember across a stop', async () => {
    const home = makeHome({ 'deploy/logins.ts': examples['deploy/logins.ts'] });
    const lastSeen = async (...clients) => {
      const { send, collect, stop } = await startContainer(home);
      const out = collect('out');
      const logins = clients.map((client) => ({ user: 'ann', client, logTimestamp: '2027-01-31T14:00:00.000Z' }));
      await send({ via: ['new-address'], to: ['out'] }, logins);
      await stop();
      return out.map(({ customInfo }) => customInfo.lastSeen);
    };
    expect(await lastSeen('192.0.2.7')).to.eql(['never']);
    expect(await lastSeen('192.0.2.7', '192.0.2.8')).to.eql(['2027-01-31T14:00:00.000Z', 'never']);
  });

  it('type-check in a home made by init, where the unit test passes', async () => {
    const home = makeHome(examples);
    await keelson(home, 'init');
    const run = (tool, ...args) =>
      promisify(execFile)(
        process.execPath,
        [new URL(`../../node_modules/${tool}`, import.meta.url).pathname, ...args],
        { cwd: home.root },
      );
    expect(await run('typescript/bin/tsc', '--noEmit').catch((error) => error)).to.include({ stdout: '' });
    expect((await run('tsx/dist/cli.mjs', 'deploy/payments.test.ts')).stdout).to.match(/pass 1/);
  });
});
