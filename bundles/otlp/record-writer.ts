import { Decimal, toText, type Batch, type Value, type ValueMap } from 'keelson';
import { textsOf } from 'keelson/codec';
import { viewOf, type Cell, type Column, type MapName } from 'keelson/records';
import { nanosAt, partsOf, type Parts } from './from-events.js';
import type { MessageWriter } from './message-writer.js';
import { FIELDS, type MessageField } from './protobuf.js';
import { MAX_NESTING } from './values.js';

const { AnyValue, ArrayValue, KeyValue, KeyValueList, LogRecord, Resource, ResourceLogs, Scope, ScopeLogs } = FIELDS;

/** A column, with its bytes at hand if it is text. */
class Cells {
  readonly source: DataView | undefined;
  readonly offsets: Int32Array | undefined;

  constructor(readonly column: Column) {
    const spans = column.type === 'text' ? textsOf(column, new Map()) : undefined;
    this.source = spans && viewOf(spans.bytes);
    this.offsets = spans?.offsets;
  }

  /** True only if a row has what the one before it has. */
  repeats(row: number): boolean {
    const { column, source, offsets } = this;
    if (!source || !offsets) return column.get(row) === column.get(row - 1);
    const [start, end, before] = [offsets[2 * row], offsets[2 * row + 1], offsets[2 * row - 2]];
    if (end - start !== offsets[2 * row - 1] - before || start < 0 !== before < 0) return false;
    for (let at = start; at < end; at++) if (source.getUint8(at) !== source.getUint8(before + at - start)) return false;
    return true;
  }
}

interface Attributes {
  named: { key: string; cells: Cells }[];
  overflow: Column | undefined;
}

function attributesOf(batch: Batch, level: MapName): Attributes {
  const named = [...batch.columns(level)].map(([key, column]) => ({ key, cells: new Cells(column) }));
  return { named, overflow: batch.overflow(level) };
}

/** Writes the rows of one batch as OTLP. */
export class RecordWriter {
  private readonly parts: Parts;
  private readonly body: Cells;
  private readonly resourceAttributes: Attributes;
  private readonly attributes: Attributes;
  /** All that goes into the resource and the scope. */
  private readonly envelope: Cells[];
  /** For the events that no agent has seen. */
  private readonly now = BigInt(Date.now()) * 1_000_000n;

  constructor(
    private readonly message: MessageWriter,
    events: Batch,
  ) {
    const { envelope, record, rest } = (this.parts = partsOf(events));
    this.body = new Cells(record.body);
    this.resourceAttributes = attributesOf(rest, 'logSource');
    this.attributes = attributesOf(rest, 'customInfo');
    const { named, overflow } = this.resourceAttributes;
    const others = [...Object.values(envelope), ...(overflow ? [overflow] : [])].filter((it) => it.countPresent() > 0);
    this.envelope = [...named.map(({ cells }) => cells), ...others.map((column) => new Cells(column))];
  }

  /** Whether a row has the resource and the scope of the one before it. */
  repeatsEnvelope(row: number): boolean {
    return row > 0 && this.envelope.every((cells) => cells.repeats(row));
  }

  /** The fields of a `ResourceLogs`, but for its list. */
  writeResource(row: number): void {
    const { message } = this;
    const { dropped, schemaUrl } = this.parts.envelope;
    message.open(ResourceLogs.resource);
    this.writeAttributes(Resource.attributes, this.resourceAttributes, row);
    this.writeCount(Resource.droppedAttributesCount, dropped.get(row));
    message.close();
    this.writeText(ResourceLogs.schemaUrl, schemaUrl.get(row));
  }

  /** The fields of a `ScopeLogs`, but for its list. */
  writeScope(row: number): void {
    const { message } = this;
    const { scopeName, scopeVersion, scopeAttributes, scopeDropped, scopeSchemaUrl } = this.parts.envelope;
    message.open(ScopeLogs.scope);
    this.writeText(Scope.name, scopeName.get(row));
    this.writeText(Scope.version, scopeVersion.get(row));
    message.openList(Scope.attributes);
    this.writeEntries(Scope.attributes, scopeAttributes.get(row), 0);
    message.closeList();
    this.writeCount(Scope.droppedAttributesCount, scopeDropped.get(row));
    message.close();
    this.writeText(ScopeLogs.schemaUrl, scopeSchemaUrl.get(row));
  }

