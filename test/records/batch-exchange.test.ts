import { expect } from 'chai';
import fc from 'fast-check';
import { Batch } from 'keelson';
import { Column, mapsOf, numberedOrigin } from 'keelson/records';
import { BatchExchange } from '#runtime/records/batch-exchange.js';
import { Decimal } from '#runtime/records/value.js';
import { SEEDED, canonical, recordsAndBatch } from './arbitraries.ts';

/** Sends a batch from one end to the other, as `postMessage` would. */
function cross(from, to, batch, cutoff?) {
  const packed = from.pack(batch);
  return to.unpack(structuredClone(packed, { transfer: from.transferable.splice(0) }), cutoff);
}

describe('batches between threads', () => {
  it('arrive with the same records, there and back, and leave the original whole', () => {
    fc.assert(
      fc.property(recordsAndBatch, ({ list, batch }) => {
        const [here, there] = [new BatchExchange(), new BatchExchange()];
        const arrived = cross(here, there, batch);
        expect(canonical(arrived.records())).to.deep.equal(canonical(list));
        const isKept = (row) => row % 3 !== 1;
        const back = cross(there, here, arrived.filter(isKept));
        expect(canonical(back.records())).to.deep.equal(canonical(list.filter((_, row) => isKept(row))));
        expect(canonical(batch.records())).to.deep.equal(canonical(list));
      }),
      SEEDED,
    );
  });

  it('keep exact numbers, bytes, lone surrogates, times, maps, rare keys and the origin', () => {
    const records = Array.from({ length: 100 }, (_, row) => ({
      exact: [new Decimal('1.00000000000000000001'), 2n ** 70n, Buffer.from([row]), `\ud800${row}`],
      [`key${row}`]: row,
    }));
    const batch = Batch.from(records)
      .with('logTimestamp', Column.times(new Float64Array(100).fill(1e15 + 1)))
      .with('nested', mapsOf(100, new Map([['n', Column.of(records.map((_, row) => (row % 2 ? row : undefined)))]])))
      .withOrigin(numberedOrigin('file', '1', 7, 100));
    const cutoff = { position: Infinity, acknowledged: 0 };
    const arrived = cross(new BatchExchange(), new BatchExchange(), batch, cutoff);
    expect(arrived.records()).to.deep.equal(batch.records());
    expect(String(arrived.record(0).exact[0])).to.equal('1.00000000000000000001');
    expect(arrived.column('logTimestamp').type).to.equal('time');
    expect(arrived.origin).to.deep.equal({ ...batch.origin, cutoff });
  });

  it('send back only the columns that are new', () => {
    const [here, there] = [new BatchExchange(), new BatchExchange()];
    const batch = Batch.from(Array.from({ length: 100 }, (_, row) => ({ text: `line ${row}`, row })));
    const back = cross(there, here, cross(here, there, batch).with('added', true));
    expect(back.column('text')).to.equal(batch.column('text'));
    expect(back.record(5)).to.deep.equal({ text: 'line 5', row: 5, added: true });
  });
});
