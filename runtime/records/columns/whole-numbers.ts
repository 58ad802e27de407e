import { Column, SpanColumn, type Cell } from './column.js';
import { EXACT_DIGITS, plainNumber } from '../numbers.js';

const MINUS = 0x2d;

/** The cells that are whole numbers, or text of up to 15 digits, as numbers; and the other cells, if there are any. */
export function splitWholeNumbers(column: Column): [numbers: Column, others: Column | undefined] {
  const numbers = column instanceof SpanColumn ? numbersInSpans(column) : column.map(wholeNumber);
  if (numbers.countPresent() === column.countPresent()) return [numbers, undefined];
  return [numbers, column.map((cell) => (wholeNumber(cell) === undefined ? cell : undefined))];
}

function wholeNumber(cell: Cell): Cell {
  if (typeof cell === 'string') return cell.length <= EXACT_DIGITS && /^\d+$/.test(cell) ? Number(cell) : undefined;
  return Number.isSafeInteger(cell) ? cell : undefined;
}

function numbersInSpans({ bytes, offsets, length }: SpanColumn): Column {
  const numbers = new Float64Array(length);
  for (let row = 0; row < length; row++) {
    const start = offsets[2 * row];
    numbers[row] = bytes[start] === MINUS ? NaN : plainNumber(bytes, start, offsets[2 * row + 1], false);
  }
  return Column.numbers(numbers);
}
