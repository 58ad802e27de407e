import { Batch } from './batch.js';
import { CellChanges, ColumnSet, MAX_COLUMNS } from './columns/column-set.js';
import { Column, type Cell } from './columns/column.js';
import { Overflow, type LooseCells } from './columns/overflow.js';
import { locate, perLevel, type Field, type Level } from './field.js';

/** The offsets of one text field, while a decoder finds them. A row that is never set is absent. */
export class SpanCells {
  private offsets: Int32Array;

  constructor(
    capacity: number,
    private readonly lacking: string,
  ) {
    this.offsets = new Int32Array(2 * capacity).fill(-1);
  }

  set(row: number, start: number, end: number): void {
    if (2 * row >= this.offsets.length) this.grow(2 * (row + 1));
    this.offsets[2 * row] = start;
    this.offsets[2 * row + 1] = end;
  }

  has(row: number): boolean {
    return this.offsets[2 * row] >= 0;
  }

  clear(row: number): void {
    this.set(row, -1, -1);
  }

  toColumn(bytes: Buffer, length: number): Column {
    if (2 * length > this.offsets.length) this.grow(length);
    return Column.spans(bytes, this.offsets.subarray(0, 2 * length), this.lacking);
  }

  private grow(capacity: number): void {
    const grown = new Int32Array(2 * capacity).fill(-1);
    grown.set(this.offsets);
    this.offsets = grown;
  }
}

/**
 * How a decoder makes a batch over the bytes that it read, without building strings. Spans must cover valid UTF-8, and
 * the bytes must not change afterwards. Fields keep the order in which they were first named.
 */
export class BatchBuilder {
  private readonly fields = perLevel(() => new Map<string, SpanCells | Column>());
  private readonly values = perLevel((): [row: number, name: string, cell: Cell][] => []);
  private readonly loose: Partial<Record<Level, LooseCells>> = {};

  constructor(
    private readonly bytes: Buffer,
    private readonly expectedRows: number,
  ) {}

  /** A text field that the format always has. `lacking` is as for `Column.spans`. */
  spans(field: Field, lacking = ''): SpanCells {
    const [level, name] = locate(field);
    const known = this.fields[level].get(name);
    if (known instanceof SpanCells) return known;
    const cells = new SpanCells(this.expectedRows, lacking);
    this.fields[level].set(name, cells);
    return cells;
  }

  /** One cell of a text field whose name comes from the data. Only so many such fields get a column. */
  span(row: number, field: Field, start: number, end: number): void {
    const [level, name] = locate(field);
    const fields = this.fields[level];
    const known = fields.get(name);
    if (known instanceof SpanCells) known.set(row, start, end);
    else if (!known && fields.size < MAX_COLUMNS) this.spans(field).set(row, start, end);
    else this.set(row, field, this.bytes.toString('utf8', start, end));
  }

  /** One cell that does not lie in the bytes, such as unescaped text. It wins over a span. Rows must not descend. */
  set(row: number, field: Field, cell: Cell): void {
    const [level, name] = locate(field);
    this.values[level].push([row, name, cell]);
  }

  /** One cell of a field that is too rare for a column, and is given in no other way. */
  overflow(row: number, level: Level, name: string, cell: Cell): void {
    const { rows, names, cells } = (this.loose[level] ??= { rows: [], names: [], cells: [] });
    rows.push(row);
    names.push(name);
    cells.push(cell);
  }

  /** A whole column, as long as the batch will be. */
  column(field: Field, column: Column): void {
    const [level, name] = locate(field);
    this.fields[level].set(name, column);
  }

  /** The first `length` rows. A field that no row has is left out. */
  build(length: number): Batch {
    const levels = perLevel((level) => {
      const loose = this.loose[level];
      if (this.fields[level].size === 0 && this.values[level].length === 0 && !loose) return ColumnSet.EMPTY;
      const columns = new Map<string, Column>();
      const values = this.values[level];
      let patched: Set<string> | undefined;
      const isPatched = (name: string) => (patched ??= new Set(values.map((value) => value[1]))).has(name);
      for (const [name, cells] of this.fields[level]) {
        const column = cells instanceof SpanCells ? cells.toColumn(this.bytes, length) : cells;
        if (column.has(0) || column.countPresent() > 0 || isPatched(name)) columns.set(name, column);
      }
      const set = new ColumnSet(columns, loose && Overflow.changed(undefined, length, loose));
      if (values.length === 0) return set;
      const changes = new CellChanges(set);
      for (const [row, name, cell] of values) if (row < length) changes.set(row, name, cell);
      return changes.applyTo(set, length);
    });
    return new Batch(length, levels);
  }
}
