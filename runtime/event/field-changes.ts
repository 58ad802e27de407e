// Changing and removing fields by name, a column at a time. A place is one of a `FieldPath`: a folded, dotted path.
import { Batch } from '../records/batch.js';
import { ColumnSet } from '../records/columns/column-set.js';
import { Column, type Cell } from '../records/columns/column.js';
import { MAP_NAMES, perLevel, type Level } from '../records/field.js';
import { overlay, withRows } from '../records/columns/overlay.js';
import { isValueMap, setKey, type Value, type ValueMap } from '../records/value.js';
import { columnAt, leads, sourcesIn, type Source } from './field-path.js';
import { fold } from './fold.js';

/**
 * Gives new values for a field, or `undefined` to remove it. `key` is the last part of its name. Values that lie in
 * lists or maps come gathered into one column, and `rows` then tells whose each is.
 */
export type FieldChange = (values: Column, key: string, rows?: readonly number[]) => Column | undefined;

/**
 * Changes every value that the records have at these places, and each once, also if one place lies within another.
 * `logSource` and `customInfo` stand for all their entries.
 */
export function changeFields(records: Batch, places: readonly string[], change: FieldChange): Batch {
  let batch = records;
  for (const place of new Set(places)) {
    // `user` covers the `name` in a map `user`, but not a field that is called `user.name`.
    const covered = places.flatMap((other) => below(other, [place]));
    const levels = { ...batch.levels };
    for (const [level, { name, column, rest }] of holdersOf(batch, place)) {
      if (level !== 'top' && place.length > level.length && places.includes(fold(level))) continue;
      const changed = rest === undefined ? change(column, name ?? level) : changeWithin(column, rest, covered, change);
      if (changed === column) continue;
      const set = levels[level];
      levels[level] =
        name === undefined ? new ColumnSet(set.columns, changed && withoutEmpty(changed)) : set.with(name, changed);
    }
    batch = new Batch(batch.length, levels, batch.origin, batch.computed);
  }
  return batch;
}

/**
 * Takes a field out of each record, from the first group of places in which it has anything. Several values of one
 * record become a list.
 */
export function takeField(records: Batch, groups: readonly (readonly string[])[]): { batch: Batch; values?: Column } {
  let batch = records;
  let values: Column | undefined;
  for (const places of groups) {
    if (places.every((place) => holdersOf(batch, place).length === 0)) continue;
    if (!values) {
      ({ batch, values } = takeAll(batch, places));
      continue;
    }
    const rows: number[] = [];
    for (let row = 0; row < batch.length; row++) if (!values.has(row)) rows.push(row);
    const lacking = batch.select(rows);
    const taken = takeAll(lacking, places);
    batch = withRows(batch, rows, lacking, taken.batch);
    values = overlay(values, rows, taken.values);
  }
  return { batch, values };
}

/** Only what the records have at these places, with the maps and lists around it. */
export function onlyFields(batch: Batch, places: readonly string[]): Batch {
  const levels = perLevel((level) => {
    const set = batch.levels[level];
    if (level !== 'top' && places.includes(fold(level))) return set;
    const paths = level === 'top' ? places : below(level, places);
    const columns = new Map<string, Column>();
    for (const [name, column] of set.columns) {
      const rests = below(name, paths);
      if (paths.includes(fold(name))) columns.set(name, column);
      else if (rests.length > 0)
        columns.set(
          name,
          column.map((cell) => picked(cell, rests)),
        );
    }
    return new ColumnSet(
      columns,
      set.overflow?.map((fields) => picked(fields, paths)),
    );
  });
  return new Batch(batch.length, levels, batch.origin);
}

