// Tells a row of totals at the end of a table from a record, whatever its label.
import { amountsIn, areValues, columnOf, isMissing, isTotalLabel, isValueOrAmount } from './csv-looks.js';

/** How many of the rows above show what a record looks like. */
const COMPARED_ROWS = 8;
/** A sum with this many significant digits is no coincidence. */
const TELLING_DIGITS = 3;
/** Where the sum is not known, a figure that exceeds this many together is none either. */
const TELLING_ROWS = 200;

export interface Rows {
  count: number;
  /** They are all the rows under the header, not the last part of them. */
  isWholeTable: boolean;
  cell(row: number, column: number): string;
}

/** Rows as the splitter leaves them. */
export class SplitRows implements Rows {
  constructor(
    private readonly bytes: Buffer,
    private readonly offsets: Int32Array,
    private readonly width: number,
    readonly count: number,
    readonly isWholeTable: boolean,
  ) {}

  cell(row: number, column: number): string {
    const { bytes, offsets } = this;
    const index = 2 * (row * this.width + column);
    return offsets[index] < 0 ? '' : bytes.toString('utf8', offsets[index], offsets[index + 1]).trim();
  }

  /** One that outlasts the splitter's next rows. */
  copy(): Rows {
    return new SplitRows(this.bytes, this.offsets.slice(), this.width, this.count, this.isWholeTable);
  }
}

export function joined(above: Rows, below: Rows): Rows {
  return {
    count: above.count + below.count,
    isWholeTable: above.isWholeTable,
    cell: (row, column) => (row < above.count ? above.cell(row, column) : below.cell(row - above.count, column)),
  };
}

/** Whether the last of the rows sums up the others. */
export function endsInTotals(rows: Rows, width: number): boolean {
  const last = rows.count - 1;
  if (last < (rows.isWholeTable ? 2 : COMPARED_ROWS)) return false;
  const rowAt = (row: number) => Array.from({ length: width }, (_, column) => rows.cell(row, column));
  const cells = rowAt(last);
  // A record's key is seldom missing, and a label is seldom a number or a date.
  if (isValueOrAmount(cells[0]) && !cells.some(isTotalLabel)) return false;
  const above = Array.from({ length: Math.min(last, COMPARED_ROWS) }, (_, back) => rowAt(last - 1 - back));
  const columns = cells.map((_, index) => columnOf(above, index));
  const figures = [...cells.keys()].filter((index) => isValueOrAmount(cells[index]) && areValues(columns[index]));
  if (figures.length === 0) return false;

  const hasGap = cells.some((cell, index) => cell === '' && !columns[index].includes(''));
  const lacksKey = cells[0] === '' ? !columns[0].includes('') : areValues(columns[0]) && !figures.includes(0);
  const label = cells.findIndex((cell, index) => isTotalLabel(cell) && !columns[index].some(isTotalLabel));
  if (label >= 0 && lacksKey) return true;
  const isMarked = lacksKey || label >= 0;
  if (rows.isWholeTable ? !isMarked && !hasGap && last < 3 : !isMarked || last < TELLING_ROWS) return false;
  const sums = figures.filter((column) => isSum(rows, column));
  if (isMarked) return sums.length > 0;
  return (hasGap || sums.length === figures.length) && sums.some((column) => isTelling(cells[column]));
}

function isSum(rows: Rows, column: number): boolean {
  const last = rows.count - 1;
  const totals = amountsIn(rows.cell(last, column));
  const sums = totals.map(() => 0);
  let addends = 0;
  for (let row = 0; row < last; row++) {
    const cell = rows.cell(row, column);
    if (isMissing(cell)) continue;
    const amounts = amountsIn(cell);
    amounts.forEach((amount, spelling) => (sums[spelling] += amount));
    if (!amounts.includes(0)) addends++;
    // Most rows that come here are records, which the sum soon outgrows.
    if (!rows.isWholeTable && !sums.some((sum, spelling) => sum <= totals[spelling])) return false;
  }
  // Each addend may have been rounded to cents.
  const slack = /[.,]\d/.test(rows.cell(last, column)) ? 0.005 * Math.min(addends, 4) : 1e-6;
  const fits = (sum: number, spelling: number) =>
    rows.isWholeTable
      ? Math.abs(sum - totals[spelling]) <= Math.min(slack, Math.abs(sum) / 1000)
      : sum > 0 && sum <= totals[spelling];
  return addends > 1 && sums.some(fits);
}

function isTelling(cell: string): boolean {
  return cell.replace(/\D/g, '').replace(/^0+|0+$/g, '').length >= TELLING_DIGITS;
}
