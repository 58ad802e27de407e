import { availableParallelism } from 'node:os';
import { expect } from 'chai';
import { Content } from '#bundles/workflow/collection/content.js';
import { DecodingThread } from '#bundles/workflow/collection/decoding-thread.js';
import { afterTest } from '../support/cleanup.ts';
import { bundle } from '../support/home.ts';
import { range, workflow } from './support.ts';

const COUNT = 7000;
const noteOf = (id) => `call ${id}, "é"\n`.padEnd(1000, 'x');
const csvRow = (id) => `${id},"${noteOf(id).replaceAll('"', '""')}"\n`;
const FILES = {
  csv: `id,note\n${range(1, COUNT).map(csvRow).join('')}`,
  json: JSON.stringify(range(1, COUNT).map((id) => ({ id: String(id), note: noteOf(id) }))),
};
const IN_THREAD = { 'decoding.thread.from': '1MB' };

describe('a file that is decoded in a thread', () => {
  for (const [decoder, text] of Object.entries(FILES)) {
    it(`gives each record of ${decoder} once and in order`, async () => {
      const scene = await workflow({ collection: { decoder, ...IN_THREAD }, files: { 'in/a': text } });
      await scene.batches(1);
      expect(scene.ids()).to.deep.equal(range(1, COUNT));
      expect(scene.records().every(({ id, note }) => note === noteOf(id))).to.equal(true);
    });
  }

  it('is left to the caller only for its last stretch', async function () {
    if (availableParallelism() < 2) this.skip();
    const scene = await workflow({ files: { 'a.csv': FILES.csv } });
    const content = await Content.open(scene.home.path('a.csv'));
    afterTest(() => content.close());
    const format = () => ({ module: import.meta.resolve('#bundles/formats/index.js').slice(7), name: 'csv' });
    const thread = new DecodingThread({ format, config: { 'decoding.thread.from': 0 } });
    let records = 0;
    for await (const { batch } of thread.decode(content)) records += batch.length;
    expect(records).to.be.within(COUNT / 2, COUNT - 1);
  });

  it('is cancelled at the line of a bad row', async () => {
    const files = { 'in/a.csv': FILES.csv.replace(csvRow(3000), '1,2,3\n') };
    const scene = await workflow({ collection: IN_THREAD, files });
    await scene.batches(1);
    expect(scene.ids()).to.deep.equal(range(1, 2999));
    expect(scene.text('in/failed/a.csv.reason.txt')).to.match(/line 6000, .*2999 records already delivered/);
  });

  it('is cancelled at the line of the record that a route refuses', async () => {
    const body = `ctx.route('check', (row) => { if (row.id === '3000') throw new CancelBatch('no'); })`;
    const check = bundle('check', body, `import { CancelBatch } from 'keelson';`);
    const files = { 'in/a.csv': FILES.csv, 'deploy/check.ts': check };
    const scene = await workflow({ collection: { via: 'check', ...IN_THREAD }, files });
    await scene.batches(1);
    expect(scene.text('in/failed/a.csv.reason.txt')).to.match(/line 6000: a route cancelled it\. 2999 records.*\nno$/m);
  });
});
