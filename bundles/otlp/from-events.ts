import { isValueMap, toText, type Value, type ValueMap } from 'keelson';
import { severityNamed } from 'keelson/event';
import { getKey, setKey } from 'keelson/records';
import { parseTime } from 'keelson/time';
import type { Bytes, Encoding, LogRecord, ResourceLogs, ScopeLogs } from './messages.js';
import { EXTRA, FIELD_ATTRIBUTES, PROCESS_PID, SERVICE_NAME, SEVERITY_NUMBERS, SOURCE, severityOf } from './names.js';
import { int64Out, mapOut, valueOut } from './values.js';

const ATTRIBUTE_OF = new Map(FIELD_ATTRIBUTES);

/** Removes an entry and returns it, if `convert` finds it fit for its place in the message. What is left is attributes. */
function take<Taken>(map: ValueMap, key: string, convert: (value: Value) => Taken | undefined): Taken | undefined {
  const value = map[key];
  const taken = value === undefined ? undefined : convert(value);
  if (taken !== undefined) map[key] = undefined;
  return taken;
}

const asMap = (value: Value) => (isValueMap(value) ? value : undefined);
const asText = (value: Value) => (typeof value === 'string' ? value.toWellFormed() : undefined);
const asCount = (value: Value) => (typeof value === 'number' && value >>> 0 === value ? value : undefined);
const asPid = (value: Value) =>
  typeof value === 'string' && /^[1-9]\d{0,14}$/.test(value) ? Number(value) : undefined;
const asId = (pattern: RegExp) => (value: Value) =>
  typeof value === 'string' && pattern.test(value) ? value : undefined;
const [asTraceId, asSpanId] = [asId(/^(?!0+$)[\da-f]{32}$/), asId(/^(?!0+$)[\da-f]{16}$/)];

function asNanos(value: Value | undefined): bigint | undefined {
  if (typeof value !== 'bigint' && !Number.isSafeInteger(value)) return undefined;
  const nanos = BigInt(value as bigint | number);
  return nanos > 0n && nanos < 2n ** 64n ? nanos : undefined;
}

function asTime(value: Value | undefined): bigint | undefined {
  const micros = typeof value === 'string' ? parseTime(value) : NaN;
  return Number.isNaN(micros) ? undefined : asNanos(BigInt(micros) * 1000n);
}

/** What stands around the records of one `logSource`, without them. */
export function envelopeOf(logSource: ValueMap, encoding: Encoding): [ResourceLogs, ScopeLogs] {
  const source: ValueMap = {};
  for (const key in logSource) setKey(source, key, logSource[key]);
  const scope = {
    name: take(source, SOURCE.scope, asText),
    version: take(source, SOURCE.scopeVersion, asText),
    attributes: mapOut(take(source, SOURCE.scopeAttributes, asMap) ?? {}, encoding),
    droppedAttributesCount: take(source, SOURCE.scopeDropped, asCount),
  };
  const scopeLogs = { scope, schemaUrl: take(source, SOURCE.scopeSchema, asText) };
  const [schemaUrl, droppedAttributesCount] = [
    take(source, SOURCE.schema, asText),
    take(source, SOURCE.dropped, asCount),
  ];
  if (source[SERVICE_NAME] === undefined) source[SERVICE_NAME] = take(source, SOURCE.app, asText);
  if (source[PROCESS_PID] === undefined) source[PROCESS_PID] = take(source, SOURCE.process, asPid);
  return [{ resource: { attributes: mapOut(source, encoding), droppedAttributesCount }, schemaUrl }, scopeLogs];
}

/** It takes the event apart, whose `logSource` has been taken out. `now` is for one that no agent has seen. */
export function recordOf(event: ValueMap, encoding: Encoding, now: bigint): LogRecord {
  const info = take(event, 'customInfo', asMap) ?? {};
  const idOut = (id: string | undefined): Bytes | undefined =>
    id && encoding !== 'json' ? Buffer.from(id, 'hex') : id;
  const time = take(event, 'logTimestamp', asTime);
  // A route may have changed the time or the severity since, and then the finer value is out of date.
  const exactTime = take(info, EXTRA.time, (value) => {
    const nanos = asNanos(value);
    return nanos && time && nanos - time < 1_000_000n && time - nanos < 1_000_000n ? nanos : undefined;
  });
  const observed = take(info, EXTRA.observedTime, asNanos) ?? asTime(event.agentTimestamp) ?? now;
  const severity = take(event, 'severity', asText);
  const named = severity && severityNamed(severity);
  const exactNumber = take(info, EXTRA.severityNumber, (value) =>
    typeof value === 'number' && named && severityOf(value) === named ? asCount(value) : undefined,
  );
  const exactText = take(info, EXTRA.severityText, (value) =>
    typeof value === 'string' && (severityNamed(value) ?? named) === named ? asText(value) : undefined,
  );
  const record: LogRecord = {
    timeUnixNano: time && int64Out(exactTime ?? time, encoding),
    observedTimeUnixNano: int64Out(observed, encoding),
    severityNumber: exactNumber ?? SEVERITY_NUMBERS.get(named ?? ''),
    severityText: exactText ?? severity,
    body: take(event, 'logMessage', (value) => valueOut(value, encoding)),
    traceId: idOut(take(event, 'correlationId', asTraceId)),
    spanId: idOut(take(info, EXTRA.spanId, asSpanId)),
    flags: take(info, EXTRA.flags, asCount),
    droppedAttributesCount: take(info, EXTRA.dropped, asCount),
    eventName: take(event, 'eventType', (value) => toText(value).toWellFormed()),
  };
  for (const field in event) {
    if (event[field] === undefined) continue;
    let key = ATTRIBUTE_OF.get(field) ?? field;
    while (getKey(info, key) !== undefined) key = `_${key}`;
    setKey(info, key, event[field]);
  }
  record.attributes = mapOut(info, encoding);
  return record;
}
