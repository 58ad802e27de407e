import { expect } from 'chai';
import fc from 'fast-check';
import { RecordPattern } from '#runtime/codec/patterns/record-pattern.js';

const textOf = (units, maxLength) => fc.string({ unit: fc.constantFrom(...units), maxLength });

describe('a record pattern', () => {
  it('have the groups that the regular expression gives', () => {
    const plain = [
      'a',
      ' ',
      '\\[',
      '[a(]',
      '\\w',
      '.',
      '\\b',
      '|',
      'b?',
      ' +',
      'a{2}',
      '(a|b)',
      '(?:a )?',
      '(?=a)',
      '$',
    ];
    const groups = [
      '(?<G>a*)',
      '(?<G>\\S+)',
      '(?<G>.*)',
      '(?<G>b)?',
      '(?<G>a(?<G>b*))',
      '(?=(?<G>\\w+))',
      '(?<G>[ab])+',
    ];
    const patterns = fc.array(fc.constantFrom(...plain, ...groups), { minLength: 1, maxLength: 5 });
    const property = fc.property(patterns, textOf(['a', 'a', 'b', ' ', '['], 12), (parts, text) => {
      let count = 0;
      const regex = new RegExp(parts.join('').replaceAll('<G>', () => `<g${count++}>`));
      const [pattern, places] = [new RecordPattern(regex, false), new Int32Array(2 * count)];
      const match = regex.exec(text);
      expect(pattern.locate(text, places)).to.equal(match !== null);
      for (const [index, { name }] of (match ? pattern.groups : []).entries()) {
        const [start, end] = places.subarray(2 * index);
        expect(start < 0 ? undefined : text.slice(start, end), String(regex)).to.equal(match.groups[name]);
      }
    });
    fc.assert(property, { seed: 1, numRuns: 5000 });
  });
});
