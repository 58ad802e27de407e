import { expect } from 'chai';
import { forEachWithin, forEachWithinSync } from 'keelson/tasks';

describe('a time limit for each item', () => {
  for (const forEach of [forEachWithin, forEachWithinSync]) {
    it(`lets ${forEach.name} give up the endless items alone`, async () => {
      const [done, overrun] = [new Set(), []];
      const work = (index) => {
        if (index % 2 === 1) /^(a+)+(?=$)/.test(`${'a'.repeat(60)}!`);
        done.add(index);
      };
      await Promise.resolve(forEach(4, work, { milliseconds: 20, onOverrun: (index) => overrun.push(index) }));
      expect([[...done], overrun]).to.deep.equal([
        [0, 2],
        [1, 3],
      ]);
    });
  }

  it('passes on what the work throws, and ends when it is aborted', () => {
    const limit = { milliseconds: 20, onOverrun() {}, signal: AbortSignal.abort(new Error('stopped')) };
    expect(() => forEachWithinSync(1, () => JSON.parse('{'), limit)).to.throw(SyntaxError);
    expect(() => forEachWithinSync(9, () => /^(a+)+(?=$)/.test(`${'a'.repeat(60)}!`), limit)).to.throw('stopped');
  });
});
