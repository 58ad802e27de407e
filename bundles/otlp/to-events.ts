import { Batch, toJson, type Value, type ValueMap } from 'keelson';
import { moveField, severityNamed } from 'keelson/event';
import { Column, withFieldsOf, type Cell, type Field } from 'keelson/records';
import { formatTime } from 'keelson/time';
import { Invalid, MAX_RECORDS, TOO_MANY_RECORDS, TooLarge } from './messages.js';
import type { LogsRequest, ResourceLogs, ScopeLogs } from './messages.js';
import { EXTRA, FIELD_ATTRIBUTES, PROCESS_PID, SERVICE_NAME, SEVERITY_NUMBERS, SOURCE, severityOf } from './names.js';
import { decodeEnvelopes } from './protobuf.js';
import { JsonRecordReader, ProtobufRecordReader, RecordHead, type RecordReader } from './record-readers.js';
import { StrayBytes } from './stray-bytes.js';
import { integerIn, listIn, mapIn, objectIn, textIn } from './values.js';

/**
 * Each event gets its resource's attributes, so a small request could grow without end.
 * @limit OpenTelemetry | A request's resources and scopes, counted for each record | {bytes} | It gets a 413 or
 *   `RESOURCE_EXHAUSTED`.
 */
const MAX_SOURCE_BYTES = 128 * 2 ** 20;
const BATCH_ROWS = 2000;
const SPELT_BYTE = /\\x[89A-F][\dA-F]/;

export interface Reading {
  batches: Batch[];
  /** Why each of the other records was left out. */
  faults: string[];
}

/** Records for one batch, and for each the index of its `logSource`. */
interface Chunk<Encoded> {
  records: Encoded[];
  sourceOf: number[];
  sources: { logSource: ValueMap }[];
}

export function eventsOfJson(request: LogsRequest, strays = new StrayBytes()): Reading {
  const chunks = chunksOf(request, ({ logRecords }) => listIn(logRecords, 'logRecords'));
  return eventsOf(chunks, strays, () => new JsonRecordReader());
}

export function eventsOfProtobuf(body: Buffer, strays = new StrayBytes()): Reading {
  const chunks = chunksOf(decodeEnvelopes(body, strays), ({ logRecords = [] }) => logRecords);
  return eventsOf(chunks, strays, (records) => new ProtobufRecordReader(body, records, strays));
}

/** A fault in what surrounds the records is thrown. */
function chunksOf<Encoded>(request: LogsRequest<Encoded>, recordsIn: (scope: ScopeLogs<Encoded>) => Encoded[]) {
  const chunks: Chunk<Encoded>[] = [];
  let [count, sourceBytes] = [0, 0];
  for (const resourceLogs of listIn(request.resourceLogs, 'resourceLogs')) {
    const resource = resourceOf(resourceLogs);
    for (const scopeLogs of listIn(resourceLogs.scopeLogs, 'scopeLogs')) {
      const records = recordsIn(scopeLogs);
      if (records.length === 0) continue;
      const source = { logSource: withScope(resource, scopeLogs) };
      if (count + records.length > MAX_RECORDS) throw new TooLarge(TOO_MANY_RECORDS);
      if ((sourceBytes += toJson(source.logSource).length * records.length) > MAX_SOURCE_BYTES) {
        throw new TooLarge('the resources, repeated for each record, are over 128 MB; send less at once');
      }
      for (const record of records) {
        if (count++ % BATCH_ROWS === 0) chunks.push({ records: [], sourceOf: [], sources: [] });
        const chunk = chunks[chunks.length - 1];
        if (chunk.sources[chunk.sources.length - 1] !== source) chunk.sources.push(source);
        chunk.records.push(record);
        chunk.sourceOf.push(chunk.sources.length - 1);
      }
    }
  }
  return chunks;
}

/** A fault in a record costs only that record. */
function eventsOf<Encoded>(
  chunks: readonly Chunk<Encoded>[],
  strays: StrayBytes,
  readerOf: (records: readonly Encoded[]) => RecordReader<Encoded>,
): Reading {
  const faults: string[] = [];
  const batches = chunks.map(({ records, sourceOf, sources }, index) => {
    const reader = readerOf(records);
    const faulty = new Set<number>();
    const heads = records.map((record, row) => {
      const head = new RecordHead();
      try {
        reader.read(record, row, head);
      } catch (error) {
        if (!(error instanceof Invalid)) throw error;
        faults.push(`record ${index * BATCH_ROWS + row + 1}: ${error.message}`);
        faulty.add(row);
      }
      return head;
    });
    const events = withFieldsOf(
      withHeads(reader.builder.build(heads.length), heads),
      Batch.from(sources).select(sourceOf),
    );
    return faulty.size > 0 ? events.filter((row) => !faulty.has(row)) : events;
  });
  const filled = batches.filter(({ length }) => length > 0);
  return { batches: strays.wereFound ? filled.map(withStraysFlagged) : filled, faults };
}

