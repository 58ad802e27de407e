// Times each step alone against the route that a user would write for it: node --import tsx/esm test/bench/steps.ts [NAME…]
// Both get the same batches and end in the JSON writer, since a step may leave its work in a form that is cheaper to write.
import { deepStrictEqual } from 'node:assert';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Container } from '#runtime/container/container.js';
import { Batch } from '#runtime/records/batch.js';
import { decodeBatch, encodeBatch } from '#runtime/records/batch-codec.js';
import { ByteWriter } from '#runtime/records/byte-writer.js';
import { writeJsonRows } from '#runtime/records/encode/json-rows.js';
import { country, mmdb } from '../steps/mmdb.ts';

const [ROWS, BATCHES, ROUNDS] = [1000, 50, 7];
const IPV4 = String.raw`/\b\d{1,3}\.\d{1,3}\.\d{1,3}\.\d{1,3}\b/g`;
const FIELDS = String.raw`"user":"(?<user>\w+)","ip":"(?<ip>[\d.]+)".*"ms":(?<ms>\d+)`;

const IN_FLIGHT = 10;

/** What a route remembers is `kept` in `ctx.state`, as the step's is, or in a Map, which a restart loses. */
function remembering(kind, settings, body) {
  const keys = { 'few keys': 'status', '30,000 keys': 'client', 'new keys': 'id' };
  const cases = Object.entries(keys).flatMap(([words, by]) =>
    Object.entries({ state: 'ctx.state(name)', Map: 'new Map()' }).map(([store, kept]) => [
      `${kind}, ${words}, against ${store}`,
      [kind, `by = ${by}\nwindow = 1h\n${settings}`, `const key = event.${by}, now = Date.now(); ${body}`, kept],
    ]),
  );
  return Object.fromEntries<string[]>(cases as [string, string[]][]);
}
const WINDOW = `let window = kept.get(key);
  if (!window || window.end <= now) window = { end: now + 3600_000, count: 0 };
  window.count++;`;

/** The kind, the settings, and the body of a handler that gives the same records. */
const CASES = {
  'parse json': ['parse', 'decoder = json', 'Object.assign(event, JSON.parse(event.logMessage));'],
  'parse json into': ['parse', 'decoder = json\ninto = body', 'event.body = JSON.parse(event.logMessage);'],
  'parse pattern': [
    'parse',
    `pattern = ${FIELDS}\ntypes = ms:int`,
    `const { user, ip, ms } = /${FIELDS}/.exec(event.logMessage).groups; event.user = user; event.ip = ip; event.ms = +ms;`,
  ],
  'parse when': [
    'parse',
    'decoder = json\nwhen = status = 200',
    'if (event.status === 200) Object.assign(event, JSON.parse(event.logMessage));',
  ],
  filter: [
    'filter',
    'drop = status >= 500 or app = cron',
    `if (event.status >= 500 || event.logSource['app.name'] === 'cron') return drop;`,
  ],
  edit: [
    'edit',
    'rename.client = peer\nset.label = {peer}/{status}\nset.zone = eu\nremove = severity',
    "event.peer = event.client; delete event.client; event.label = `${event.peer}/${event.status}`; event.zone = 'eu'; delete event.severity;",
  ],
  'mask ipv4': ['mask', 'detect = ipv4', `replaceText(event, ${IPV4}, '****');`],
  'mask one field': [
    'mask',
    'detect = ipv4\nfields = logMessage',
    `event.logMessage = event.logMessage.replace(${IPV4}, '****');`,
  ],
  'mask card': ['mask', 'detect = card', `replaceCards(event, '****');`],
  'mask everything': ['mask', 'with = ****', `replaceCards(event, '****'); replaceText(event, ${IPV4}, '****');`],
  'mask pattern': ['mask', String.raw`pattern = user\d+`, String.raw`replaceText(event, /user\d+/g, '****');`],
  'mask hash': [
    'mask',
    'fields = client\nhash.key = k',
    `event.client = createHmac('sha256', 'k').update(event.client).digest('hex').slice(0, 32);`,
  ],
  'lookup table': [
    'lookup',
    'file = etc/owners.csv\nfield = host',
    `const row = owners.get(event.logSource['host.name']); if (row) { event.owner = row.owner; event.tier = row.tier; }`,
  ],
  'lookup network': [
    'lookup',
    'file = etc/networks.csv\nfield = client\nkey = network',
    String.raw`const row = networks.get(event.client.replace(/\.\d+$/, '.0/24')); if (row) event.zone = row.zone;`,
  ],
  'lookup mmdb': [
    'lookup',
    'file = etc/geo.mmdb\nfield = client\ninto = geo',
    'const geo = isIP(event.client) && database.get(event.client); if (geo) event.geo = geo;',
  ],
  sample: ['sample', 'one.in = 10', 'if (kept.count++ % 10 > 0) return drop;', '{ count: 0 }'],
  ...remembering('throttle', 'limit = 100', `${WINDOW} kept.set(key, window); if (window.count > 100) return drop;`),
  ...remembering('dedupe', '', 'if (kept.get(key) > now) return drop; kept.set(key, now + 3600_000);'),
  ...remembering('count', 'to = end', `${WINDOW} kept.set(key, window);`),
};

