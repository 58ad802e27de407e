import { gzipSync } from 'node:zlib';
import { expect } from 'chai';
import fc from 'fast-check';
import { Batch } from 'keelson';
import { numberedOrigin } from 'keelson/records';
import { canonical, recordsAndBatch } from '../records/arbitraries.ts';
import { SEEDED, decode, read, refusal, write } from './support.ts';

const CALLS = [
  { udrType: 'Call', id: 2n ** 63n - 1n, cell: Buffer.of(1, 2), parts: [{ ok: true }], note: null },
  { udrType: 'Sms', text: 'é'.repeat(200) },
];

describe('the tagged format', () => {
  it('keeps the types of values, plain or compressed, and finds out which', async () => {
    const [plain, compressed] = [
      await write('tagged', [CALLS]),
      await write('tagged', [CALLS], { 'tagged.compress': true }),
    ];
    expect(compressed.bytes.length).to.be.below(plain.bytes.length / 2);
    expect(await read('tagged', Buffer.concat([plain.bytes, compressed.bytes]))).to.deep.equal([...CALLS, ...CALLS]);
  });

  it('gives back any batch', () =>
    fc.assert(
      fc.asyncProperty(recordsAndBatch, fc.integer({ min: 1, max: 900 }), async ({ list, batch }, size) => {
        const { records } = await decode('tagged', (await write('tagged', [batch])).bytes, {}, { sizes: [size] });
        expect(canonical(records)).to.equal(canonical(list));
      }),
      { ...SEEDED, numRuns: 60 },
    ));

  it('notices any changed or missing byte, and gives the blocks before it', async () => {
    const { bytes, rowEnds } = await write('tagged', [[CALLS[1]], [CALLS[0]]]);
    for (let at = rowEnds[0]; at < bytes.length; at++) {
      const changed = bytes.map((byte, index) => (index === at ? byte ^ 1 : byte));
      for (const input of [changed, bytes.subarray(0, Math.min(at + 1, bytes.length - 1))]) {
        const { records, error } = await decode('tagged', input);
        expect([records, error.offset]).to.deep.equal([[CALLS[1]], rowEnds[0]]);
      }
    }
  });

  it('takes only the listed types', async () => {
    const settings = { 'tagged.types': ['Call', 'none'] };
    expect(await refusal('tagged', (await write('tagged', [CALLS])).bytes, settings)).to.contain(
      'udrType is not among tagged.types',
    );
    const { bytes, rejected } = await write('tagged', [[...CALLS, { a: 1 }]], settings);
    expect(rejected.map(([row]) => row)).to.deep.equal([1]);
    expect(await read('tagged', bytes, settings)).to.deep.equal([CALLS[0], { a: 1 }]);
  });

  it('splits a large batch into blocks that can be read, and stores no origin', async () => {
    const records = Array.from({ length: 20_000 }, (_, n) => ({ n }));
    const batch = Batch.from(records).withOrigin(numberedOrigin('a secret path', '1', 0, records.length));
    const { bytes } = await write('tagged', [batch]);
    expect(bytes.includes('a secret path')).to.equal(false);
    expect((await decode('tagged', bytes)).records).to.deep.equal(records);
  });

  it('says what else a file is', async () => {
    expect(await refusal('tagged', gzipSync('x'))).to.contain('set compression = gzip');
    expect(await refusal('tagged', '{"a":1}')).to.contain("no block of Keelson's tagged format");
  });
});
