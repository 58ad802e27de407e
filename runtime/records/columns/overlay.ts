// Putting the cells of some rows over those of a whole batch, without making strings of text that lies in bytes.
import { Batch } from '../batch.js';
import { CellChanges, ColumnSet } from './column-set.js';
import { Column, ConstantColumn, DictionaryColumn, NumberColumn, SpanColumn, TimeColumn, type Cell } from './column.js';
import { perLevel } from '../field.js';
import { getKey, isValueMap, setKey, type ValueMap } from '../value.js';

/**
 * `batch`, with the ascending `rows` as they are in `after`. `before` is `batch.select(rows)`, from which `after` was
 * made: the columns that those two share cost nothing.
 */
export function withRows(batch: Batch, rows: readonly number[], before: Batch, after: Batch): Batch {
  if (after === before) return batch;
  if (after.length !== rows.length)
    throw new RangeError(`${after.length} rows cannot take the place of ${rows.length}`);
  const levels = perLevel((level) => {
    const [whole, was, is] = [batch.levels[level], before.levels[level], after.levels[level]];
    if (is === was) return whole;
    if (is.overflow || was.overflow) return withCells(whole, batch.length, rows, was, is);
    const columns = new Map(whole.columns);
    for (const name of new Set([...was.columns.keys(), ...is.columns.keys()])) {
      const column = is.columns.get(name);
      if (column === was.columns.get(name)) continue;
      const over = column ?? Column.constant(rows.length, undefined);
      const laid = overlay(columns.get(name) ?? Column.constant(batch.length, undefined), rows, over);
      if (column || laid.countPresent() > 0) columns.set(name, laid);
      else columns.delete(name);
    }
    return new ColumnSet(columns);
  });
  return new Batch(batch.length, levels, batch.origin, batch.computed);
}

function withCells(whole: ColumnSet, length: number, rows: readonly number[], was: ColumnSet, is: ColumnSet) {
  const changes = new CellChanges(whole);
  const isShared = (name: string) => is.columns.has(name) && is.columns.get(name) === was.columns.get(name);
  rows.forEach((row, index) => {
    for (const name of new Set([...was.names(index), ...is.names(index)])) {
      if (isShared(name)) continue;
      const cell = is.cell(index, name);
      if (cell !== was.cell(index, name)) changes.set(row, name, cell);
    }
  });
  return changes.applyTo(whole, length);
}

/** Adds each row's fields from a batch of the same length. They take the place of its own, but two maps are merged. */
export function withFieldsOf(records: Batch, added: Batch): Batch {
  const batch = added.levels.logSource.isEmpty && added.levels.customInfo.isEmpty ? records : records.withOpenMaps();
  const levels = perLevel((level) => {
    let set = batch.levels[level];
    for (const [name, column] of added.columns(level)) {
      const present = set.column(name);
      if (present !== column && column.countPresent() > 0)
        set = set.with(name, present ? laidOver(present, column) : column);
    }
    const overflow = added.overflow(level);
    if (!overflow) return set;
    const changes = new CellChanges(set);
    for (let row = 0; row < batch.length; row++) {
      const fields = overflow.get(row) as ValueMap | undefined;
      for (const name in fields) changes.set(row, name, merged(set.cell(row, name), fields[name]));
    }
    return changes.applyTo(set, batch.length);
  });
  return new Batch(batch.length, levels, batch.origin, batch.computed);
}

function laidOver(under: Column, over: Column): Column {
  if (!under.type && !over.type && !(over instanceof NumberColumn))
    return Column.combine([under, over], (cells) => merged(cells[0], cells[1]));
  if (over.countPresent() === over.length) return over;
  const rows: number[] = [];
  for (let row = 0; row < over.length; row++) if (over.has(row)) rows.push(row);
  return overlay(under, rows, over.select(rows));
}

function merged(under: Cell, over: Cell): Cell {
  if (!isValueMap(under) || !isValueMap(over)) return over === undefined ? under : over;
  const both = { ...under };
  for (const key in over) setKey(both, key, merged(getKey(under, key), over[key]));
  return both;
}

/** `under`, with the cells of `over` in the ascending `rows`. */
export function overlay(under: Column, rows: readonly number[], over: Column): Column {
  if (rows.length === under.length) return over;
  if (rows.length === 0) return under;
  if (over instanceof SpanColumn && (isAbsent(under) || under instanceof SpanColumn)) return spans(under, rows, over);
  if (under instanceof SpanColumn && isAbsent(over))
    return spans(under, rows, new SpanColumn(under.bytes, new Int32Array(2 * rows.length).fill(-1)));
  if (over instanceof NumberColumn && (isAbsent(under) || under.constructor === over.constructor)) {
    const numbers = under instanceof NumberColumn ? under.numbers.slice() : new Float64Array(under.length).fill(NaN);
    for (let index = 0; index < rows.length; index++) numbers[rows[index]] = over.numbers[index];
    return over instanceof TimeColumn ? new TimeColumn(numbers) : new NumberColumn(numbers);
  }
  const [first, second] = [asDictionary(under), asDictionary(over)];
  if (first && second && first.entries.length + second.entries.length <= 256) {
    const codes = first.codes.slice();
    for (let index = 0; index < rows.length; index++) codes[rows[index]] = first.entries.length + second.codes[index];
    return new DictionaryColumn([...first.entries, ...second.entries], codes);
  }
  return under.patch({ rows: [...rows], cells: over.cells() });
}

/** The cells of the ascending `rows`, with all others absent. */
export function onlyIn(rows: readonly number[], column: Column): Column {
  if (rows.length === column.length) return column;
  return overlay(Column.constant(column.length, undefined), rows, column.select(rows));
}

function spans(under: Column, rows: readonly number[], over: SpanColumn): Column {
  const below = under instanceof SpanColumn ? under : undefined;
  if (below && below.bytes !== over.bytes) return below.patch({ rows: [...rows], cells: over.cells() });
  const offsets = below?.offsets.slice() ?? new Int32Array(2 * under.length).fill(-1);
  for (let index = 0; index < rows.length; index++) {
    offsets[2 * rows[index]] = over.offsets[2 * index];
    offsets[2 * rows[index] + 1] = over.offsets[2 * index + 1];
  }
  return new SpanColumn(over.bytes, offsets, below ? '' : over.lacking);
}

function isAbsent(column: Column): boolean {
  return column instanceof ConstantColumn && column.cell === undefined;
}

function asDictionary(column: Column): DictionaryColumn | undefined {
  if (column instanceof ConstantColumn) return new DictionaryColumn([column.cell], new Uint8Array(column.length));
  return column instanceof DictionaryColumn ? column : undefined;
}
