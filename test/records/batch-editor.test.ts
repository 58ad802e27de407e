import { inspect } from 'node:util';
import { expect } from 'chai';
import fc from 'fast-check';
import { drop } from 'keelson';
import { editRecords, encodeBatch } from 'keelson/records';
import { SEEDED, canonical, overBytes, recordsAndBatch } from './arbitraries.ts';

const EVENT = { logMessage: 'card 4111', tags: ['a'], logSource: { 'host.name': 'web1' } };

const edits = [
  () => {},
  () => drop,
  (event) => void (event.a = `${typeof event.b}!`),
  (event) => void Reflect.deleteProperty(event, 'logMessage'),
  (event) => void (event.customInfo.zone = 'payments'),
  (event) => void Reflect.deleteProperty(event.customInfo, 'a'),
  (event) => void (event.logSource = { only: 1 }),
  (event, row) => void (event[`key${row}`] = [row]),
  (event) => ({ ...event, b: 2 }),
  (event) => [event, { fresh: true }, { ...event, copy: true }],
];

function onPlainObjects(list, editOf) {
  return list.flatMap((original, row) => {
    const event = { customInfo: {}, logSource: {}, ...structuredClone(original) };
    const result = editOf(row)(event, row) ?? event;
    const filled = ([key, cell]) => !['customInfo', 'logSource'].includes(key) || Object.keys(cell).length > 0;
    return result === drop
      ? []
      : [result].flat().map((item) => Object.fromEntries(Object.entries(item).filter(filled)));
  });
}

describe('the one-record view', () => {
  it('gives what the same code gives on plain objects, and leaves the batch as it was', () => {
    const agrees = ({ list, batch }, chosen) => {
      const editOf = (row) => chosen[row % chosen.length];
      const edited = editRecords(batch, (event, row) => editOf(row)(event, row));
      expect(canonical(edited.records())).to.equal(canonical(onPlainObjects(list, editOf)));
      expect(canonical(batch.records())).to.equal(canonical(list));
    };
    fc.assert(fc.property(recordsAndBatch, fc.array(fc.constantFrom(...edits), { minLength: 1 }), agrees), SEEDED);
  });

  it('gives the same for code that lists every record, and so gets plain ones', () => {
    const agrees = (records, chosen) => {
      const list = records.list.map((record) => ({ ...record, logMessage: 'text' }));
      const editOf = (row) => (event) => JSON.stringify(Object.keys(event)) && chosen[row % chosen.length](event, row);
      const edited = editRecords(records.batch.with('logMessage', 'text'), (event, row) => editOf(row)(event));
      expect(canonical(edited.records())).to.equal(canonical(onPlainObjects(list, editOf)));
    };
    fc.assert(fc.property(recordsAndBatch, fc.array(fc.constantFrom(...edits), { minLength: 1 }), agrees), SEEDED);
  });

  it('spreads, lists, serialises and prints like a plain object, also after the call', () => {
    let kept;
    const edited = editRecords(overBytes([EVENT]), (event) => void (kept = event));
    const whole = { ...EVENT, customInfo: {} };
    expect({ ...kept }).to.deep.equal(whole);
    expect(JSON.parse(JSON.stringify(kept))).to.deep.equal(whole);
    expect(inspect(kept)).to.include("logMessage: 'card 4111'");
    expect(['tags' in kept, 'other' in kept]).to.deep.equal([true, false]);
    kept.tags.push('late');
    expect(edited.records()).to.deep.equal([EVENT]);
  });

  it('keeps masked text out of the stored form', () => {
    const masked = editRecords(overBytes([EVENT, { logMessage: 'other' }]), (event) => {
      event.logMessage = event.logMessage.replace('4111', '****');
    });
    expect(Buffer.concat(encodeBatch(masked)).includes('4111')).to.equal(false);
  });

  it('does not take a map that an arrow returns by accident for a new record', () => {
    const edited = editRecords(overBytes([EVENT]), (event) => Object.assign(event.customInfo, { zone: 'a' }));
    expect(edited.records()).to.deep.equal([{ ...EVENT, customInfo: { zone: 'a' } }]);
  });

  it('tells a part of the record from a new one in the same way once records are plain objects', () => {
    const expectEach = (edit, expected) =>
      expect(editRecords(overBytes(Array(8).fill(EVENT)), edit).records()).to.deep.equal(Array(8).fill(expected));
    expectEach((event) => (event.customInfo = { size: Object.keys(event).length }), {
      ...EVENT,
      customInfo: { size: 4 },
    });
    expectEach((event) => (event.tags = Object.keys(event).slice(0, 1)), { ...EVENT, tags: ['logMessage'] });
    expectEach((event) => {
      const { logSource } = { ...event };
      delete event.logSource;
      return logSource;
    }, EVENT.logSource);
  });

  it('refuses a result that is no record, and a record that contains itself', () => {
    expect(() => editRecords(overBytes([EVENT]), () => new Map())).to.throw('gave a Map');
    expect(() => editRecords(overBytes([EVENT]), (event) => void (event.self = event))).to.throw('contains itself');
  });
});
