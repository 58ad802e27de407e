import { HttpError, serveHttp, type Context, type HttpExchange, type HttpSettings } from 'keelson';
import type { Admin, Trouble } from 'keelson/admin';
import { EXPOSITION_TYPE, Exposition } from './exposition.js';

export async function serveEndpoints(ctx: Context<HttpSettings>): Promise<void> {
  const container = ctx.use<Admin>('keelson.container');
  const warned = new Set<string>();
  const warnOnce = (name: string, fault: string) => {
    if (!warned.has(name)) ctx.log.warn(`the metric ${name} is left out: ${fault}`);
    warned.add(name);
  };

  const metrics = (exchange: HttpExchange) => {
    const exposition = new Exposition(warnOnce, (text) => container.mask(text));
    addReadings(exposition, container);
    for (const meter of container.meters()) exposition.addMeter(meter);
    exchange.reply(200, EXPOSITION_TYPE, exposition.text());
  };
  const live = (exchange: HttpExchange) => exchange.json(200, { status: 'live' });
  const ready = (exchange: HttpExchange) => {
    const troubles = container.troubles();
    const reasons = troubles.filter(({ blocking }) => blocking).map(sentence);
    const warnings = troubles.filter(({ blocking }) => !blocking).map(sentence);
    const isReady = reasons.length === 0;
    exchange.json(isReady ? 200 : 503, { status: isReady ? 'ready' : 'not ready', reasons, warnings });
  };
  const paths = new Map([
    ['/metrics', metrics],
    ['/health/live', live],
    ['/health/ready', ready],
    // Kubernetes' own names.
    ['/healthz', live],
    ['/livez', live],
    ['/readyz', ready],
  ]);

  const { url } = await serveHttp(ctx, ctx.config, (exchange) => {
    const answer = paths.get(exchange.path);
    if (!answer) throw new HttpError(404, `there is no ${exchange.path}; try /metrics, /health/live or /health/ready`);
    exchange.allow('GET');
    answer(exchange);
  });
  ctx.source(() => ctx.log.info(`listening on ${url}/metrics`));
}

function sentence({ kind, subject, reason }: Trouble): string {
  return `${kind} ${subject}: ${reason}`;
}

// What the container knows without counting, read at each scrape.

function addReadings(exposition: Exposition, container: Admin): void {
  const gauge = (name: string, help: string, value: number | boolean, labels = {}) =>
    exposition.add({ name: `keelson_${name}`, help, labels }, 'gauge', Number(value));

  gauge('build_info', 'Always 1.', 1, { version: container.version, node: process.versions.node });
  gauge('ready', '1 while /health/ready answers 200.', !container.troubles().some(({ blocking }) => blocking));
  gauge('process_start_time_seconds', 'When the container started.', container.startedAt.getTime() / 1000);
  gauge('process_resident_memory_bytes', 'Memory that the process holds.', process.memoryUsage.rss());
  const { user, system } = process.cpuUsage();
  const cpu = { name: 'keelson_process_cpu_seconds_total', help: 'Processor time of all threads.', labels: {} };
  exposition.add(cpu, 'counter', (user + system) / 1e6);

  const hashes = container.configHashes();
  gauge('config_hash', 'A hash of the running configuration, without its secrets.', hashes.whole);
  for (const [component, hash] of hashes.components) {
    gauge('component_config_hash', "A hash of a component's running settings, without its secrets.", hash, {
      component,
    });
  }
  for (const { name, state, components } of container.bundles()) {
    gauge('bundle_active', '1 while a bundle is Active.', state === 'Active', { bundle: name });
    for (const { id, state: own, problem, startFailure } of components) {
      gauge('component_up', '1 while a component runs and has no problem.', own === 'Active' && !problem, {
        component: id,
      });
      const isRefused = own === 'Active' && startFailure !== undefined;
      gauge('component_change_refused', '1 while a component runs on in spite of a refused change.', isRefused, {
        component: id,
      });
    }
  }
  for (const { id: route, state, waiting, inflight, oldestMs = 0 } of container.routes(true)) {
    gauge('route_up', '1 while a route is deployed, started and not retrying.', state === 'Started', { route });
    gauge('route_pending_records', 'Records that wait at a route or are in it.', waiting + inflight, { route });
    gauge('route_age_seconds', 'How long the oldest pending record has been at a route.', oldestMs / 1000, { route });
  }
  for (const { name: queue, maxBytes } of container.queues()) {
    gauge('queue_limit_bytes', 'The size at which a queue slows its senders.', maxBytes, { queue });
  }
}
