import { expect } from 'chai';
import fc from 'fast-check';
import { ByteWriter, CellStyle, RowTemplate, toText } from 'keelson';
import { SEEDED, overBytes, text } from './arbitraries.ts';

const quoted = (value) => (/["\0-\x1f]|^[a€]/.test(toText(value)) ? `«${toText(value)}»` : toText(value));
const escaped = (character) => `#${character.charCodeAt(0)}`;
const word = (value) =>
  toText(value) === '' || Buffer.byteLength(toText(value)) > 9 ? '-' : toText(value).replace(/[\0- b]/g, '_');

const styles = [
  new CellStyle({ render: quoted, specialBelow: 0x20, special: '"', specialFirst: 'a€' }),
  new CellStyle({
    render: (value) => `'${toText(value).replace(/[\n\\\x7f]/g, escaped)}'`,
    quote: "'",
    special: '\n\\\x7f',
    escape: escaped,
  }),
  new CellStyle({ render: word, specialBelow: 0x21, special: 'b', minBytes: 1, maxBytes: 9 }),
  new CellStyle({ render: (value) => toText(value).replace(/[ "=\\a]/g, escaped), special: ' "=\\a', escape: escaped }),
  new CellStyle({ render: toText }),
];

describe('RowTemplate', () => {
  it('writes from bytes exactly what each style renders from strings', () => {
    const agrees = (cells, style) => {
      const batch = overBytes(cells.map((a) => (a === undefined ? {} : { a })));
      const out = new ByteWriter();
      new RowTemplate(cells.length)
        .text('[')
        .cell(batch.column('a'), style, { before: '<', after: '>', absent: '?' })
        .text(']')
        .write(out);
      expect(out.take().toString()).to.equal(
        cells.map((cell) => `[${cell === undefined ? '?' : `<${style.render(cell)}>`}]`).join(''),
      );
    };
    const cell = fc.option(
      fc.oneof(
        text,
        text.map((part) => part.repeat(200)),
      ),
      { nil: undefined, freq: 20 },
    );
    fc.assert(fc.property(fc.array(cell), fc.constantFrom(...styles), agrees), { ...SEEDED, numRuns: 400 });
  });
});
