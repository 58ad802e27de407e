// A tail and a collection that feed a forwarding agent, while all three cfg files are renamed between kills,
// and so are the collected files: those that wait, the one that is being read, and those that stay.
import { appendFileSync, readFileSync, readdirSync, renameSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';

const RECORDS_PER_WRITE = 200;
/** Enough for a rename and a kill to find the file half-read. */
const RECORDS_OF_LARGE_FILE = 100_000;
const SETTINGS = {
  'file.tail': { path: 'app.log', decoder: 'json' },
  'workflow.collection': { directory: 'in', decoder: 'json', after: 'ignore', settle: '0', 'repeat.seconds': 0.05 },
};

/** Resolves with each kind of fault and the records that show it. */
export async function renameAtRandom(kills, random) {
  const home = makeHome({ 'app.log': '', 'in/.keep': '' });
  const names = { 'file.tail': 0, 'workflow.collection': 0, 'workflow.forwarding': 0 };
  const fileOf = (pid) => `etc/${pid}-n${names[pid]}.cfg`;
  const writeInputs = () => {
    const to = `n${names['workflow.forwarding']}`;
    for (const [pid, settings] of Object.entries(SETTINGS)) home.write(fileOf(pid), { ...settings, to });
  };
  const rename = () => {
    const pid = random.pick(Object.keys(names));
    const from = fileOf(pid);
    names[pid]++;
    renameSync(home.path(from), home.path(fileOf(pid)));
    if (pid === 'workflow.forwarding') writeInputs();
  };
  home.write(fileOf('workflow.forwarding'), { directory: 'out', 'close.seconds': 0.3 });
  writeInputs();

  let written = 0;
  const lines = (length = RECORDS_PER_WRITE) => Array.from({ length }, () => `{"n":${written++}}\n`).join('');
  const files = [];
  let fileRenames = 0;
  const addFile = (text) => {
    home.write('next', text);
    files.push(`in/${written}.json`);
    renameSync(home.path('next'), home.path(files.at(-1)));
  };
  const renameFile = () => {
    const index = files.length - 1 - random.below(Math.min(files.length, random.pick([3, Infinity])));
    renameSync(home.path(files[index]), home.path((files[index] = `in/renamed-${fileRenames++}.json`)));
  };
  addFile(lines());
  const load = setInterval(() => {
    appendFileSync(home.path('app.log'), lines());
    if (random.below(4) === 0) addFile(lines(random.below(25) === 0 ? RECORDS_OF_LARGE_FILE : undefined));
    if (random.below(2) === 0) renameFile();
  }, 50);
  let running = await runKeelson(home);
  for (let kill = 0; kill < kills; kill++) {
    await delay(random.below(500));
    rename();
    // The kill comes before, amid or after the takeover.
    await delay(random.below(600));
    await running.kill();
    if (random.below(2) === 0) rename();
    running = await runKeelson(home);
  }
  clearInterval(load);

  const forwarded = () =>
    readdirSync(home.path('out'))
      .filter((name) => !name.startsWith('.'))
      .flatMap((name) =>
        readFileSync(home.path(`out/${name}`), 'utf8')
          .split('\n')
          .filter(Boolean),
      )
      .map((line) => JSON.parse(line).n);
  await until(() => new Set(forwarded()).size === written, 'every record', 60_000, 500).catch(() => {});
  const problems = await running.client('bundle:diag');
  await running.stop();
  const copies = new Uint32Array(written);
  for (const n of forwarded()) copies[n]++;
  console.log(`${written} records through ${Object.values(names).reduce((a, b) => a + b)} renames of cfg files`);
  console.log(`${fileRenames} renames of collected files`);
  const having = (test) => [...copies.keys()].filter((n) => test(copies[n]));
  return {
    lost: having((count) => count === 0),
    doubled: having((count) => count > 1),
    reported: problems ? [problems] : [],
  };
}
