import { expect } from 'chai';
import fc from 'fast-check';
import { Batch, ByteWriter } from 'keelson';
import { Column, decodeBatch, encodeBatch, numberedOrigin, writeJsonRows } from 'keelson/records';
import { formatTime, parseTime } from 'keelson/time';
import { SEEDED, canonical, overBytes, recordsAndBatch } from './arbitraries.ts';

const stored = (batch) => Buffer.concat(encodeBatch(batch));
function jsonLines(batch) {
  const out = new ByteWriter();
  writeJsonRows(batch, out);
  return out.take().toString().split('\n').slice(0, -1);
}
const givesBack = (read) =>
  fc.assert(
    fc.property(recordsAndBatch, ({ list, batch }) => void expect(canonical(read(batch))).to.equal(canonical(list))),
    SEEDED,
  );

describe('Batch', () => {
  it('holds any records', () => givesBack((batch) => batch.records()));

  it('writes JSON that JSON.parse reads back', () =>
    givesBack((batch) => jsonLines(batch).map((line) => JSON.parse(line))));

  it('survives its stored form', () => givesBack((batch) => decodeBatch(stored(batch)).records()));

  it('stores big integers, bytes, lone surrogates and the origin exactly', () => {
    const list = [{ id: 2n ** 63n - 1n, raw: Buffer.from([0, 255]), text: '\ud800' }];
    const origin = numberedOrigin('file', 'g1', 7, 1);
    const batch = decodeBatch(stored(Batch.from(list).withOrigin(origin)));
    expect(batch.records()).to.deep.equal(list);
    expect(batch.origin).to.deep.equal(origin);
    expect(jsonLines(batch)).to.deep.equal(['{"id":9223372036854775807,"raw":"AP8=","text":"\\ud800"}']);
  });

  it('stores nothing of rows that were left out', () => {
    const list = [{ text: 'public' }, { text: 'hunter2', hunter2: 'x' }];
    for (const batch of [Batch.from(list), overBytes(list)])
      expect(stored(batch.select([0])).includes('hunter2')).to.equal(false);
  });

  it('refuses a stored form that is cut short', () => {
    const bytes = stored(overBytes([{ a: 'one', b: 1 }, { a: 'two' }]));
    for (let end = 0; end < bytes.length; end++) expect(() => decodeBatch(bytes.subarray(0, end))).to.throw(RangeError);
  });

  it('bounds its columns when keys keep changing, and still finds and sets each field', () => {
    const batch = Batch.from(Array.from({ length: 500 }, (_, row) => ({ [`key${row}`]: row })));
    expect(batch.columns().size).to.equal(0);
    const wide = Object.fromEntries(Array.from({ length: 100 }, (_, index) => [`key${index}`, index]));
    expect(Batch.from([wide, wide]).columns().size).to.equal(64);
    expect(batch.column('key400').get(400)).to.equal(400);
    expect(jsonLines(batch.with('key400', 'set'))[400]).to.equal('{"key400":"set"}');
  });

  it('fills only empty cells', () => {
    const batch = overBytes([{ a: 'kept' }, { a: '' }, {}, { a: null }, { a: false }]).fill('a', 'new');
    expect(batch.column('a').cells()).to.deep.equal(['kept', 'new', 'new', 'new', false]);
  });

  it('partitions stably, and gives each part its own path', () => {
    const batch = Batch.from([{ n: 0 }, { n: 1 }, { n: 2 }]).withOrigin(numberedOrigin('s', 'g', 10, 3));
    const parts = batch.partition((row) => (row % 2 ? 'odd' : 'even'));
    expect(parts.get('even').records()).to.deep.equal([{ n: 0 }, { n: 2 }]);
    expect([...parts.get('even').origin.positions]).to.deep.equal([10, 12]);
    expect(parts.get('odd').origin.path).not.to.equal(parts.get('even').origin.path);
  });
});

describe('times', () => {
  it('are written and read as Date does, in any year', () => {
    const date = fc.date({ min: new Date('0000-01-01'), max: new Date('9999-12-31'), noInvalidDate: true });
    const agrees = (dates) => {
      const texts = dates.map((item) => item.toISOString());
      const batch = Batch.blank(dates.length).with('at', Column.times(Float64Array.from(texts, parseTime)));
      expect(batch.column('at').cells()).to.deep.equal(texts);
      expect(jsonLines(batch)).to.deep.equal(texts.map((at) => JSON.stringify({ at })));
    };
    fc.assert(fc.property(fc.array(date, { minLength: 2 }), agrees), SEEDED);
  });

  it('keep microseconds and take both spellings of a zone', () => {
    expect(formatTime(parseTime('2025-03-14T10:26:53.000042+01:00'))).to.equal('2025-03-14T09:26:53.000042Z');
    expect(formatTime(parseTime('2013-11-13T09:13:58.126+0000'))).to.equal('2013-11-13T09:13:58.126Z');
    expect(parseTime('2025-02-29T00:00:00Z')).to.be.NaN;
  });
});
