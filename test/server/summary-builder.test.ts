import { expect } from 'chai';
import fc from 'fast-check';
import { SummaryBuilder } from '#bundles/server/search/summary-builder.js';

function summaryOf(texts: string[]) {
  const builder = new SummaryBuilder(texts.length);
  builder.add(Buffer.from(texts.join('')));
  return builder.finish();
}

/** Each row's fields as the columns have them: `name = JSON`, sorted. */
function rowsIn({ names, columns }, count) {
  const cells = columns.map(({ dictionary, codes }) => ({
    lines: Buffer.from(dictionary).toString().split('\n'),
    codes: codes.length === 2 * count ? new Uint16Array(codes.buffer) : codes,
  }));
  return Array.from({ length: count }, (_, row) =>
    cells
      .flatMap(({ lines, codes }, column) =>
        codes[row] === 0 ? [] : `${names.columns[column]} = ${lines[(codes[row] ?? 1) - 1]}`,
      )
      .sort(),
  );
}

function leavesOf(map, prefix = '', depth = 1) {
  return Object.entries(map).flatMap(([key, value]) =>
    value?.constructor === Object && depth < 4
      ? leavesOf(value, `${prefix}${key}.`, depth + 1)
      : `${prefix}${key} = ${JSON.stringify(value)}`,
  );
}

describe('the summary of a block', () => {
  const text = fc.string({ unit: fc.constantFrom(...Array.from('a"\\{}[],:#!]é😀\n\0 ')), maxLength: 9 });
  const { map } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 5 },
      text,
      fc.constantFrom(1, -2.5e-9, null, true),
      fc.array(tie('value'), { maxLength: 2 }),
      tie('map'),
    ),
    map: fc.dictionary(fc.oneof(fc.constantFrom('a', 'b', 'a.b'), text), tie('value'), {
      maxKeys: 3,
      noNullPrototype: true,
    }),
  }));

  it('holds every field of every row as JSON.parse reads it', () => {
    const holds = (records) => {
      const texts = records.map((record) => JSON.stringify(record));
      expect(rowsIn(summaryOf(texts), texts.length)).to.eql(texts.map((one) => leavesOf(JSON.parse(one)).sort()));
    };
    fc.assert(fc.property(fc.array(map, { minLength: 1, maxLength: 6 }), holds), { seed: 1, numRuns: 500 });
    holds(Array.from({ length: 3000 }, (_, index) => ({ many: index, some: index % 255, more: index % 256 })));
  });

  it('knows nothing of a block with an event that is cut off', () => {
    fc.assert(
      fc.property(map, fc.nat(), (record, cut) => {
        const whole = JSON.stringify(record);
        expect(summaryOf(['{"a":1}', whole.slice(0, cut % whole.length)]).names.isComplete).to.equal(false);
      }),
      { seed: 2, numRuns: 300 },
    );
  });

  it('names what is past its limits as unknown', () => {
    const texts = Array.from({ length: 4000 }, (_, index) =>
      JSON.stringify({ id: `${index}`.padEnd(30), host: 'a', customInfo: { [`key${index}`]: 1 } }),
    );
    const { names } = summaryOf(texts);
    expect(names.unknown).to.include.members(['id', 'customInfo']);
    expect(names.columns).to.include('host').and.have.length(128);
  });
});
