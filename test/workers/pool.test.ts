import { pathToFileURL } from 'node:url';
import { expect } from 'chai';
import { WorkerPool } from '#runtime/workers/pool.js';
import { afterTest } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';
import { until } from '../support/waiting.ts';

const WORK = `exports.default = (setup) => {
  let count = 0;
  let last;
  return (task, transfer) => {
    if (task === 'loop') for (;;);
    if (task === 'die') process.exit(1);
    if (task === 'throw') throw new Error('no');
    if (task === 'give') transfer((last = new Uint8Array([1, 2])).buffer);
    return { setup, count: ++count, last: last && (task === 'give' ? last : last.length) };
  };
};`;

function poolOf(options) {
  const pool = new WorkerPool(pathToFileURL(makeHome({ 'work.cjs': WORK }).path('work.cjs')), options);
  afterTest(() => pool.close());
  return pool;
}
const failureOf = (running) => running.then(String, ({ message }) => `failed: ${message}`);

describe('a worker pool', () => {
  it('sets a thread up once, runs its tasks in order, and moves what they transfer', async () => {
    const pool = poolOf({ setup: 'given' });
    expect(await Promise.all(['count', 'give', 'count'].map((task) => pool.run(task)))).to.deep.equal([
      { setup: 'given', count: 1, last: undefined },
      { setup: 'given', count: 2, last: new Uint8Array([1, 2]) },
      { setup: 'given', count: 3, last: 0 },
    ]);
  });

  it('ends its thread when idle, and starts another for the next task', async () => {
    const pool = poolOf({ idleMs: 1 });
    await pool.run('count');
    await until(async () => (await pool.run('count')).count === 1);
  });

  for (const options of [{}, { idleMs: 60_000 }]) {
    it(`goes on after a task that throws, dies or is aborted, with ${JSON.stringify(options)}`, async () => {
      const pool = poolOf(options);
      expect(await failureOf(pool.run('throw'))).to.equal('failed: no');
      expect(await failureOf(pool.run('die'))).to.match(/^failed: .*exit/);
      expect(await pool.run('count')).to.include({ count: 1 });
      const [stuck, next] = [pool.run('loop', AbortSignal.timeout(50)), pool.run('count')];
      expect(await failureOf(stuck)).to.match(/^failed: .*aborted/);
      expect(await next).to.include({ count: 1 });
    });
  }
});
