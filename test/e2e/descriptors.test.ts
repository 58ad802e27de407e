import { existsSync, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { expect } from 'chai';
import { afterTest } from '../support/cleanup.ts';
import { bundle, makeHome } from '../support/home.ts';
import { keelson, runKeelson } from '../support/keelson.ts';
import { freePort, lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';

const LIMIT = 160;
const limited = (home) => ({ ...home, launcher: ['sh', '-c', `ulimit -n ${LIMIT} && exec "$0" "$@"`] });
const logOf = (home) => readFileSync(home.path('data/log/keelson.log'), 'utf8');

/** Holds every free descriptor for as long as the home has a file `leak`. */
const LEAKY = bundle(
  'leaky',
  `const held = [];
  const timer = setInterval(() => {
    if (!existsSync(ctx.home + '/leak')) return held.splice(0).forEach((file) => closeSync(file));
    try { for (;;) held.push(openSync('/dev/null', 'r')); } catch {}
  }, 5);
  ctx.onStop(() => clearInterval(timer));`,
  `import { closeSync, existsSync, openSync } from 'node:fs';`,
);

describe('a container that is short of file descriptors', () => {
  it('refuses connections with a log line, and keeps enough to store, answer and stop', async function () {
    if (!existsSync('/proc/self/limits')) this.skip();
    const [port, outPort] = [await freePort(), await freePort()];
    const home = makeHome({
      'etc/syslog.input-in.cfg': { port, to: 'out' },
      'etc/syslog.output-out.cfg': { host: '127.0.0.1', port: outPort, format: 'json', buffer: 'disk' },
    });
    const running = await runKeelson(limited(home));
    const senders = Array.from({ length: 2 * LIMIT }, () => connect(port, '127.0.0.1').on('error', () => {}));
    afterTest(() => senders.forEach((sender) => sender.destroy()));
    await until(() => /refused 127.0.0.1: too many open files.* limit of 160/.test(logOf(home)));

    senders[0].write('<13>still served\n');
    await until(async () => (await running.rows('queue:list'))[0].records === 1);
    expect((await keelson(home, 'status')).stdout).to.match(/^Running in/);
    expect((await keelson(home, 'stop')).stdout).to.match(/^Stopped in/);
    const sink = await lineSink(outPort);
    await runKeelson(home);
    await until(() => sink.lines.length > 0);
    expect(sink.records()).to.containSubset([{ logMessage: 'still served' }]);
  });

  it('is told to be running, and is stopped, when a bundle has taken the last one', async () => {
    const home = makeHome({ 'deploy/leaky.ts': LEAKY });
    const running = await runKeelson(limited(home));
    home.write('leak', '');
    await until(() => logOf(home).includes('out of file descriptors'));
    const status = await keelson(home, 'status');
    expect(status.code).to.equal(0);
    expect(status.stdout).to.match(new RegExp(`^Running: .*process ${running.pid}.*out of file descriptors`));
    for (const verb of ['client', 'start'])
      expect((await keelson(home, verb)).stderr).to.include('out of file descriptors');

    home.remove('leak');
    await until(() => logOf(home).includes('file descriptors are free again'));
    expect(await running.client('echo back')).to.equal('back\n');
    home.write('leak', '');
    await until(() => logOf(home).match(/out of file descriptors/g).length === 2);
    expect(await keelson(home, 'stop')).to.include({ code: 0, stdout: `Stopped in ${home.root}\n` });
    await until(() => logOf(home).includes('Keelson has stopped'));
    expect((await keelson(home, 'status')).code).to.equal(3);
  });
});

describe('a container whose control socket was deleted', () => {
  it('is not taken for stopped, and can be stopped', async () => {
    const home = makeHome();
    await runKeelson(home);
    home.remove('data/keelson.sock');
    const status = await keelson(home, 'status');
    expect([status.code, status.stdout.split(':')[0]]).to.deep.equal([1, 'Not Answering']);
    expect((await keelson(home, 'stop')).stdout).to.match(/^Stopped in/);
    await until(() => logOf(home).includes('Keelson has stopped'));
  });
});
