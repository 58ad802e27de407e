import { expect } from 'chai';
import fc from 'fast-check';
import { united, without } from '#runtime/event/audit/ranges.js';

describe('ranges of numbers', () => {
  it('subtract as sets do', () => {
    const ranges = fc.array(fc.tuple(fc.nat(40), fc.nat(5)).map(([first, more]) => [first, first + more]));
    const setOf = (list) =>
      new Set(list.flatMap(([first, last]) => Array.from({ length: last - first + 1 }, (_, i) => first + i)));
    const property = fc.property(ranges, ranges, (a, b) => {
      const left = [...setOf(a)].filter((number) => !setOf(b).has(number));
      expect(without(united(a), united(b))).to.eql(united(left.map((number) => [number, number])));
    });
    fc.assert(property, { seed: 11, numRuns: 200 });
  });
});
