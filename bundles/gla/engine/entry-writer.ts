import { BatchBuilder, ByteWriter, type Batch } from 'keelson';
import { Column, type Cell } from 'keelson/records';
import type { DataShape } from '../cbe/cbe.js';

/** Names may come from the log. Past this many, they share one column. */
const MAX_COLUMNS = 128;
const NO_BYTES = Buffer.alloc(0);
/** A column with no more different values than this is a dictionary. */
const FEW_VALUES = 8;

/** Gathers the entries of one batch, one after the other. `CreationTime` is set in microseconds. */
export class EntryWriter {
  readonly shapes = new Map<string, DataShape>();
  private row = -1;
  /** What every entry has comes first. */
  private readonly columns = new Map(
    ['CreationTime', 'GlobalInstanceId', 'Message', 'ExtensionName'].map((name) => [name, new Cells()]),
  );
  /** For each row that has any, the fields that got no column. */
  private readonly rest = new Map<number, Map<string, Cell>>();

  get length(): number {
    return this.row + 1;
  }

  begin(): void {
    this.row++;
  }

  /** Forgets the entries from that row on. */
  truncate(length: number): void {
    for (; this.row >= length; this.row--) this.rest.delete(this.row);
    for (const cells of this.columns.values()) cells.truncate(length);
  }

  get(name: string): Cell {
    const cells = this.columns.get(name);
    return cells ? cells.get(this.row) : this.rest.get(this.row)?.get(name);
  }

  /** Sets a field of the present entry, unless it has one. */
  fill(name: string, cell: Cell): void {
    if (cell === undefined) return;
    const cells = this.columns.get(name);
    if (cells && cells.get(this.row) === undefined) cells.set(this.row, cell);
    else if (this.get(name) === undefined) this.set(name, cell);
  }

  /** The cells of a field that most entries have, to set them without a look-up for each. */
  cellsOf(name: string): Cells {
    return this.columns.get(name) ?? this.columns.set(name, new Cells()).get(name)!;
  }

  /** Extended or context data. Several values under one name become a list. */
  addData(shape: DataShape, value: string): void {
    const { name } = shape;
    const known = this.shapes.get(name);
    if (!known) this.shapes.set(name, shape);
    else if (known.type !== shape.type) this.shapes.set(name, { ...shape, type: 'string' });
    const present = this.get(name);
    if (Array.isArray(present)) present.push(value);
    else this.set(name, present === undefined ? value : [present, value]);
  }

  build(): Batch {
    const { length } = this;
    const builder = new BatchBuilder(NO_BYTES, length);
    for (const [name, cells] of this.columns) {
      builder.column(name, name === 'CreationTime' ? cells.toTimes(length) : cells.toColumn(length));
    }
    for (const [row, fields] of this.rest) for (const [name, cell] of fields) builder.set(row, name, cell);
    return builder.build(length);
  }

  private set(name: string, cell: Cell): void {
    const { columns, rest, row } = this;
    let cells = columns.get(name);
    if (!cells && columns.size < MAX_COLUMNS) columns.set(name, (cells = new Cells()));
    if (cells) cells.set(row, cell);
    else rest.set(row, (rest.get(row) ?? new Map<string, Cell>()).set(name, cell));
  }
}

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
