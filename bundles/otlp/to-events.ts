import { Batch, toJson, type Value, type ValueMap } from 'keelson';
import { severityNamed } from 'keelson/event';
import { Column, MAX_COLUMNS } from 'keelson/records';
import { formatTime } from 'keelson/time';
import { Invalid, MAX_RECORDS, TOO_MANY_RECORDS, TooLarge } from './messages.js';
import type { Int64, LogRecord, LogsRequest, ResourceLogs, ScopeLogs } from './messages.js';
import { EXTRA, FIELD_ATTRIBUTES, PROCESS_PID, SERVICE_NAME, SEVERITY_NUMBERS, SOURCE, severityOf } from './names.js';
import { idIn, integerIn, listIn, mapIn, objectIn, textIn, valueIn } from './values.js';

/** Each event gets its resource's attributes, so a small request could grow without end. */
const MAX_SOURCE_BYTES = 128 * 2 ** 20;
const BATCH_ROWS = 2000;
const SPELT_BYTE = /\\x[89A-F][\dA-F]/;

export interface Reading {
  batches: Batch[];
  /** Why each of the other records was left out. */
  faults: string[];
}

/** A fault in a record costs only that record. One in what surrounds the records is thrown. */
export function eventsOf(request: LogsRequest, hasStrayBytes = false): Reading {
  const [events, faults]: [ValueMap[], string[]] = [[], []];
  let [count, sourceBytes] = [0, 0];
  for (const resourceLogs of listIn(request.resourceLogs, 'resourceLogs')) {
    const resource = resourceOf(resourceLogs);
    for (const scopeLogs of listIn(resourceLogs.scopeLogs, 'scopeLogs')) {
      const records = listIn(scopeLogs.logRecords, 'logRecords');
      if (records.length === 0) continue;
      const logSource = withScope(resource, scopeLogs);
      if (count + records.length > MAX_RECORDS) throw new TooLarge(TOO_MANY_RECORDS);
      if ((sourceBytes += toJson(logSource).length * records.length) > MAX_SOURCE_BYTES) {
        throw new TooLarge('the resources, repeated for each record, are over 128 MB; send less at once');
      }
      for (const record of records) {
        count++;
        try {
          const event = eventOf(record, logSource);
          if (hasStrayBytes && SPELT_BYTE.test(toJson(event))) event.decodingError = 'the text is not valid utf-8';
          events.push(event);
        } catch (error) {
          if (!(error instanceof Invalid)) throw error;
          faults.push(`record ${count}: ${error.message}`);
        }
      }
    }
  }
  const batches: Batch[] = [];
  for (let row = 0; row < events.length; row += BATCH_ROWS) batches.push(batchOf(events.slice(row, row + BATCH_ROWS)));
  return { batches, faults };
}

/** The times come as microseconds, which saves writing each as text for the next route to read. */
function batchOf(events: readonly ValueMap[]): Batch {
  const logSource = events[0].logSource as ValueMap;
  // Mostly all come from one scope, whose fields then need no work for each record.
  const isShared =
    Object.keys(logSource).length <= MAX_COLUMNS && events.every((event) => event.logSource === logSource);
  if (isShared) for (const event of events) event.logSource = undefined;
  let batch = Batch.from(events);
  for (const [key, value] of Object.entries(isShared ? logSource : {}))
    if (value !== undefined) batch = batch.with(['logSource', key], value);
  const micros = batch.column('logTimestamp')?.cells() as number[] | undefined;
  return micros ? batch.with('logTimestamp', Column.times(new Float64Array(micros))) : batch;
}

function resourceOf({ resource, schemaUrl }: ResourceLogs): ValueMap {
  const { attributes, droppedAttributesCount } = objectIn(resource, 'resource');
  const source = mapIn(attributes);
  const [name, pid] = [source[SERVICE_NAME], source[PROCESS_PID]];
  if (typeof name === 'string' && add(source, SOURCE.app, name)) source[SERVICE_NAME] = undefined;
  if (typeof pid === 'number' && add(source, SOURCE.process, String(pid))) source[PROCESS_PID] = undefined;
  add(source, SOURCE.schema, textIn(schemaUrl, 'schemaUrl'));
  add(source, SOURCE.dropped, integerIn(droppedAttributesCount, 'droppedAttributesCount'));
  return source;
}

