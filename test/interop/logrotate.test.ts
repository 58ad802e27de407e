import { execFile } from 'node:child_process';
import { closeSync, openSync, readFileSync, readdirSync, statSync, writeSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { promisify } from 'node:util';
import { gunzipSync } from 'node:zlib';
import { expect } from 'chai';
import { randomFor } from '../bench/syslog-lines.ts';
import { adapter } from '../gla/support.ts';
import { afterTest } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';

const KILLS = Number(process.env.KILLS ?? 5);
const SEED = Number(process.env.SEED ?? 1);

/** An application that keeps its log open. Every third line begins a multi-line record. */
function startWriter(path) {
  let file = openSync(path, 'a');
  const writer = {
    count: 0,
    write: () => writeSync(file, `${writer.count % 3 === 0 ? 'begin' : '  more'} ${writer.count++}\n`),
    reopen() {
      closeSync(file);
      file = openSync(path, 'a');
    },
    stop: () => clearInterval(timer),
  };
  const timer = setInterval(() => [writer.write(), writer.write()], 2);
  afterTest(() => (writer.stop(), closeSync(file)));
  return writer;
}

/** Rotates at random moments until the function that it returns is called. */
function startRotating(home, directives, afterEach) {
  home.write('rotate.conf', `${home.path('logs/app.log')} {\n${['rotate 1000', ...directives].join('\n')}\n}\n`);
  const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin` };
  const random = randomFor(SEED + 1000);
  let rotating = true;
  const rotations = (async () => {
    while (rotating) {
      await delay(50 + random(400));
      await promisify(execFile)('logrotate', ['-f', '-s', home.path('rotate.state'), home.path('rotate.conf')], {
        env,
      });
      afterEach();
    }
  })();
  const stop = () => ((rotating = false), rotations);
  afterTest(stop);
  return stop;
}

const numbersIn = (text) => Array.from(text.matchAll(/\d+/g), Number);

function numbersOnDisk(home) {
  return readdirSync(home.path('logs')).flatMap((name) => {
    const bytes = readFileSync(home.path(`logs/${name}`));
    return numbersIn(String(name.endsWith('.gz') ? gunzipSync(bytes) : bytes));
  });
}

const tailFiles = (settings) => ({ 'etc/file.tail-app.cfg': settings });
const glaFiles = () => ({
  'app.adapter': adapter({ instance: { continuousOperation: true }, extractor: { startPattern: '^begin' } }),
  'etc/gla.connector-app.cfg': { configFile: 'app.adapter', 'multiline.timeout': '200ms' },
});

describe('followed files under logrotate and kill -9', function () {
  this.timeout(600_000);

  const multiline = { 'multiline.start': '^begin', 'multiline.timeout': '200ms' };
  const cases = [
    { directives: ['create'], path: 'logs/app.log' },
    { directives: ['create'], path: 'logs/app.log*', ...multiline },
    { directives: ['create', 'compress', 'delaycompress'], path: 'logs/*.log', ...multiline },
    { directives: ['copytruncate'], path: 'logs/app.log', ...multiline },
    { directives: ['copytruncate'], path: 'logs/*' },
    { directives: ['copytruncate', 'compress'], path: 'logs/*' },
    { directives: ['copytruncate'], path: 'an adapter', ...multiline, files: glaFiles },
  ];
  for (const { directives, files: filesOf = tailFiles, ...settings } of cases) {
    const shape = 'multiline.start' in settings ? 'multi-line records' : 'lines';
    it(`stores the ${shape} of ${settings.path} exactly once with ${directives.join(', ')}`, async () => {
      const home = makeHome({
        ...filesOf(settings),
        'etc/org.talend.eventlogging.agent.cfg': { agentid: 'test' },
        'etc/org.talend.eventlogging.server.cfg': { 'preprocessing.eventCategory': 'system' },
        'logs/app.log': '',
      });
      let running = await runKeelson(home);
      const stored = async () =>
        (await running.rows('event:search -n 1000000')).flatMap(({ logMessage }) => numbersIn(logMessage));
      const writer = startWriter(home.path('logs/app.log'));
      await until(async () => (await stored()).length > 0, 'the first line');
      const copies = directives.includes('copytruncate');
      const stopRotating = startRotating(home, directives, () => copies || writer.reopen());
      const random = randomFor(SEED);
      for (let kill = 0; kill < KILLS; kill++) {
        await delay(random(1200));
        await running.kill();
        running = await runKeelson(home);
      }
      await stopRotating();
      writer.stop();
      writer.write();

      // With copytruncate, what is written between the copy and the truncation is in no file.
      const written = copies ? numbersOnDisk(home) : Array.from({ length: writer.count }, (_, number) => number);
      const isRead = async () => {
        const files = await running.rows('file:list');
        const live = files.find(({ path }) => path === home.path('logs/app.log'));
        return live?.done === statSync(live.path).size && files.every(({ size, done }) => size === done);
      };
      if (filesOf === tailFiles) await until(isRead, 'every file to be read', 120_000);
      let [numbers, missing] = [[], written];
      const isStored = async () => {
        numbers = await stored();
        const have = new Set(numbers);
        return (missing = written.filter((number) => !have.has(number))).length === 0;
      };
      await until(isStored, 'every line to be stored', 60_000).catch(() => {});
      expect(missing.length, `lost between ${missing[0]} and ${missing.at(-1)}, of ${writer.count}`).to.equal(0);
      numbers.sort((a, b) => a - b);
      expect(
        numbers.filter((number, index) => number === numbers[index - 1]),
        'stored twice',
      ).to.deep.equal([]);
    });
  }
});
