// Maps that have the same keys in most rows, such as `host` and `log` in the events of Beats, held as a column a key.
import { Column, type Cell } from './column.js';
import { getKey, isValueMap, setKey, type ValueMap } from '../value.js';

export class MapColumn extends Column {
  constructor(
    length: number,
    readonly entries: ReadonlyMap<string, Column>,
  ) {
    super(length);
  }

  get(row: number): Cell {
    let map: ValueMap | undefined;
    for (const [key, column] of this.entries) {
      const cell = column.get(row);
      if (cell !== undefined) setKey((map ??= {}), key, cell);
    }
    return map;
  }

  override has(row: number): boolean {
    for (const column of this.entries.values()) if (column.has(row)) return true;
    return false;
  }

  override isEmpty(row: number): boolean {
    return !this.has(row);
  }

  override countPresent(): number {
    for (const column of this.entries.values()) if (column.countPresent() === this.length) return this.length;
    return super.countPresent();
  }

  select(rows: ArrayLike<number>): Column {
    return new MapColumn(rows.length, new Map([...this.entries].map(([key, column]) => [key, column.select(rows)])));
  }

  /** A batch measures the entries itself, as it does its own columns. */
  get byteSize(): number {
    return 0;
  }
}

/** A column of maps, from a column for each of their keys. A row that has none of the keys is absent. */
export function mapsOf(length: number, entries: ReadonlyMap<string, Column>): Column {
  return new MapColumn(length, entries);
}

/** A column for each key, if the maps are held in that way. */
export function entriesOf(maps: Column): ReadonlyMap<string, Column> | undefined {
  return maps instanceof MapColumn ? maps.entries : undefined;
}

/** What the maps in a column have under one key. */
export function entryOf(maps: Column, key: string): Column {
  if (maps instanceof MapColumn) return maps.entries.get(key) ?? Column.constant(maps.length, undefined);
  return maps.map((cell) => (isValueMap(cell) ? getKey(cell, key) : undefined));
}

/** The maps without a key that all of them have. One that has no other is absent. */
export function withoutEntry(maps: Column, key: string): Column {
  if (maps instanceof MapColumn) {
    const entries = new Map([...maps.entries].filter(([other]) => other !== key));
    return entries.size > 0 ? new MapColumn(maps.length, entries) : Column.constant(maps.length, undefined);
  }
  return maps.map((cell) => {
    if (!isValueMap(cell) || Object.keys(cell).length === 1) return undefined;
    const { [key]: _, ...rest } = cell;
    return rest;
  });
}
