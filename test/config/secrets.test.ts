import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { consoleHome } from '../console/support.ts';
import { fakeServer } from '../http/support.ts';
import { keelson, runKeelson } from '../support/keelson.ts';
import { freePort, lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';

const VAULT = `import { defineBundle, setting, z } from 'keelson';
export default defineBundle({
  name: 'vault',
  config: { pid: 'vault', schema: z.object({ pin: setting.secret(), owner: z.string() }) },
  start(ctx) { ctx.log.info('opened for ' + ctx.config.owner); },
});`;

describe('a container whose cfg files hold secrets', () => {
  it('shows none in the shell, the console, the log, lifecycle events or check', async () => {
    const peer = await fakeServer(() => [503, { 'content-type': 'text/plain' }, 'hunter2-in-a-query has expired']);
    const [port, events] = [await freePort(), await lineSink()];
    const { home, api } = await consoleHome({
      'deploy/vault.ts': VAULT,
      'etc/vault.cfg': 'pin =  hunter2-stopped\nowner = operations\nremark = operations\nhunter2wrapped\n',
      'etc/nobody.cfg': { login: 'hunter2-unknown' },
      'etc/http.output-typo.cfg': { url: peer.url, username: 'me', pasword: 'hunter2-misspelt' },
      'etc/http.output-hook.cfg': { url: `${peer.url}/in?code=hunter2-in-a-query&v=2`, pw2: 'hunter2-ignored' },
      'etc/http.output-bad.cfg': { url: 'example/in?code=hunter2' },
      'etc/http.input-in.cfg': { port, to: 'hook' },
      'etc/org.talend.eventlogging.listener.osgi.cfg': { to: 'events' },
      'etc/syslog.output-events.cfg': { host: '127.0.0.1', port: events.port, format: 'json' },
    });
    const running = await runKeelson(home);
    await fetch(`http://127.0.0.1:${port}/`, { method: 'POST', body: '{"logMessage":"x"}' });
    await until(() => running.output().includes('answered 503'));
    await running.client('bundle:stop vault');
    await until(() => events.lines.some((line) => line.includes('bundle vault stopped')));

    const listing = await running.client('config:list');
    for (const line of ['owner = operations', 'pin = *', 'pasword = *', 'login = *', '/in?code=*&v=*', 'username = me'])
      expect(listing).to.include(line.replaceAll('*', '********'));
    expect(running.output()).to.include('opened for operations');
    const inConsole = JSON.stringify([(await api('bundles')).json, (await api('overview')).json]);
    expect(inConsole).to.include('pasword');
    const shown = [
      listing,
      inConsole,
      await running.client(
        'config:list --json; config:property-list -p vault; config:property-get -p http.output-typo pasword; ' +
          'config:property-get -p nobody login; bundle:diag; route:list; queue:list',
      ),
      JSON.stringify(await keelson(home, 'check')),
      JSON.stringify(await keelson(home, 'client', 'config:property-set -p http.output-hook pasword hunter2')),
      readFileSync(home.path('data/log/keelson.log'), 'utf8'),
      events.lines.join('\n'),
    ];
    for (const text of shown) expect(text).not.to.include('hunter2');
  });
});