/** Gives the rest of each record its place beside the body and the attributes. */
function withHeads(contents: Batch, heads: readonly RecordHead[]): Batch {
  const columnOf = (cellOf: (head: RecordHead, row: number) => Cell) => Column.of(heads.map(cellOf));
  const severityNumber = columnOf((head) => head.severityNumber);
  const severityText = columnOf((head) => head.severityText || undefined);
  const severity = Column.combine(
    [severityNumber, severityText],
    ([number, text]) => severityOf(number as number) ?? severityNamed(text) ?? text,
  );
  let batch = withAdded(Batch.blank(heads.length), [
    ['correlationId', columnOf((head) => head.traceId)],
    ['eventType', columnOf((head) => head.eventName || undefined)],
    ['severity', severity],
  ]);
  batch = withFieldsOf(batch, contents);
  for (const [field, attribute] of FIELD_ATTRIBUTES) batch = moveField(batch, ['customInfo', attribute], field);

  const agentTimes = batch.column('agentTimestamp');
  const micros = new Float64Array(heads.length);
  heads.forEach((head, row) => {
    if (agentTimes?.has(row) && agentTimes.get(row) === formatTime(microsOf(head.observedTime))) head.observedTime = 0n;
    micros[row] = head.time || head.observedTime ? microsOf(head.time || head.observedTime) : NaN;
  });
  // An event's time ends at the microsecond.
  const isFiner = (time: bigint, row: number) =>
    time % 1000n !== 0n || (time > 0n && !Number.isSafeInteger(micros[row]));
  const oddNumber = Column.combine([severityNumber, severity], ([number, name]) =>
    number && number !== SEVERITY_NUMBERS.get(name as string) ? number : undefined,
  );
  const oddText = Column.combine([severityText, severity], ([text, name]) => (text === name ? undefined : text));
  return withAdded(batch, [
    ['logTimestamp', Column.times(micros)],
    [['customInfo', EXTRA.time], columnOf(({ time }, row) => (isFiner(time, row) ? time : undefined))],
    [['customInfo', EXTRA.observedTime], columnOf((head) => head.observedTime || undefined)],
    [['customInfo', EXTRA.severityNumber], oddNumber],
    [['customInfo', EXTRA.severityText], oddText],
    [['customInfo', EXTRA.spanId], columnOf((head) => head.spanId)],
    [['customInfo', EXTRA.flags], columnOf((head) => head.flags || undefined)],
    [['customInfo', EXTRA.dropped], columnOf((head) => head.dropped || undefined)],
  ]);
}

/** An attribute that the sender gave one of these names wins. */
function withAdded(batch: Batch, added: readonly [Field, Column][]): Batch {
  for (const [field, column] of added) {
    if (!column.has(0) && column.countPresent() === 0) continue;
    const sent = batch.column(field);
    batch = batch.with(
      field,
      sent ? Column.combine([sent, column], ([own, cell]) => (own === undefined ? cell : own)) : column,
    );
  }
  return batch;
}

function withStraysFlagged(events: Batch): Batch {
  const errors = events
    .records()
    .map((event) => (SPELT_BYTE.test(toJson(event)) ? 'the text is not valid utf-8' : undefined));
  return withAdded(events, [['decodingError', Column.of(errors)]]);
}

function resourceOf({ resource, schemaUrl }: ResourceLogs<unknown>): ValueMap {
  const { attributes, droppedAttributesCount } = objectIn(resource, 'resource');
  const source = mapIn(attributes);
  const [name, pid] = [source[SERVICE_NAME], source[PROCESS_PID]];
  if (typeof name === 'string' && add(source, SOURCE.app, name)) source[SERVICE_NAME] = undefined;
  if (typeof pid === 'number' && add(source, SOURCE.process, String(pid))) source[PROCESS_PID] = undefined;
  add(source, SOURCE.schema, textIn(schemaUrl, 'schemaUrl'));
  add(source, SOURCE.dropped, integerIn(droppedAttributesCount, 'droppedAttributesCount'));
  return source;
}

function withScope(resource: ValueMap, { scope, schemaUrl }: ScopeLogs<unknown>): ValueMap {
  const { name, version, attributes, droppedAttributesCount } = objectIn(scope, 'scope');
  const source = { ...resource };
  add(source, SOURCE.scope, textIn(name, 'name'));
  add(source, SOURCE.scopeVersion, textIn(version, 'version'));
  add(source, SOURCE.scopeAttributes, listIn(attributes, 'attributes').length > 0 && mapIn(attributes));
  add(source, SOURCE.scopeSchema, textIn(schemaUrl, 'schemaUrl'));
  add(source, SOURCE.scopeDropped, integerIn(droppedAttributesCount, 'droppedAttributesCount'));
  return source;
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
