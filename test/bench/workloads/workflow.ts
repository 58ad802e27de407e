// csv: a file of eight columns to a JSON lines file, start-up included. The other formats carry the same records.
// parquet: the same file to Parquet with zstd.
// huge-file and workflow-kills report the memory for a 5 GB file, and exactly once over 1,000 files.
import assert from 'node:assert/strict';
import { closeSync, createReadStream, existsSync, openSync, statSync, writeSync } from 'node:fs';
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { gzipSync } from 'node:zlib';
import { write } from '../../formats/support.ts';
import { query } from '../../interop/peers/duckdb.ts';
import { makeHome } from '../../support/home.ts';
import { until } from '../../support/waiting.ts';
import { survivesKills } from '../../workflow/kills.ts';
import { findProgram, settings, startKeelsonIn, usageOf } from '../programs.ts';

const PLACES = [
  'Stockholm',
  'São Paulo',
  'Washington, DC',
  'Nairobi',
  'The "Old" Town',
  'Osaka',
  'Lyon',
  'Perth',
  'Pune',
];
const COLUMNS = ['id', 'started', 'caller', 'callee', 'seconds', 'charge', 'service', 'place'];
const DEFINITIONS = `
  external Line { ${COLUMNS.map((name) => `ascii ${name} : terminated_by(${name === 'place' ? '0xA' : '"|"'});`).join(' ')} };
  in_map In : external(Line), target_internal(Call) { automatic; };
  decoder D : in_map(In);`;

function recordAt(number) {
  const mixed = Math.imul(number + 1, 2_654_435_761) >>> 0;
  return {
    id: String(number),
    started: new Date(1_790_000_000_000 + 37 * number).toISOString(),
    caller: `46${700_000_000 + (mixed % 99_999_999)}`,
    callee: `1${2_000_000_000 + (mixed % 999_999_937)}`,
    seconds: String(mixed % 3600),
    charge: ((mixed % 9973) / 100).toFixed(2),
    service: ['voice', 'sms', 'data', 'roaming'][(mixed >>> 9) % 4],
    place: PLACES[(mixed >>> 13) % PLACES.length],
  };
}

function* groupsOf(records) {
  for (let first = 0; first < records; first += 4000) {
    yield Array.from({ length: Math.min(4000, records - first) }, (_, index) => recordAt(first + index));
  }
}

function lines(records, lineOf, charset: BufferEncoding = 'utf8') {
  return Buffer.concat(
    Array.from(groupsOf(records), (group) => Buffer.from(`${group.map(lineOf).join('\n')}\n`, charset)),
  );
}

