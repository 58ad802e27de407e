import type { Scan } from 'keelson/codec';
import { Column, plainNumber, type Cell } from 'keelson/records';
import type { FieldReader } from '../declared-type.js';
import { INTEGER_BITS, isIntegerType, type Spelling } from '../field-types.js';

/** Converts the text of one declared column. Numbers in their usual spelling never become strings. */
export function typedColumn(
  reader: FieldReader,
  { decimal }: Spelling,
  text: Buffer,
  offsets: Int32Array,
  scan: Scan,
): Column {
  const { type } = reader.field;
  const rows = offsets.length / 2;
  const convert = (row: number): Cell => {
    const start = offsets[2 * row];
    return start < 0 ? undefined : reader.cell(text.toString('utf8', start, offsets[2 * row + 1]), row, scan, start);
  };
  const isFloat = type === 'double' || type === 'float';
  if (!isFloat && !isIntegerType(type))
    return reader.column(Column.spans(text, offsets), scan, (row) => offsets[2 * row]);

  const limit = isFloat ? Infinity : 2 ** (INTEGER_BITS[type] - 1);
  const numbers = new Float64Array(rows);
  const bigints = { rows: [] as number[], cells: [] as Cell[] };
  for (let row = 0; row < rows; row++) {
    const start = offsets[2 * row];
    const end = offsets[2 * row + 1];
    const isPointClear = decimal === 'either' ? text[end - 4] !== 0x2e : decimal !== 'comma';
    let cell: Cell = plainNumber(text, start, end, isFloat && isPointClear);
    if (!(Math.abs(cell) < limit)) cell = convert(row);
    numbers[row] = typeof cell === 'number' ? cell : NaN;
    if (typeof cell !== 'bigint') continue;
    bigints.rows.push(row);
    bigints.cells.push(cell);
  }
  return bigints.rows.length === 0 ? Column.numbers(numbers) : Column.numbers(numbers).patch(bigints);
}
