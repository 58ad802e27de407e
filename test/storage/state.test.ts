import { readFileSync, readdirSync, statSync, truncateSync, writeFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { StateStore } from '#runtime/storage/state-store.js';
import { MAX_BYTES } from '#runtime/storage/state-table.js';
import { seededRandom } from '../faults/random.ts';
import { afterTest } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';

function open(folder, maxKeys = Infinity) {
  const messages = [];
  const note = (message) => messages.push(message);
  const store = new StateStore(folder, { maxKeys, keepsExpired: false }, { warn: note, error: note });
  afterTest(() => store.log?.close());
  return {
    store,
    messages,
    all: () =>
      Object.fromEntries(
        store.table.select((expiry) => expiry > Date.now()).map((entry) => [store.keyOf(entry), store.valueOf(entry)]),
      ),
    save(values, expiresAt = Infinity) {
      const transaction = store.begin();
      for (const [key, value] of Object.entries(values)) store.put(transaction, 0, key, value, expiresAt);
      return transaction.commit();
    },
  };
}

const newFolder = () => makeHome().path('state');
const filesIn = (folder) => readdirSync(folder).map((name) => join(folder, name));
/** The value of each key's last change. */
const outcome = (changes) =>
  Object.fromEntries([...new Map(changes.map(({ key, value }) => [key, value]))].filter(([, value]) => value));

describe('a stored state', () => {
  for (const seed of ['a', 'b', 'c']) {
    it(`agrees with a list of changes through commits, undos and rewrites (seed ${seed})`, async () => {
      const random = seededRandom(seed);
      const folder = newFolder();
      const { store, all } = open(folder);
      let changes = [];
      const transactions = [];
      for (let step = 1; step <= 30_000; step++) {
        if (transactions.length < 4) transactions.push(store.begin());
        const transaction = transactions[random.below(transactions.length)];
        const [choice, row, key] = [random.below(100), random.below(4), `key ${random.below(random.below(900) + 1)}`];
        if (choice < 94) {
          const value = choice < 10 ? undefined : `${step}`.repeat(1 + random.below(90));
          store.put(transaction, row, key, value, Infinity);
          changes.push({ transaction, row, key, value });
        } else if (choice < 97) {
          transaction.undo((other) => other === row);
          changes = changes.filter((change) => change.transaction !== transaction || change.row !== row);
        } else {
          transactions.splice(transactions.indexOf(transaction), 1);
          const synced = transaction.commit();
          if (random.below(20) === 0) await synced;
        }
        if (step % 1000 > 0) continue;
        expect(all()).to.deep.equal(outcome(changes));
        expect(store.table.size).to.equal(Object.keys(all()).length);
      }
      await store.log.rewriting;
      await store.log.close();
      expect(open(folder).all()).to.deep.equal(
        outcome(changes.filter(({ transaction }) => !transactions.includes(transaction))),
      );
      expect(filesIn(folder).reduce((sum, path) => sum + statSync(path).size, 0)).to.be.below(3 * 2 ** 20);
    }).timeout(60_000);
  }

  it('forgets what has expired, and past its limit the key that was set longest ago', async () => {
    const folder = newFolder();
    const { save, all } = open(folder, 3);
    await save({ a: 1, b: 2, c: 3 });
    await save({ a: 4, d: 5 });
    expect(all()).to.deep.equal({ c: 3, a: 4, d: 5 });
    await save({ a: 6 }, Date.now() - 1);
    expect(open(folder, 3).all()).to.deep.equal({ c: 3, d: 5 });
  });

  it('stays within its bytes, and keeps other keys while one batch sets a large value again and again', async () => {
    const { store, save } = open(undefined);
    const large = 'x'.repeat(60_000);
    await save({ first: 1 });
    const transaction = store.begin();
    for (let row = 0; row < 3000; row++) store.put(transaction, row, 'hot', large, Infinity);
    expect(store.table.size).to.equal(2);
    for (let row = 0; row < 3000; row++) store.put(transaction, row, `key ${row}`, large, Infinity);
    expect(store.table.liveBytes).to.be.within(MAX_BYTES - 61_000, MAX_BYTES);
    expect(store.valueOf(store.find('key 2999'))).to.equal(large);
  });

  it('opens after an unfinished write, and reports damage', async () => {
    const folder = newFolder();
    const { save } = open(folder);
    for (const key of ['a', 'b', 'c']) await save({ [key]: `value of ${key}` });
    const [path] = filesIn(folder);
    truncateSync(path, statSync(path).size - 3);
    expect(open(folder)).to.satisfy(({ all, messages }) => Object.keys(all()).join() === 'a,b' && !messages.length);
    writeFileSync(path, readFileSync(path, 'latin1').replace('value of a', 'value of x'), 'latin1');
    const damaged = open(folder);
    expect(damaged.all()).to.deep.equal({ b: 'value of b' });
    expect(damaged.messages.join()).to.contain(`${path}: 69 bytes are damaged`);
  });

  it('leaves the files of a newer release alone', async () => {
    const folder = newFolder();
    await open(folder).save({ a: 1 });
    const [path] = filesIn(folder);
    renameSync(path, path.replace('.v1.', '.v2.'));
    expect(() => open(folder)).to.throw('has format version 2, from a newer release');
  });
});
