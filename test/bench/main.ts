// npm run bench -- [WORKLOAD...] [--records N] [--runs N] [--only PROGRAM,...] [--baseline CHECKOUT] [--profile]
//                  [--unchecked] [--list]
//
// Each file in workloads/ exports a list of workloads. A workload either races programs:
//   { name, records?, target?: { peer, ratio }, prepare?(records), programs: { keelson(trial), rsyslog(trial), … } }
// where each program gets { records, prepared }, checks its own output, and returns { seconds, cpuSeconds, peakBytes };
// or it reports figures of its own:
//   { name, report() } returning { label: text }.
// One marked `optional: true` runs only when it is named.
import { readdirSync } from 'node:fs';
import { cpus } from 'node:os';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import Table from 'cli-table3';
import { cleanUp } from '../support/cleanup.ts';
import { Unavailable, settings } from './programs.ts';

const { values: options, positionals: names } = parseArgs({
  allowPositionals: true,
  options: {
    records: { type: 'string' },
    runs: { type: 'string', default: '3' },
    only: { type: 'string' },
    baseline: { type: 'string' },
    unchecked: { type: 'boolean' },
    profile: { type: 'boolean' },
    list: { type: 'boolean' },
  },
});
settings.profile = options.profile;
settings.checks = !options.unchecked;

const files = readdirSync(new URL('workloads', import.meta.url)).sort();
const all = (await Promise.all(files.map((file) => import(`./workloads/${file}`)))).flatMap((module) => module.default);
const unknown = names.filter((name) => !all.some((workload) => workload.name === name));
if (options.list || unknown.length > 0) {
  console.log(`Workloads: ${all.map(({ name, optional }) => (optional ? `(${name})` : name)).join(' ')}`);
  process.exit(unknown.length > 0 ? 2 : 0);
}

console.log(`Node ${process.version}, ${cpus().length} ${process.arch} cores`);
console.log(`Of ${options.runs} runs, Keelson's median and each peer's best${settings.checks ? '' : ', UNCHECKED'}`);
const table = new Table({
  head: ['Workload', 'Program', 'Records/s', 'Keelson is', 'Target', 'CPU ns/record', 'Main thread', 'Peak MB'],
  colAligns: ['left', 'left', 'right', 'right', 'right', 'right', 'right', 'right'],
  style: { head: [], border: [], compact: true },
});
const reports = [];
for (const workload of all.filter(({ name, optional }) => (names.length > 0 ? names.includes(name) : !optional))) {
  try {
    if (workload.report) reports.push([workload.name, await workload.report()]);
    else await race(workload);
  } catch (error) {
    if (!(error instanceof Unavailable)) process.exitCode = 1;
    console.error(`${workload.name}:`, error instanceof Unavailable ? error.message : error);
  } finally {
    await cleanUp();
  }
}
if (table.length > 0) console.log(table.toString());
for (const [name, figures] of reports) {
  console.log(`\n${name}`);
  for (const [label, text] of Object.entries(figures)) console.log(`  ${label}: ${String(text)}`);
}
process.exit();

/** The programs take turns, so that a slow minute of the machine falls on all of them. */
async function race({ name, records: usual = 1_000_000, target, prepare, programs }) {
  const records = Number(options.records ?? usual);
  const trial = { records, prepared: await prepare?.(records) };
  const entrants = Object.entries<Function>({ ...programs, ...(options.baseline && { baseline: programs.keelson }) })
    .filter(([program]) => options.only?.split(',').includes(program) ?? true)
    .map(([program, run]) => ({ program, run, results: [] }));
  for (let round = 0; round < Number(options.runs); round++) {
    for (const { program, run, results } of entrants) {
      settings.command = program === 'baseline' ? resolve(options.baseline, 'bin/keelson.js') : undefined;
      try {
        results.push({ records, ...(await run(trial).finally(cleanUp)) });
      } catch (error) {
        if (!(error instanceof Unavailable)) throw new Error(`${program} failed`, { cause: error });
      }
    }
  }
  let ours;
  for (const { program, results } of entrants.filter((entrant) => entrant.results.length > 0)) {
    console.error(`${name}, ${program}: ${results.map(({ seconds }) => `${seconds.toFixed(2)} s`).join(', ')}`);
    // A peer is credited with its best run. Keelson, in any version, has to do with its median.
    const fastestFirst = results.toSorted((a, b) => a.seconds - b.seconds);
    const isKeelson = program === 'keelson' || program === 'baseline';
    const counted = fastestFirst[isKeelson ? results.length >> 1 : 0];
    const rate = counted.records / counted.seconds;
    if (program === 'keelson') ours = rate;
    table.push([
      name,
      program,
      Math.round(rate).toLocaleString('en'),
      ours && program !== 'keelson' ? `${(ours / rate).toFixed(2)}x` : '',
      target?.peer === program ? `${target.ratio}x` : '',
      Math.round((1e9 * counted.cpuSeconds) / counted.records).toLocaleString('en'),
      isKeelson && counted.mainSeconds ? `${Math.round((100 * counted.mainSeconds) / counted.cpuSeconds)}%` : '',
      Math.round(Math.max(...results.map(({ peakBytes }) => peakBytes)) / 2 ** 20),
    ]);
  }
}
