import { expect } from 'chai';
import { Batch, ByteWriter, replaceText } from 'keelson';
import { decodeBatch, editRecords, encodeBatch, writeJsonRows } from 'keelson/records';

describe('a computed field', () => {
  const rows = [{ text: 'card 4111' }, { text: 'none' }];
  const batch = Batch.from(rows).withComputed(new Map([['wrapped', (record) => ({ text: record.text })]]));

  it('is found by name, also after other changes', () => {
    expect(batch.select([1]).with('n', 1).forked('way').column('wrapped').cells()).to.eql([{ text: 'none' }]);
    const copied = editRecords(batch, (record) => void (record.copy = record.wrapped));
    expect(copied.record(0)).to.eql({ text: 'card 4111', copy: { text: 'card 4111' } });
  });

  it('is left out of records, listings, JSON and the stored form, even once it was read', () => {
    const read = editRecords(batch, (record) => {
      expect(record.wrapped).to.eql({ text: record.text });
      expect(Object.keys(record)).to.eql(['text']);
    });
    const out = new ByteWriter();
    writeJsonRows(read, out);
    expect(out.take().toString()).to.equal('{"text":"card 4111"}\n{"text":"none"}\n');
    expect(read.records()).to.eql(rows);
    expect(decodeBatch(Buffer.concat(encodeBatch(read))).column('wrapped')).to.equal(undefined);
  });

  it('shows masked text, in the masking route and after it', () => {
    const seen = [];
    const masked = editRecords(batch, (record) => {
      seen.push(record.wrapped.text);
      replaceText(record, /\d/, '*');
      seen.push(record.wrapped.text);
    });
    expect(seen).to.eql(['card 4111', 'card ****', 'none', 'none']);
    expect(masked.column('wrapped').get(0)).to.eql({ text: 'card ****' });
  });
});
