import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect } from 'chai';
import { call } from '../http/support.ts';
import { ALERTS, OWN_METRICS, metricsHome } from '../metrics/support.ts';
import { runKeelson } from '../support/keelson.ts';
import { freePort, lineSink } from '../support/network.ts';

describe('promtool', () => {
  const cases = join(import.meta.dirname, 'fixtures/alerts.test.yaml');
  for (const [verb, file] of [
    ['check', ALERTS],
    ['test', cases],
  ]) {
    it(`finds the alert rules right with ${verb} rules`, () => {
      const { status, stdout, stderr } = spawnSync('promtool', [verb, 'rules', file], { encoding: 'utf8' });
      expect(status, stdout + stderr).to.equal(0);
      expect(stdout).to.include('SUCCESS');
    });
  }

  it('finds nothing wrong with the metrics of a busy container', async () => {
    const [port, sink] = [await freePort(), await lineSink()];
    const { home, get } = await metricsHome({
      'app.log': 'one\n',
      'deploy/orders.ts': OWN_METRICS,
      'etc/file.tail-app.cfg': { path: 'app.log' },
      'etc/http.input-in.cfg': { port, via: 'orders', to: 'eventloggingagent, out' },
      'etc/syslog.input-in.cfg': { port: await freePort() },
      'etc/syslog.output-out.cfg': { host: '127.0.0.1', port: sink.port },
      'etc/org.talend.eventlogging.agent.cfg': '',
      'etc/org.talend.eventlogging.server.cfg': '',
    });
    await runKeelson(home);
    await call(`http://127.0.0.1:${port}/`, { body: ['good', 'bad', 'noise'].map((msg) => ({ msg })) });
    const { text } = await get('/metrics');
    expect(text).to.include('keelson_stored_events_total').and.include('keelson_orders_total');
    const { status, stdout, stderr } = spawnSync('promtool', ['check', 'metrics'], { input: text, encoding: 'utf8' });
    expect([status, stdout + stderr]).to.eql([0, '']);
  });
});
