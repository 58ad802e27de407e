// Hours of a fleet's life in minutes: reloads everywhere, and outages of some members. The others are never killed, so
// that whatever they leak adds up.
import { readFileSync, readdirSync, renameSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { bundle } from '../support/home.ts';
import { handlesOf, residentMegabytes } from '../support/resources.ts';

const SURVIVORS = ['rest-agent', 'solo', 'server2'];
const SAMPLES = 40;
const LONGEST_OUTAGE_MS = 15_000;
/** How much the last quarter may exceed the higher of the first two, by the end of which all caches are warm. */
const ALLOWED_GROWTH = { residentMb: 40, heapMb: 4, descriptors: 6, threads: 2 };

const probe = bundle(
  'probe',
  `setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  ctx.command({ name: 'probe:heap', description: '', run: () => (collect(), String(process.memoryUsage().heapUsed)) });`,
  `import { setFlagsFromString } from 'node:v8'; import { runInNewContext } from 'node:vm';`,
);
const tagging = (version) =>
  bundle('tag', `ctx.route('tag', (event) => { event.subject = 'tagged'; }); ctx.log.debug('v${version}');`);

/** For each cfg file, a key that can change without changing the events, since a client may send one again. */
const HARMLESS_KEYS = [
  [/^http\.input|service\.cfg$/, (turn) => `body.max = ${16_000_000 + turn}`],
  [/agent\.cfg$/, (turn) => `agent.buffer.max = ${1_000_000_000 + turn}`],
  [/server\.cfg$/, (turn) => `retention.interval = ${60_000 + turn}ms`],
  [/sender\.\w+\.cfg$/, (turn) => `buffer.max = ${1_000_000_000 + turn}`],
  [/collector\.jms\.cfg$/, (turn) => `category = c${turn}`],
] as const;

function reload({ home }, turn, random) {
  const name = random.pick(readdirSync(home.path('etc')).filter((file) => file.endsWith('.cfg')));
  const kind = random.below(10);
  if (kind < 3) return home.write('deploy/tag.ts', tagging(turn));
  if (kind === 3) return home.write('deploy/tag.ts', bundle('tag', `throw new Error('a broken edit');`));
  if (kind === 4 && name.startsWith('http.input'))
    return renameSync(home.path(`etc/${name}`), home.path(`etc/http.input-n${turn}.cfg`));
  const [, line] = HARMLESS_KEYS.find(([pattern]) => pattern.test(name));
  const [kept] = readFileSync(home.path(`etc/${name}`), 'utf8').split('# edited\n');
  home.write(`etc/${name}`, `${kept}# edited\n${line(turn)}\n`);
}

async function sample(member) {
  const heapMb = Math.round((Number((await member.client('probe:heap')).stdout) / 2 ** 20) * 10) / 10;
  return { residentMb: residentMegabytes(member.pid()).now, heapMb, ...handlesOf(member.pid()) };
}

const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];

/** Runs for so long, and returns what has grown. */
export async function soak({ agents, containers, members }, minutes, random) {
  const deadline = Date.now() + minutes * 60_000;
  const survivors = containers.filter(({ name }) => SURVIVORS.includes(name));
  const mortals = members.filter(({ name }) => !SURVIVORS.includes(name));
  const samples = new Map<object, object[]>(survivors.map((member) => [member, []]));
  for (const { home } of containers) home.write('deploy/probe.ts', probe);
  for (const { home } of agents) {
    home.write('deploy/tag.ts', tagging(0));
    home.write('etc/http.input-main.cfg', `${readFileSync(home.path('etc/http.input-main.cfg'), 'utf8')}via = tag\n`);
  }

  /** Returns how often the step was taken. */
  const repeat = async (pause, step) => {
    let turns = 0;
    for (await delay(pause()); Date.now() < deadline; await delay(pause())) await step(++turns);
    return turns;
  };
  const outage = async () => {
    const member = random.pick(mortals);
    await member.kill();
    await delay(random.below(LONGEST_OUTAGE_MS));
    // A bundle that is broken at a start has no earlier version to fall back on.
    member.home?.write('deploy/tag.ts', tagging(0));
    await member.start();
  };
  const measure = () => Promise.all(survivors.map(async (member) => samples.get(member).push(await sample(member))));
  const [reloads, outages] = await Promise.all([
    repeat(
      () => random.below(1000),
      (turn) => reload(random.pick(containers), turn, random),
    ),
    repeat(() => random.below(10_000), outage),
    repeat(() => (minutes * 60_000) / SAMPLES, measure),
  ]);
  for (const { home } of agents) home.write('deploy/tag.ts', tagging(0));
  for (const member of containers) await member.ready();
  console.log(`${reloads} reloads, ${outages} kills with outages`);

  return survivors.flatMap((member) => {
    const taken = samples.get(member);
    const quarter = (index, measure) =>
      median(taken.slice((index * taken.length) / 4, ((index + 1) * taken.length) / 4).map((one) => one[measure]));
    return Object.entries(ALLOWED_GROWTH).flatMap(([measure, allowed]) => {
      const quarters = [0, 1, 2, 3].map((index) => quarter(index, measure));
      const course = `${member.name}, ${measure} by quarter: ${quarters.join(', ')}`;
      console.log(course);
      return quarters[3] <= Math.max(quarters[0], quarters[1]) + allowed ? [] : course;
    });
  });
}
