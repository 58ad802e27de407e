import { existsSync } from 'node:fs';
import { expect } from 'chai';
import { PARTS } from '../shell/support.ts';
import { bundle, makeHome } from '../support/home.ts';
import { keelson } from '../support/keelson.ts';

const HUB = `import { defineBundle, defineComponent, setting, z } from 'keelson';
export default defineBundle({ name: 'hub', components: [defineComponent({
  pid: 'hub',
  schema: z.object({ to: setting.routes() }),
  wiring: ({ to }) => ({ routes: ['hub'], services: ['spokes'], paths: [{ from: 'hub', note: 'category a', via: [], to }] }),
  start() { throw new Error('a trial must not start this'); },
})] });`;
const BUNDLES = {
  'deploy/parts.ts': PARTS,
  'deploy/hub.ts': HUB,
  'deploy/mask.ts': bundle('mask', `ctx.route('mask', () => {});`),
};

describe('keelson check', () => {
  it('prints whole paths, passes with warnings, and writes nothing', async () => {
    const home = makeHome({
      ...BUNDLES,
      'deploy/user.ts': bundle('user', `ctx.use('spokes');`),
      'etc/lines.input-a.cfg': { via: 'mask', to: 'hub', port: 5000 },
      'etc/lines.input-b.cfg': { to: 'one', port: 5000, proto: 'udp' },
      'etc/hub.cfg': { to: 'one' },
      'etc/probe.output-one.cfg': 'size = 1\nsize = 2\n',
      'etc/probe.output-idle.cfg': '',
      'etc/probe.output-x.cfg.txt': '',
    });
    const { code, stdout } = await keelson(home, 'check');
    expect(stdout).to.include('etc/lines.input-a.cfg -> mask -> hub [category a] -> one (etc/probe.output-one.cfg)\n');
    expect(stdout).to.include('warning: etc/probe.output-idle.cfg: nothing is configured to send to the output idle');
    expect(stdout).to.include('did you mean probe.output-x.cfg?').and.include('0 errors, 4 warnings');
    expect([code, existsSync(home.path('data'))]).to.deep.equal([0, false]);
  });

  it('warns of a certificate that is missing', async () => {
    const tls = { port: 6514, 'ssl.cert': 'tls/server.pem', to: 'mask' };
    const home = makeHome({ 'deploy/mask.ts': BUNDLES['deploy/mask.ts'], 'etc/syslog.input-tls.cfg': tls });
    const { code, stdout } = await keelson(home, 'check');
    expect(stdout).to.match(/warning: etc.syslog.input-tls.cfg: ssl.cert: .*server.pem: there is no such file/);
    expect(code).to.equal(0);
  });

  it('names every error with its file', async () => {
    const home = makeHome({
      ...BUNDLES,
      'deploy/broken.ts': 'export default {{',
      'deploy/user.ts': bundle('user', `ctx.use('rates');`),
      'etc/lines.input-a.cfg': { via: 'msak', to: 'bad', port: 5000 },
      'etc/lines.input-b.cfg': { to: 'mask', port: 5000, host: '0.0.0.0', colour: 'red' },
      'etc/line.input-c.cfg': '',
      'etc/hub.cfg': { to: 'hub' },
      'etc/probe.output-bad.cfg': { size: 11 },
      'etc/probe.output-mask.cfg': '',
    });
    const { code, stdout } = await keelson(home, 'check');
    const errors = stdout
      .split('\n')
      .filter((line) => line.startsWith('error: '))
      .map((line) => line.slice(7));
    expect(errors.shift()).to.match(/^deploy\/broken.ts:1:\d+: /);
    expect(errors).to.have.members([
      'deploy/user.ts: waiting for service rates',
      'etc/lines.input-b.cfg:4: unknown key "colour" is ignored',
      'etc/probe.output-bad.cfg:1: size = 11: expected at most 10',
      'etc/line.input-c.cfg: no bundle reads this file; did you mean lines.input-c.cfg?',
      'etc/lines.input-b.cfg: etc/lines.input-a.cfg listens on TCP 127.0.0.1:5000 already',
      'etc/probe.output-mask.cfg: route ID mask already belongs to bundle mask',
      'routes would form a cycle: hub -> hub',
      'etc/lines.input-a.cfg: route msak is not deployed; did you mean mask?',
    ]);
    expect(code).to.equal(1);
  });
});
