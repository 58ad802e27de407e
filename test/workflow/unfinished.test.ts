import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, copyFileSync, renameSync, utimesSync, writeFileSync } from 'node:fs';
import { expect } from 'chai';
import { afterTest } from '../support/cleanup.ts';
import { until } from '../support/waiting.ts';
import { csv, range, realWorkflow, rows, workflow } from './support.ts';

/** A process that keeps the file open, and writes to it what it is given. */
function writerOf(path) {
  const script = `process.stdin.pipe(require('fs').createWriteStream(process.argv[1], { flags: 'a' }))`;
  const child = spawn(process.execPath, ['-e', script, path], { stdio: ['pipe', 'ignore', 'inherit'] });
  afterTest(() => child.kill('SIGKILL'));
  return { write: (text) => child.stdin.write(text), end: (text) => (child.stdin.end(text), once(child, 'exit')) };
}

describe('a file that is still being written', () => {
  it('waits for its writer however long that pauses, and whatever time it bears', async function () {
    if (process.platform !== 'linux') this.skip();
    const scene = await realWorkflow({ after: 'remove' });
    const writer = writerOf(scene.home.path('a.csv'));
    writer.write(csv(1, 2, 3));
    await until(() => scene.text('a.csv').includes('call 3'));
    utimesSync(scene.home.path('a.csv'), 1000, 1000);
    renameSync(scene.home.path('a.csv'), scene.home.path('in/a.csv'));
    await until(() => /a\.csv waits until process \d+ has finished writing it/.test(scene.running.output()));
    await writer.end(rows(...range(4, 20)));
    await scene.delivers(range(1, 20));
    await until(() => scene.files('in').length === 0);
  });

  it('is watched for as long as settle says, even if its time is old', async () => {
    const scene = await workflow({ collection: { settle: '1h' }, files: { 'a.csv': csv(1) } });
    utimesSync(scene.home.path('a.csv'), 1000, 1000);
    renameSync(scene.home.path('a.csv'), scene.home.path('in/a.csv'));
    await scene.reaches({ files: 0, state: 'idle', waiting: 1 });
    await scene.configure({ collection: { settle: '50ms' } });
    await scene.batches(1);
  });

  it('comes back from done if it grows there, and a record that was cut short is delivered whole', async () => {
    const scene = await realWorkflow({}, { 'in/a.csv': `${csv(1, 2)}3,ca` });
    await until(() => scene.files('in/done').length === 1);
    appendFileSync(scene.home.path('in/done/a.csv'), `ll 3\n${rows(4)}`);
    await scene.delivers([1, 2, 3, 3, 4]);
    await until(() => scene.files('in').join() === 'done/a.csv');
  });

  it('comes back from done after the only run, too', async () => {
    const scene = await realWorkflow({ run: 'once' }, { 'in/a.csv': csv(1) });
    await scene.delivers([1]);
    await until(() => scene.files('in/done').length === 1);
    appendFileSync(scene.home.path('in/done/a.csv'), rows(2));
    await scene.delivers([1, 2]);
  });

  it('is delivered whole if it is overwritten with other records while it is read', async () => {
    const scene = await workflow({ collection: { to: 'later' }, files: { 'in/a.csv': csv(1, 2) } });
    await until(() => scene.running.route('later').waiting);
    writeFileSync(scene.home.path('in/a.csv'), csv(7, 8, 9));
    const records = scene.running.collect('later');
    await until(() => scene.files('in/done').length === 1);
    expect(records.map(({ id }) => Number(id))).to.deep.equal([1, 2, 7, 8, 9]);
  });
});

describe('a renamed file', () => {
  const rename = ({ home }, from, to) => renameSync(home.path(`in/${from}`), home.path(`in/${to}`));

  it('delivers nothing again if it stays, also across a stop, while a copy of it is a new file', async () => {
    const scene = await realWorkflow({ after: 'ignore' }, { 'in/a.csv': csv(1, 2) });
    await scene.delivers([1, 2]);
    rename(scene, 'a.csv', 'b.csv');
    scene.home.write('in/a.csv', csv(3));
    await scene.delivers([1, 2, 3]);
    await scene.running.stop();
    rename(scene, 'b.csv', 'c.csv');
    rename(scene, 'a.csv', 'b.csv');
    copyFileSync(scene.home.path('in/b.csv'), scene.home.path('in/d.csv'));
    await scene.start();
    await scene.delivers([1, 2, 3, 3]);
  });

  for (const [content, left] of [
    [csv(1, 2), ['done/a.csv', 'done/b.csv']],
    [csv(1, 2, 'bad'), ['done/a.csv', 'failed/b.csv', 'failed/b.csv.reason.txt']],
  ]) {
    it(`goes to ${left[1]} if that happens while it is read, and another takes its name`, async () => {
      const scene = await workflow({ collection: { to: 'later' }, files: { 'in/a.csv': content } });
      await until(() => scene.running.route('later').waiting);
      rename(scene, 'a.csv', 'b.csv');
      scene.home.write('in/a.csv', csv(3));
      const records = scene.running.collect('later');
      await until(() => scene.files('in').join() === String(left));
      expect(records.map(({ id }) => Number(id))).to.deep.equal([1, 2, 3]);
    });
  }

  it('resumes if it is the copy of a cancelled one', async () => {
    const scene = await workflow({
      collection: { 'csv.fields': 'id:int, note:string' },
      files: { 'in/a.csv': csv(1, 2.5) },
    });
    await scene.batches(1);
    await scene.configure({ collection: { 'csv.fields': 'id:string, note:string' } });
    rename(scene, 'failed/a.csv', 'again.csv');
    await scene.batches(2);
    expect(scene.ids()).to.deep.equal([1, 2.5]);
  });
});
