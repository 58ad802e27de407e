import { isValueMap, type Batch, type InputSettings, type Itinerary, type ValueMap } from 'keelson';
import { EVENT_FIELDS } from 'keelson/event';
import type { Cell, Field } from 'keelson/records';
import { EXTENDED_PREFIX } from './cbe.js';

export const CBE_TO_EVENT = 'cbe-to-event';

const MOVES = new Map<string, Field>([
  ['CreationTime', 'logTimestamp'],
  ['Message', 'logMessage'],
  ['SCI.location', ['logSource', 'host.name']],
  ['SCI.component', ['logSource', 'app.name']],
  ['SCI.processId', ['logSource', 'process.id']],
]);
const STAYS = new Set<string>([...EVENT_FIELDS, 'raw', 'decodingError']);

/** The lowest CBE severity of each of ours. 0 is "unknown". */
const SEVERITIES = [
  [60, 'FATAL'],
  [40, 'ERROR'],
  [30, 'WARN'],
  [10, 'INFO'],
  [1, 'DEBUG'],
] as const;

/** The agent takes events, and a route in `to` takes entries. */
export function itineraryOf({ via, to }: InputSettings): Itinerary {
  return { via: via ?? (to ? [] : [CBE_TO_EVENT]), to: to ?? ['eventloggingagent'] };
}

/** Maps entries to events. What has no field of its own goes to `customInfo`, under its name in the entry. */
export function cbeToEvent(entries: Batch): Batch {
  let events = entries.withComputed(undefined);
  const severity = entries.column('Severity')?.map(severityOf);
  if (severity) events = events.fill('severity', severity);
  for (const [name, column] of entries.columns()) {
    if (STAYS.has(name)) continue;
    events = events.with(name, undefined);
    if (name === 'ExtensionName')
      events = events.fill(
        'eventType',
        column.map((cell) => cell || undefined),
      );
    else events = events.with(MOVES.get(name) ?? ['customInfo', infoName(name)], column);
  }
  return events;
}

/** The way back, for a record that may have passed `cbeToEvent`. An entry stays as it is. */
export function entryOf(record: ValueMap): ValueMap {
  const { customInfo, logSource, eventType } = record;
  const info = Object.entries(isValueMap(customInfo) ? customInfo : {});
  const entry: ValueMap = {
    ...Object.fromEntries(info.map(([name, cell]) => [STAYS.has(name) ? EXTENDED_PREFIX + name : name, cell])),
    ...record,
  };
  const source = isValueMap(logSource) ? logSource : {};
  for (const [name, field] of MOVES) entry[name] ??= typeof field === 'string' ? record[field] : source[field[1]];
  entry.ExtensionName ??= eventType;
  return entry;
}

/** Inside `customInfo`, an event's own field names need no prefix. */
function infoName(name: string): string {
  const bare = name.slice(EXTENDED_PREFIX.length);
  return name.startsWith(EXTENDED_PREFIX) && STAYS.has(bare) ? bare : name;
}

function severityOf(cell: Cell): Cell {
  if (typeof cell === 'string' && /^[a-z]+$/i.test(cell)) return cell.toUpperCase();
  return SEVERITIES.find(([lowest]) => Number(cell) >= lowest)?.[1];
}
