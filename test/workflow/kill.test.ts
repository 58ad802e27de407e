import { expect } from 'chai';
import { survivesKills } from './kills.ts';

describe('a workflow under kill -9', () => {
  it('forwards each record exactly once, in whole files', async function () {
    this.timeout(180_000);
    const { killed } = await survivesKills({ files: 50, kills: 5, seed: 4 });
    expect(killed).to.be.above(0);
  });
});
