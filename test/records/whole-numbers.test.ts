import { expect } from 'chai';
import fc from 'fast-check';
import { ByteWriter } from '#runtime/records/byte-writer.js';
import { Column } from '#runtime/records/columns/column.js';
import { spansOf } from '#runtime/records/columns/spans.js';
import { splitWholeNumbers } from '#runtime/records/columns/whole-numbers.js';

describe('whole numbers', () => {
  it('are found alike in bytes and in strings', () => {
    const text = fc.option(fc.stringMatching(/^[-+ ]?\d{0,17}[.x]?$/), { nil: undefined });
    const property = fc.property(fc.array(text, { minLength: 1 }), (texts) => {
      const { bytes, offsets } = spansOf(texts);
      const isWhole = texts.map((cell) => /^\d{1,15}$/.test(cell));
      for (const column of [Column.spans(bytes, offsets), Column.of([...texts])]) {
        const [numbers, others = Column.constant(texts.length, undefined)] = splitWholeNumbers(column);
        expect(numbers.cells()).to.eql(texts.map((cell, row) => (isWhole[row] ? Number(cell) : undefined)));
        expect(others.cells()).to.eql(texts.map((cell, row) => (isWhole[row] ? undefined : cell)));
      }
    });
    fc.assert(property, { seed: 1 });
  });

  it('are written as JavaScript prints them, at any size', () => {
    const out = new ByteWriter();
    const property = fc.property(fc.oneof(fc.maxSafeInteger(), fc.double()), (number) => {
      out.decimal(number);
      expect(String(out.take())).to.equal(String(number));
    });
    fc.assert(property, { seed: 1, numRuns: 1000, examples: [[2 ** 31], [3e9], [1e15 + 1], [2 ** 53]] });
  });
});
