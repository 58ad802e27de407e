import { createHash, createPublicKey, verify } from 'node:crypto';
import { expect } from 'chai';
import fc from 'fast-check';
import { Batch } from 'keelson';
import { seals } from 'keelson/audit';
import { shapeEvents } from 'keelson/event';
import { decodeBatch, encodeBatch } from 'keelson/records';
import { newSigner, sealedEvents } from './support.ts';

const RUNS = { seed: 11, numRuns: 200 };
const short = (text) => createHash('sha256').update(text).digest('base64url').slice(0, 32);

describe('a seal', () => {
  const signer = newSigner();

  it('can be checked from its description alone', () => {
    const records = [
      {},
      {},
      { audit: true, logTimestamp: '2013-11-13T10:13:58.1+0100', customInfo: { b: 'é"', a: { z: 1, y: [null] } } },
    ];
    const { signedLogMessage } = signer.sealer.seal(Batch.from(records), 'a:1', undefined).batch.record(2);
    const [tag, agentId, chain, first, previous, key, count, signature, index, hashes] = signedLogMessage.split(':');
    expect([tag, agentId, first, previous, count, index]).to.eql(['seal1', 'a%3A1', '1', '0'.repeat(32), '3', '2']);
    const content = short(
      '["","","","","a:1","","","2013-11-13T09:13:58.100Z","",true,3,"",{},{"a":{"y":[null],"z":1},"b":"é\\""}]',
    );
    expect(hashes.slice(0, 32)).to.equal(content);
    const message = [tag, agentId, chain, first, previous, key, count, short(hashes.slice(32) + content)].join(':');
    expect(
      verify(null, Buffer.from(message), createPublicKey(signer.keyFile), Buffer.from(signature, 'base64url')),
    ).to.equal(true);
  });

  it('holds for any event after JSON and the journal, whatever shares its batch', () => {
    const text = fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom('\0', '\ud800', 'a\udc00"', '__proto__'));
    const map = (maxKeys) =>
      fc.dictionary(text, fc.oneof(text, fc.jsonValue({ maxDepth: 2 })), { maxKeys, size: 'max' });
    const record = fc.record(
      { logMessage: text, subject: fc.jsonValue(), logSource: map(2), customInfo: map(40), other: text },
      { requiredKeys: [] },
    );
    const property = fc.property(fc.array(record, { minLength: 1, maxLength: 5 }), (records) => {
      const { batch } = signer.sealer.seal(shapeEvents(Batch.from(records), 'system'), 'agent1', undefined);
      const alone = batch.records().map((event) => Batch.from([JSON.parse(JSON.stringify(event))]));
      for (const copy of [decodeBatch(Buffer.concat(encodeBatch(batch))), ...alone]) {
        expect(signer.sealer.intactSeals(shapeEvents(copy, 'other')).filter(Boolean)).to.have.length(copy.length);
      }
    });
    fc.assert(property, { ...RUNS, numRuns: 60 });
  });

  it('holds in groups of every size', () => {
    const { events } = sealedEvents(
      signer,
      Array.from({ length: 66 }, (_, index) => index + 1),
    );
    const numbers = signer.sealer.intactSeals(Batch.from(events)).map((seal) => seal.number);
    expect(numbers).to.eql(events.map((_, row) => row + 1));
  });

  it('says the same or does not hold, however it is damaged; nor does a marker', () => {
    const [event] = sealedEvents(signer, [5]).events;
    const [marker] = signer.sealer.markersFor(Batch.from([event]), 'dropped', '');
    const checker = new seals.SignatureChecker();
    const genuine = (text) => [seals.readSeal(text)].find((seal) => seal && seals.isGenuine(seal, checker));
    const claims = (text) => [genuine(text)?.number, genuine(text)?.original.content, seals.readMarker(text, checker)];
    const insertion = fc.oneof(fc.string({ maxLength: 2 }), fc.constantFrom(':', ' ', '%', '0', '9'));
    const property = fc.property(
      fc.constantFrom(event.signedLogMessage, marker),
      fc.nat(),
      fc.nat(3),
      insertion,
      (text, place, cut, inserted) => {
        const at = place % text.length;
        expect(claims(text.slice(0, at) + inserted + text.slice(at + cut))).to.be.deep.oneOf([
          claims(text),
          claims(''),
        ]);
      },
    );
    fc.assert(property, { ...RUNS, numRuns: 1000 });
  });
});
