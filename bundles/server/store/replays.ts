import { isDeepStrictEqual } from 'node:util';
import { isValueMap, type ValueMap } from 'keelson';
import { isDerivedUuid } from 'keelson/event';
import { MAP_NAMES } from 'keelson/records';

/** What an agent or server adds anew each time that a source sends an event. */
const ADDED_ON_THE_WAY = new Set([
  'agentId',
  'agentTimestamp',
  'serverTimestamp',
  'auditSequenceNo',
  'signedLogMessage',
  'logSource.host.name',
  'logSource.process.id',
]);

/** The first field which shows that two events with one UUID are not the same event sent twice. */
export function firstDifference(stored: ValueMap, event: ValueMap): string | undefined {
  // Such a UUID stands for one record of one source, whatever a route made of it this time.
  if (isDerivedUuid(event.eventUUID)) return undefined;
  const [before, now] = [fieldsOf(stored), fieldsOf(event)];
  return [...before.keys(), ...now.keys()].find(
    (name) => !ADDED_ON_THE_WAY.has(name) && !isDeepStrictEqual(before.get(name), now.get(name)),
  );
}

function fieldsOf(event: ValueMap): Map<string, unknown> {
  const fields = new Map<string, unknown>(Object.entries({ audit: false, ...event }));
  for (const name of MAP_NAMES) {
    const map = event[name];
    if (!isValueMap(map)) continue;
    fields.delete(name);
    for (const [key, value] of Object.entries(map)) fields.set(`${name}.${key}`, value);
  }
  return fields;
}
