import { editRecords } from '../records/batch-editor.js';
import type { Batch } from '../records/batch.js';
import { Column, type Cell } from '../records/columns/column.js';
import { entryOf, withoutEntry } from '../records/columns/map-column.js';
import { isMapName, type Field, type MapName } from '../records/field.js';
import { parseTime } from '../records/time.js';
import { Decimal, getKey, isValueMap, setKey, type ValueMap } from '../records/value.js';
import { EVENT_FIELDS, severityNamed } from './event.js';

/** Gives the event's form of each cell, and leaves absent those that are not of the expected kind. */
type Convert = (source: Column) => Column;

const PINO_LEVELS = [undefined, 'DEBUG', 'DEBUG', 'INFO', 'WARN', 'ERROR', 'FATAL'];

const asItIs: Convert = (source) => source;
const asText: Convert = (source) =>
  source.type === 'text'
    ? source
    : source.map((cell) =>
        typeof cell === 'string' || typeof cell === 'number' || cell instanceof Decimal ? String(cell) : undefined,
      );
const asSeverity: Convert = (source) =>
  source.map((cell) => (typeof cell === 'number' ? PINO_LEVELS[Math.floor(cell / 10)] : severityNamed(cell)));
const asTime: Convert = (source) => {
  const micros = new Float64Array(source.length);
  for (let row = 0; row < micros.length; row++)
    micros[row] = source.type ? source.time(row) : microsOf(source.get(row));
  return Column.times(micros);
};

/** A number counts as seconds or milliseconds since 1970 only from the year 2001 on: `time` may also be a duration. */
function microsOf(cell: Cell): number {
  if (cell instanceof Decimal) return microsOf(Number(cell));
  if (typeof cell !== 'number') return typeof cell === 'string' ? parseTime(cell) : NaN;
  if (cell >= 1e9 && cell < 9e9) return Math.round(cell * 1e6);
  return cell >= 1e12 && cell < 9e12 ? Math.round(cell * 1e3) : NaN;
}

/** Talend's manuals and Camel headers write the event's fields in lower case, and a few in other ways. */
const TALEND_NAMES: readonly [from: string, to: Field][] = [
  ...EVENT_FIELDS.filter((name) => /[A-Z]/.test(name)).map((name): [string, Field] => [name.toLowerCase(), name]),
  ['agentID', 'agentId'],
  ['agent_timestamp', 'agentTimestamp'],
  ['eventlogging_custominfo', 'customInfo'],
  ['hostname', ['logSource', 'host.name']],
  ['processid', ['logSource', 'process.id']],
];

/** The names of pino come first, then those of Beats. A dotted name also stands for an entry of a nested object. */
const MOVES: readonly [to: Field, from: readonly string[], convert: Convert][] = [
  ['logMessage', ['msg', 'message'], asItIs],
  ['logTimestamp', ['time', '@timestamp', 'timestamp'], asTime],
  ['severity', ['level', 'log.level'], asSeverity],
  [['logSource', 'host.name'], ['hostname', 'host.name', 'host'], asText],
  [['logSource', 'process.id'], ['pid', 'process.pid'], asText],
  [['logSource', 'app.name'], ['service.name'], asText],
  [['logSource', 'logger.name'], ['log.logger'], asText],
];

/**
 * Moves the fields that Talend, pino and Beats write to their places in the event. A field stays where it is if its place is
 * taken, or if its value is not of the expected kind.
 */
export function mapFieldNames(records: Batch): Batch {
  let batch = mapTalendNames(records);
  for (const [to, names, convert] of MOVES) {
    for (const name of names) {
      if (isFilled(batch.column(to))) break;
      batch = moveField(batch, name, to, convert);
      const [outer, inner] = name.split('.');
      const objects = inner === undefined ? undefined : batch.column(outer);
      if (!objects || objects.type) continue;
      batch = move(batch, outer, convert(entryOf(objects, inner)), to, inner);
    }
  }
  return batch;
}

/** The same for Talend's spellings alone, which hold for every record that becomes an event. */
export function mapTalendNames(batch: Batch): Batch {
  for (const [from, to] of TALEND_NAMES) {
    const source = batch.column(from);
    if (!source) continue;
    if (typeof to !== 'string') batch = move(batch, from, asText(source), to);
    else batch = isMapName(to) ? moveEntries(batch, from, to) : move(batch, from, source, to);
  }
  return batch;
}

function moveEntries(batch: Batch, from: string, to: MapName): Batch {
  return editRecords(batch, (record) => {
    const [entries, map] = [record[from], record[to] as ValueMap];
    if (!isValueMap(entries)) return;
    for (const key of Object.keys(entries)) {
      if (getKey(map, key) !== undefined) continue;
      setKey(map, key, entries[key]);
      delete entries[key];
    }
    if (Object.keys(entries).length === 0) delete record[from];
  });
}

/**
 * Moves a field in the rows where its new place is free. `convert` gives the new form of each cell, and those that it
 * leaves absent stay where they are.
 */
export function moveField(batch: Batch, from: Field, to: Field, convert: (source: Column) => Column = asItIs): Batch {
  const source = batch.column(from);
  return source ? move(batch, from, convert(source), to) : batch;
}

/** With `key`, the values are entries of the maps in the field `from`, and the rest of each map stays. */
function move(batch: Batch, from: Field, values: Column, to: Field, key?: string): Batch {
  const [source, present] = [batch.column(from)!, batch.column(to)];
  const leave = (left: Column | undefined) => batch.with(from, left && left.countPresent() > 0 ? left : undefined);
  const count = values.countPresent();
  if (!present && count === batch.length)
    return leave(key === undefined ? undefined : withoutEntry(source, key)).with(to, values);
  if (count === 0) return batch;
  const rows: number[] = [];
  for (let row = 0; row < batch.length; row++) if (values.has(row) && (present?.isEmpty(row) ?? true)) rows.push(row);
  if (rows.length === 0) return batch;
  const cells = key === undefined ? rows.map(() => undefined) : withoutEntry(source.select(rows), key).cells();
  const moved = present ? present.patch({ rows, cells: rows.map((row) => values.get(row)) }) : values;
  return leave(source.patch({ rows, cells })).with(to, moved);
}

function isFilled(column: Column | undefined): boolean {
  if (!column) return false;
  for (let row = 0; row < column.length; row++) if (column.isEmpty(row)) return false;
  return true;
}
