// `dedupe` between two files and the store must let every key through, however often its container is killed.
// Each file has every key twice, and the route behind the step is slow, so most kills find first records on their way.
import { appendFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { bundle, makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';
import { killAmid, queryStore } from './copies.ts';

const KEYS_PER_KILL = 20_000;
const FILES = ['logs/a.log', 'logs/b.log'];

/** Resolves with a sentence for each fault. */
export async function dedupeUnderKills(kills, random) {
  const home = makeHome({
    ...Object.fromEntries(FILES.map((file) => [file, `start of ${file}\n`])),
    'deploy/slow.ts': bundle('slow', `ctx.batchRoute('slow', () => new Promise((done) => setTimeout(done, 15)));`),
    'etc/route.dedupe-once.cfg': { by: 'message', window: '1d' },
    'etc/file.tail-app.cfg': { path: 'logs/*.log', via: 'once, slow', to: 'eventlogserver' },
    'etc/org.talend.eventlogging.server.cfg': '',
  });
  const start = async () => {
    const running = await runKeelson(home);
    await running.client('event:search');
    return running;
  };
  const stored = () => queryStore(home, `SELECT event ->> 'logMessage' AS text FROM events`).map(({ text }) => text);
  const keys = [];
  const append = (file, lines) => appendFileSync(home.path(file), `${lines.join('\n')}\n`);
  const settle = async (mark) => {
    for (const file of FILES) append(file, [`${mark} of ${file}`]);
    const hasArrived = (texts) => FILES.every((file) => texts.includes(`${mark} of ${file}`));
    await until(() => hasArrived(stored()), 'the ends of the files', 120_000, 500);
  };

  for (let kill = 0; kill < kills; kill++) {
    const added = Array.from({ length: KEYS_PER_KILL }, (_, index) => `key ${keys.length + index}`);
    keys.push(...added);
    // A line of its own now and then takes a file's later records past a repeat that was dropped.
    const linesOf = (file) => added.flatMap((key, index) => (index % 100 === 0 ? [key, `${key} ${file}`] : key));
    await killAmid(home, await start(), random, async () => {
      for (const file of random.below(2) === 0 ? FILES : FILES.toReversed()) {
        append(file, [...linesOf(file), ...added]);
        await delay(random.below(10));
      }
    });
  }
  let running = await start();
  await settle('end');
  await running.stop();
  const before = stored();

  // What was stored through all those kills still knows every key.
  running = await start();
  append(FILES[0], keys);
  await settle('second end');
  await running.stop();
  const passedAgain = stored().length - before.length - FILES.length;

  const counts = new Map();
  for (const key of before) counts.set(key, (counts.get(key) ?? 0) + 1);
  const lost = keys.filter((key) => !counts.has(key));
  // A kill between storing a record and storing its key lets the other file's repeat pass, if that is read first.
  const tripled = keys.filter((key) => counts.get(key) > FILES.length).length;
  return [
    ...(lost.length > 0 ? [`dedupe lost ${lost.length} keys, such as ${lost[0]}`] : []),
    ...(passedAgain > 0 ? [`dedupe forgot ${passedAgain} keys`] : []),
    ...(tripled > 0 ? [`${tripled} keys passed dedupe more often than once for each file`] : []),
  ];
}
