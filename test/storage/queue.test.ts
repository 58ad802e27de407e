import { existsSync, statSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect } from 'chai';
import { isPassingFailure } from '#runtime/common/passing-failure.js';
import {
  cleanUpAfterEach,
  crashImageOf,
  drain,
  interceptFile,
  interceptJournalSync,
  journalBytes,
  KB,
  manualConsumer,
  MB,
  newFolder,
  newLog,
  numbered,
  numbersOf,
  openQueue,
  range,
  segmentsIn,
  until,
  watch,
} from './support.js';

/** Puts `count` batches of ten records and 100 KB. */
const putMany = (queue, count, from = 0) =>
  Promise.all(range(from, from + count).map((index) => queue.put(numbered(10 * index, 10, 10 * KB))));

describe('a queue', () => {
  cleanUpAfterEach();

  describe('in memory mode', () => {
    it('offers a batch within the put, acknowledges it once delivered, and leaves the disk alone', async () => {
      const folder = newFolder();
      const queue = await openQueue(folder);
      const { offers } = manualConsumer(queue);
      const batch = numbered(0, 3);
      const put = watch(queue.put(batch));
      expect(offers[0].batch.levels).to.equal(batch.levels);
      await nextTurn();
      expect(put.outcome).to.equal('pending');
      expect(queue.stats()).to.include({ name: 'test', mode: 'memory', records: 3, problem: undefined });
      offers[0].resolve();
      await put.promise;
      expect(queue.stats()).to.include({ records: 0, bytes: 0, oldest: undefined });
      await queue.close();
      expect(existsSync(folder)).to.equal(false);
    });

    it('spills when the consumer stalls, offers nothing twice, and then returns to memory', async () => {
      const folder = newFolder();
      const queue = await openQueue(folder);
      const consumer = manualConsumer(queue);
      await putMany(queue, 160);
      expect(queue.stats().records).to.equal(1600);
      expect(numbersOf(...(await drain(await openQueue(crashImageOf(folder)))))).to.eql(range(0, 1600));

      await until(() => (consumer.offers.forEach(({ resolve }) => resolve()), queue.stats().records === 0));
      expect(consumer.numbers()).to.eql(range(0, 1600));
      const put = queue.put(numbered(1600));
      expect(queue.stats().bytes).to.equal(consumer.offers.at(-1).batch.byteSize);
      consumer.offers.at(-1).resolve();
      await put;
      expect(journalBytes(folder).includes('record 1600;')).to.equal(false);
    });

    it('spills when there is no consumer', async () => {
      const folder = newFolder();
      await (await openQueue(folder)).put(numbered(0, 2));
      expect(numbersOf(...(await drain(await openQueue(crashImageOf(folder)))))).to.eql([0, 1]);
    });

    it('does not take a slow consumer for a stalled one', async () => {
      const folder = newFolder();
      const queue = await openQueue(folder);
      const { offers } = manualConsumer(queue);
      const puts = range(0, 30).map((n) => queue.put(numbered(n)));
      const slowly = setInterval(() => offers.shift()?.resolve(), 50);
      await Promise.all(puts).finally(() => clearInterval(slowly));
      expect(existsSync(folder)).to.equal(false);
    });
  });

  describe('in disk mode', () => {
    it('offers and acknowledges nothing before the sync, which all that wait share', async () => {
      const queue = await openQueue(newFolder(), { mode: 'disk' });
      const consumer = manualConsumer(queue);
      const syncs = [];
      interceptJournalSync((sync) =>
        syncs.length > 0 ? sync() : new Promise((resolve) => syncs.push(() => resolve(sync()))),
      );
      const puts = range(0, 50).map((n) => watch(queue.put(numbered(n))));
      await until(() => syncs.length > 0);
      expect(consumer.offers).to.eql([]);
      expect(puts.map(({ outcome }) => outcome)).not.to.include('resolved');
      syncs[0]();
      await Promise.all(puts.map(({ promise }) => promise));
      expect(consumer.numbers()).to.eql(range(0, 50));
    });

    it('reads nothing back while the consumer keeps up', async () => {
      const queue = await openQueue(newFolder(), { mode: 'disk' });
      let [reads, records] = [0, 0];
      interceptFile('read', (read) => (reads++, read()));
      queue.consume(async (batch) => void (records += batch.length));
      for (let round = 0; round < 5; round++) await putMany(queue, 40);
      await queue.onEmpty();
      expect({ reads, records }).to.eql({ reads: 0, records: 2000 });
    });

    it('knows its backlog after a restart, from the last segment and the first batches alone', async () => {
      const folder = newFolder();
      const queue = await openQueue(folder, { mode: 'disk', maxBytes: 256 * KB });
      queue.release();
      await putMany(queue, 200);
      const { records, bytes, oldest } = queue.stats();
      await queue.close();
      let bytesRead = 0;
      interceptFile('read', (read, _buffer, _offset, length) => ((bytesRead += length), read()));
      const reopened = await openQueue(folder);
      expect(reopened.stats()).to.include({ records, bytes, oldest });
      expect(records).to.equal(2000);
      expect(bytesRead).to.be.below(MB);
    });

    it('makes a put wait while it is full, until there is room or a higher limit', async () => {
      const log = newLog();
      const queue = await openQueue(newFolder(), { mode: 'disk', maxBytes: 250 * KB, log });
      const { offers } = manualConsumer(queue);
      const puts = range(0, 4).map((n) => watch(queue.put(numbered(n, 1, 100 * KB))));
      await puts[1].promise;
      expect(queue.stats()).to.include({ records: 2, problem: 'full' });
      expect(log.lines).to.have.length(1);
      offers[0].resolve();
      await puts[2].promise;
      expect(puts[3].outcome).to.equal('pending');
      queue.configure({ mode: 'disk', maxBytes: MB });
      await puts[3].promise;
      expect(queue.stats()).to.include({ records: 3, problem: undefined });
    });

    it('lets batches pass that are each larger than the limit', async () => {
      const queue = await openQueue(newFolder(), { mode: 'disk', maxBytes: KB });
      const puts = putMany(queue, 3);
      expect(numbersOf(...(await drain(queue)))).to.eql(range(0, 30));
      await puts;
    });

    it('keeps its files private, and deletes what was delivered once it is idle', async () => {
      const folder = newFolder();
      const queue = await openQueue(folder, { mode: 'disk' });
      await queue.put(numbered(0));
      expect(statSync(folder).mode & 0o777).to.equal(0o700);
      expect(statSync(segmentsIn(folder)[0]).mode & 0o777).to.equal(0o600);
      expect(journalBytes(folder).includes('record 0;')).to.equal(true);
      await drain(queue);
      await until(() => !journalBytes(folder).includes('record 0;'));
      expect((await openQueue(crashImageOf(folder))).stats()).to.include({ records: 0, bytes: 0 });
    });
  });

  describe('towards its consumer', () => {
    it('offers a bounded window', async () => {
      const queue = await openQueue(newFolder(), { mode: 'disk' });
      const { offers } = manualConsumer(queue);
      await putMany(queue, 80);
      expect(offers.reduce((bytes, { batch }) => bytes + batch.byteSize, 0)).to.be.within(4 * MB, 4.3 * MB);
    });

    it('offers rejected batches again in order, and before newer ones', async () => {
      const queue = await openQueue(newFolder());
      const consumer = manualConsumer(queue);
      const puts = range(0, 3).map((n) => queue.put(numbered(n)));
      consumer.offers[2].reject(new Error('peer is down'));
      consumer.offers[1].resolve();
      await puts[1];
      puts.push(queue.put(numbered(3)));
      expect(queue.stats().problem).to.contain('peer is down');
      consumer.offers[0].reject(new Error('peer is down'));
      await until(() => consumer.offers.length === 6);
      expect(consumer.numbers()).to.eql([0, 1, 2, 0, 2, 3]);
      for (const { resolve } of consumer.offers) resolve();
      await Promise.all(puts);
      expect(queue.stats().problem).to.equal(undefined);
    });

    it('takes a throw as a rejection', async () => {
      const queue = await openQueue(newFolder());
      let calls = 0;
      queue.consume(() => {
        if (++calls < 3) throw new Error('not yet');
        return Promise.resolve();
      });
      await queue.put(numbered(0));
      expect(calls).to.equal(3);
    });

    it('hands over to the next consumer once the last one has settled', async () => {
      const queue = await openQueue(newFolder());
      const old = manualConsumer(queue);
      for (const n of [0, 1]) void queue.put(numbered(n));
      expect(() => manualConsumer(queue)).to.throw('queue test already has a consumer');
      const stopped = watch(old.stop());
      const next = manualConsumer(queue);
      void queue.put(numbered(2));
      expect(old.offers[0].signal.aborted).to.equal(true);
      old.offers[1].reject(new Error('not begun'));
      await nextTurn();
      expect([stopped.outcome, next.numbers()]).to.eql(['pending', []]);
      old.offers[0].resolve();
      await stopped.promise;
      await old.stop();
      expect([old.numbers(), next.numbers(), next.offers[0].signal.aborted]).to.eql([[0, 1], [1, 2], false]);
    });

    it('is not entered again when the consumer puts into it', async () => {
      const queue = await openQueue(newFolder());
      const seen = [];
      queue.consume(async (batch) => {
        const [n] = numbersOf(batch);
        if (n < 3) void queue.put(numbered(n + 1));
        seen.push(n);
      });
      await queue.put(numbered(0));
      await queue.onEmpty();
      expect(seen).to.eql([0, 1, 2, 3]);
    });
  });

  describe('at a stop', () => {
    for (const mode of ['memory', 'disk']) {
      it(`remembers what was delivered out of order in ${mode} mode, over several restarts`, async () => {
        const folder = newFolder();
        const queue = await openQueue(folder, { mode });
        const { offers, stop } = manualConsumer(queue);
        const puts = range(0, 5).map((n) => queue.put(numbered(n)));
        await until(() => offers.length === 5);
        offers.forEach(({ resolve, reject }, n) => (n % 2 ? reject(new Error('stopping')) : resolve()));
        await stop();
        await Promise.all([queue.close(), queue.close(), ...puts]);
        await (await openQueue(folder)).close();
        const reopened = await openQueue(folder);
        expect(reopened.stats().records).to.equal(2);
        expect(numbersOf(...(await drain(reopened)))).to.eql([1, 3]);
        await reopened.close();
        expect(journalBytes(folder).includes('record')).to.equal(false);
      });
    }

    it('writes what waits and what follows, past its limit', async () => {
      const folder = newFolder();
      const queue = await openQueue(folder, { maxBytes: KB });
      manualConsumer(queue);
      const waiting = putMany(queue, 3);
      queue.release();
      await Promise.all([waiting, putMany(queue, 2, 3)]);
      expect(numbersOf(...(await drain(await openQueue(crashImageOf(folder)))))).to.eql(range(0, 50));
    });

    it('refuses puts once closed, and never claims to be empty', async () => {
      const queue = await openQueue(newFolder(), { mode: 'disk' });
      await queue.put(numbered(0));
      const emptied = queue.onEmpty().catch((error) => error);
      await queue.close();
      expect((await emptied).message).to.equal('queue test was closed before it was empty');
      expect(isPassingFailure(await queue.put(numbered(1)).catch((error) => error))).to.equal(true);
    });
  });
});
