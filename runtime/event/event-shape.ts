import { editRecords } from '../records/batch-editor.js';
import { Batch } from '../records/batch.js';
import { CellChanges, ColumnSet } from '../records/columns/column-set.js';
import { formatTime } from '../records/time-text.js';
import { Column, type Cell } from '../records/columns/column.js';
import type { Overflow } from '../records/columns/overflow.js';
import { isMapName } from '../records/field.js';
import { parseTime } from '../records/time.js';
import { getKey, setKey, toText, type ValueMap } from '../records/value.js';
import { RESERVED_CATEGORIES, isAuditFlag } from './categories.js';
import { EVENT_FIELDS } from './event.js';
import { mapTalendNames } from './field-names.js';

type Shaper = (batch: Batch, name: string, column: Column) => Batch;

const KNOWN = new Set<string>(EVENT_FIELDS);

/** How many names for a field in `customInfo` are tried for all rows at once. */
const COLUMN_TRIES = 4;

const SHAPERS = new Map<string, Shaper>([
  ['logTimestamp', shapeTime],
  ['agentTimestamp', shapeTime],
  ['serverTimestamp', shapeTime],
  ['audit', shapeFlag],
  ['auditSequenceNo', shapeNumber],
]);

/**
 * Makes events of any records, and loses nothing: a field that an event does not have, or a value that its field cannot
 * hold, moves into `customInfo`. The result is what every store and format gives back unchanged, and shaping it again
 * changes nothing.
 */
export function shapeEvents(records: Batch, defaultCategory: string): Batch {
  let batch = mapTalendNames(records.withOpenMaps());
  if (batch.overflow()) batch = withoutOverflow(batch);
  for (const [name, column] of batch.columns()) {
    if (!KNOWN.has(name) || isMapName(name)) batch = setAside(batch.with(name, undefined), name, column);
    else batch = (SHAPERS.get(name) ?? shapeText)(batch, name, column);
  }
  return shapeCategory(batch, defaultCategory);
}

/** Adds cells to `customInfo`. Where the name is taken it gains an underscore in front. */
export function setAside(batch: Batch, wanted: string, cells: Column): Batch {
  let left = cells;
  for (let tries = 0; tries < COLUMN_TRIES; tries++) {
    if (left.countPresent() === 0) return batch;
    const field = ['customInfo', asideName(wanted, tries)] as const;
    const taken = batch.column(field);
    if (!taken) return batch.with(field, left);
    batch = batch.with(field, Column.of(taken.cells().map((cell, row) => (cell === undefined ? left.get(row) : cell))));
    left = Column.of(left.cells().map((cell, row) => (taken.has(row) ? cell : undefined)));
  }
  return editRecords(batch, (record, row) => {
    if (left.has(row)) addAside(record.customInfo as ValueMap, wanted, left.get(row));
  });
}

/** Past a few underscores it counts, or names that differ only in those would each have to try all the others. */
function asideName(name: string, tries: number): string {
  return tries < COLUMN_TRIES ? '_'.repeat(tries) + name : `_${name}_${tries}`;
}

/** `setAside` for one record's `customInfo`. */
export function addAside(info: ValueMap, name: string, cell: Cell): void {
  let tries = 0;
  while (getKey(info, asideName(name, tries)) !== undefined) tries++;
  setKey(info, asideName(name, tries), cell);
}

/** In a batch with more names than columns, the event's own fields may be among those that have none. */
function withoutOverflow(records: Batch): Batch {
  const misplaced = EVENT_FIELDS.filter((name) => !records.columns().has(name) && records.column(name));
  const batch = misplaced.reduce((lifted, name) => lifted.with(name, lifted.column(name)), records);
  const { top, customInfo } = batch.levels;
  const mayClash = customInfo.overflow || [...customInfo.columns.keys()].some((name) => top.overflow!.column(name));
  const levels = {
    ...batch.levels,
    top: new ColumnSet(top.columns),
    customInfo: mayClash ? withFieldsAside(customInfo, top.overflow!) : new ColumnSet(customInfo.columns, top.overflow),
  };
  return new Batch(batch.length, levels, batch.origin, batch.computed);
}

function withFieldsAside(customInfo: ColumnSet, { length, starts, names, values }: Overflow): ColumnSet {
  const changes = new CellChanges(customInfo);
  for (let row = 0; row < length; row++) {
    const taken = new Set<string>();
    for (let at = starts[row]; at < starts[row + 1]; at++) {
      let key = names[at];
      for (let tries = 1; customInfo.cell(row, key) !== undefined || taken.has(key); tries++)
        key = asideName(names[at], tries);
      taken.add(key);
      changes.set(row, key, values[at]);
    }
  }
  return changes.applyTo(customInfo, length);
}

function shapeText(batch: Batch, name: string, column: Column): Batch {
  if (column.type !== undefined) return batch;
  let changed = false;
  const texts = column.map((cell) => {
    if (cell === undefined || typeof cell === 'string') return cell;
    changed = true;
    return cell === null ? undefined : toText(cell);
  });
  return changed ? batch.with(name, texts) : batch;
}

/** `read` gives `undefined` for a cell that the field cannot hold. */
function shapeBy(batch: Batch, name: string, column: Column, read: (cell: Cell) => Cell): Batch {
  const misfits = column.map((cell) => (read(cell) === undefined && cell !== null && cell !== '' ? cell : undefined));
  return setAside(batch.with(name, column.map(read)), name, misfits);
}

function shapeTime(batch: Batch, name: string, column: Column): Batch {
  if (column.type === 'time') return batch;
  if (column.type === 'text') {
    const micros = new Float64Array(column.length);
    for (let row = 0; row < micros.length; row++) micros[row] = column.time(row);
    const times = Column.times(micros);
    if (times.countPresent() === column.countPresent()) return batch.with(name, times);
  }
  return shapeBy(batch, name, column, (cell) => {
    const micros = typeof cell === 'string' ? parseTime(cell) : NaN;
    return Number.isNaN(micros) ? undefined : formatTime(micros);
  });
}

function shapeFlag(batch: Batch, name: string, column: Column): Batch {
  return shapeBy(batch, name, column, (cell) => {
    if (isAuditFlag(cell)) return true;
    return cell === false || (typeof cell === 'string' && cell.toLowerCase() === 'false') ? false : undefined;
  });
}

function shapeNumber(batch: Batch, name: string, column: Column): Batch {
  return shapeBy(batch, name, column, (cell) => {
    const number = typeof cell === 'string' && /^\d+$/.test(cell) ? Number(cell) : cell;
    return Number.isSafeInteger(number) ? number : undefined;
  });
}

function shapeCategory(batch: Batch, defaultCategory: string): Batch {
  const given = batch.column('category');
  if (!given) return batch.with('category', defaultCategory);
  const isReserved = (cell: Cell): cell is string =>
    typeof cell === 'string' && RESERVED_CATEGORIES.includes(cell.toLowerCase());
  let anyReserved = false;
  const categories = given.map((cell) => {
    anyReserved ||= isReserved(cell);
    return !cell || isReserved(cell) ? defaultCategory : cell;
  });
  const shaped = batch.with('category', categories);
  if (!anyReserved) return shaped;
  const reserved = given.map((cell) => (isReserved(cell) ? cell : undefined));
  const raised = reserved.map((cell) =>
    typeof cell === 'string' && cell.toLowerCase() === 'audit' ? true : undefined,
  );
  const flagged = shaped.with('audit', raised).fill('audit', batch.column('audit'));
  return setAside(flagged, 'category', reserved);
}