function holdersOf(batch: Batch, place: string): [Level, Source][] {
  const holders = sourcesIn(batch, 'top', place).map((source): [Level, Source] => ['top', source]);
  for (const map of MAP_NAMES) {
    if (!leads(map, place)) continue;
    const { columns, overflow } = batch.levels[map];
    const sources: Source[] =
      place.length > map.length
        ? sourcesIn(batch, map, place.slice(map.length + 1))
        : [...[...columns].map(([name, column]) => ({ name, column })), ...(overflow ? [{ column: overflow }] : [])];
    for (const source of sources) holders.push([map, source]);
  }
  return holders;
}

function changeWithin(holders: Column, path: string, covered: readonly string[], change: FieldChange): Column {
  if (holders.type) return holders;
  const cells = holders.cells();
  const [values, rows]: [Cell[], number[]] = [[], []];
  cells.forEach((cell, row) =>
    changedAt(cell, path, covered, (value) => {
      values.push(value);
      rows.push(row);
      return value;
    }),
  );
  if (values.length === 0) return holders;
  const before = Column.of(values);
  const after = change(before, path.slice(path.lastIndexOf('.') + 1), rows);
  let next = 0;
  return after === before
    ? holders
    : Column.of(cells.map((cell) => changedAt(cell, path, covered, () => after?.get(next++))));
}

/** Cells are shared, so what leads to a changed value is copied. A holder whose path is `covered` is left alone. */
function changedAt(holder: Cell, path: string, covered: readonly string[], change: (value: Value) => Cell): Cell {
  if (covered.includes(path)) return holder;
  if (Array.isArray(holder)) {
    const items = holder.map((item) => changedAt(item, path, covered, change) as Value);
    return items.some((item, index) => item !== holder[index]) ? items : holder;
  }
  if (!isValueMap(holder)) return holder;
  let copy: ValueMap | undefined;
  for (const key in holder) {
    const value = holder[key];
    if (value === undefined || !leads(key, path)) continue;
    const result =
      key.length === path.length ? change(value) : changedAt(value, path.slice(key.length + 1), covered, change);
    if (result === value) continue;
    copy ??= { ...holder };
    if (result === undefined) delete copy[key];
    else setKey(copy, key, result);
  }
  return copy ?? holder;
}

function withoutEmpty(overflow: Column): Column {
  return overflow.map((fields) => (isValueMap(fields) && Object.keys(fields).length > 0 ? fields : undefined));
}

function takeAll(records: Batch, places: readonly string[]): { batch: Batch; values: Column } {
  const parts: { values: Column; rows?: readonly number[] | undefined }[] = [];
  let batch = records;
  for (const place of places) {
    const isMap = MAP_NAMES.some((map) => fold(map) === place);
    const maps = isMap ? columnAt(batch, { name: place, places: [[place]] }) : undefined;
    if (maps) parts.push({ values: maps });
    batch = changeFields(batch, [place], (values, _, rows) => {
      if (!isMap) parts.push({ values, rows });
      return undefined;
    });
  }
  if (parts.length === 1 && !parts[0].rows) return { batch, values: parts[0].values };
  const lists = Array.from({ length: batch.length }, (): Value[] => []);
  for (const { values, rows } of parts)
    values.cells().forEach((cell, index) => cell === undefined || lists[rows?.[index] ?? index].push(cell));
  return { batch, values: Column.of(lists.map((list) => (list.length > 1 ? list : list[0]))) };
}

/** The rest of the paths that go on below a key. */
function below(key: string, paths: readonly string[]): string[] {
  return paths.flatMap((path) => (path.length > key.length && leads(key, path) ? path.slice(key.length + 1) : []));
}

function picked(holder: Cell, paths: readonly string[]): Cell {
  if (Array.isArray(holder)) {
    const items = holder.map((item) => picked(item, paths)).filter((item) => item !== undefined);
    return items.length > 0 ? items : undefined;
  }
  if (!isValueMap(holder) || paths.length === 0) return undefined;
  let kept: ValueMap | undefined;
  for (const key in holder) {
    const value = paths.includes(fold(key)) ? holder[key] : picked(holder[key], below(key, paths));
    if (value !== undefined) setKey((kept ??= {}), key, value);
  }
  return kept;
}
