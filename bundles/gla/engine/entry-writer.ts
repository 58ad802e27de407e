import { BatchBuilder, type Batch } from 'keelson';
import type { Cell } from 'keelson/records';
import type { DataShape } from '../cbe/cbe.js';
import { Cells } from './cells.js';

/** Names may come from the log. Past this many, they share one column. */
const MAX_COLUMNS = 128;
const NO_BYTES = Buffer.alloc(0);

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
