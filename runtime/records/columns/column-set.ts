import { Column, type Cell, type Patch } from './column.js';
import { Overflow, type LooseCells } from './overflow.js';
import { setKey, toValue, type ValueMap } from '../value.js';

/** How many columns may arise from names in the data. Past it, fields share the overflow column. */
export const MAX_COLUMNS = 64;

/** Once there is an overflow, a field this rare joins it: a column costs time in every row, filled or not. */
export function isRare(cells: number, rows: number): boolean {
  return cells < rows / 8;
}

/** The named columns of one level of a record. A name is either a column or a key in the overflow, never both. */
export class ColumnSet {
  static readonly EMPTY = new ColumnSet(new Map());

  readonly overflow: Overflow | undefined;

  /** `overflow` has for each row a map of the fields that got no column. */
  constructor(
    readonly columns: ReadonlyMap<string, Column>,
    overflow?: Column,
  ) {
    this.overflow = overflow && Overflow.fromMaps(overflow);
  }

  get isEmpty(): boolean {
    return this.columns.size === 0 && this.overflow === undefined;
  }

  cell(row: number, name: string): Cell {
    const column = this.columns.get(name);
    return column ? column.get(row) : this.overflow?.cell(row, name);
  }

  column(name: string): Column | undefined {
    return this.columns.get(name) ?? this.overflow?.column(name);
  }

  names(row: number): string[] {
    const names: string[] = [];
    for (const [name, column] of this.columns) if (column.has(row)) names.push(name);
    return this.overflow ? names.concat(this.overflow.namesAt(row)) : names;
  }

  /** A row as a plain object that shares nothing with the columns. */
  toMap(row: number): ValueMap {
    const map: ValueMap = {};
    for (const [name, column] of this.columns) {
      const cell = column.get(row);
      if (cell !== undefined) setKey(map, name, typeof cell === 'object' ? toValue(cell) : cell);
    }
    const rest = this.overflowAt(row);
    for (const name in rest) setKey(map, name, toValue(rest[name]));
    return map;
  }

  with(name: string, column: Column | undefined): ColumnSet {
    const columns = new Map(this.columns);
    if (column) columns.set(name, column);
    else columns.delete(name);
    return new ColumnSet(columns, this.columns.has(name) ? this.overflow : this.overflow?.without(name));
  }

  select(rows: ArrayLike<number>): ColumnSet {
    if (this.isEmpty) return this;
    const columns = new Map<string, Column>();
    for (const [name, column] of this.columns) columns.set(name, column.select(rows));
    return new ColumnSet(columns, this.overflow?.select(rows));
  }

  overflowAt(row: number): ValueMap | undefined {
    return this.overflow?.get(row);
  }
}

/** Gathers changes to single cells, in ascending row order, and applies them a column at a time. */
export class CellChanges {
  private readonly patches = new Map<string, Patch>();
  private readonly overflowChanges: LooseCells = { rows: [], names: [], cells: [] };
  private room: number;

  constructor(private readonly base: ColumnSet) {
    this.room = base.overflow ? 0 : MAX_COLUMNS - base.columns.size;
  }

  set(row: number, name: string, cell: Cell): void {
    const patch = this.patches.get(name) ?? this.startPatch(name);
    if (!patch) this.setInOverflow(row, name, cell);
    else if (patch.rows.at(-1) === row) {
      patch.cells[patch.cells.length - 1] = cell;
    } else {
      patch.rows.push(row);
      patch.cells.push(cell);
    }
  }

  /** `target` is the base, or a selection of its rows. */
  applyTo(target: ColumnSet, length: number): ColumnSet {
    const overflows = this.overflowChanges.rows.length > 0;
    if (this.patches.size === 0 && !overflows) return target;
    if (overflows) this.moveRareToOverflow(length);
    const absent = Column.constant(length, undefined);
    const columns = new Map(target.columns);
    for (const [name, patch] of this.patches) {
      const column = (columns.get(name) ?? absent).patch(patch);
      if (column.countPresent() > 0) columns.set(name, column);
      else columns.delete(name);
    }
    return new ColumnSet(
      columns,
      overflows ? Overflow.changed(target.overflow, length, this.overflowChanges) : target.overflow,
    );
  }

  private setInOverflow(row: number, name: string, cell: Cell): void {
    const { rows, names, cells } = this.overflowChanges;
    rows.push(row);
    names.push(name);
    cells.push(cell);
  }

  private moveRareToOverflow(length: number): void {
    for (const [name, { rows, cells }] of this.patches) {
      if (this.base.columns.has(name) || !isRare(rows.length, length)) continue;
      rows.forEach((row, index) => this.setInOverflow(row, name, cells[index]));
      this.patches.delete(name);
    }
  }

  private startPatch(name: string): Patch | undefined {
    if (!this.base.columns.has(name) && this.room-- <= 0) return undefined;
    const patch: Patch = { rows: [], cells: [] };
    this.patches.set(name, patch);
    return patch;
  }
}
