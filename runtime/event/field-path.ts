// What the name of a field refers to, in conditions and wherever else users name one.
import type { Batch } from '../records/batch.js';
import { rowTestOf, type CellTest, type RowTest } from '../records/columns/cell-test.js';
import { Column, type Cell } from '../records/columns/column.js';
import { entriesOf } from '../records/columns/map-column.js';
import { MAP_NAMES, type Level } from '../records/field.js';
import { isValueMap, type ValueMap } from '../records/value.js';
import { fold } from './fold.js';

/** A field's name, and the places in a record at which it is looked for, in order. */
export interface FieldPath {
  /** As it was written. */
  name: string;
  /** Dotted paths from the top of a record, folded. The first group in which a record has anything counts. */
  places: readonly (readonly string[])[];
}

const SHORT_FORMS = new Map([
  ['host', 'logsource.host.name'],
  ['app', 'logsource.app.name'],
  ['agent', 'agentid'],
  ['message', 'logmessage'],
]);

/** A name is tried as a short form, at the top level, and then in the two maps. */
export function fieldPath(name: string, { shortForms = true } = {}): FieldPath {
  const path = fold(name);
  const long = shortForms ? SHORT_FORMS.get(path) : undefined;
  const places = [[path], MAP_NAMES.map((map) => `${fold(map)}.${path}`)];
  return { name, places: long === undefined ? places : [[long], ...places] };
}

/** For each row the field's value, or the first of several. `undefined` if no row can have one. */
export function columnAt(batch: Batch, { places }: FieldPath): Column | undefined {
  const columns = places
    .flat()
    .flatMap((path) => sourcesOf(batch, path))
    .map(({ column, rest }) => (rest === undefined ? column : column.map((cell) => firstAt(cell, rest))));
  return columns.length > 1 ? Column.combine(columns, (cells) => cells.find((cell) => cell !== undefined)) : columns[0];
}

/** For each plain record the field's value, or the first of several. */
export function valuesAt(records: readonly ValueMap[], { places }: FieldPath): Cell[] {
  const paths = places.flat();
  return records.map((record) => {
    for (const path of paths) {
      const cell = firstAt(record, path);
      if (cell !== undefined) return cell;
    }
    return undefined;
  });
}

/** Tells whether any of a row's values for the field passes the test. */
export function fieldTest(batch: Batch, { places }: FieldPath, test: CellTest): RowTest {
  const groups = places
    .map((paths) => paths.flatMap((path) => sourcesOf(batch, path)))
    .filter((sources) => sources.length > 0);
  let combined: RowTest | undefined;
  for (const sources of groups.reverse()) {
    const passes = anyOf(sources.map((source) => sourceTest(source, test)));
    const has = anyOf(sources.map((source) => sourceTest(source, PRESENT)));
    const later = combined;
    combined = later ? (row) => passes(row) || (!has(row) && later(row)) : passes;
  }
  return combined ?? anyOf([]);
}

export const PRESENT: CellTest = { cell: () => true, bytes: () => true, time: () => true };

export function anyOf(tests: readonly RowTest[]): RowTest {
  if (tests.length === 1) return tests[0];
  return (row) => {
    for (let index = 0; index < tests.length; index++) if (tests[index](row)) return true;
    return false;
  };
}

/** A column that holds a field: as its cells, or at the path `rest` within them. */
export interface Source {
  /** Left out for an overflow. */
  name?: string;
  column: Column;
  rest?: string;
}

function sourceTest({ column, rest }: Source, test: CellTest): RowTest {
  return rowTestOf(column, rest === undefined ? test : { cell: (cell) => someAt(cell, rest, test.cell) });
}

function sourcesOf(batch: Batch, path: string): Source[] {
  const sources = sourcesIn(batch, 'top', path);
  for (const map of MAP_NAMES) {
    if (!leads(map, path) || batch.levels[map].isEmpty) continue;
    if (path.length > map.length) sources.push(...sourcesIn(batch, map, path.slice(map.length + 1)));
    else sources.push({ column: wholeMap(batch, map) });
  }
  return sources.flatMap(innermost);
}

/** Follows a path into maps that are held as columns, which spares building them. */
function innermost(source: Source): Source[] {
  const entries = entriesOf(source.column);
  return entries && source.rest !== undefined ? sourcesAmong(entries, source.rest).flatMap(innermost) : [source];
}

export function sourcesIn(batch: Batch, level: Level, path: string): Source[] {
  const sources = sourcesAmong(batch.columns(level), path);
  const overflow = batch.overflow(level);
  return overflow ? [...sources, { column: overflow, rest: path }] : sources;
}

function sourcesAmong(columns: ReadonlyMap<string, Column>, path: string): Source[] {
  const sources: Source[] = [];
  for (const [name, column] of columns) {
    if (!leads(name, path)) continue;
    sources.push(name.length === path.length ? { name, column } : { name, column, rest: path.slice(name.length + 1) });
  }
  return sources;
}

function wholeMap(batch: Batch, level: Level): Column {
  const maps = Array.from({ length: batch.length }, (_, row) => batch.levels[level].toMap(row));
  return Column.of(maps.map((map) => (Object.keys(map).length > 0 ? map : undefined)));
}

/** Whether the key is the path or its start. A key may hold dots itself. */
export function leads(key: string, path: string): boolean {
  return (key.length === path.length || path[key.length] === '.') && path.startsWith(fold(key));
}

function someAt(holder: Cell, path: string, test: (cell: Cell) => boolean): boolean {
  if (Array.isArray(holder)) return holder.some((item) => someAt(item, path, test));
  if (!isValueMap(holder)) return false;
  for (const key in holder) {
    if (!leads(key, path) || holder[key] === undefined) continue;
    if (key.length === path.length ? test(holder[key]) : someAt(holder[key], path.slice(key.length + 1), test))
      return true;
  }
  return false;
}

function firstAt(holder: Cell, path: string): Cell {
  let first: Cell;
  someAt(holder, path, (cell) => (first = cell) !== undefined);
  return first;
}
