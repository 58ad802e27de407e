// npm run test:fuzz -- [--seconds N] [--seed N] [NAME...]
//
// Gives each parser, or those whose name holds a NAME, damaged and swollen input for so many seconds. What crashes one
// or takes it long is saved in a temporary folder.
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import fc from 'fast-check';
import { cleanUp } from '../support/cleanup.ts';
import { damaged, survives, swollen } from './damage.ts';
import { PARSERS } from './parsers.ts';

const SWOLLEN_BYTES = 200_000;
const SLOW_MS = 1000;
const GIVE_UP_MS = 10_000;

const { values: options, positionals: names } = parseArgs({
  allowPositionals: true,
  options: { seconds: { type: 'string', default: '10' }, seed: { type: 'string', default: String(Date.now()) } },
});
let folder;
let findings = 0;

/** By processor time, which a busy machine does not stretch. */
async function findingOn(parser, bytes) {
  const before = process.cpuUsage();
  try {
    await survives(parser, bytes, GIVE_UP_MS);
  } catch (error) {
    if (error.code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') return error.stack.split('\n', 2).join('').slice(0, 300);
  }
  return process.cpuUsage(before).user / 1000 > SLOW_MS ? 'it is slow' : undefined;
}

async function fuzz(name, parser) {
  const seen = new Set();
  const deadline = performance.now() + 1000 * Number(options.seconds);
  let runs = 0;
  for (let seed = Number(options.seed); performance.now() < deadline; seed++) {
    const inputs = [
      ...fc.sample(damaged(parser), { seed, numRuns: 100 }),
      ...fc.sample(swollen(parser, SWOLLEN_BYTES), { seed, numRuns: 10 }),
    ];
    for (const bytes of inputs) {
      const finding = await findingOn(parser, bytes);
      runs++;
      if (finding === undefined || seen.has(finding)) continue;
      seen.add(finding);
      const path = join((folder ??= mkdtempSync(join(tmpdir(), 'keelson-fuzz-'))), String(++findings));
      writeFileSync(path, bytes);
      console.error(`FAULT in ${name}, on ${path}: ${finding}`);
    }
  }
  console.log(`${name}: ${runs} inputs`);
}

console.log(`seed ${options.seed}`);
for (const [name, create] of Object.entries(PARSERS))
  if (names.length === 0 || names.some((part) => name.includes(part))) await fuzz(name, await create());
await cleanUp();
process.exit(findings > 0 ? 1 : 0);
