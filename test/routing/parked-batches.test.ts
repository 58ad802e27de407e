import { expect } from 'chai';
import { Batch } from '#runtime/records/batch.js';
import { DeadLetters } from '#runtime/routing/dead-letters.js';
import { ARRIVED } from '#runtime/routing/itinerary.js';
import { ParkedBatches } from '#runtime/routing/parked-batches.js';
import { makeHome } from '../support/home.ts';

describe('parked batches', () => {
  it('keeps one copy of a batch that is parked again as the store closes', async () => {
    const { root } = makeHome();
    const deadLetters = await DeadLetters.open(root, { info() {}, warn() {}, error() {} });
    const open = () => ParkedBatches.open(root, deadLetters);
    const first = await open();
    await first.add(Batch.from([{ n: 0 }]), [{ route: 'missing', ahead: ARRIVED }]);
    await first.store.close();

    const second = await open();
    const stop = new EventTarget();
    await second.resumeAll({
      enter: (batch, positions) =>
        new Promise((resolve) => stop.addEventListener('stop', () => resolve(second.add(batch, positions)))),
    });
    stop.dispatchEvent(new Event('stop'));
    await second.store.close();

    const third = await open();
    const resumed = [];
    await third.resumeAll({ enter: async (batch) => void resumed.push(...batch.records()) });
    await third.store.close();
    expect(resumed).to.deep.equal([{ n: 0 }]);
  });
});
