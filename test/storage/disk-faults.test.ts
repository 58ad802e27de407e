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
  smallDisk,
  systemError,
  until,
  watch,
} from './support.js';

const isDiskFull = (queue) => queue.stats().problem?.startsWith('disk full');
const putEach = (queue, numbers, size) => Promise.all(numbers.map((n) => queue.put(numbered(n, 1, size))));

describe('a queue on a disk that fails', () => {
  cleanUpAfterEach();

  it('leaves a tenth of a small disk free, and goes on as it is drained', async () => {
    const [folder, log] = [newFolder(), newLog()];
    const disk = smallDisk(folder, 4 * MB);
    const queue = await openQueue(folder, { mode: 'disk', log });
    const puts = watch(putEach(queue, range(0, 200), 50 * KB));
    await until(() => isDiskFull(queue));
    expect(puts.outcome).to.equal('pending');
    expect(disk.free()).to.be.within(0.39 * MB, 0.5 * MB);
    expect(numbersOf(...(await drain(queue)))).to.eql(range(0, 200));
    await puts.promise;
    expect(queue.stats().problem).to.equal(undefined);
    expect(log.lines).to.have.length(1);
  });

  it('keeps records moving when others have eaten into the reserve', async () => {
    const folder = newFolder();
    smallDisk(folder, 10 * MB).taken = 9.4 * MB;
    const queue = await openQueue(folder, { mode: 'disk' });
    const puts = putEach(queue, range(0, 8), 200 * KB);
    await until(() => isDiskFull(queue));
    expect(journalBytes(folder).length).to.be.within(200 * KB, 210 * KB);
    expect(numbersOf(...(await drain(queue)))).to.eql(range(0, 8));
    await puts;
  });

  it('uses the reserve for a stop', async () => {
    const folder = newFolder();
    smallDisk(folder, 10 * MB).taken = 9 * MB;
    const queue = await openQueue(folder, { mode: 'disk' });
    const puts = putEach(queue, range(0, 4), 200 * KB);
    await until(() => isDiskFull(queue));
    await Promise.all([queue.close(), puts]);
    expect((await openQueue(folder)).stats().records).to.equal(4);
  });

  for (const code of ['ENOSPC', 'EDQUOT']) {
    it(`waits out ${code} in the middle of a write, and leaves no trace of it`, async () => {
      const folder = newFolder();
      const disk = Object.assign(smallDisk(folder, 100 * MB), { code });
      const queue = await openQueue(folder, { mode: 'disk' });
      await queue.put(numbered(0));
      disk.taken = disk.free() - 5 * KB;
      const puts = watch(putEach(queue, [1, 2], 10 * KB));
      await until(() => queue.stats().problem?.includes(code));
      expect([puts.outcome, isDiskFull(queue)]).to.eql(['pending', true]);
      disk.taken = 0;
      await puts.promise;
      const reopened = await openQueue(crashImageOf(folder));
      expect([numbersOf(...(await drain(reopened))), reopened.stats().damagedBytes]).to.eql([[0, 1, 2], 0]);
    });
  }

  it('frees a disk that is too full to save the cursor', async () => {
    const folder = newFolder();
    const disk = smallDisk(folder, 4 * MB);
    const queue = await openQueue(folder, { mode: 'disk' });
    await putEach(queue, range(0, 20), 50 * KB);
    disk.taken = disk.free();
    await drain(queue);
    await until(() => disk.free() > 500 * KB && queue.stats().problem === undefined);
  });

  it('delivers from memory while it cannot spill', async () => {
    const folder = newFolder();
    smallDisk(folder, MB).taken = MB;
    const queue = await openQueue(folder);
    const consumer = manualConsumer(queue);
    const puts = [queue.put(numbered(0))];
    await until(() => isDiskFull(queue));
    puts.push(queue.put(numbered(1)));
    for (const { resolve } of consumer.offers) resolve();
    await Promise.all(puts);
    expect([consumer.numbers(), queue.stats().records]).to.eql([[0, 1], 0]);
  });

  it('writes again what a failed sync may have lost, and acknowledges only then', async () => {
    const folder = newFolder();
    const queue = await openQueue(folder, { mode: 'disk' });
    await queue.put(numbered(0));
    const calls = [];
    interceptFile('writev', (write) => (calls.push('write'), write()));
    interceptJournalSync((sync) => {
      calls.push(calls.length < 4 ? 'failed sync' : 'sync');
      return calls.at(-1) === 'sync' ? sync() : Promise.reject(systemError('EIO'));
    });
    await queue.put(numbered(1));
    expect(calls.slice(0, 6)).to.eql(['write', 'failed sync', 'write', 'failed sync', 'write', 'sync']);
    expect(numbersOf(...(await drain(await openQueue(crashImageOf(folder)))))).to.eql([0, 1]);
  });

  it('rejects at its close what it could not write, and the state with it', async () => {
    const folder = newFolder();
    const queue = await openQueue(folder);
    await queue.put(numbered(0), (batch) => ({ batch, state: 0 }));
    interceptFile('writev', () => Promise.reject(systemError('EROFS')));
    const failure = queue.put(numbered(1), (batch) => ({ batch, state: 1 })).catch((error) => error);
    await queue.close();
    expect((await failure).message).to.equal(`${folder}: cannot write (EROFS: simulated)`);
    expect(isPassingFailure(await failure)).to.equal(true);
    const reopened = await openQueue(folder);
    expect([reopened.state, reopened.stats().records]).to.eql([0, 1]);
  });

  it('keeps trying to read, and skips nothing', async () => {
    const queue = await openQueue(newFolder(), { mode: 'disk' });
    await putEach(queue, range(0, 16), MB);
    let isFailing = true;
    interceptFile('read', (read) => (isFailing ? Promise.reject(systemError('EIO')) : read()));
    const drained = drain(queue);
    await until(() => queue.stats().problem === 'cannot read (EIO: simulated)');
    isFailing = false;
    expect(numbersOf(...(await drained))).to.eql(range(0, 16));
  });
});
