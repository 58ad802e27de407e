import { appendFileSync, mkdirSync, renameSync } from 'node:fs';
import { dirname } from 'node:path';
import { makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { keelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';

export const CFG = 'etc/file.tail-app.cfg';

export const JAVA = {
  'multiline.start': String.raw`^\d{4}-`,
  pattern: String.raw`^(?<logTimestamp>\S+ \S+) (?<severity>\w+) \[(?<thread>.*)\] (?<logMessage>.*)$`,
  'time.format': 'yyyy-MM-dd HH:mm:ss,SSS',
  'time.zone': 'Europe/Paris',
};

/** A container that follows `logs/app.log`, unless `settings` say otherwise. */
export async function tail(settings = {}, files = {}) {
  const configOf = (more = {}) => ({ path: 'logs/app.log', to: 'out', poll: '50ms', ...settings, ...more });
  const home = makeHome({ [CFG]: configOf(), ...files });
  const collected = [];
  const start = async () => {
    scene.running = await startContainer(home);
    collected.push(scene.running.collect('out'));
  };
  const scene = {
    home,
    running: undefined,
    start,
    /** Waits for so many, and leaves out where they came from. */
    async records(count) {
      await until(() => collected.flat().length >= count, `${count} records`);
      return collected.flat().map(({ logSource: _source, ...record }) => record);
    },
    messages: async (count) => (await scene.records(count)).map(({ logMessage }) => logMessage),
    paths: () => collected.flat().map(({ logSource }) => logSource['file.path'].slice(home.root.length + 1)),
    append(text, name = 'logs/app.log') {
      mkdirSync(dirname(home.path(name)), { recursive: true });
      appendFileSync(home.path(name), text);
    },
    rotate: () => renameSync(home.path('logs/app.log'), home.path('logs/app.log.1')),
    async configure(more) {
      home.write(CFG, configOf(more));
      await scene.running.refresh();
    },
  };
  await start();
  return scene;
}

/** What `keelson try` makes of a sample. */
export async function tried(settings, sample, name = 'sample') {
  const home = makeHome({ [CFG]: { path: name, ...settings }, [name]: sample });
  const { code, stdout, stderr } = await keelson(home, 'try', CFG, name);
  return { code, stderr, records: JSON.parse(`[${stdout.trim().replaceAll('\n', ',')}]`) };
}
