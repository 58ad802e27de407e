import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import fc from 'fast-check';
import { RecordStore } from '#runtime/storage/record-store.js';
import {
  cleanUp,
  cleanUpAfterEach,
  crashImageOf,
  flipByte,
  interceptFile,
  journalBytes,
  KB,
  MB,
  newFolder,
  newLog,
  numbered,
  numbersOf,
  onCleanUp,
  range,
  replayable,
  runs,
  segmentsIn,
  smallDisk,
  until,
  watch,
} from './support.js';

async function openStore(folder, maxBytes = 1024 * MB, log = newLog()) {
  const store = await RecordStore.open(folder, { log, maxBytes });
  onCleanUp(() => store.close());
  return store;
}

/** Each row as its ID, its number and its note. */
async function rowsOf(entries) {
  const rows = [];
  for await (const { ids, batch, note } of entries) rows.push(...numbersOf(batch).map((n, row) => [ids[row], n, note]));
  return rows;
}

const idsOf = async (entries) => (await rowsOf(entries)).map(([id]) => id);

/** Adds `count` rows of 100 KB, which is six to a segment. */
const addMany = (store, count) => Promise.all(range(0, count).map((n) => store.add(numbered(n, 1, 100 * KB), null)));

describe('a store', () => {
  cleanUpAfterEach();

  it('numbers rows from 1 and keeps them with their notes and origins', async () => {
    const folder = newFolder();
    const store = await openStore(folder);
    await store.remove([1]);
    expect([await rowsOf(store.entries()), existsSync(folder)]).to.eql([[], false]);
    await store.add(replayable(10, 2), { route: 'mask' });
    await store.add(numbered(20), 'other');
    const reopened = await openStore(crashImageOf(folder));
    expect(await rowsOf(reopened.entries(2))).to.eql([
      [2, 11, { route: 'mask' }],
      [3, 20, 'other'],
    ]);
    const { value } = await reopened.entries(2)[Symbol.asyncIterator]().next();
    expect([...value.batch.origin.positions]).to.eql([11]);
    expect([reopened.records, reopened.bytes]).to.eql([3, store.bytes]);
  });

  it('leaves nothing of a removed row on disk, and never uses its ID again', async () => {
    const folder = newFolder();
    const store = await openStore(folder);
    await store.add(numbered(1, 3), null);
    await store.remove([2, 99]);
    expect(
      journalBytes(folder)
        .toString()
        .match(/record \d/g),
    ).to.eql(['record 1', 'record 3']);
    await store.remove([1, 3]);
    expect([store.records, store.bytes]).to.eql([0, 0]);
    const reopened = await openStore(crashImageOf(folder));
    await reopened.add(numbered(4), null);
    expect(await idsOf(reopened.entries())).to.eql([4]);
  });

  it('lists what was there at the call, less what is removed meanwhile', async () => {
    const store = await openStore(newFolder());
    await addMany(store, 14);
    const entries = store.entries();
    const seen = [];
    await store.add(numbered(0), null);
    for await (const { ids, batch } of entries) {
      seen.push(...ids);
      await store.add(batch, 'failed again');
      await store.remove([ids[0], ids[0] + 1]);
    }
    expect(seen).to.eql([1, 3, 5, 7, 9, 11, 13]);
    expect(await idsOf(store.entries())).to.eql(range(15, 23));
  });

  it('lists nothing twice when the next segment goes meanwhile', async () => {
    const store = await openStore(newFolder());
    await addMany(store, 14);
    const seen = [];
    for await (const { ids } of store.entries()) {
      seen.push(...ids);
      if (ids[0] === 6) await store.remove(range(7, 13));
    }
    expect(seen).to.eql([...range(1, 7), 13, 14]);
  });

  it('makes an add wait while it is full, until a removal or a stop', async () => {
    const store = await openStore(newFolder(), 250 * KB);
    const adds = range(0, 4).map((n) => watch(store.add(numbered(n, 1, 100 * KB), null)));
    await adds[1].promise;
    expect([store.records, store.problem]).to.eql([2, 'full']);
    await store.remove([2]);
    await adds[2].promise;
    expect(adds[3].outcome).to.equal('pending');
    store.release();
    await adds[3].promise;
    expect([await idsOf(store.entries()), store.problem]).to.eql([[1, 3, 4], undefined]);
  });

  it('takes rows back while its limit is lifted', async () => {
    const store = await openStore(newFolder(), 150 * KB);
    await addMany(store, 1);
    const restore = store.liftLimit();
    await addMany(store, 1);
    restore();
    void addMany(store, 1);
    expect([store.records, store.problem]).to.eql([2, 'full']);
  });

  it('reads a segment only a few times when each entry is removed as it is listed', async () => {
    const store = await openStore(newFolder());
    await Promise.all(range(0, 500).map((n) => store.add(numbered(n), null)));
    let reads = 0;
    interceptFile('read', (read) => (reads++, read()));
    const removals: Promise<void>[] = [];
    for await (const { ids } of store.entries()) removals.push(store.remove(ids));
    await Promise.all(removals);
    expect(store.records).to.equal(0);
    expect(reads).to.be.below(10);
  });

  it('can be emptied on a disk that has no byte left', async () => {
    const folder = newFolder();
    const store = await openStore(folder);
    await addMany(store, 20);
    const disk = smallDisk(folder, 10 * MB);
    disk.taken = disk.free();
    const waiting = store.add(numbered(20, 1, 100 * KB), null);
    await until(() => store.problem?.startsWith('disk full'));
    await store.remove(range(2, 21));
    await waiting;
    expect(await idsOf(store.entries())).to.eql([1, 21]);
  });

  it('opens from its index after a clean stop, and without it too', async () => {
    const folder = newFolder();
    const store = await openStore(folder);
    await addMany(store, 40);
    await store.close();
    let bytesRead = 0;
    interceptFile('read', (read, _buffer, _offset, length) => ((bytesRead += length), read()));
    expect((await openStore(crashImageOf(folder))).records).to.equal(40);
    expect(bytesRead).to.be.below(MB);
    writeFileSync(join(folder, 'index.json'), '{"vers');
    expect((await openStore(folder)).records).to.equal(40);
  });

  it('loses only the entry that is damaged, and not even its ID', async () => {
    const [folder, log] = [newFolder(), newLog()];
    const store = await openStore(folder);
    await addMany(store, 8);
    await store.close();
    for (const segment of segmentsIn(folder)) flipByte(segment, 150 * KB);
    const reopened = await openStore(folder, undefined, log);
    await reopened.add(numbered(8), null);
    expect(await idsOf(reopened.entries())).to.eql([1, 3, 4, 5, 6, 7, 9]);
    expect([reopened.records, log.lines.length]).to.eql([7, 2]);
  });

  it('agrees with a list through adds, removals, restarts and crashes', async () => {
    const add = fc.record({ rows: fc.integer({ min: 1, max: 5 }), size: fc.constantFrom(20, 60 * KB) });
    const picks = fc.array(fc.nat(), { maxLength: 12 });
    const step = fc.record({
      adds: fc.array(add, { maxLength: 5 }),
      removals: fc.array(picks, { maxLength: 3 }),
      from: fc.nat(),
      next: fc.constantFrom('go on', 'go on', 'restart', 'crash'),
    });
    const property = fc.asyncProperty(fc.array(step, { minLength: 3, maxLength: 8 }), async (steps) => {
      let [folder, model, nextId] = [newFolder(), [], 1];
      const log = newLog();
      let store = await openStore(folder, undefined, log);
      for (const { adds, removals, from, next } of steps) {
        const doomed = removals.map((some) => (nextId > 1 ? some.map((pick) => 1 + (pick % (nextId - 1))) : []));
        const work = doomed.map((ids) => store.remove(ids));
        model = model.filter(([id]) => !doomed.flat().includes(id));
        for (const { rows, size } of adds) {
          work.push(store.add(numbered(nextId, rows, size), size));
          model.push(...range(nextId, (nextId += rows)).map((id) => [id, id, size]));
        }
        await Promise.all(work);
        if (next === 'restart') await store.close();
        if (next === 'crash') folder = crashImageOf(folder);
        if (next !== 'go on') store = await openStore(folder, undefined, log);
        expect(store.records).to.equal(model.length);
        expect(await rowsOf(store.entries(from % nextId))).to.eql(model.filter(([id]) => id >= from % nextId));
      }
      expect(await rowsOf(store.entries())).to.eql(model);
      expect(log.lines).to.eql([]);
    });
    await fc.assert(property.afterEach(cleanUp), { seed: 5, numRuns: runs(20) });
  });
});
