import { BatchBuilder, ByteWriter, type Batch } from 'keelson';
import { Column, doubled, type Cell } from 'keelson/records';
import type { DataShape } from '../cbe/cbe.js';

/** Names may come from the log. Past this many, they share one column. */
const MAX_COLUMNS = 128;
const NO_BYTES = Buffer.alloc(0);
const FIRST_ROWS = 256;
/** The varied text of all fields of the batch that is being written. */
const texts = new ByteWriter();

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
    for (const cells of this.columns.values()) cells.truncate(length, this.length);
    for (; this.row >= length; this.row--) this.rest.delete(this.row);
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
    for (const cells of this.columns.values()) cells.padTo(length);
    const bytes = texts.take();
    const builder = new BatchBuilder(NO_BYTES, length);
    for (const [name, cells] of this.columns) {
      builder.column(name, name === 'CreationTime' ? cells.toTimes(length) : cells.toColumn(length, bytes));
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

/**
 * The cells of one field while entries are added. Most fields are the same in all entries, and then cost nothing. Varied
 * text becomes bytes at once: strings that are kept until the batch is built cost more to collect than to make.
 */
export class Cells {
  private length = 0;
  /** The cell of the last row, and of all rows while there are no `offsets`. */
  private last: Cell = undefined;
  /** For each row, where its text lies in `texts`, or -1 and -1. */
  private offsets: Int32Array | undefined = undefined;
  /** By row, the cells that are not text. */
  private readonly others: Cell[] = [];

  /** `row` is the present one, which is the last so far or a later one. */
  get(row: number): Cell {
    return row < this.length ? this.last : undefined;
  }

  set(row: number, cell: Cell): void {
    if (this.offsets || (row > 0 && (row !== this.length || cell !== this.last))) this.store(row, cell);
    this.last = cell;
    this.length = row + 1;
  }

  /** Forgets the rows from `length` up to `end`, which is past the present one. */
  truncate(length: number, end: number): void {
    this.length = Math.min(this.length, length);
    this.others.length = Math.min(this.others.length, length);
    this.offsets?.fill(-1, 2 * length, 2 * end);
  }

  padTo(length: number): void {
    if (this.length < length) this.set(length - 1, undefined);
  }

  toTimes(length: number): Column {
    return Column.times(
      this.offsets ? new Float64Array(this.others as number[]) : new Float64Array(length).fill(this.last as number),
    );
  }

  /** `bytes` are those of `texts`. */
  toColumn(length: number, bytes: Buffer): Column {
    if (!this.offsets) return Column.constant(length, this.last);
    const column = Column.spans(bytes, this.offsets.subarray(0, 2 * length));
    if (this.others.length === 0) return column;
    return Column.of(column.cells().map((text, row) => this.others[row] ?? text));
  }

  private store(row: number, cell: Cell): void {
    // A deadline may cut this short anywhere, so `offsets` is only ever replaced by a whole one.
    let offsets = (this.offsets ??= this.spelledOut());
    while (2 * row >= offsets.length) this.offsets = offsets = doubled(offsets).fill(-1, offsets.length);
    this.put(offsets, row, cell);
  }

  /** The rows so far, which were all alike, one by one. */
  private spelledOut(): Int32Array {
    const offsets = new Int32Array(2 * (this.length + FIRST_ROWS)).fill(-1);
    for (let row = 0; row < this.length; row++) {
      if (row > 0 && typeof this.last === 'string') offsets.copyWithin(2 * row, 0, 2);
      else this.put(offsets, row, this.last);
    }
    return offsets;
  }

  private put(offsets: Int32Array, row: number, cell: Cell): void {
    if (typeof cell === 'string') {
      offsets[2 * row] = texts.position;
      texts.text(cell);
      offsets[2 * row + 1] = texts.position;
    } else if (cell !== undefined) this.others[row] = cell;
  }
}
