import { expect } from 'chai';
import { copiesUnderKills } from '../faults/copies.ts';
import { dedupeUnderKills } from '../faults/dedupe.ts';
import { seededRandom } from '../faults/random.ts';

describe('after kill -9', () => {
  it('copies, stamped records and replayed dead letters arrive once', async () => {
    expect(await copiesUnderKills(2, seededRandom('copies'))).to.deep.equal([]);
  }).timeout(180_000);

  it('dedupe between files and the store has lost no key', async () => {
    expect(await dedupeUnderKills(2, seededRandom('dedupe'))).to.deep.equal([]);
  }).timeout(180_000);
});