const quoted = (text) => (/[",]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
const csvRows = (records) => lines(records, (record) => Object.values(record).map(quoted).join());
const csvFile = (records) => Buffer.concat([Buffer.from(`${COLUMNS.join()}\n`), csvRows(records)]);

/** Miller turns what looks like a number into one. */
async function check(path, records) {
  if (!settings.checks) return;
  let number = 0;
  for await (const line of createInterface({ input: createReadStream(path) })) {
    const record = JSON.parse(line);
    for (const [name, text] of Object.entries(recordAt(number++))) {
      assert.equal(record[name], typeof record[name] === 'number' ? Number(text) : text);
    }
  }
  assert.equal(number, records);
}

/** The clock runs from the start of the process until the forwarded file is in place. */
async function forward(home, collection, { filename = 'calls.json', encoder = 'json' } = {}) {
  home.write('etc/workflow.collection-calls.cfg', {
    directory: 'in',
    run: 'once',
    settle: '0s',
    to: 'out',
    ...collection,
  });
  home.write('etc/workflow.forwarding-out.cfg', { directory: 'out', filename, encoder });
  const began = performance.now();
  const running = await startKeelsonIn(home);
  await until(() => existsSync(home.path(`out/${filename}`)), 'the forwarded file', 900_000, 5);
  return { seconds: (performance.now() - began) / 1000, ...usageOf(running.pid) };
}

async function miller(flags, { records, prepared }) {
  const home = makeHome({ calls: prepared });
  const out = openSync(home.path('calls.json'), 'w');
  const began = performance.now();
  const child = spawn(findProgram('mlr'), [...flags, '--ojsonl', 'cat', home.path('calls')], {
    stdio: ['ignore', out, 'inherit'],
  });
  let usage = usageOf(child.pid);
  const sample = () => {
    const now = usageOf(child.pid);
    usage = { ...now, peakBytes: Math.max(usage.peakBytes, now.peakBytes) };
  };
  await until(() => child.exitCode !== null || sample(), 'Miller', 900_000, 5);
  const seconds = (performance.now() - began) / 1000;
  closeSync(out);
  await check(home.path('calls.json'), records);
  return { seconds, ...usage };
}

function workload(name, prepare, collection, millerFlags?) {
  const keelson = async ({ records, prepared }) => {
    const home = makeHome({ 'in/calls': prepared, 'calls.ufdl': DEFINITIONS });
    const result = await forward(home, collection);
    await check(home.path('out/calls.json'), records);
    return result;
  };
  return {
    name,
    prepare,
    programs: { keelson, ...(millerFlags && { miller: (trial) => miller(millerFlags, trial) }) },
  };
}

/** Reads the file back with DuckDB, which .ci/peers/duckdb installs. */
async function checkParquet(path, records) {
  const columns = COLUMNS.map((name) => (name === 'started' ? 'epoch_ms(started) as started' : name));
  const digest = (rows) => `select count(*) as count, bit_xor(hash(${COLUMNS.join()})) as digest from (${rows})`;
  const original = `(from read_csv('${path}/in/done/calls', all_varchar = true) select * replace (started::timestamptz as started))`;
  const [written] = await query(digest(`select ${columns.join()} from '${path}/out/calls.parquet'`));
  assert.deepEqual([written], await query(digest(`select ${columns.join()} from ${original}`)));
  assert.equal(Number(written.count), records);
}

async function toParquet({ records, prepared }) {
  const home = makeHome({ 'in/calls': prepared });
  const result = await forward(home, { decoder: 'csv' }, { filename: 'calls.parquet', encoder: 'parquet' });
  await until(() => existsSync(home.path('in/done/calls')), 'the collected file');
  if (settings.checks) await checkParquet(home.root, records);
  return result;
}

async function hugeFile() {
  const home = makeHome({ 'in/calls': csvFile(0) });
  const [rows, file] = [csvRows(100_000), openSync(home.path('in/calls'), 'a')];
  const copies = Math.ceil(5e9 / rows.length);
  for (let copy = 0; copy < copies; copy++) writeSync(file, rows);
  closeSync(file);
  const { seconds, peakBytes } = await forward(home, { decoder: 'csv', after: 'remove' });
  const jsonBytes = lines(100_000, (record) => JSON.stringify(record)).length;
  assert.equal(statSync(home.path('out/calls.json')).size, copies * jsonBytes);
  return { records: copies * 100_000, seconds: seconds.toFixed(1), 'peak MB': Math.round(peakBytes / 2 ** 20) };
}

export default [
  { ...workload('csv', csvFile, { decoder: 'csv' }, ['--icsv']), target: { peer: 'miller', ratio: 4 } },
  workload('json', (records) => lines(records, (record) => JSON.stringify(record)), { decoder: 'json' }, ['--ijsonl']),
  workload('gzip', (records) => gzipSync(csvFile(records)), { decoder: 'csv', compression: 'gzip' }, [
    '--icsv',
    '--gzin',
  ]),
  workload('tagged', async (records) => (await write('tagged', groupsOf(records))).bytes, { decoder: 'tagged' }),
  workload('ultra', (records) => lines(records, (record) => Object.values(record).join('|'), 'latin1'), {
    decoder: 'ultra',
    'ultra.file': 'calls.ufdl',
  }),
  { name: 'parquet', records: 3_000_000, prepare: csvFile, programs: { keelson: toParquet } },
  { name: 'huge-file', optional: true, report: hugeFile },
  { name: 'workflow-kills', optional: true, report: () => survivesKills({ files: 1000, kills: 40, seed: Date.now() }) },
];
