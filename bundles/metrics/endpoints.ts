import { HttpError, serveHttp } from 'keelson';
import type { Context, HttpExchange, HttpSettings } from 'keelson';
import type { Admin, Trouble } from 'keelson/admin';
import { EXPOSITION_TYPE, Exposition } from './exposition.js';
import { addReadings } from './readings.js';

export async function serveEndpoints(ctx: Context<HttpSettings>): Promise<void> {
  const container = ctx.use<Admin>('keelson.container');
  const warned = new Set<string>();
  const warnOnce = (name: string, fault: string) => {
    if (!warned.has(name)) ctx.log.warn(`the metric ${name} is left out: ${fault}`);
    warned.add(name);
  };

  const metrics = (exchange: HttpExchange) => {
    const exposition = new Exposition(warnOnce);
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
