import { ConstantColumn, DictionaryColumn, NumberColumn, SpanColumn, type Cell, type Column } from './column.js';
import { groupAlike } from './spans.js';

export type RowTest = (row: number) => boolean;

/** A pure question about a cell. The optional parts give the same answer as `cell`, without making a string. */
export interface CellTest {
  cell(this: void, cell: Cell): boolean;
  /** For text that lies in UTF-8 bytes. `undefined` leaves the answer to `cell`. */
  bytes?: ((bytes: Buffer, start: number, end: number) => boolean | undefined) | undefined;
  /** For a time in microseconds. */
  time?: ((micros: number) => boolean) | undefined;
}

const FEW_TEXTS = 16;

/** Asks a column's rows in the cheapest way that its kind allows. An absent cell fails. */
export function rowTestOf(column: Column, test: CellTest): RowTest {
  const plain: RowTest = (row) => {
    const cell = column.get(row);
    return cell !== undefined && test.cell(cell);
  };
  if (column instanceof ConstantColumn) {
    let answer: boolean | undefined;
    return (row) => (answer ??= plain(row));
  }
  if (column instanceof DictionaryColumn) return oncePerCode(column.codes, plain);
  if (column instanceof SpanColumn) {
    const { bytes, offsets } = column;
    const inBytes = test.bytes;
    if (inBytes)
      return (row) => offsets[2 * row] >= 0 && (inBytes(bytes, offsets[2 * row], offsets[2 * row + 1]) ?? plain(row));
    const groups = groupAlike(column, FEW_TEXTS);
    return groups ? oncePerCode(groups.codes, plain) : plain;
  }
  const { time } = test;
  if (time && column instanceof NumberColumn && column.type === 'time')
    return (row) => column.has(row) && time(column.numbers[row]);
  return plain;
}

function oncePerCode(codes: Uint8Array, test: RowTest): RowTest {
  const answers: (boolean | undefined)[] = [];
  return (row) => (answers[codes[row]] ??= test(row));
}
