import { expect } from 'chai';
import fc from 'fast-check';
import { Batch } from 'keelson';
import { EVENT_FIELDS, shapeEvents } from 'keelson/event';
import { Column, editRecords } from 'keelson/records';

const shaped = (...records) => shapeEvents(Batch.from(records), 'system').records();

function spans(texts) {
  let end = 0;
  const offsets = texts.flatMap((text) => (text === undefined ? [-1, -1] : [end, (end += text.length)]));
  return Column.spans(Buffer.from(texts.join('')), Int32Array.from(offsets));
}

describe('shaping records into events', () => {
  it('moves other fields into customInfo, beside what is there', () => {
    expect(shaped({ user: 'a', customInfo: { user: 'b' } }, { user: 'c', logSource: 'text' })).to.eql([
      { category: 'system', customInfo: { user: 'b', _user: 'a' } },
      { category: 'system', customInfo: { user: 'c', logSource: 'text' } },
    ]);
  });

  it('replaces a missing or reserved category', () => {
    expect(shaped({ category: '' }, { category: 'Ping', audit: false }, { category: 'audit', audit: false })).to.eql([
      { category: 'system' },
      { category: 'system', audit: false, customInfo: { category: 'Ping' } },
      { category: 'system', audit: true, customInfo: { category: 'audit' } },
    ]);
  });

  it('converts what a field can hold, and sets the rest aside', () => {
    const fitting = {
      logMessage: { a: 1 },
      subject: null,
      audit: 'TRUE',
      auditSequenceNo: '7',
      logTimestamp: '2013-11-13T09:13:58.126+0000',
    };
    const misfits = { audit: 'perhaps', auditSequenceNo: 1.5, logTimestamp: 'yesterday' };
    expect(shaped(fitting, misfits)).to.eql([
      {
        category: 'system',
        logMessage: '{"a":1}',
        audit: true,
        auditSequenceNo: 7,
        logTimestamp: '2013-11-13T09:13:58.126Z',
      },
      { category: 'system', customInfo: misfits },
    ]);
  });

  it('reads categories and times that lie in received bytes', () => {
    const batch = Batch.blank(4)
      .with('category', spans(['sam', undefined, '', 'sbm']))
      .with('logTimestamp', spans(['2020-01-01T01:00:00+01:00', undefined, undefined, undefined]));
    const events = shapeEvents(batch, 'system');
    expect(events.column('category').cells()).to.eql(['sam', 'system', 'system', 'sbm']);
    expect(events.record(0).logTimestamp).to.equal('2020-01-01T00:00:00.000Z');
  });

  it('finds a place for each of many names that differ only in their underscores', () => {
    const fields = Object.fromEntries(Array.from({ length: 300 }, (_, count) => [`${'_'.repeat(count)}a`, count]));
    const { customInfo } = shapeEvents(Batch.from([{ ...fields, customInfo: fields }]), 'system').record(0);
    expect(customInfo).to.include(fields);
    expect(Object.keys(customInfo)).to.have.length(600);
  });

  it('shapes a record the same whatever shares its batch, and changes nothing the second time', () => {
    const crowd = Object.fromEntries(Array.from({ length: 70 }, (_, index) => [`field${index}`, index]));
    const name = fc.constantFrom(...EVENT_FIELDS, 'user', 'field69');
    const value = fc.oneof(
      fc.constantFrom('audit', 'true', '2020-01-01T00:00:00Z', { user: 1 }),
      fc.jsonValue({ maxDepth: 1 }),
    );
    const property = fc.property(
      fc.array(fc.dictionary(name, value), { maxLength: 4 }),
      fc.boolean(),
      (records, crowded) => {
        const events = shaped(crowded ? crowd : {}, ...records).slice(1);
        expect(events).to.eql(records.flatMap((record) => shaped(record)));
        expect(shaped(...events)).to.eql(events);
        for (const event of events) expect(EVENT_FIELDS).to.include.members(Object.keys(event));
      },
    );
    fc.assert(property, { seed: 3, numRuns: 300 });
  });

  it('tells an event that was sent twice from a copy that a route made', () => {
    const sent = Batch.from([{ eventUUID: 'u' }, { eventUUID: 'u', copies: true }]);
    const separated = editRecords(sent, (event) => event.copies && [{ eventUUID: 'v' }, event, event]);
    expect(
      separated
        .column('eventUUID')
        .cells()
        .map((uuid) => uuid.length),
    ).to.eql([1, 1, 1, 36]);
    expect(separated.origin).to.equal(undefined);
  });
});
