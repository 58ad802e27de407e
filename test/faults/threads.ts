// Steps that run in worker threads, between a file and the store, must deliver each record once, masked and in order,
// however often their container is killed or a step is edited.
import { appendFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { setTimeout as delay } from 'node:timers/promises';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { queryStore } from './copies.ts';

const LINES_PER_ROUND = 20_000;

/** Resolves with a sentence for each fault. */
export async function threadsUnderKills(kills, random) {
  if (availableParallelism() < 2) return [];
  const port = await freePort();
  const home = makeHome({
    'logs/app.log': '',
    'etc/metrics.cfg': { port },
    'etc/route.mask-hide.cfg': { with: '****' },
    'etc/route.parse-body.cfg': { decoder: 'json' },
    'etc/route.filter-few.cfg': { keep: 'keep = true' },
    'etc/file.tail-app.cfg': { path: 'logs/app.log', via: 'hide, body, few', to: 'eventlogserver' },
    'etc/org.talend.eventlogging.server.cfg': '',
  });
  let written = 0;
  const append = () => {
    const line = (n) => `${JSON.stringify({ n, keep: n % 10 === 9, client: `10.1.${n % 250}.9` })}\n`;
    appendFileSync(home.path('logs/app.log'), Array.from({ length: LINES_PER_ROUND }, () => line(written++)).join(''));
  };
  const usesWorkers = async () => {
    append();
    return /^keelson_worker_records_total/m.test(await (await fetch(`http://127.0.0.1:${port}/metrics`)).text());
  };

  for (let kill = 0; kill < kills; kill++) {
    const running = await runKeelson(home);
    await until(usesWorkers, 'the steps to run in a worker', 60_000, 50);
    for (let round = 0; round < 3; round++) append();
    if (random.below(3) === 0) home.write('etc/route.mask-hide.cfg', { with: `****${kill}` });
    await delay(random.below(150));
    await running.kill();
  }
  const running = await runKeelson(home);
  await running.client('event:search');
  const last = () =>
    queryStore(home, `SELECT event ->> '$.customInfo.n' AS n FROM events ORDER BY id DESC LIMIT 1`)[0]?.n;
  await until(() => last() === written - 1, 'the end of the file', 120_000, 200);
  await running.stop();
  const stored = queryStore(
    home,
    `SELECT event ->> '$.customInfo.n' AS n, event ->> '$.customInfo.client' AS client FROM events ORDER BY id`,
  );
  const misplaced = stored.findIndex(({ n }, index) => n !== 10 * index + 9);
  const unmasked = stored.filter(({ client }) => !client.startsWith('****')).length;
  console.log(`${written} lines passed steps in threads, and ${stored.length} were kept`);
  return [
    ...(misplaced >= 0 ? [`after steps in threads, event ${misplaced} is line ${stored[misplaced].n}`] : []),
    ...(unmasked > 0 ? [`${unmasked} events left steps in threads unmasked`] : []),
  ];
}
