import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { renameSync } from 'node:fs';
import { expect } from 'chai';
import { afterTest } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { connectTo, freePort, lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';

describe('an edit that moves a port', () => {
  it('keeps the connections and their unfinished lines when an input is renamed', async () => {
    const port = await freePort();
    const home = makeHome({ 'etc/syslog.input-a.cfg': { port, to: 'out' } });
    const { collect, refresh, route, diagnostics } = await startContainer(home);
    const out = collect('out');
    const socket = await connectTo(port);
    socket.write('0\nha');
    for (const [index, [from, to]] of ['ab', 'ba', 'ac'].entries()) {
      await until(() => out.length === index + 1);
      renameSync(home.path(`etc/syslog.input-${from}.cfg`), home.path(`etc/syslog.input-${to}.cfg`));
      await refresh();
      expect(route(`input:syslog.input-${to}`).state).to.equal('Started');
      socket.write('lf\nha');
    }
    await until(() => out.length === 4);
    expect(out.map(({ logMessage }) => logMessage)).to.deep.equal(['0', 'half', 'half', 'half']);
    expect(diagnostics()).to.equal('');
    home.remove('etc/syslog.input-c.cfg');
    await once(socket.resume(), 'end');
  });

  for (const other of ['syslog.input-b', 'http.input-b']) {
    it(`lets syslog.input-a and ${other} swap their ports`, async () => {
      const [first, second] = [await freePort(), await freePort()];
      const home = makeHome({
        'etc/syslog.input-a.cfg': { port: first, to: 'out' },
        [`etc/${other}.cfg`]: { port: second },
      });
      const { collect, refresh, diagnostics } = await startContainer(home);
      const out = collect('out');
      home.write('etc/syslog.input-a.cfg', { port: second, to: 'out' });
      home.write(`etc/${other}.cfg`, { port: first });
      await refresh();
      expect(diagnostics()).to.equal('');
      await connectTo(first);
      (await connectTo(second)).write('moved\n');
      await until(() => out.length === 1);
    });
  }

  it('says once why a port cannot be had', async () => {
    const { port } = await lineSink();
    const { diagnostics } = await startContainer(makeHome({ 'etc/syslog.input-a.cfg': { port } }));
    expect(diagnostics().match(/in use/g)).to.have.length(1);
  });
});

describe('a cfg file whose writer stalls', () => {
  it('does not count until the writer has finished', async function () {
    if (process.platform !== 'linux') this.skip();
    const home = makeHome();
    const { log, route } = await startContainer(home);
    const writer = spawn('sh', ['-c', 'cat > "$0"', home.path('etc/syslog.input-a.cfg')]);
    afterTest(() => writer.kill());
    writer.stdin.write(`port = ${await freePort()}\n`);
    await until(() => log().includes('has finished writing it'));
    expect(route('input:syslog.input-a')).to.equal(undefined);
    writer.stdin.end('via = mask\n');
    await until(() => route('mask'));
  });
});