function withScope(resource: ValueMap, { scope, schemaUrl }: ScopeLogs): ValueMap {
  const { name, version, attributes, droppedAttributesCount } = objectIn(scope, 'scope');
  const source = { ...resource };
  add(source, SOURCE.scope, textIn(name, 'name'));
  add(source, SOURCE.scopeVersion, textIn(version, 'version'));
  add(source, SOURCE.scopeAttributes, listIn(attributes, 'attributes').length > 0 && mapIn(attributes));
  add(source, SOURCE.scopeSchema, textIn(schemaUrl, 'schemaUrl'));
  add(source, SOURCE.scopeDropped, integerIn(droppedAttributesCount, 'droppedAttributesCount'));
  return source;
}

function eventOf(record: LogRecord, logSource: ValueMap): ValueMap {
  const info = mapIn(record.attributes);
  const severityNumber = severityNumberOf(record);
  const severityText = textIn(record.severityText, 'severityText');
  const severity = severityOf(severityNumber) ?? severityNamed(severityText) ?? (severityText || undefined);
  const event: ValueMap = {
    correlationId: idIn(record.traceId, 'traceId', 16),
    eventType: textIn(record.eventName, 'eventName') || undefined,
    severity,
    logMessage: valueIn(record.body) ?? undefined,
    logSource,
    customInfo: info,
  };
  for (const [field, attribute] of FIELD_ATTRIBUTES) {
    if (info[attribute] === undefined || event[field] !== undefined) continue;
    event[field] = info[attribute];
    info[attribute] = undefined;
  }

  const time = nanosIn(record.timeUnixNano, 'timeUnixNano');
  let observed = nanosIn(record.observedTimeUnixNano, 'observedTimeUnixNano');
  if (event.agentTimestamp !== undefined && event.agentTimestamp === formatTime(microsOf(observed))) observed = 0n;
  if (time || observed) event.logTimestamp = microsOf(time || observed);
  // An event's time ends at the microsecond.
  add(info, EXTRA.time, (time % 1000n !== 0n || time / 1000n > Number.MAX_SAFE_INTEGER) && time);
  add(info, EXTRA.observedTime, observed);
  add(info, EXTRA.severityNumber, severityNumber !== SEVERITY_NUMBERS.get(severity ?? '') && severityNumber);
  add(info, EXTRA.severityText, severityText !== severity && severityText);
  add(info, EXTRA.spanId, idIn(record.spanId, 'spanId', 8));
  add(info, EXTRA.flags, integerIn(record.flags, 'flags'));
  add(info, EXTRA.dropped, integerIn(record.droppedAttributesCount, 'droppedAttributesCount'));
  return event;
}

/** OTLP forbids the names that protobuf's JSON has for an enum, but converters write them. */
function severityNumberOf({ severityNumber }: LogRecord): number {
  const given: unknown = severityNumber;
  const named = typeof given === 'string' && /^SEVERITY_NUMBER_([A-Z]+)([2-4])?$/.exec(given);
  if (!named) return Number(integerIn(severityNumber, 'severityNumber'));
  const first = named[1] === 'TRACE' ? 1 : SEVERITY_NUMBERS.get(named[1]);
  return first === undefined ? 0 : first + Number(named[2] ?? 1) - 1;
}

function nanosIn(field: Int64 | undefined, name: string): bigint {
  const nanos = BigInt(integerIn(field, name));
  if (nanos < 0n) throw new Invalid(`${name} must not be negative`);
  return nanos;
}

function microsOf(nanos: bigint): number {
  return Number(nanos / 1000n);
}

/** Protobuf's empty values mean "not set". An attribute that the sender gave that name wins. */
function add(map: ValueMap, key: string, value: Value | undefined): boolean {
  if (!value || map[key] !== undefined) return false;
  map[key] = value;
  return true;
}
