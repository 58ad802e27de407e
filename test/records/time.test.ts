import { expect } from 'chai';
import fc from 'fast-check';
import { Column } from 'keelson/records';
import { formatTime, parseTime } from 'keelson/time';

describe('a time that lies in bytes', () => {
  it('reads as its text does, also when one character is wrong', () => {
    const micros = fc.oneof(
      fc.integer({ min: -6e13, max: 25e13 }).map((ms) => ms * 1e3),
      fc.maxSafeInteger(),
    );
    const property = fc.property(
      micros,
      fc.nat(30),
      fc.constantFrom(...'0369-:.,TZz /'.split('')),
      (time, at, character) => {
        const formatted = formatTime(time);
        for (const text of [formatted, formatted.slice(0, at) + character + formatted.slice(at + 1)]) {
          const column = Column.spans(Buffer.from(` ${text} `), Int32Array.of(1, text.length + 1));
          expect(column.time(0), text).to.deep.equal(parseTime(text));
        }
      },
    );
    fc.assert(property, { seed: 1, numRuns: 3000 });
  });
});
