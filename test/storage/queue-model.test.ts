import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect } from 'chai';
import fc from 'fast-check';
import {
  cleanUp,
  crashImageOf,
  interceptFile,
  KB,
  MB,
  newFolder,
  newLog,
  numbered,
  numbersOf,
  openQueue,
  range,
  runs,
  systemError,
  until,
} from './support.js';

/** Drives a queue, and keeps its own account of what must come out. Each batch is one record with a rising number. */
class Trial {
  folder = newFolder();
  log = newLog();
  count = 0;
  acknowledged = new Set();
  delivered = new Set();
  /** What a crash may have lost, since it was not acknowledged. */
  optional = new Set();
  /** What a crash may bring back. */
  repeatable = new Set();
  commits = [];
  inFlight = new Map();
  puts: Promise<unknown>[] = [];
  faults = [];
  failingSyncs = 0;

  async open() {
    this.queue = await openQueue(this.folder, { log: this.log });
    this.consume();
  }

  consume() {
    const { queue, inFlight } = this;
    this.stop = queue.consume((batch) => {
      const [n] = numbersOf(batch);
      if (queue !== this.queue) return new Promise(() => {});
      if (inFlight.has(n) || (this.delivered.has(n) && !this.repeatable.delete(n))) this.faults.push(`${n} came twice`);
      const overtaken = this.owed().find((earlier) => earlier < n && !inFlight.has(earlier));
      if (overtaken !== undefined) this.faults.push(`${n} overtook ${overtaken}`);
      return new Promise((resolve, reject) => inFlight.set(n, { resolve, reject }));
    });
  }

  owed() {
    return range(0, this.count).filter((n) => !this.delivered.has(n) && !this.optional.has(n));
  }

  put({ sizes, commits }) {
    const { queue } = this;
    for (const size of sizes) {
      const n = this.count++;
      const commit = (batch) => (this.commits.push(n), { batch, state: n });
      const put = queue.put(numbered(n, 1, size), commits ? commit : undefined);
      this.puts.push(put.then(() => queue === this.queue && this.acknowledged.add(n)));
    }
  }

  async settle({ picks, rejects }) {
    for (const pick of picks) {
      const n = [...this.inFlight.keys()][pick % this.inFlight.size];
      if (n !== undefined) await this.settleOne(n, rejects);
    }
  }

  async settleOne(n, rejects) {
    const { resolve, reject } = this.inFlight.get(n);
    if (rejects && this.delivered.has(n)) this.repeatable.add(n);
    if (!rejects) this.delivered.add(n);
    if (rejects) reject(new Error('refused'));
    else resolve();
    this.inFlight.delete(n);
    await nextTurn();
  }

  configure(options) {
    this.queue.configure(options);
  }

  async stall() {
    clock.skew += 1000;
    for (const fire of Array.from(clock.timers.values())) fire();
    await nextTurn();
  }

  failSync() {
    this.failingSyncs = 1;
  }

  async turns({ count }) {
    for (let turn = 0; turn < count; turn++) await nextTurn();
  }

  swapConsumer() {
    void this.stop();
    this.consume();
  }

  async restart({ picks }) {
    const stopped = this.stop();
    await this.settle({ picks, rejects: false });
    for (const n of Array.from(this.inFlight.keys())) await this.settleOne(n, true);
    await stopped;
    this.failingSyncs = 0;
    await Promise.all([this.queue.close(), ...this.puts.splice(0)]);
    await this.open();
    expect(this.queue.state).to.equal(this.commits.at(-1));
  }

  async crash() {
    const old = this.queue;
    this.folder = crashImageOf(this.folder);
    for (const n of this.owed()) if (!this.acknowledged.has(n)) this.optional.add(n);
    [this.queue, this.inFlight, this.puts, this.repeatable] = [undefined, new Map(), [], new Set(this.delivered)];
    this.failingSyncs = 0;
    await old.close();
    await this.open();
    const { state = -1 } = this.queue;
    expect(state).to.be.at.least(this.commits.findLast((n) => this.acknowledged.has(n)) ?? -1);
    this.commits = this.commits.filter((n) => n <= state);
  }

  async finish() {
    let isEmpty = false;
    void this.queue.onEmpty().then(() => (isEmpty = true));
    while (!isEmpty) {
      await until(() => isEmpty || this.inFlight.size > 0);
      await this.settle({ picks: Array(this.inFlight.size).fill(0), rejects: false });
    }
    await Promise.all(this.puts);
    expect({ faults: this.faults, owed: this.owed() }).to.eql({ faults: [], owed: [] });
    expect(this.queue.stats()).to.include({ records: 0, bytes: 0 });
    expect(this.log.lines.filter((line) => line.includes('lost'))).to.eql([]);
    this.failingSyncs = 0;
    await this.queue.close();
    expect((await openQueue(this.folder)).stats().records).to.equal(0);
  }
}

/** Lets a trial skip ahead in time, and so meet stalls without waiting for them. */
const clock = {
  skew: 0,
  timers: new Map(),
  install() {
    const { setTimeout, clearTimeout } = globalThis;
    const now = performance.now.bind(performance);
    performance.now = () => now() + clock.skew;
    globalThis.setTimeout = (callback, ms, ...rest) => {
      const fire = () => (globalThis.clearTimeout(timer), callback(...rest));
      const timer = setTimeout(fire, ms);
      clock.timers.set(timer, fire);
      return timer;
    };
    globalThis.clearTimeout = (timer) => (clock.timers.delete(timer), clearTimeout(timer));
    return () => {
      Object.assign(globalThis, { setTimeout, clearTimeout });
      delete performance.now;
    };
  },
};

const step = (weight, name, fields = {}) => ({
  weight,
  arbitrary: fc.record({ name: fc.constant(name), ...fields }),
});
const picks = fc.array(fc.nat(20), { maxLength: 6 });
const steps = fc.array(
  fc.oneof(
    step(8, 'put', {
      sizes: fc.array(fc.constantFrom(20, 20, 40 * KB, 3 * MB), { minLength: 1, maxLength: 4 }),
      commits: fc.constantFrom(false, false, true),
    }),
    step(5, 'settle', { picks, rejects: fc.constantFrom(false, false, false, true) }),
    step(2, 'configure', { mode: fc.constantFrom('memory', 'disk'), maxBytes: fc.constantFrom(100 * KB, 1024 * MB) }),
    step(5, 'turns', { count: fc.nat(300) }),
    step(3, 'stall'),
    step(1, 'failSync'),
    step(1, 'swapConsumer'),
    step(1, 'restart', { picks }),
    step(1, 'crash'),
  ),
  { minLength: 10, maxLength: 35 },
);

describe('a queue under random puts, stalls, rejections, restarts and crashes', () => {
  let uninstall;
  before(() => (uninstall = clock.install()));
  after(() => uninstall());

  it('keeps order, loses nothing that it acknowledged, and repeats only after a crash', async () => {
    const property = fc.asyncProperty(steps, async (steps) => {
      const trial = new Trial();
      interceptFile('datasync', (sync) => (trial.failingSyncs-- > 0 ? Promise.reject(systemError('EIO')) : sync()));
      await trial.open();
      for (const { name, ...fields } of steps) await trial[name](fields);
      await trial.finish();
    });
    await fc.assert(property.afterEach(cleanUp), { seed: 1, numRuns: runs(25), endOnFailure: true });
  });
});
