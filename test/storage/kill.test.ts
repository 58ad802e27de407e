import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect } from 'chai';
import fc from 'fast-check';
import { cleanUpAfterEach, drain, newFolder, openQueue, runs } from './support.js';

/** Runs the pipeline until it has acknowledged `more` records past `known`, and gives the last that it did. */
async function runAndKill(folder, known, more) {
  const script = join(import.meta.dirname, 'fixtures/pipeline.js');
  const replayFrom = Math.max(0, known - 100);
  const child = spawn(process.execPath, [script, folder, String(replayFrom)], { stdio: ['ignore', 'pipe', 'inherit'] });
  const exited = once(child, 'exit');
  let acknowledged = known;
  for await (const line of createInterface(child.stdout)) {
    acknowledged = Math.max(acknowledged, Number(line));
    if (acknowledged >= known + more) child.kill('SIGKILL');
  }
  expect(await exited).to.eql([null, 'SIGKILL']);
  return acknowledged;
}

describe('queues in a process that is killed again and again', () => {
  cleanUpAfterEach();

  it('store each acknowledged record once, in order, with numbers that have no gap', async () => {
    const folder = newFolder();
    let acknowledged = 0;
    for (const more of fc.sample(fc.integer({ min: 1, max: 4000 }), { seed: 9, numRuns: runs(8), unbiased: true })) {
      acknowledged = await runAndKill(folder, acknowledged, more);
    }
    const first = await openQueue(join(folder, 'first'));
    const store = await openQueue(join(folder, 'store'), { mode: 'disk' });
    await Promise.all((await drain(first)).map((batch) => store.put(batch)));
    const records = (await drain(store)).flatMap((batch) => batch.records());
    expect(records.findIndex(({ n, sequence }, index) => n !== index || sequence !== index + 1)).to.equal(-1);
    expect(records.length).to.be.above(acknowledged).and.equal(first.state);
  });
});
