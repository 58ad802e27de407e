import { execFileSync } from 'node:child_process';
import { expect } from 'chai';
import fc from 'fast-check';
import { ByteWriter, RowTemplate, toText } from 'keelson';
import { CellStyle, Column } from 'keelson/records';
import { placeTexts } from '#runtime/records/encode/row-step.js';
import { shapeOf, unroll, writeStrips } from '#runtime/records/encode/row-unroller.js';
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

  it('writes the same through an unrolled function as step by step', () => {
    const ROWS = 150;
    const cellsOf = (cell) =>
      fc.oneof(
        ...[cell, fc.option(cell, { nil: undefined })].map((one) =>
          fc.array(one, { minLength: ROWS, maxLength: ROWS }),
        ),
      );
    const spans = (cells) => overBytes(cells.map((a) => (a === undefined ? {} : { a }))).column('a');
    const vouched = ({ bytes, offsets }) =>
      Column.spans(bytes, offsets, `${String.fromCharCode(...Array(33).keys())}"=\\ab\x7f`);
    const column = fc.oneof(
      cellsOf(text).map(spans),
      cellsOf(fc.string({ unit: fc.constantFrom('x', 'é', '€'), maxLength: 40 })).map((cells) => vouched(spans(cells))),
      cellsOf(fc.constantFrom('', 'one', 'a text of more than sixteen bytes', 7)).map((cells) => Column.of(cells)),
      cellsOf(fc.nat()).map((cells) => Column.times(Float64Array.from(cells, (micros) => 1234 * micros))),
      cellsOf(fc.double()).map((cells) => Column.numbers(Float64Array.from(cells))),
      cellsOf(fc.array(fc.nat(), { maxLength: 2 })).map((cells) => Column.of(cells)),
    );
    const part = fc.record({
      column,
      style: fc.constantFrom(...styles),
      frame: fc.record({ before: text, after: fc.constantFrom('', ',', '`${1}`'), absent: text }),
      retracts: fc.boolean(),
    });
    const agrees = (parts) => {
      const template = new RowTemplate(ROWS);
      for (const { column: cells, style, frame, retracts } of parts) {
        template.cell(cells, style, frame);
        if (retracts) template.retract(',');
      }
      const [stepwise, unrolled] = [new ByteWriter(), new ByteWriter()];
      const [ends, unrolledEnds] = [new Uint32Array(ROWS), new Uint32Array(ROWS)];
      template.text('\n').write(stepwise, ends);
      const { steps } = template;
      placeTexts(steps);
      writeStrips(steps, ROWS, unrolled, unrolledEnds, unroll(steps.map(shapeOf)));
      expect(unrolled.take().toString()).to.equal(stepwise.take().toString());
      expect(unrolledEnds).to.deep.equal(ends);
    };
    fc.assert(fc.property(fc.array(part, { maxLength: 6 }), agrees), { ...SEEDED, numRuns: 300 });
  });

  it('scans a column from the batch on in which it may hold special characters', () => {
    const rowsOf = (cell, lacking) => {
      const offsets = Int32Array.from({ length: 600 }, (_, index) => (index % 2) * cell.length);
      const out = new ByteWriter();
      new RowTemplate(300).cell(Column.spans(Buffer.from(cell.padEnd(40)), offsets, lacking), styles[1]).write(out);
      return out.take().toString();
    };
    for (let round = 0; round < 2; round++) {
      expect(rowsOf('plain', '\n\\\x7f')).to.equal("'plain'".repeat(300));
      expect(rowsOf('a\nb', '')).to.equal("'a#10b'".repeat(300));
    }
  });

  it('leaves the bytes of a batch to the next minor collection', () => {
    const program = `
      import { ByteWriter, RowTemplate } from 'keelson';
      import { CellStyle, Column } from 'keelson/records';
      const write = () => new RowTemplate(2)
        .cell(Column.spans(Buffer.alloc(2 ** 22), new Int32Array(4)), new CellStyle({ render: String }))
        .write(new ByteWriter());
      for (let batch = 0; batch < 10; batch++) write(), gc({ type: 'minor' });
      console.log(process.memoryUsage().arrayBuffers);`;
    const flags = ['--expose-gc', '--no-concurrent-array-buffer-sweeping', '--input-type=module'];
    expect(Number(execFileSync(process.execPath, [...flags, '-e', program]))).to.be.below(3 * 2 ** 22);
  });
});