const chosen = Object.entries(CASES).filter(
  ([name]) => process.argv.length < 3 || process.argv.slice(2).some((word) => name.includes(word)),
);
const lines = (line) => Array.from({ length: 200 }, (_, n) => line(n));
const files = {
  'etc/owners.csv': `host,owner,tier\n${lines((n) => `web${n},team${n % 40},t${n % 3}\n`).join('')}`,
  'etc/networks.csv': `network,zone\n${lines((n) => `10.0.${n}.0/24,zone${n}\n`).join('')}`,
  'etc/geo.mmdb': mmdb(Object.fromEntries(lines((n) => [`10.0.${n}.0/24`, country(`C${n}`, `Country ${n}`)]))),
  ...Object.fromEntries(chosen.map(([, [kind, settings]], index) => [`etc/route.${kind}-step${index}.cfg`, settings])),
  'deploy/routes.ts': `import { createHmac } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { defineBundle, drop, replaceCards, replaceText } from 'keelson';
import { Reader } from ${JSON.stringify(createRequire(import.meta.url).resolve('mmdb-lib'))};
export default defineBundle({ name: 'routes', async start(ctx) {
  const [owners, networks] = [await ctx.file('etc/owners.csv'), await ctx.file('etc/networks.csv')];
  const database = new Reader(readFileSync(ctx.home + '/etc/geo.mmdb'), { cache: new Map() });
  ${chosen.map(([, [, , body, kept]], index) => `{ const name = 'route${index}', kept = ${kept}; ctx.route(name, (event) => { ${body} }); }`).join('\n')}
} });`,
};

function recordAt(n) {
  const client = `10.0.${(n * 7) % 250}.${(n * 13) % 251}`;
  return {
    logTimestamp: new Date(1.8e12 + n).toISOString(),
    severity: n % 5 === 0 ? 'WARN' : 'INFO',
    logMessage: JSON.stringify({
      user: `user${n % 977}`,
      ip: client,
      path: `/orders/${n}`,
      method: 'GET',
      ms: n % 900,
      ok: true,
    }),
    client,
    status: [200, 200, 200, 404, 503][n % 5],
    logSource: { 'host.name': `web${n % 250}`, 'app.name': n % 50 === 0 ? 'cron' : 'shop' },
  };
}

// The stored form has its text in bytes, as a batch from an input has.
const inBytes = (index, make) =>
  decodeBatch(
    Buffer.concat(encodeBatch(Batch.from(Array.from({ length: ROWS }, (_, row) => make(index * ROWS + row))))),
  );
const usual = Array.from({ length: BATCHES }, (_, index) => inBytes(index, recordAt));
const withNewIds = (round) =>
  usual.map((batch, index) => batch.with('id', inBytes(index, (n) => ({ id: `order-${round}-${n}` })).column('id')));

const home = mkdtempSync(join(tmpdir(), 'keelson-bench-'));
for (const folder of ['etc', 'deploy']) mkdirSync(join(home, folder));
for (const [name, content] of Object.entries(files)) writeFileSync(join(home, name), content);
const container = await Container.open(home);
try {
  await container.start();
  const troubles = container.bundles().flatMap(({ diagnostics }) => diagnostics);
  if (troubles.length > 0) throw new Error(troubles.join('\n'));
  const { router } = container.kernel;
  const out = new ByteWriter();
  let last;
  const handle = (batch) => {
    out.clear();
    writeJsonRows((last = batch), out);
    return { batch };
  };
  router.install([
    { id: 'end', owner: { label: 'bench', crash() {} }, sendsTo: [], window: 1, unit: 'batches', relay: false, handle },
  ]);

  /** Nanoseconds of processor time for each record. */
  const time = async (via, batches) => {
    const before = process.cpuUsage();
    const sent = [];
    for (const batch of batches)
      if (sent.push(router.send(batch, { via, to: ['end'] }, { sender: 'bench' })) > IN_FLIGHT) await sent.shift();
    await Promise.all(sent);
    const { user, system } = process.cpuUsage(before);
    return ((user + system) * 1000) / (ROWS * BATCHES);
  };
  const median = (numbers) => Math.round(numbers.sort((a, b) => a - b)[ROUNDS >> 1]);
  console.log('| Case | Step, ns | Route, ns | Ratio |\n|---|--:|--:|--:|');
  for (const [index, [name]] of chosen.entries()) {
    const [steps, routes] = [[], []];
    for (let round = 0; round < ROUNDS; round++) {
      const batches = name.includes('new keys') ? withNewIds(round) : usual;
      steps.push(await time([`step${index}`], batches));
      const byStep = last;
      routes.push(await time([`route${index}`], batches));
      if (round === 0) deepStrictEqual(byStep.records(), last.records());
    }
    console.log(`| ${name} | ${median(steps)} | ${median(routes)} | ${(median(routes) / median(steps)).toFixed(1)}x |`);
  }
} finally {
  await container.stop();
  rmSync(home, { recursive: true, force: true });
}
