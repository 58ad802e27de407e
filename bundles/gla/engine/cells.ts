import { ByteWriter } from 'keelson';
import { Column, type Cell } from 'keelson/records';

/** A column with no more different values than this is a dictionary. */
const FEW_VALUES = 8;

const text = new ByteWriter();

/** The cells of one field while entries are added. Most fields are the same in all, and then cost no list. */
export class Cells {
  private length = 0;
  private only: Cell = undefined;
  private list: Cell[] | undefined = undefined;

  get(row: number): Cell {
    if (row >= this.length) return undefined;
    return this.list ? this.list[row] : this.only;
  }

  /** `row` is the last one so far, or a later one. */
  set(row: number, cell: Cell): void {
    if (!this.list && (row === 0 || (row === this.length && cell === this.only))) this.only = cell;
    else {
      const list = (this.list ??= Array<Cell>(this.length).fill(this.only));
      while (list.length < row) list.push(undefined);
      list[row] = cell;
    }
    this.length = row + 1;
  }

  truncate(length: number): void {
    this.length = Math.min(this.length, length);
    if (this.list) this.list.length = this.length;
  }

  toTimes(length: number): Column {
    const micros = new Float64Array(length);
    for (let row = 0; row < length; row++) micros[row] = this.get(row) as number;
    return Column.times(micros);
  }

  /** Varied text becomes bytes here, in the adapter's thread, so that the container's thread makes no strings of it. */
  toColumn(length: number): Column {
    if (this.length < length) this.set(length - 1, undefined);
    const { list } = this;
    if (!list) return Column.constant(length, this.only);
    return (hasFewValues(list) ? undefined : spansOf(list)) ?? Column.of(list);
  }
}

function hasFewValues(cells: readonly Cell[]): boolean {
  const values: Cell[] = [];
  return cells.every((cell) => values.includes(cell) || values.push(cell) <= FEW_VALUES);
}

/** Nothing unless all cells are text. */
function spansOf(cells: readonly Cell[]): Column | undefined {
  const offsets = new Int32Array(2 * cells.length).fill(-1);
  text.clear();
  for (let row = 0; row < cells.length; row++) {
    const cell = cells[row];
    if (cell === undefined) continue;
    if (typeof cell !== 'string') return undefined;
    offsets[2 * row] = text.position;
    text.text(cell);
    offsets[2 * row + 1] = text.position;
  }
  return Column.spans(text.take(), offsets);
}
