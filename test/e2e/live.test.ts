import { expect } from 'chai';
import { churn } from '../support/churn.ts';

describe('under steady traffic', () => {
  it('updates and edits, good and broken, lose, double, reorder and unmask nothing, and close no connection', async () => {
    const { faults, sent, received } = await churn({ rate: 5000, rounds: 16 });
    expect(faults).to.deep.equal([]);
    expect(received).to.equal(sent);
  });
});
