import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import fc from 'fast-check';
import { Shelf } from '#runtime/storage/shelf.js';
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

async function openShelf(folder, maxBytes = 1024 * MB, log = newLog()) {
  const shelf = await Shelf.open(folder, { log, maxBytes });
  onCleanUp(() => shelf.close());
  return shelf;
}

/** Each row as its ID, its number and its note. */
async function rowsOf(entries) {
  const rows = [];
  for await (const { ids, batch, note } of entries) rows.push(...numbersOf(batch).map((n, row) => [ids[row], n, note]));
  return rows;
}

const idsOf = async (entries) => (await rowsOf(entries)).map(([id]) => id);

/** Adds `count` rows of 100 KB, which is six to a segment. */
const addMany = (shelf, count) => Promise.all(range(0, count).map((n) => shelf.add(numbered(n, 1, 100 * KB), null)));

describe('a shelf', () => {
  cleanUpAfterEach();

  it('numbers rows from 1 and keeps them with their notes and origins', async () => {
    const folder = newFolder();
    const shelf = await openShelf(folder);
    await shelf.remove([1]);
    expect([await rowsOf(shelf.entries()), existsSync(folder)]).to.eql([[], false]);
    await shelf.add(replayable(10, 2), { route: 'mask' });
    await shelf.add(numbered(20), 'other');
    const reopened = await openShelf(crashImageOf(folder));
    expect(await rowsOf(reopened.entries(2))).to.eql([
      [2, 11, { route: 'mask' }],
      [3, 20, 'other'],
    ]);
    const { value } = await reopened.entries(2)[Symbol.asyncIterator]().next();
    expect([...value.batch.origin.positions]).to.eql([11]);
    expect([reopened.records, reopened.bytes]).to.eql([3, shelf.bytes]);
  });

  it('leaves nothing of a removed row on disk, and never uses its ID again', async () => {
    const folder = newFolder();
    const shelf = await openShelf(folder);
    await shelf.add(numbered(1, 3), null);
    await shelf.remove([2, 99]);
    expect(
      journalBytes(folder)
        .toString()
        .match(/record \d/g),
    ).to.eql(['record 1', 'record 3']);
    await shelf.remove([1, 3]);
    expect([shelf.records, shelf.bytes]).to.eql([0, 0]);
    const reopened = await openShelf(crashImageOf(folder));
    await reopened.add(numbered(4), null);
    expect(await idsOf(reopened.entries())).to.eql([4]);
  });

  it('lists what was there at the call, less what is removed meanwhile', async () => {
    const shelf = await openShelf(newFolder());
    await addMany(shelf, 14);
    const entries = shelf.entries();
    const seen = [];
    await shelf.add(numbered(0), null);
    for await (const { ids, batch } of entries) {
      seen.push(...ids);
      await shelf.add(batch, 'failed again');
      await shelf.remove([ids[0], ids[0] + 1]);
    }
    expect(seen).to.eql([1, 3, 5, 7, 9, 11, 13]);
    expect(await idsOf(shelf.entries())).to.eql(range(15, 23));
  });

  it('lists nothing twice when the next segment goes meanwhile', async () => {
    const shelf = await openShelf(newFolder());
    await addMany(shelf, 14);
    const seen = [];
    for await (const { ids } of shelf.entries()) {
      seen.push(...ids);
      if (ids[0] === 6) await shelf.remove(range(7, 13));
    }
    expect(seen).to.eql([...range(1, 7), 13, 14]);
  });

  it('makes an add wait while it is full, until a removal or a stop', async () => {
    const shelf = await openShelf(newFolder(), 250 * KB);
    const adds = range(0, 4).map((n) => watch(shelf.add(numbered(n, 1, 100 * KB), null)));
    await adds[1].promise;
    expect([shelf.records, shelf.problem]).to.eql([2, 'full']);
    await shelf.remove([2]);
    await adds[2].promise;
    expect(adds[3].outcome).to.equal('pending');
    shelf.release();
    await adds[3].promise;
    expect([await idsOf(shelf.entries()), shelf.problem]).to.eql([[1, 3, 4], undefined]);
  });

  it('takes rows back while its limit is lifted', async () => {
    const shelf = await openShelf(newFolder(), 150 * KB);
    await addMany(shelf, 1);
    const restore = shelf.liftLimit();
    await addMany(shelf, 1);
    restore();
    void addMany(shelf, 1);
    expect([shelf.records, shelf.problem]).to.eql([2, 'full']);
  });

  it('reads a segment only a few times when each entry is removed as it is listed', async () => {
    const shelf = await openShelf(newFolder());
    await Promise.all(range(0, 500).map((n) => shelf.add(numbered(n), null)));
    let reads = 0;
    interceptFile('read', (read) => (reads++, read()));
    const removals: Promise<void>[] = [];
    for await (const { ids } of shelf.entries()) removals.push(shelf.remove(ids));
    await Promise.all(removals);
    expect(shelf.records).to.equal(0);
    expect(reads).to.be.below(10);
  });

  it('can be emptied on a disk that has no byte left', async () => {
    const folder = newFolder();
    const shelf = await openShelf(folder);
    await addMany(shelf, 20);
    const disk = smallDisk(folder, 10 * MB);
    disk.taken = disk.free();
    const waiting = shelf.add(numbered(20, 1, 100 * KB), null);
    await until(() => shelf.problem?.startsWith('disk full'));
    await shelf.remove(range(2, 21));
    await waiting;
    expect(await idsOf(shelf.entries())).to.eql([1, 21]);
  });

  it('opens from its index after a clean stop, and without it too', async () => {
    const folder = newFolder();
    const shelf = await openShelf(folder);
    await addMany(shelf, 40);
    await shelf.close();
    let bytesRead = 0;
    interceptFile('read', (read, _buffer, _offset, length) => ((bytesRead += length), read()));
    expect((await openShelf(crashImageOf(folder))).records).to.equal(40);
    expect(bytesRead).to.be.below(MB);
    writeFileSync(join(folder, 'index.json'), '{"vers');
    expect((await openShelf(folder)).records).to.equal(40);
  });

  it('loses only the entry that is damaged, and not even its ID', async () => {
    const [folder, log] = [newFolder(), newLog()];
    const shelf = await openShelf(folder);
    await addMany(shelf, 8);
    await shelf.close();
    for (const segment of segmentsIn(folder)) flipByte(segment, 150 * KB);
    const reopened = await openShelf(folder, undefined, log);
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
      let shelf = await openShelf(folder, undefined, log);
      for (const { adds, removals, from, next } of steps) {
        const doomed = removals.map((some) => (nextId > 1 ? some.map((pick) => 1 + (pick % (nextId - 1))) : []));
        const work = doomed.map((ids) => shelf.remove(ids));
        model = model.filter(([id]) => !doomed.flat().includes(id));
        for (const { rows, size } of adds) {
          work.push(shelf.add(numbered(nextId, rows, size), size));
          model.push(...range(nextId, (nextId += rows)).map((id) => [id, id, size]));
        }
        await Promise.all(work);
        if (next === 'restart') await shelf.close();
        if (next === 'crash') folder = crashImageOf(folder);
        if (next !== 'go on') shelf = await openShelf(folder, undefined, log);
        expect(shelf.records).to.equal(model.length);
        expect(await rowsOf(shelf.entries(from % nextId))).to.eql(model.filter(([id]) => id >= from % nextId));
      }
      expect(await rowsOf(shelf.entries())).to.eql(model);
      expect(log.lines).to.eql([]);
    });
    await fc.assert(property.afterEach(cleanUp), { seed: 5, numRuns: runs(20) });
  });
});
