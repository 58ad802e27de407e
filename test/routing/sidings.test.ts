import { expect } from 'chai';
import { Batch } from '#runtime/records/batch.js';
import { ARRIVED } from '#runtime/routing/itinerary.js';
import { StoredSidings } from '#runtime/routing/sidings.js';
import { makeHome } from '../support/home.ts';

describe('parked batches', () => {
  it('keeps one copy of a batch that is parked again as the store closes', async () => {
    const { root } = makeHome();
    const open = () => StoredSidings.open(root, { info() {}, warn() {}, error() {} });
    const first = await open();
    await first.park(Batch.from([{ n: 0 }]), { route: 'missing', ahead: ARRIVED });
    await first.close();

    const second = await open();
    const stop = new EventTarget();
    await second.resumeParked({
      enter: (batch, position) =>
        new Promise((resolve) => stop.addEventListener('stop', () => resolve(second.park(batch, position)))),
    });
    stop.dispatchEvent(new Event('stop'));
    await second.close();

    const third = await open();
    const resumed = [];
    await third.resumeParked({ enter: async (batch) => void resumed.push(...batch.records()) });
    await third.close();
    expect(resumed).to.deep.equal([{ n: 0 }]);
  });
});
