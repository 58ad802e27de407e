// The fields that got no column. They lie in two flat lists, since an object for each row, with ever new keys, costs
// V8 several times as much.
import { Column, type Cell } from './column.js';
import { getKey, isValueMap, sizeOfValue, type Value, type ValueMap } from '../value.js';

const SIGNATURES = 1024;
/** Up to this many fields of a row are searched one by one. */
const FEW_FIELDS = 16;

/** Single cells, by their index in three lists. `undefined` removes a field. */
export interface LooseCells {
  rows: number[];
  names: string[];
  cells: Cell[];
}

/** Read as a column, it has a map of each row's fields. */
export class Overflow extends Column {
  /** Readers mostly ask several times for one row. */
  private last: { row: number; map: ValueMap } | undefined;
  /** Marks the `signatureOf` each name, so that the search for most others ends at once. */
  private signatures: Uint8Array | undefined;
  private size: number | undefined;

  constructor(
    /** The fields of a row are those from `starts[row]` until `starts[row + 1]`. */
    readonly starts: Int32Array,
    readonly names: readonly string[],
    readonly values: readonly Value[],
  ) {
    super(starts.length - 1);
  }

  static fromMaps(maps: Column): Overflow {
    if (maps instanceof Overflow) return maps;
    const builder = new OverflowBuilder(maps.length);
    for (let row = 0; row < maps.length; row++) {
      const fields = maps.get(row);
      if (isValueMap(fields)) for (const name in fields) builder.set(name, fields[name]);
      builder.endRow(row);
    }
    return builder.finish();
  }

  /** The fields of `base`, with changes in any order of rows. Of two to one cell, the later counts. */
  static changed(base: Overflow | undefined, length: number, { rows, names, cells }: LooseCells): Overflow {
    // Each row's changes as a linked list, which sorts them in one pass.
    const first = new Int32Array(length).fill(-1);
    const next = new Int32Array(rows.length);
    for (let index = rows.length - 1; index >= 0; index--) {
      next[index] = first[rows[index]];
      first[rows[index]] = index;
    }
    const builder = new OverflowBuilder(length);
    for (let row = 0; row < length; row++) {
      if (base)
        for (let at = base.starts[row]; at < base.starts[row + 1]; at++) builder.set(base.names[at], base.values[at]);
      for (let index = first[row]; index >= 0; index = next[index]) builder.set(names[index], cells[index]);
      builder.endRow(row);
    }
    return builder.finish();
  }

  get(row: number): ValueMap | undefined {
    if (!this.has(row)) return undefined;
    if (this.last?.row !== row) this.last = { row, map: this.toMap(row) };
    return this.last.map;
  }

  override has(row: number): boolean {
    return this.starts[row] < this.starts[row + 1];
  }

  cell(row: number, name: string): Cell {
    return this.mayHave(name) ? getKey(this.get(row), name) : undefined;
  }

  namesAt(row: number): string[] {
    return this.names.slice(this.starts[row], this.starts[row + 1]);
  }

  /** One field as a column, if any row has it. */
  column(name: string): Column | undefined {
    if (!this.hasName(name)) return undefined;
    const cells = Array<Cell>(this.length).fill(undefined);
    for (let row = 0, at = 0; (at = this.names.indexOf(name, at)) >= 0; at++) {
      while (this.starts[row + 1] <= at) row++;
      cells[row] = this.values[at];
    }
    return Column.of(cells);
  }

  without(name: string): Overflow {
    if (!this.hasName(name)) return this;
    const rows = Array.from({ length: this.length }, (_, row) => row);
    return Overflow.changed(this, this.length, { rows, names: rows.map(() => name), cells: [] });
  }

  select(rows: ArrayLike<number>): Overflow {
    const starts = new Int32Array(rows.length + 1);
    const names: string[] = [];
    const values: Value[] = [];
    for (let index = 0; index < rows.length; index++) {
      for (let at = this.starts[rows[index]]; at < this.starts[rows[index] + 1]; at++) {
        names.push(this.names[at]);
        values.push(this.values[at]);
      }
      starts[index + 1] = names.length;
    }
    return new Overflow(starts, names, values);
  }

  get byteSize(): number {
    return (this.size ??= this.names.reduce(
      (size, name, at) => size + 40 + name.length + sizeOfValue(this.values[at]),
      this.starts.byteLength,
    ));
  }

  private hasName(name: string): boolean {
    return this.mayHave(name) && this.names.includes(name);
  }

  private mayHave(name: string): boolean {
    if (!this.signatures) {
      this.signatures = new Uint8Array(SIGNATURES);
      for (const own of this.names) this.signatures[signatureOf(own)] = 1;
    }
    return this.signatures[signatureOf(name)] === 1;
  }

  private toMap(row: number): ValueMap {
    // Without a prototype V8 keeps the object as a hash table, and builds no hidden class for each new set of keys.
    const map: ValueMap = Object.create(null);
    for (let at = this.starts[row]; at < this.starts[row + 1]; at++) map[this.names[at]] = this.values[at];
    return map;
  }
}

function signatureOf(name: string): number {
  return (61 * name.length + 31 * name.charCodeAt(0) + name.charCodeAt(name.length - 1)) & (SIGNATURES - 1);
}

class OverflowBuilder {
  private readonly starts: Int32Array;
  private readonly names: string[] = [];
  private readonly cells: Cell[] = [];
  /** Where the names of this row lie, after its first few. */
  private readonly places = new Map<string, number>();
  private rowStart = 0;

  constructor(length: number) {
    this.starts = new Int32Array(length + 1);
  }

  set(name: string, cell: Cell): void {
    const { names, places, rowStart } = this;
    const searchedEnd = Math.min(names.length, rowStart + FEW_FIELDS);
    let place = rowStart;
    while (place < searchedEnd && names[place] !== name) place++;
    if (place === rowStart + FEW_FIELDS) places.set(name, (place = places.get(name) ?? names.length));
    names[place] = name;
    this.cells[place] = cell;
  }

  /** Takes out the fields that were removed. */
  endRow(row: number): void {
    const { names, cells } = this;
    let end = this.rowStart;
    for (let at = end; at < names.length; at++) {
      if (cells[at] === undefined) continue;
      names[end] = names[at];
      cells[end++] = cells[at];
    }
    if (end < names.length) names.length = cells.length = end;
    if (this.places.size > 0) this.places.clear();
    this.starts[row + 1] = this.rowStart = end;
  }

  finish(): Overflow {
    return new Overflow(this.starts, this.names, this.cells as Value[]);
  }
}
