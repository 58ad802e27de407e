import { expect } from 'chai';
import { Batch, replaceText } from 'keelson';
import { uuidsFor } from 'keelson/event';
import { editRecords } from 'keelson/records';

describe('replaceText', () => {
  it('reaches every text but the UUID and the times, with or without the g flag', () => {
    const fixed = { eventUUID: '1', logTimestamp: '2025-01-01T00:00:00.000Z', auditSequenceNo: 1, n: 2 };
    const batch = Batch.from([{ ...fixed, logMessage: '1 and 1', customInfo: { deep: [{ a: '1' }] } }]);
    const masked = editRecords(batch, (event) => replaceText(event, /1/, '*'));
    expect(masked.records()).to.deep.equal([{ ...fixed, logMessage: '* and *', customInfo: { deep: [{ a: '*' }] } }]);
  });

  it("reaches numbers and keys, but not the names of the event's own fields", () => {
    const batch = Batch.from([{ logMessage: 'x', n: 17, e1: 1n, e7: [7.5], logSource: { 'host.name': 2, me: 3 } }]);
    expect(editRecords(batch, (event) => replaceText(event, /[17]|me/i, '*')).records()).to.deep.equal([
      { logMessage: 'x', n: '**', 'e*': '*', 'e*_2': ['*.5'], logSource: { 'host.name': 2, '*': 3 } },
    ]);
  });

  it('reaches the bytes of raw, and no others', () => {
    const raw = Buffer.from('é 1', 'latin1');
    const masked = editRecords(Batch.from([{ raw, other: raw }]), (event) => replaceText(event, /1/, '*'));
    expect(masked.records()).to.deep.equal([{ raw: Buffer.from('é *', 'latin1'), other: raw }]);
  });
});

describe('uuidsFor', () => {
  const from = (positions, path = '') =>
    uuidsFor(
      Batch.blank(positions.length).withOrigin({
        source: 's',
        generation: 'g',
        path,
        positions: Float64Array.from(positions),
      }),
    ).cells();

  it('gives distinct, well-formed UUIDs', () => {
    const uuids = Array.from({ length: 300 }, () => uuidsFor(Batch.blank(10)).cells()).flat();
    expect(new Set(uuids).size).to.equal(3000);
    for (const uuid of uuids) expect(uuid).to.match(/^[\da-f]{8}-[\da-f]{4}-7[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/);
  });

  it('gives a replayed record the same one, however the batches are cut', () => {
    expect([...from([5]), ...from([9, 9, 2 ** 40])]).to.deep.equal(from([5, 9, 9, 2 ** 40]));
    expect(new Set([...from([5, 9, 9, 5 + 2 ** 32]), ...from([5], '/other')]).size).to.equal(5);
  });
});
