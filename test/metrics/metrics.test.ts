import { expect } from 'chai';
import { call, fakeServer } from '../http/support.ts';
import { bundle } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { connectTo, freePort, lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { OWN_METRICS, metricsHome } from './support.ts';

describe('metrics', () => {
  it('counts records and bytes at each input and output', async () => {
    const [syslog, http, sink, hook] = [await freePort(), await freePort(), await lineSink(), await fakeServer()];
    const { home, scrape } = await metricsHome({
      'app.log': 'one\ntwo\n',
      'etc/file.tail-app.cfg': { path: 'app.log', to: 'out' },
      'etc/syslog.input-in.cfg': { port: syslog, to: 'out' },
      'etc/http.input-in.cfg': { port: http, to: 'hook' },
      'etc/syslog.output-out.cfg': { host: '127.0.0.1', port: sink.port, format: 'json' },
      'etc/http.output-hook.cfg': { url: hook.url },
    });
    await startContainer(home);
    const line = '<14>1 - host app - - - hello\n';
    (await connectTo(syslog)).write(line);
    await call(`http://127.0.0.1:${http}/`, { body: '{"a":1}' });
    await until(async () => (await scrape())['keelson_output_records_total{component="syslog.output-out"}'] === 3);
    await until(() => sink.lines.length === 3);
    expect(await scrape()).to.include({
      'keelson_input_records_total{component="file.tail-app"}': 2,
      'keelson_input_bytes_total{component="file.tail-app"}': 8,
      'keelson_input_bytes_total{component="syslog.input-in"}': line.length,
      'keelson_input_bytes_total{component="http.input-in"}': 7,
      'keelson_output_bytes_total{component="http.output-hook"}': 8,
      [`keelson_output_bytes_total{component="syslog.output-out",destination="127.0.0.1:${sink.port}",proto="tcp"}`]:
        sink.lines.join('\n').length + 1,
    });
  });

  it("shows drops, dead letters, latency and a bundle's own metrics", async () => {
    const { home, scrape } = await metricsHome({ 'deploy/orders.ts': OWN_METRICS });
    const { send } = await startContainer(home);
    await send(
      'orders',
      ['a', 'bad', 'noise', 'b'].map((logMessage) => ({ logMessage })),
    );
    expect(await scrape()).to.include({
      'keelson_orders_total{component="orders",shop="a \\"b\\"\\n\\\\"}': 2,
      'keelson_orders_open{component="orders"}': 7,
      'keelson_route_dropped_records_total{route="orders"}': 1,
      'keelson_route_latency_seconds_bucket{le="+Inf",route="orders"}': 1,
      'keelson_route_latency_seconds_count{route="orders"}': 1,
      keelson_dead_letters: 1,
      keelson_ready: 1,
    });
  });

  it('leaves out a metric that throws or clashes, and says so once', async () => {
    const body = `ctx.gauge('broken', 'x', () => { throw new Error('no reading'); }); ctx.counter('ready', 'x');`;
    const { home, scrape } = await metricsHome({ 'deploy/bad.ts': bundle('bad', body) });
    const { log } = await startContainer(home);
    await scrape();
    const series = Object.keys(await scrape());
    expect(series.filter((name) => /^keelson_(broken|ready)/.test(name))).to.eql(['keelson_ready']);
    expect(log().match(/is left out/g)).to.have.length(2);
  });
});

describe('probes', () => {
  it('says why it is not ready, and is live meanwhile', async () => {
    const { home, get } = await metricsHome({
      'etc/http.input-in.cfg': { port: await freePort(), to: 'orders' },
      'deploy/orders.ts': bundle('orders', `throw new Error('no licence');`),
    });
    const { refresh } = await startContainer(home);
    const { status, json } = await get('/health/ready');
    expect(status).to.equal(503);
    expect(json.reasons).to.have.length(2);
    expect(json.reasons.join())
      .to.include('no licence')
      .and.include('route orders: not deployed, named by http.input-in');
    expect((await get('/health/live')).status).to.equal(200);

    home.write('deploy/orders.ts', OWN_METRICS);
    await refresh();
    expect((await get('/readyz')).json).to.eql({ status: 'ready', reasons: [], warnings: [] });
  });

  it('stays ready while a buffer covers an outage, but not once it is full', async () => {
    const hook = await fakeServer(() => [503]);
    const output = { url: hook.url, buffer: 'disk', 'buffer.max': '64k' };
    const { home, get, scrape } = await metricsHome({ 'etc/http.output-hook.cfg': output });
    const { send } = await startContainer(home);
    await send('hook', [{ logMessage: 'held' }]);
    await until(async () => (await get('/health/ready')).json.warnings.join().includes('answered 503'));
    expect((await get('/health/ready')).status).to.equal(200);
    const series = await scrape();
    expect(series['keelson_queue_records{queue="hook"}']).to.equal(1);
    expect(series['keelson_queue_age_seconds{queue="hook"}']).to.be.above(0);

    for (let count = 0; count < 4; count++) void send('hook', [{ logMessage: 'x'.repeat(40_000) }]);
    await until(async () => (await get('/health/ready')).json.reasons.includes('queue hook: full'));
  });
});
