import { EVENT_FIELDS, type Batch, type Cell, type Field } from 'keelson';
import { EXTENDED_PREFIX } from './cbe.js';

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

/** Inside `customInfo`, an event's own field names need no prefix. */
function infoName(name: string): string {
  const bare = name.slice(EXTENDED_PREFIX.length);
  return name.startsWith(EXTENDED_PREFIX) && STAYS.has(bare) ? bare : name;
}

function severityOf(cell: Cell): Cell {
  if (typeof cell === 'string' && /^[a-z]+$/i.test(cell)) return cell.toUpperCase();
  return SEVERITIES.find(([lowest]) => Number(cell) >= lowest)?.[1];
}
