import { cpSync, readdirSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { churn } from '../../support/churn.ts';
import { bundle, makeHome } from '../../support/home.ts';
import { runKeelson } from '../../support/keelson.ts';
import { until } from '../../support/waiting.ts';
import { usageOf } from '../programs.ts';

const megabytes = (bytes) => `${(bytes / 2 ** 20).toFixed(1)} MB`;

function spread(milliseconds) {
  const sorted = milliseconds.toSorted((a, b) => a - b);
  return `median ${sorted[sorted.length >> 1].toFixed(0)} ms, longest ${sorted.at(-1).toFixed(0)} ms`;
}

async function underLoad(rounds) {
  const { faults, sent, seconds, times, longestGap } = await churn({ rate: 100_000, rounds });
  if (faults.length > 0) throw new Error(faults.join('\n'));
  return {
    traffic: `${sent.toLocaleString('en')} events in ${seconds.toFixed(0)} s, each once, in order and masked`,
    changes: `${rounds} bundle updates and ${rounds} cfg edits, a tenth of them broken`,
    'bundle, from save to effect': spread(times.bundle),
    'cfg file, from save to effect': spread(times.cfg),
    'longest stall': `${longestGap.toFixed(0)} ms`,
  };
}

async function startUp() {
  const times = [];
  let running;
  for (let run = 0; run < 5; run++) {
    await running?.stop();
    const home = makeHome();
    for (const folder of ['etc', 'deploy'])
      cpSync(new URL(`../../../${folder}`, import.meta.url), home.path(folder), { recursive: true });
    const began = performance.now();
    running = await runKeelson(home);
    times.push(performance.now() - began);
  }
  await delay(5000);
  const before = usageOf(running.pid);
  await delay(10_000);
  const { residentBytes, cpuSeconds } = usageOf(running.pid);
  return {
    'shipped home ready': spread(times),
    'idle after 15 s': `${megabytes(residentBytes)} resident, ${((cpuSeconds - before.cpuSeconds) * 10).toFixed(1)}% of a core`,
  };
}

async function manyReloads() {
  const version = (n) =>
    bundle(
      'big',
      `const table = Array.from({ length: 30_000 }, (_, i) => i + ${n}); setInterval(() => table.length, 100); ctx.route('big', (event) => { event.n = table[0] + text.length; });`,
      `const text = '${String(n).repeat(64_000).slice(0, 64_000)}';`,
    );
  const probe = bundle(
    'probe',
    `ctx.command({ name: 'probe:heap', description: '', run: () => { gc(); gc(); return String(process.memoryUsage().heapUsed); } });`,
  );
  const home = makeHome({ 'deploy/big.ts': version(0), 'deploy/probe.ts': probe });
  const running = await runKeelson(home, { nodeOptions: ['--expose-gc'] });
  const figures = {};
  for (let n = 1; n <= 1000; n++) {
    home.write('deploy/big.ts', version(n));
    await until(() => running.output().split('big updated').length > n, 'the update', 30_000, 5);
    if (![10, 100, 500, 1000].includes(n)) continue;
    await delay(3000);
    const heap = Number(await running.client('probe:heap'));
    figures[`after ${n} reloads`] =
      `heap ${megabytes(heap)}, ${readdirSync(`/proc/${running.pid}/fd`).length} descriptors, ${usageOf(running.pid).threads} threads`;
  }
  return figures;
}

export default [
  { name: 'start', report: startUp },
  { name: 'reload', report: () => underLoad(30) },
  { name: 'reload-200', optional: true, report: () => underLoad(200) },
  { name: 'reload-1000', optional: true, report: manyReloads },
];
