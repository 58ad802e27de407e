// Records that a route copies, stamps or fails on must arrive once, however often their container is killed:
//
//   file ─► copy ─► picky ─► store          picky fails on every third record until it is mended,
//             └───► a forwarded file        and dlq:replay is killed as it takes those on
import { appendFileSync, readFileSync, readdirSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { DatabaseSync } from '@photostructure/sqlite';
import { bundle, makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';

const LINES_PER_KILL = 15_000;

const routes = (isMended) =>
  bundle(
    'routes',
    `ctx.route('copy', async (event) => {
       event.stamp = performance.now();
       await ctx.send('archive', event);
       if (event.logMessage.endsWith('0')) await ctx.send('eventlogserver', { ...event, logMessage: 'of ' + event.logMessage });
     }, { concurrency: 1000 });
     ctx.route('picky', (event) => {
       if (${!isMended} && event.logMessage % 3 === 0) throw new Error('not yet');
       event.stamp = performance.now();
     });`,
  );

export function queryStore(home, sql) {
  const database = new DatabaseSync(home.path('data/events/events.db'), { readOnly: true });
  try {
    return database.prepare(sql).all();
  } finally {
    database.close();
  }
}

/** Kills the container a moment after `work` has begun to reach the store. */
export async function killAmid(home, running, random, work) {
  const storedCount = () => queryStore(home, 'SELECT max(id) AS count FROM events')[0].count;
  const before = storedCount();
  work();
  // After the last kill of a replay, nothing may be left to store.
  await until(() => storedCount() > before, 'progress', 5000, 5).catch(() => {});
  await delay(random.below(60));
  await running.kill();
}

/** Resolves with a sentence for each fault. */
export async function copiesUnderKills(kills, random) {
  const home = makeHome({
    'app.log': '',
    'deploy/routes.ts': routes(false),
    'etc/file.tail-app.cfg': { path: 'app.log', via: 'copy, picky', to: 'eventlogserver' },
    'etc/org.talend.eventlogging.server.cfg': '',
    'etc/workflow.forwarding-archive.cfg': { directory: 'out', encoder: 'json' },
  });
  const lines = [];
  const start = async () => {
    const running = await runKeelson(home);
    await running.client('event:search');
    return running;
  };

  for (let kill = 0; kill < kills; kill++) {
    const added = Array.from({ length: LINES_PER_KILL }, (_, index) => String(lines.length + index));
    lines.push(...added);
    await killAmid(home, await start(), random, () => appendFileSync(home.path('app.log'), `${added.join('\n')}\n`));
  }
  const derived = lines.filter((line) => line.endsWith('0')).map((line) => `of ${line}`);
  const stored = () => queryStore(home, `SELECT event ->> 'logMessage' AS text FROM events`).map(({ text }) => text);
  let running = await start();
  await until(() => stored().includes(lines.at(-1)), 'the end of the file', 120_000, 500);
  await running.stop();

  home.write('deploy/routes.ts', routes(true));
  for (let kill = 0; kill < kills; kill++) {
    running = await start();
    await killAmid(home, running, random, () => running.client('dlq:replay --all').catch(() => {}));
  }
  running = await start();
  if ((await running.rows('dlq:list')).length > 0) await running.client('dlq:replay --all');
  const isDrained = async () => (await running.rows('queue:list')).every(({ records }) => records === 0);
  await until(isDrained, 'the queues to drain', 120_000);
  await running.client('workflow:close archive');
  const letters = await running.rows('dlq:list');
  await running.stop();

  const archived = readdirSync(home.path('out'))
    .filter((name) => name.endsWith('.json'))
    .flatMap((name) =>
      readFileSync(home.path(`out/${name}`), 'utf8')
        .trimEnd()
        .split('\n'),
    )
    .map((line) => JSON.parse(line).logMessage);
  return [
    ...differences('the store', stored(), [...lines, ...derived]),
    ...differences('the forwarded files', archived, lines),
    ...(letters.length > 0 ? [`false dead letters, such as ${JSON.stringify(letters[0])}`] : []),
  ];
}

function differences(place, found, expected) {
  const distinct = new Set(found);
  const lost = expected.filter((text) => !distinct.has(text));
  return [
    ...(lost.length > 0 ? [`${lost.length} records are missing from ${place}, such as ${lost[0]}`] : []),
    ...(found.length > distinct.size ? [`${found.length - distinct.size} records are doubled in ${place}`] : []),
  ];
}
