import { join } from 'node:path';
import { call } from '../http/support.ts';
import { bundle, makeHome } from '../support/home.ts';
import { freePort } from '../support/network.ts';

export const ALERTS = join(import.meta.dirname, '../../etc/examples/prometheus-alerts.yaml');

export const OWN_METRICS = bundle(
  'orders',
  `const seen = ctx.counter('orders_total', 'Orders seen,\\nwith a \\\\ in the help.', { shop: 'a "b"\\n\\\\' });
   ctx.gauge('orders_open', 'Open orders.', () => 7);
   ctx.route('orders', (event) => {
     if (event.logMessage === 'bad') throw new Error('no such order');
     if (event.logMessage === 'noise') return drop;
     seen.add();
   });`,
);

export async function metricsHome(files = {}) {
  const port = await freePort();
  const get = (path) => call(`http://127.0.0.1:${port}${path}`);
  return {
    home: makeHome({ 'etc/metrics.cfg': { port }, ...files }),
    get,
    scrape: () => scrape(port),
  };
}

/** By series, as it is written. */
export async function scrape(port) {
  const { text } = await call(`http://127.0.0.1:${port}/metrics`);
  const lines = text.split('\n').filter((line) => line && !line.startsWith('#'));
  return Object.fromEntries(
    lines.map((line) => /^(.*) (\S+)$/.exec(line)).map(([, series, value]) => [series, +value]),
  );
}
