import { appendFileSync, renameSync, utimesSync } from 'node:fs';
import { expect } from 'chai';
import { bundle } from '../support/home.ts';
import { until } from '../support/waiting.ts';
import { COLLECTION, QUICK, csv, jsonLines, range, workflow } from './support.ts';

const COUNT = 400_000;
const WHOLE = ['id,note', ...range(1, COUNT).map((id) => `${id},call ${id} ${'.'.repeat(30)}`), ''].join('\n');
/** Holds back all but the first batch, so that the file cannot be read to its end. */
const DAM = bundle(
  'dam',
  `let batches = 0; ctx.batchRoute('dam', () => { if (batches++ > 0) throw new Retry('dammed'); });`,
);

/** Stops Keelson in the middle of a file, has `change` done to it, and starts again. */
async function interrupted(change) {
  const files = { 'in/a.csv': WHOLE, 'deploy/dam.ts': DAM };
  const scene = await workflow({ collection: { via: 'dam' }, forwarding: {}, files });
  await until(async () => (await scene.status()).records > 0);
  await scene.running.stop();
  change(scene.home.path('in/a.csv'), scene.home);
  scene.home.write('deploy/dam.ts', bundle('dam', `ctx.batchRoute('dam', () => {});`));
  await scene.start();
  const expectForwarded = async (wanted) => {
    await scene.reaches({ state: 'idle', records: wanted.length }, 'out');
    const ids = scene.files('out').flatMap((name) => jsonLines(scene.text(`out/${name}`)).map(({ id }) => Number(id)));
    expect(ids.join() === wanted.join(), 'each once and in order').to.equal(true);
  };
  return { ...scene, expectForwarded };
}

describe('a file that a stop has left half-read', () => {
  it('delivers each record once if it is touched', async () => {
    const scene = await interrupted((path) => utimesSync(path, 1000, 1000));
    await until(() => scene.files('in/done').length === 1);
    await scene.expectForwarded(range(1, COUNT));
  });

  it('delivers each record once if it grows', async () => {
    const scene = await interrupted((path) => appendFileSync(path, `${COUNT + 1},one more\n`));
    await until(() => scene.files('in/done').length === 1);
    await scene.expectForwarded(range(1, COUNT + 1));
  });

  it('is judged only once it has settled', async () => {
    const scene = await interrupted((_, home) => {
      home.write('in/a.csv', WHOLE.slice(0, 1000));
      home.write(COLLECTION, { ...QUICK, via: 'dam', settle: '1h' });
    });
    await scene.reaches({ state: 'idle', file: 'a.csv' });
    scene.home.write('in/a.csv', WHOLE);
    await scene.configure({});
    await until(() => scene.files('in/done').length === 1);
    await scene.expectForwarded(range(1, COUNT));
  });

  it('delivers each record once if it is renamed', async () => {
    const scene = await interrupted((path, home) => renameSync(path, home.path('in/b.csv')));
    await until(() => scene.files('in').join() === 'done/b.csv');
    await scene.expectForwarded(range(1, COUNT));
  });

  it('delivers each record once if it is edited after the delivered ones', async () => {
    const scene = await interrupted((_, home) => home.write('in/a.csv', WHOLE.replace(/\n390000,.*/, '')));
    await until(() => scene.files('in/done').length === 1);
    await scene.expectForwarded(range(1, COUNT).filter((id) => id !== 390_000));
  });

  it('is a new file if one of the delivered records differs', async () => {
    const scene = await interrupted((_, home) => home.write('in/a.csv', WHOLE.replace('call 500 ', 'CALL 500 ')));
    await until(() => scene.files('in/done').length === 1);
    const texts = await scene.forwarded(2);
    expect(texts.filter((text) => text.includes('CALL 500 ')).map((text) => jsonLines(text).length)).to.deep.equal([
      COUNT,
    ]);
  });

  it('makes way for another file of its name, with a warning', async () => {
    const scene = await interrupted((_, home) => home.write('in/a.csv', csv(-1, -2)));
    await until(() => scene.running.log().includes('a.csv: 2 records'));
    expect(scene.running.log()).to.match(/a\.csv was edited, replaced or removed when it had delivered at least \d+/);
  });
});
