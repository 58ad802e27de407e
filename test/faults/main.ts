// npm run test:faults -- [--kills N | --soak MINUTES] [--seed TEXT] [--only PART,…]
//
// Kills agents, servers, the broker and the database at random under load, and then compares the stores with a ledger.
// A soak adds reloads and longer outages, at a lower rate, and checks that memory and handles stay flat.
// The seed fixes the order of the kills and the pauses; what each kill interrupts is up to the machine.
import { setTimeout as delay } from 'node:timers/promises';
import { inspect, parseArgs } from 'node:util';
import { cleanUp } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';
import { keelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';
import { copiesUnderKills } from './copies.ts';
import { dedupeUnderKills } from './dedupe.ts';
import { startFleet, startKafkaFleet } from './fleet.ts';
import { Ledger } from './ledger.ts';
import { seededRandom } from './random.ts';
import { renameAtRandom } from './renames.ts';
import { soak } from './soak.ts';
import { killTcpReceivers } from './tcp-receivers.ts';
import { threadsUnderKills } from './threads.ts';

const CLIENTS_PER_AGENT = 3;
const DRAIN_TIMEOUT_MS = 300_000;

const { values: options } = parseArgs({
  options: {
    kills: { type: 'string', default: '200' },
    soak: { type: 'string' },
    only: { type: 'string' },
    seed: { type: 'string', default: String(Date.now()) },
  },
});

/** Outages overlap. Each round kills every member once, in a new order, and some containers again as they recover. */
async function killAtRandom(members, kills, random) {
  const restarts = new Map();
  let round = [];
  for (let kill = 1; kill <= kills || restarts.size < members.length; kill++) {
    if (round.length === 0) round = [...members];
    const [member] = round.splice(random.below(round.length), 1);
    await restarts.get(member);
    await member.ready?.();
    await delay(random.below(2000));
    await member.kill();
    if (member.ready && kill < kills && random.below(5) === 0) {
      member.start();
      await delay(random.below(1000));
      await member.kill();
      kill++;
    }
    restarts.set(
      member,
      delay(random.below(2500)).then(() => member.start()),
    );
    if (round.length === 0) console.log(`${kill} kills`);
  }
  await Promise.all(restarts.values());
}

/** Until nothing is missing, no queue holds anything, and the stores have stopped growing. */
async function drain(fleet, ledger) {
  let before;
  const isDrained = async () => {
    const queues = await Promise.all(fleet.containers.map((member) => member.rows('queue:list')));
    if (queues.flat().some(({ records }) => records > 0)) return false;
    const stored = await fleet.storedEvents();
    const steady = stored.length === before;
    before = stored.length;
    return steady && ledger.compare(stored).lost.length === 0;
  };
  await until(isDrained, 'the fleet to deliver everything', DRAIN_TIMEOUT_MS).catch((error) =>
    fail(error.message, error.cause),
  );
}

async function verifyAudit({ containers, stores }, auditEvents) {
  const keys = makeHome();
  for (const member of containers) keys.write(`keys/${member.name}.pub`, (await member.client('audit:key')).stdout);
  let reports = '';
  for (const { url, server } of stores) {
    const shell = await server.client(`audit:verify --keys ${keys.path('keys')}`);
    if (shell.code !== 0) fail(`audit:verify is not clean on ${server.name}`, shell.stdout + shell.stderr);
    const auditor = await keelson(keys, 'verify', '--db', url, '--keys', keys.path('keys'));
    if (auditor.code !== 0) fail('keelson verify is not clean', auditor.stdout + auditor.stderr);
    reports += auditor.stdout;
  }
  const proved = [...reports.matchAll(/intact: ([\d,]+) events/g)].reduce(
    (sum, [, count]) => sum + Number(count.replaceAll(',', '')),
    0,
  );
  console.log(`${proved} audit events proved`);
  if (proved !== auditEvents) fail(`${auditEvents} audit events are stored`, reports);
}

function fail(message, evidence = '') {
  process.exitCode = 1;
  console.error(
    `FAULT: ${message}\n${typeof evidence === 'string' ? evidence : inspect(evidence, { depth: 5, maxStringLength: 200 })}`,
  );
}

async function exercise(fleet, kills) {
  for (const member of fleet.containers) await member.ready();

  const ledger = new Ledger(seededRandom(`${options.seed} load`), options.soak ? 1500 : 100);
  const clients = fleet.agents.flatMap(({ name, url }) =>
    Array.from({ length: CLIENTS_PER_AGENT }, () => ledger.client(name, url)),
  );
  const random = seededRandom(options.seed);
  const faults = options.soak
    ? soak(fleet, Number(options.soak), random).then((grown) => grown.forEach((course) => fail('not flat', course)))
    : killAtRandom(fleet.members, kills, random);
  await Promise.all([faults.then(() => (ledger.going = false)), ...clients]);
  await drain(fleet, ledger);

  const stored = await fleet.storedEvents();
  const acknowledged = ledger.entries.filter((entry) => entry.acknowledged).length;
  console.log(`${ledger.entries.length} events sent, ${acknowledged} acknowledged, ${stored.length} stored`);
  console.log(`${ledger.resentRequests} requests sent again`);
  for (const [kind, cases] of Object.entries(ledger.compare(stored))) {
    if (cases.length > 0) fail(`${cases.length} events ${kind}`, cases.slice(0, 3));
  }
  for (const member of fleet.containers) {
    const letters = await member.rows('dlq:list');
    if (letters.length > 0) fail(`${member.name} has dead letters`, letters.slice(0, 3));
    if (member.crashes > 0) fail(`${member.name} ended by itself ${member.crashes} times`, member.output);
  }
  await verifyAudit(fleet, stored.filter(({ audit }) => audit).length);
  if (process.exitCode)
    for (const { name, output } of fleet.containers) console.error(`--- ${name}\n${output.slice(-3000)}`);
  await cleanUp();
}

const share = (divisor, most = Infinity) => Math.min(Math.ceil(Number(options.kills) / divisor), most);
const randomFor = (part) => seededRandom(`${options.seed} ${part}`);
/** These parts add records for each kill, and hold them all in memory. */
const sidePart = (part, underKills) => async () => {
  for (const fault of await underKills(share(10, 20), randomFor(part))) fail(fault);
};

const PARTS = {
  kafka: async () => exercise(await startKafkaFleet(), share(2)),
  tcp: () => killTcpReceivers(share(10) + 1, randomFor('tcp'), fail),
  copies: sidePart('copies', copiesUnderKills),
  dedupe: sidePart('dedupe', dedupeUnderKills),
  threads: sidePart('threads', threadsUnderKills),
  fleet: async () => exercise(await startFleet(), share(1)),
  async renames() {
    for (const [kind, cases] of Object.entries(await renameAtRandom(share(3), randomFor('renames'))))
      if (cases.length > 0) fail(`${cases.length} ${kind} as files were renamed`, cases.slice(0, 3));
  },
};

async function run() {
  console.log(`${options.soak ? `a soak of ${options.soak} minutes` : `${options.kills} kills`}, seed ${options.seed}`);
  for (const part of options.only?.split(',') ?? (options.soak ? ['fleet'] : Object.keys(PARTS))) {
    if (!(part in PARTS)) throw new Error(`the parts are ${Object.keys(PARTS).join(', ')}`);
    console.log(`--- ${part}`);
    await PARTS[part]();
  }
  if (!process.exitCode)
    console.log(
      'Every acknowledged event is stored once and unchanged, none is invented, and the audit trail is clean.',
    );
}

const interrupted = new Promise((_, reject) => {
  for (const event of ['SIGINT', 'SIGTERM', 'unhandledRejection']) process.once(event, reject);
});
await Promise.race([run(), interrupted]).catch((error) => fail('the test did not finish', error));
await cleanUp();
process.exit();
