// Files that have the name, the size and the time of a collected one.
import { existsSync, renameSync, statSync, utimesSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { expect } from 'chai';
import { until } from '../support/waiting.ts';
import { FORWARDING, csv, range, realWorkflow } from './support.ts';

function drop({ home }, content) {
  home.write('next', content);
  utimesSync(home.path('next'), 1_700_000_040, 1_700_000_040);
  renameSync(home.path('next'), home.path('in/a.csv'));
}

describe('a file with the name, size and time of a collected one', () => {
  for (const after of ['move', 'remove', 'ignore']) {
    it(`is collected if its content differs, also after a restart, with after = ${after}`, async () => {
      const scene = await realWorkflow({ after });
      drop(scene, csv(1));
      await scene.delivers([1]);
      drop(scene, csv(2));
      await scene.delivers([1, 2]);
      await scene.running.stop();
      drop(scene, csv(3));
      await scene.start();
      await scene.delivers([1, 2, 3]);

      drop(scene, csv(3));
      scene.home.write('in/b.csv', csv(4));
      await scene.delivers([1, 2, 3, 4]);
      expect(existsSync(scene.home.path('in/a.csv'))).to.equal(true);
    });
  }

  it('is told apart by one digit among many, and when it is compressed', async () => {
    const ids = range(100_000, 120_000);
    const corrected = ids.with(700, 999_999);
    const plain = await realWorkflow({});
    drop(plain, csv(...ids));
    await plain.delivers(ids);
    drop(plain, csv(...corrected));
    await plain.delivers([...ids, ...corrected]);

    const packed = await realWorkflow({ compression: 'gzip' });
    drop(packed, gzipSync(csv(1), { level: 0 }));
    await packed.delivers([1]);
    drop(packed, gzipSync(csv(2), { level: 0 }));
    await packed.delivers([1, 2]);
  });
});

describe('the files that a workflow makes', () => {
  const modeOf = (scene, name) => statSync(scene.home.path(name)).mode & 0o777;

  it('are not for other users', async () => {
    const scene = await realWorkflow({}, { 'in/a.csv': csv(1, 'bad') });
    await scene.delivers([1]);
    await until(() => existsSync(scene.home.path('in/failed/a.csv.reason.txt')));
    const wanted = modeOf(scene, 'in/.keep') & 0o660;
    expect([modeOf(scene, 'out/000001'), modeOf(scene, 'in/failed/a.csv.reason.txt')]).to.eql([wanted, wanted]);
  });

  it('have exactly file.mode', async () => {
    const forwarding = { directory: 'out', filename: 'a', 'file.mode': '0666' };
    const scene = await realWorkflow({}, { 'in/a.csv': csv(1), [FORWARDING]: forwarding });
    await scene.delivers([1]);
    expect(modeOf(scene, 'out/a')).to.equal(0o666);
  });
});
