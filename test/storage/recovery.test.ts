import { readdirSync, readFileSync, renameSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import fc from 'fast-check';
import { Batch } from '#runtime/records/batch.js';
import { Journal } from '#runtime/storage/journal.js';
import { Marks } from '#runtime/storage/marks.js';
import {
  cleanUpAfterEach,
  crashImageOf,
  drain,
  flipByte,
  KB,
  manualConsumer,
  newFolder,
  newLog,
  numbered,
  numbersOf,
  openQueue,
  range,
  replayable,
  runs,
  segmentsIn,
} from './support.js';

/** A closed queue of one-record batches in segments of 32 KB, and where each batch lies. */
async function storedQueue(batches) {
  const folder = newFolder();
  const queue = await openQueue(folder, { mode: 'disk', maxBytes: KB });
  queue.release();
  const frames = [];
  for (const batch of batches) {
    await queue.put(batch);
    const path = segmentsIn(folder).at(-1);
    const start = frames.at(-1)?.path === path ? frames.at(-1).end : summaryBytesOf(path);
    frames.push({ path, start, end: statSync(path).size });
  }
  await queue.close();
  return { folder, frames };
}

const summaryBytesOf = (path) => 40 + readFileSync(path).readUInt32LE(16);
const recordsIn = async (folder, log?) => numbersOf(...(await drain(await openQueue(folder, { log }))));
const copiesIn = (folder) =>
  readdirSync(join(folder, 'damaged')).map((name) => readFileSync(join(folder, 'damaged', name)));

describe('a queue that is opened again', () => {
  cleanUpAfterEach();

  describe('with origins', () => {
    it('offers a batch with the origin that it gave it, and gives new batches another', async () => {
      const folder = newFolder();
      const queue = await openQueue(folder, { mode: 'disk' });
      const { offers } = manualConsumer(queue);
      await queue.put(numbered(0, 2));
      await queue.put(numbered(2), () => ({ batch: numbered(2, 2), state: 1 }));
      const seen = new Marks();
      for (const { batch } of offers) seen.note(batch);
      const reopened = await openQueue(crashImageOf(folder), { mode: 'disk' });
      await reopened.put(numbered(4));
      const batches = await drain(reopened);
      expect(batches.map(({ origin }) => origin.source)).to.eql(['queue:test', 'queue:test', 'queue:test']);
      expect(numbersOf(...batches.map((batch) => seen.fresh(batch)))).to.eql([4]);
    });

    it('drops what a source replays, also when that was delivered and deleted', async () => {
      const folder = newFolder();
      const queue = await openQueue(folder, { mode: 'disk' });
      await queue.put(replayable(0, 5));
      await drain(queue);
      await queue.close();
      const reopened = await openQueue(folder, { mode: 'disk' });
      await reopened.put(replayable(0, 2), () => expect.fail('no row is left to commit'));
      await reopened.put(replayable(2, 5), (fresh) => ({ batch: fresh, state: numbersOf(fresh) }));
      await reopened.put(replayable(0, 1, 20, 'other file'));
      expect([numbersOf(...(await drain(reopened))), reopened.state]).to.eql([
        [5, 6, 0],
        [5, 6],
      ]);
    });

    it('takes rows out of order within one run', async () => {
      const queue = await openQueue(newFolder(), { mode: 'disk' });
      await queue.put(replayable(5));
      await queue.put(replayable(2));
      expect(numbersOf(...(await drain(queue)))).to.eql([5, 2]);
    });

    it('takes the replay of a frame that was torn ahead of a sound one', async () => {
      const { folder, frames } = await storedQueue([replayable(0), replayable(1), replayable(2)]);
      flipByte(frames[1].path, frames[1].end - 1);
      const queue = await openQueue(folder, { mode: 'disk' });
      await queue.put(replayable(0, 2));
      expect(numbersOf(...(await drain(queue)))).to.eql([0, 2, 1]);
    });
  });

  describe('with state', () => {
    it('has that of the last commit, in memory mode too, and after the records are gone', async () => {
      const folder = newFolder();
      const state = { next: 2n ** 60n, hash: Buffer.from('abc') };
      const queue = await openQueue(folder);
      const puts = [queue.put(numbered(0)), queue.put(numbered(1), (batch) => ({ batch, state }))];
      expect(queue.state).to.eql(state);
      await Promise.all(puts);
      const afterCrash = await openQueue(crashImageOf(folder));
      expect([afterCrash.state, afterCrash.stats().records]).to.eql([state, 2]);
      await drain(queue);
      await queue.close();
      expect((await openQueue(folder)).state).to.eql(state);
    });

    it('has that of a commit which kept no row', async () => {
      const folder = newFolder();
      const queue = await openQueue(folder);
      await queue.put(numbered(0), () => ({ batch: Batch.from([]), state: 'kept' }));
      const reopened = await openQueue(crashImageOf(folder));
      expect([reopened.state, await drain(reopened), await drain(queue)]).to.eql(['kept', [], []]);
    });

    it('is not changed by a commit that throws', async () => {
      const queue = await openQueue(newFolder());
      const failure = await queue.put(numbered(0), () => expect.fail('no key')).catch((error) => error);
      expect([failure.message, queue.state, queue.stats().records]).to.eql(['no key', undefined, 0]);
    });

    it('finds it in the segment before, when a crash tore the newest one at its start', async () => {
      const folder = newFolder();
      const queue = await openQueue(folder, { mode: 'disk' });
      await queue.put(replayable(0), (batch) => ({ batch, state: 'first' }));
      await queue.close();
      await (await openQueue(folder, { mode: 'disk' })).put(numbered(1));
      for (const size of [0, 20]) {
        const image = crashImageOf(folder);
        truncateSync(segmentsIn(image)[1], size);
        const reopened = await openQueue(image, { mode: 'disk' });
        await reopened.put(replayable(0, 3));
        expect([reopened.state, numbersOf(...(await drain(reopened)))]).to.eql(['first', [0, 1, 2]]);
      }
    });
  });

  describe('with damage', () => {
    it('keeps a copy of the stretch, and reports it once', async () => {
      const { folder, frames } = await storedQueue(range(0, 3).map((n) => numbered(n)));
      const { path, start, end } = frames[1];
      flipByte(path, start + 50);
      const damaged = readFileSync(path).subarray(start, end);
      const log = newLog();
      const queue = await openQueue(folder, { log });
      expect(queue.stats()).to.include({ records: 2, damagedBytes: end - start });
      await queue.close();
      expect(await recordsIn(folder, log)).to.eql([0, 2]);
      expect(copiesIn(folder)).to.eql([damaged]);
      const reports = log.lines.filter((line) => line.includes('A copy is kept'));
      expect(reports).to.have.length(1);
      expect(reports[0]).to.contain(`${path}: skipped ${end - start} bytes at offset ${start}`);
    });

    it('only warns of a torn tail', async () => {
      const { folder, frames } = await storedQueue([numbered(0), numbered(1)]);
      truncateSync(frames[1].path, frames[1].end - 1);
      const log = { ...newLog(), error: (line) => expect.fail(line) };
      expect(await recordsIn(folder, log)).to.eql([0]);
      expect(log.lines.join()).to.contain('where a write is unfinished');
    });

    it('is not fooled by a record that holds frames of the very same segment', async () => {
      const folder = newFolder();
      const queue = await openQueue(folder, { mode: 'disk' });
      await queue.put(numbered(0));
      const [path] = segmentsIn(folder);
      const copy = readFileSync(path);
      await queue.put(Batch.from([{ copy }]));
      await queue.put(numbered(2));
      await queue.close();
      flipByte(path, copy.length);
      expect(await recordsIn(folder)).to.eql([0, 2]);
    });

    it('says how many records a missing segment held', async () => {
      const { folder } = await storedQueue(range(0, 6).map((n) => numbered(n, 1, 20 * KB)));
      rmSync(segmentsIn(folder)[1]);
      const log = newLog();
      expect(await recordsIn(folder, log)).to.eql([0, 1, 4, 5]);
      expect(log.lines).to.eql([`${folder}: 2 records were lost with damaged or missing parts of files`]);
    });

    it('delivers again rather than skip when the cursor is damaged', async () => {
      const { folder } = await storedQueue([numbered(0), numbered(1)]);
      const queue = await openQueue(folder);
      const { offers } = manualConsumer(queue);
      offers[0].resolve();
      await queue.close();
      const path = join(folder, 'cursor.json');
      writeFileSync(path, readFileSync(path, 'utf8').replace('"position":', '"position":9'));
      const log = newLog();
      expect(await recordsIn(folder, log)).to.eql([0, 1]);
      expect(log.lines[0]).to.contain(`${path} is damaged`);
    });

    it('does not take new batches for lost ones that were delivered', async () => {
      const { folder, frames } = await storedQueue(range(0, 4).map((n) => numbered(n)));
      const queue = await openQueue(folder);
      const { offers } = manualConsumer(queue);
      for (const n of [0, 1, 3]) offers[n].resolve();
      await queue.close();
      truncateSync(frames[0].path, frames[0].end);
      const reopened = await openQueue(folder, { mode: 'disk' });
      await Promise.all(range(4, 8).map((n) => reopened.put(numbered(n))));
      await reopened.close();
      expect(await recordsIn(folder)).to.eql([4, 5, 6, 7]);
    });

    it('sets aside a sound frame that holds no batch', async () => {
      const { folder } = await storedQueue([numbered(0)]);
      const [log, nothing] = [newLog(), Buffer.alloc(0)];
      const owner = { log, reserveShare: 1, segmentBytes: () => KB, heldBytes: () => 0, summary: () => nothing };
      const { journal } = await Journal.open(folder, owner);
      await journal.append({ rows: 1, time: 0, note: nothing, body: [Buffer.from('no batch')] }).synced;
      await journal.writer.close();
      expect(await recordsIn(folder, log)).to.eql([0]);
      expect(copiesIn(folder).map(String)).to.eql(['no batch']);
      expect(log.lines[0]).to.contain('cannot be decoded');
    });

    it('refuses a journal of a newer release, and leaves it as it is', async () => {
      const { folder, frames } = await storedQueue([numbered(0)]);
      const newer = frames[0].path.replace('.v1.', '.v2.');
      renameSync(frames[0].path, newer);
      const error = await openQueue(folder).catch((error) => error);
      expect(error.message).to.equal(`${newer} has format version 2, from a newer release. This one reads version 1`);
      expect(segmentsIn(folder)).to.eql([newer]);
    });

    it('loses exactly the batches that a cut or changed bytes touch, wherever those are', async () => {
      const { folder, frames } = await storedQueue(range(0, 14).map((n) => numbered(n, 1, n % 3 ? 20 : 17 * KB)));
      const harm = fc.record({
        frame: fc.nat(frames.length - 1),
        // Half of them fall on a header, or just before it.
        offset: fc.oneof(fc.integer({ min: -50, max: 50 }), fc.nat(17 * KB)),
        length: fc.oneof(fc.constant(1), fc.integer({ min: 1, max: 4 * KB })),
        kind: fc.constantFrom('cut', 'change', 'zero'),
      });
      const property = fc.asyncProperty(fc.array(harm, { minLength: 1, maxLength: 4 }), async (harms) => {
        const image = crashImageOf(folder);
        const inImage = (path) => path.replace(folder, image);
        for (const { frame, offset, length, kind } of harms) {
          const bytes = readFileSync(inImage(frames[frame].path));
          const from = Math.max(0, frames[frame].start + offset);
          const stretch = bytes.subarray(from, from + length);
          stretch.set(stretch.map((byte) => (kind === 'zero' ? 0 : byte ^ 0x55)));
          writeFileSync(inImage(frames[frame].path), kind === 'cut' ? bytes.subarray(0, from) : bytes);
        }
        const isSound = ({ path, start, end }) =>
          readFileSync(inImage(path)).subarray(start, end).equals(readFileSync(path).subarray(start, end));
        const sound = range(0, frames.length).filter((n) => isSound(frames[n]));
        const queue = await openQueue(image, { mode: 'disk' });
        await queue.put(numbered(99));
        await queue.close();
        const reopened = await openQueue(image);
        expect(numbersOf(...(await drain(reopened)))).to.eql([...sound, 99]);
        expect(reopened.stats()).to.include({ records: 0, bytes: 0 });
        await reopened.close();
      });
      await fc.assert(property, { seed: 3, numRuns: runs(80) });
    });
  });
});
