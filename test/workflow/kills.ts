import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, readdirSync, renameSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import fc from 'fast-check';
import { bundle, makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';
import { COLLECTION, QUICK, jsonLines } from './support.ts';

/** Each gets every record, and closes its files in another way. */
const FORWARDERS = {
  whole: { filename: '{stem}.json' },
  counted: { 'close.udrs': 700, 'close.seconds': 1, buffer: 'disk', compression: 'gzip' },
};

/**
 * Kills the container again and again while it works through the files, and checks that each record was forwarded once.
 * A reader takes the forwarded files away meanwhile, as a billing system would. `server` holds the settings for
 * reaching this machine's own folders by SFTP.
 */
export async function survivesKills({ files, kills, seed, server = {} }) {
  const draw = (max, numRuns) => fc.sample(fc.noBias(fc.integer({ min: 1, max })), { seed, numRuns });
  const home = makeHome({
    [COLLECTION]: { ...QUICK, via: 'thin', to: Object.keys(FORWARDERS).join() },
    'deploy/thin.ts': bundle('thin', `ctx.route('thin', (udr) => (udr.note === 'test' ? drop : undefined))`),
  });
  for (const [name, settings] of Object.entries(FORWARDERS)) {
    home.write(`etc/workflow.forwarding-${name}.cfg`, { ...server, directory: home.path(name), ...settings });
    for (const folder of [name, `taken/${name}`]) mkdirSync(home.path(folder), { recursive: true });
  }
  let records = 0;
  draw(300, files).forEach((size, index) => {
    const rows = Array.from({ length: index % 10 === 0 ? 40 * size : size }, () => `${records++},${'x'.repeat(100)}\n`);
    home.write(`in/${index}.csv`, `id,note\n${rows.join('')}-1,test\n`);
  });

  const seen = Object.fromEntries(Object.keys(FORWARDERS).map((name) => [name, { ids: new Set(), files: 0 }]));
  const faults = [];
  const takeFiles = () => {
    for (const [folder, taken] of Object.entries(seen)) {
      for (const name of readdirSync(home.path(folder))) {
        if ('agent' in server && name.startsWith('.')) continue;
        const path = home.path(`taken/${folder}/${taken.files++}`);
        renameSync(home.path(`${folder}/${name}`), path);
        const text = String(name.endsWith('.gz') ? gunzipSync(readFileSync(path)) : readFileSync(path));
        if (!text.endsWith('}\n')) faults.push(`${folder}/${name} is partial`);
        else
          for (const { id } of jsonLines(text))
            if (taken.ids.size === taken.ids.add(id).size) faults.push(`${id} twice in ${folder}`);
      }
    }
  };
  const left = () => readdirSync(home.path('in')).filter((name) => name.endsWith('.csv')).length;
  let killed = 0;
  for (const luck of draw(1000, kills)) {
    const running = await runKeelson(home);
    const goal = left() - Math.floor(((luck % 100) / 100) * (files / kills));
    await until(() => (takeFiles(), left() <= goal), 'progress', 120_000, 5);
    const moment = performance.now() + luck / 25;
    await until(() => performance.now() > moment, 'the moment', 30_000, 2);
    killed += Number(left() > 0);
    await running.kill();
  }
  const running = await runKeelson(home);
  const isComplete = () => (takeFiles(), left() === 0 && Object.values(seen).every(({ ids }) => ids.size >= records));
  await until(isComplete, 'every record', 140_000);
  const isIdle = async () =>
    (await running.rows('workflow:list')).every(({ state, waiting }) => state === 'idle' && waiting === 0);
  await until(isIdle, 'the agents to finish');
  await running.stop();
  takeFiles();
  assert.deepEqual(faults.slice(0, 5), []);
  for (const [name, { ids }] of Object.entries(seen)) {
    assert.equal(ids.size, records);
    assert.deepEqual(
      readdirSync(home.path(`data/components/workflow.forwarding-${name}`)).filter((file) => file.startsWith('file-')),
      [],
    );
  }
  assert.equal(seen.whole.files, files);
  return { records, killed };
}
