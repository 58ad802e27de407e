import { Batch, isValueMap, type ValueMap } from 'keelson';
import { EVENT_FIELDS, shapeEvents, uuidsFor } from 'keelson/event';
import { MAP_NAMES, toValue, type Cell } from 'keelson/records';
import { formatTime } from 'keelson/time';
import { parseJson } from './store/stored-event.js';

/** What the server does to every record before any route of the user's sees it. */
export function preprocess(records: Batch, defaultCategory: string, onPings: (count: number) => void): Batch {
  const opened = openBodies(records);
  const pings = opened.column('category')?.map(isPing);
  const batch = pings ? opened.filter((row) => !pings.get(row)) : opened;
  onPings(opened.length - batch.length);
  return withUuids(shapeEvents(batch, defaultCategory)).with('serverTimestamp', formatTime(Date.now() * 1000));
}

export function withUuids(events: Batch): Batch {
  return events.fill('eventUUID', () => uuidsFor(events));
}

function isPing(category: Cell): boolean {
  return typeof category === 'string' && category.toLowerCase() === 'ping';
}

/** Where a record that only carries events has their JSON. */
const BODY_FIELDS = ['body', 'logMessage'];

/** Replaces each record that is only an envelope by the events in it. One with a UUID is an event already. */
function openBodies(records: Batch): Batch {
  const uuids = records.column('eventUUID');
  const bodies = BODY_FIELDS.map((name) => [name, records.column(name)] as const);
  const opened = new Map<number, ValueMap[]>();
  for (let row = 0; row < records.length; row++) {
    if (uuids && !uuids.isEmpty(row)) continue;
    for (const [name, column] of bodies) {
      const events = eventsIn(column?.get(row));
      if (!events) continue;
      const { [name]: _, ...envelope } = records.record(row);
      opened.set(
        row,
        events.map((event) => (event.eventUUID ? event : merged(envelope, event))),
      );
      break;
    }
  }
  if (opened.size === 0) return records;
  const perRow = Array.from({ length: records.length }, (_, row) => opened.get(row) ?? [records.record(row)]);
  const { origin } = records.select(perRow.flatMap((events, row) => events.map(() => row)));
  return Batch.from(perRow.flat()).withOrigin(origin);
}

/** Other JSON, such as an application's own log line, stays the message that it is. */
function eventsIn(body: Cell): ValueMap[] | undefined {
  const text = body instanceof Uint8Array ? Buffer.from(body).toString() : body;
  if (typeof text !== 'string' || !/^\s*[[{]/.test(text) || !/"(eventUUID|logMessage|category)"/.test(text))
    return undefined;
  try {
    const events = [toValue(parseJson(text), 1)].flat();
    return events.length > 0 && events.every(isEvent) ? events : undefined;
  } catch {
    return undefined;
  }
}

function isEvent(value: unknown): value is ValueMap {
  if (!isValueMap(value)) return false;
  const isOwn = (name: string) => (EVENT_FIELDS as readonly string[]).includes(name);
  return 'eventUUID' in value || 'logMessage' in value || (isPing(value.category) && Object.keys(value).every(isOwn));
}

/** An event that no agent has completed gains what its envelope knows, such as the sender's host. */
function merged(envelope: ValueMap, event: ValueMap): ValueMap {
  const result = { ...envelope, ...event };
  for (const name of MAP_NAMES) {
    const [outer, inner] = [envelope[name], event[name]];
    if (isValueMap(outer) && isValueMap(inner)) result[name] = { ...outer, ...inner };
  }
  return result;
}
