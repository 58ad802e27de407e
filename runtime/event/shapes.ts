// The shapes in which an output hands records on. No shape loses a value: one whose name is taken gets another.
import { TIME_FIELDS } from './event.js';
import { fold } from './fold.js';
import { Batch } from '../records/batch.js';
import { CellChanges, ColumnSet } from '../records/columns/column-set.js';
import type { Column } from '../records/columns/column.js';
import { MAP_NAMES, parseField, type MapName } from '../records/field.js';
import { onlyIn, overlay } from '../records/columns/overlay.js';
import { isValueMap } from '../records/value.js';
import { splitWholeNumbers } from '../records/columns/whole-numbers.js';

export const SHAPES = ['talend', 'flat', 'ecs'] as const;

/** `talend` leaves records as they are, `flat` lifts the two maps, and `ecs` also uses Elastic's names. */
export type Shape = (typeof SHAPES)[number];

/** The Elastic Common Schema's name for each field that has one. */
const ECS_NAMES: ReadonlyMap<string, string> = new Map([
  ['logTimestamp', '@timestamp'],
  ['logMessage', 'message'],
  ['severity', 'log.level'],
  ['eventUUID', 'event.id'],
  ['eventType', 'event.provider'],
  ['category', 'event.dataset'],
  ['agentTimestamp', 'event.created'],
  ['serverTimestamp', 'event.ingested'],
  ['auditSequenceNo', 'event.sequence'],
  ['signedLogMessage', 'event.hash'],
  ['raw', 'event.original'],
  ['agentId', 'agent.id'],
  ['correlationId', 'trace.id'],
  ['subject', 'user.name'],
  ['decodingError', 'error.message'],
  ['logSource.host.name', 'host.name'],
  ['logSource.app.name', 'service.name'],
  ['logSource.process.id', 'process.pid'],
  ['logSource.logger.name', 'log.logger'],
  ['logSource.file.path', 'log.file.path'],
]);

/** Elasticsearch reads `host.name` as an entry of the object `host`, and then refuses a record whose `host` is text. */
const ECS_OBJECTS = new Set([...ECS_NAMES.values()].flatMap((name) => (name.includes('.') ? name.split('.', 1) : [])));

/** The other places at which a shape may have put what lay at a folded path. */
export function placesInShapes(place: string): string[] {
  const ecsNames = [...ECS_NAMES].flatMap(([field, name]) => (fold(field) === place ? name : []));
  const lifted = MAP_NAMES.flatMap((map) => (place.startsWith(`${fold(map)}.`) ? place.slice(map.length + 1) : []));
  const labels = [place, ...lifted].flatMap((name) => (ECS_OBJECTS.has(name) ? `labels.${name}` : []));
  return [...ecsNames, ...lifted, ...labels];
}

export function inShape(batch: Batch, shape: Shape): Batch {
  return shape === 'talend' ? batch : shape === 'flat' ? flat(batch) : ecs(batch);
}

function flat(batch: Batch): Batch {
  let { top } = batch.levels;
  for (const map of MAP_NAMES) {
    for (const [name, column] of batch.columns(map)) top = added(top, name, column, `${map}.${name}`);
    if (batch.overflow(map)) top = withOverflowOf(map, batch, top);
  }
  return new Batch(batch.length, { ...Batch.blank(0).levels, top }, batch.origin);
}

function ecs(records: Batch): Batch {
  let rest = records.withComputed(undefined);
  let top = ColumnSet.EMPTY;
  for (const [from, name] of ECS_NAMES) {
    const field = parseField(from);
    const column = rest.column(field);
    if (!column) continue;
    // `process.pid` is a number there, and syslog's may be any word.
    const [taken, left] = name === 'process.pid' ? splitWholeNumbers(column) : [column, undefined];
    rest = rest.with(field, left);
    top = top.with(name, taken);
  }
  rest = flat(rest);
  // The names that may clash must be columns, and not lie in the overflow.
  if (rest.overflow())
    for (const name of [...top.columns.keys(), ...ECS_OBJECTS]) rest = rest.with(name, rest.column(name));
  top = new ColumnSet(top.columns, rest.overflow());
  for (const [name, column] of rest.columns()) {
    if (!ECS_OBJECTS.has(name)) top = added(top, name, column, `labels.${name}`);
    else if (column.type) top = added(top, `labels.${name}`, column, `labels._${name}`);
    else {
      const [objects, others] = [true, false].map((wanted) =>
        column.map((cell) => (isValueMap(cell) === wanted ? cell : undefined)),
      );
      top = added(added(top, name, objects, `labels.${name}`), `labels.${name}`, others, `labels._${name}`);
    }
  }
  // A data stream refuses a record without a time.
  let shaped = new Batch(records.length, { ...rest.levels, top }, records.origin);
  for (const name of TIME_FIELDS.slice(1)) shaped = shaped.fill('@timestamp', () => records.column(name));
  return shaped.fill('@timestamp', () => new Date().toISOString());
}

/** Adds cells under `name`, or under `otherName` in the rows where that is taken. */
function added(top: ColumnSet, name: string, cells: Column, otherName: string): ColumnSet {
  if (cells.countPresent() === 0) return top;
  const taken = top.column(name);
  if (!taken) return top.with(name, cells);
  const [free, clashing]: number[][] = [[], []];
  for (let row = 0; row < cells.length; row++) if (cells.has(row)) (taken.has(row) ? clashing : free).push(row);
  const filled = top.with(name, overlay(taken, free, cells.select(free)));
  return added(filled, otherName, onlyIn(clashing, cells), `_${otherName}`);
}

function withOverflowOf(map: MapName, batch: Batch, top: ColumnSet): ColumnSet {
  const changes = new CellChanges(top);
  for (let row = 0; row < batch.length; row++) {
    const fields = batch.levels[map].overflowAt(row);
    const given = new Set<string>();
    for (const key in fields) {
      let name = key;
      while (top.cell(row, name) !== undefined || given.has(name)) name = name === key ? `${map}.${key}` : `_${name}`;
      given.add(name);
      changes.set(row, name, fields[key]);
    }
  }
  return changes.applyTo(top, batch.length);
}
