// npm run bench -- [WORKLOAD...] [--records N] [--runs N] [--only PROGRAM] [--profile] [--list]
//
// Each file in workloads/ exports a list of workloads. A workload either races programs:
//   { name, records?, target?: { peer, ratio }, prepare?(records), programs: { keelson(trial), rsyslog(trial), … } }
// where each program gets { records, prepared }, checks its own output, and returns { seconds, cpuSeconds, peakBytes };
// or it reports figures of its own:
//   { name, report() } returning { label: text }.
// One marked `optional: true` runs only when it is named.
import { readdirSync } from 'node:fs';
import { cpus } from 'node:os';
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
    profile: { type: 'boolean' },
    list: { type: 'boolean' },
  },
});
settings.profile = options.profile;

const files = readdirSync(new URL('workloads', import.meta.url)).sort();
const all = (await Promise.all(files.map((file) => import(`./workloads/${file}`)))).flatMap((module) => module.default);
const unknown = names.filter((name) => !all.some((workload) => workload.name === name));
if (options.list || unknown.length > 0) {
  console.log(`Workloads: ${all.map(({ name, optional }) => (optional ? `(${name})` : name)).join(' ')}`);
  process.exit(unknown.length > 0 ? 2 : 0);
}

console.log(`Node ${process.version}, ${cpus().length} ${process.arch} cores, median of ${options.runs} runs`);
const table = new Table({
  head: ['Workload', 'Program', 'Records/s', 'Keelson is', 'Target', 'CPU s', 'Peak MB'],
  colAligns: ['left', 'left', 'right', 'right', 'right', 'right', 'right'],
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

async function race({ name, records: usual = 1_000_000, target, prepare, programs }) {
  const records = Number(options.records ?? usual);
  const trial = { records, prepared: await prepare?.(records) };
  let ours;
  for (const [program, run] of Object.entries<Function>(programs)) {
    if (options.only && program !== options.only) continue;
    const results = [];
    try {
      while (results.length < Number(options.runs)) results.push(await run(trial).finally(cleanUp));
    } catch (error) {
      if (error instanceof Unavailable) continue;
      throw new Error(`${program} failed`, { cause: error });
    }
    console.error(`${name}, ${program}: ${results.map(({ seconds }) => `${seconds.toFixed(2)} s`).join(', ')}`);
    const median = results.toSorted((a, b) => a.seconds - b.seconds)[results.length >> 1];
    const rate = (median.records ?? records) / median.seconds;
    if (program === 'keelson') ours = rate;
    table.push([
      name,
      program,
      Math.round(rate).toLocaleString('en'),
      ours && program !== 'keelson' ? `${(ours / rate).toFixed(2)}x` : '',
      target?.peer === program ? `${target.ratio}x` : '',
      median.cpuSeconds.toFixed(2),
      Math.round(Math.max(...results.map(({ peakBytes }) => peakBytes)) / 2 ** 20),
    ]);
  }
}