  /** An item of the list `logRecords`. */
  writeRecord(row: number): void {
    const { message } = this;
    const { record } = this.parts;
    const time = (record.exactTime.get(row) as bigint | undefined) ?? nanosAt(record.time, row);
    const observed = (record.observedTime.get(row) as bigint | undefined) ?? nanosAt(record.agentTime, row);
    const traceId = record.traceId.get(row) as string | undefined;
    const spanId = record.spanId.get(row) as string | undefined;
    message.open(ScopeLogs.logRecords);
    if (time) message.nanos(LogRecord.timeUnixNano, time);
    message.nanos(LogRecord.observedTimeUnixNano, observed ?? this.now);
    this.writeCount(LogRecord.severityNumber, record.severityNumber.get(row));
    this.writeText(LogRecord.severityText, record.severityText.get(row));
    if (record.body.has(row)) this.writeCell(LogRecord.body, this.body, row);
    this.writeAttributes(LogRecord.attributes, this.attributes, row);
    this.writeCount(LogRecord.droppedAttributesCount, record.dropped.get(row));
    this.writeCount(LogRecord.flags, record.flags.get(row));
    if (traceId) message.id(LogRecord.traceId, traceId);
    if (spanId) message.id(LogRecord.spanId, spanId);
    this.writeText(LogRecord.eventName, record.eventName.get(row));
    message.close();
  }

  private writeText(field: MessageField, cell: Cell): void {
    if (cell !== undefined) this.message.text(field, cell as string);
  }

  private writeCount(field: MessageField, cell: Cell): void {
    if (cell !== undefined) this.message.count(field, cell as number);
  }

  private writeAttributes(list: MessageField, { named, overflow }: Attributes, row: number): void {
    const { message } = this;
    message.openList(list);
    for (const { key, cells } of named) {
      if (!cells.column.has(row)) continue;
      message.open(list);
      message.text(KeyValue.key, key);
      this.writeCell(KeyValue.value, cells, row);
      message.close();
    }
    if (overflow) this.writeEntries(list, overflow.get(row), 0);
    message.closeList();
  }

  private writeEntries(list: MessageField, cell: Cell, depth: number): void {
    const { message } = this;
    const map = cell as ValueMap | undefined;
    for (const key in map) {
      const value = map[key];
      if (value === undefined) continue;
      message.open(list);
      message.text(KeyValue.key, key);
      this.writeValue(KeyValue.value, value, depth);
      message.close();
    }
  }

  private writeCell(field: MessageField, { column, source, offsets }: Cells, row: number): void {
    const { message } = this;
    if (!source || !offsets) return this.writeValue(field, column.get(row) ?? null, 0);
    message.open(field);
    message.span(AnyValue.stringValue, source, offsets[2 * row], offsets[2 * row + 1]);
    message.close();
  }

  /** What OTLP has no type for, or nests too deep for its receivers, goes as text. */
  private writeValue(field: MessageField, value: Value, depth: number): void {
    const { message } = this;
    message.open(field);
    if (typeof value === 'string') message.text(AnyValue.stringValue, value);
    else if (typeof value === 'boolean') message.flag(AnyValue.boolValue, value);
    else if (isInt64(value)) message.int64(AnyValue.intValue, value as number | bigint);
    else if (typeof value === 'number') message.double(AnyValue.doubleValue, value);
    else if (value instanceof Uint8Array) message.bytes(AnyValue.bytesValue, value);
    else if (value === null) return message.close();
    else if (typeof value === 'bigint' || value instanceof Decimal || depth >= MAX_NESTING)
      message.text(AnyValue.stringValue, toText(value));
    else this.writeNested(value, depth + 1);
    message.close();
  }

  private writeNested(value: Value[] | ValueMap, depth: number): void {
    const { message } = this;
    const isList = Array.isArray(value);
    const list = isList ? ArrayValue.values : KeyValueList.values;
    message.open(isList ? AnyValue.arrayValue : AnyValue.kvlistValue);
    message.openList(list);
    if (isList) for (const item of value) this.writeValue(list, item, depth);
    else this.writeEntries(list, value, depth);
    message.closeList();
    message.close();
  }
}

function isInt64(value: Value): boolean {
  return typeof value === 'bigint' ? BigInt.asIntN(64, value) === value : Number.isSafeInteger(value);
}
