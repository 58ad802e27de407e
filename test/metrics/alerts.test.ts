import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { load } from 'js-yaml';
import { call } from '../http/support.ts';
import { runKeelson } from '../support/keelson.ts';
import { connectTo, freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { ALERTS, OWN_METRICS, metricsHome } from './support.ts';

/** Prometheus adds these itself. */
const TARGET_LABELS = ['job', 'instance'];
const matches = (text, pattern) => [...text.matchAll(pattern)].map(([, name]) => name);

describe('the alert rules', () => {
  it('name only metrics and labels that a container in trouble has, and those show the trouble', async () => {
    const [port, syslogPort] = [await freePort(), await freePort()];
    const { home, scrape } = await metricsHome({
      'deploy/orders.ts': OWN_METRICS,
      'etc/http.input-in.cfg': { port, via: 'orders', to: 'out' },
      'etc/workflow.collection-in.cfg': { directory: 'in', decoder: 'csv', to: 'out' },
      'in/.keep': '',
      'etc/syslog.input-in.cfg': { port: syslogPort, to: 'missing' },
      'etc/syslog.output-out.cfg': { host: '127.0.0.1', port: await freePort(), buffer: 'disk' },
    });
    await runKeelson(home);
    // increase() sees only what happens to a series that was there before.
    expect(await scrape()).to.include({
      'keelson_route_dead_letters_total{route="orders"}': 0,
      'keelson_workflow_cancelled_files_total{component="workflow.collection-in"}': 0,
    });
    await call(`http://127.0.0.1:${port}/`, { body: [{ msg: 'good' }, { msg: 'bad' }] });
    (await connectTo(syslogPort)).end('<13>stuck\n');
    home.write('etc/http.input-in.cfg', { port: 'none' });
    const rising = [
      'keelson_queue_age_seconds{queue="out"}',
      'keelson_queue_bytes{queue="out"}',
      'keelson_queue_limit_bytes{queue="out"}',
      'keelson_route_dead_letters_total{route="orders"}',
      'keelson_dead_letters',
      'keelson_route_age_seconds{route="missing"}',
      'keelson_route_age_seconds{route="out:write"}',
      'keelson_component_change_refused{component="http.input-in"}',
    ];
    const values = await until(async () => {
      const scraped = await scrape();
      return rising.every((series) => scraped[series] > 0) && scraped;
    });
    expect(values.keelson_ready).to.equal(0);

    const [{ rules }] = (load(readFileSync(ALERTS, 'utf8')) as { groups }).groups;
    expect(rules).not.to.be.empty;
    for (const { alert, expr, annotations } of rules) {
      const named = [...matches(annotations.summary, /\$labels\.(\w+)/g), ...matches(expr, /[{,]\s*(\w+)[!=]/g)];
      const labels = [...new Set(named)].filter((label) => !TARGET_LABELS.includes(label));
      for (const metric of matches(expr, /(keelson_\w+)/g)) {
        const found = Object.keys(values).filter((series) => series.split('{')[0] === metric);
        expect(found, `${metric} of ${alert}`).not.to.be.empty;
        for (const series of found) expect(matches(series, /(\w+)="/g), series).to.have.members(labels);
      }
    }
  });
});
