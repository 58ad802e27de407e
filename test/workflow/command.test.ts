import { readFileSync, readdirSync } from 'node:fs';
import { expect } from 'chai';
import { bundle, makeHome } from '../support/home.ts';
import { keelson, runKeelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';
import { COLLECTION, FORWARDING, QUICK, csv, filesIn, realWorkflow } from './support.ts';

const EXAMPLES = new URL('../../etc/examples/', import.meta.url);
const example = (name) => [`etc/${name}`, readFileSync(new URL(name, EXAMPLES), 'utf8')];

describe('workflows through the keelson command', () => {
  it('passes the examples in a check, and finds a missing key file', async () => {
    const home = makeHome(
      Object.fromEntries(
        readdirSync(EXAMPLES)
          .filter((name) => name.startsWith('workflow.'))
          .map(example),
      ),
    );
    const good = await keelson(home, 'check');
    expect(good.code, good.stdout + good.stderr).to.equal(0);
    home.write(COLLECTION, {
      ...QUICK,
      to: 'billing',
      agent: 'sftp',
      host: '127.0.0.1',
      user: 'u',
      'key.file': 'no-key',
    });
    const bad = await keelson(home, 'check');
    expect([bad.code, (bad.stdout + bad.stderr).includes('no-key')]).to.deep.equal([1, true]);
  });

  it('returns from workflow:close once the file is in place, and fails if it cannot be', async () => {
    const forwarding = { directory: 'out', 'close.on': 'day', compression: 'gzip' };
    const scene = await realWorkflow({}, { [FORWARDING]: forwarding, 'in/a.csv': csv(1), out: 'in the way' });
    await until(() => scene.files('in/done').length === 1);
    expect(await scene.running.client('workflow:close out').catch(String)).to.include('closed, but not yet in');
    scene.home.remove('out');
    scene.home.write('in/b.csv', csv(2));
    await until(() => scene.files('in/done').length === 2);
    await scene.running.client('workflow:close out');
    expect(scene.files('out')).to.have.length(2);
  });

  it('lists the agents in the shell, and gives a route the file name in a try too', async () => {
    const body = `ctx.route('tag', (udr) => void (udr.file = collectedFile().fileName))`;
    const home = makeHome({
      ...Object.fromEntries([example('workflow.forwarding-billing.cfg')]),
      [COLLECTION]: { ...QUICK, via: 'tag', to: 'billing' },
      'deploy/tag.ts': bundle('tag', body, `import { collectedFile } from 'keelson';`),
      'in/monday.csv': csv(1, 2),
    });
    expect((await keelson(home, 'try', 'calls', 'in/monday.csv')).stdout).to.include('"file":"monday.csv"');
    const running = await runKeelson(home);
    await until(() => filesIn(home.path('out')).length === 1 && filesIn(home.path('in/done')).length === 1);
    expect(filesIn(home.path('out'))[0]).to.match(/^monday-\d{8}-000001\.json$/);
    await running.client('workflow:stop calls');
    expect(await running.client('workflow:list')).to.match(/calls\W+collection\W+stopped\W+1\W+0\W+2/);
  });
});
