// Reads log records from either encoding. A record's body and attributes go straight into the columns of a batch.
// They are read and written by hand, since `protobufjs` builds several objects for each. It reads what surrounds them.
import { isUtf8 } from 'node:buffer';
import { BatchBuilder, ByteWriter, type Value } from 'keelson';
import { viewOf, type Field } from 'keelson/records';
import type { LogRecord } from './messages.js';
import { Invalid } from './messages.js';
import { SEVERITY_NUMBERS } from './names.js';
import { FIELDS, TolerantReader, decodeValue } from './protobuf.js';
import type { StrayBytes } from './stray-bytes.js';
import { idIn, integerIn, mapIn, textIn, valueIn } from './values.js';

/** The other fields of a log record. Empty values mean "not set". */
export class RecordHead {
  time = 0n;
  observedTime = 0n;
  severityNumber = 0;
  severityText = '';
  eventName = '';
  traceId: string | undefined = undefined;
  spanId: string | undefined = undefined;
  flags: number | bigint = 0;
  dropped: number | bigint = 0;
}

/** Reads the records of one batch. */
export interface RecordReader<Encoded> {
  readonly builder: BatchBuilder;
  /** Throws `Invalid` for a fault that costs only this record. */
  read(record: Encoded, row: number, head: RecordHead): void;
}

export class JsonRecordReader implements RecordReader<LogRecord> {
  readonly builder = new BatchBuilder(Buffer.alloc(0), 0);

  read(record: LogRecord, row: number, head: RecordHead): void {
    const attributes = mapIn(record.attributes);
    head.severityNumber = severityNumberOf(record);
    head.severityText = textIn(record.severityText, 'severityText');
    head.traceId = idIn(record.traceId, 'traceId', 16);
    head.eventName = textIn(record.eventName, 'eventName');
    const body = valueIn(record.body);
    head.time = nanosIn(record, 'timeUnixNano');
    head.observedTime = nanosIn(record, 'observedTimeUnixNano');
    head.spanId = idIn(record.spanId, 'spanId', 8);
    head.flags = integerIn(record.flags, 'flags');
    head.dropped = integerIn(record.droppedAttributesCount, 'droppedAttributesCount');
    if (body !== null) this.builder.set(row, 'logMessage', body);
    for (const key in attributes) this.builder.set(row, ['customInfo', key], attributes[key]);
  }
}

/** OTLP forbids the names that protobuf's JSON has for an enum, but converters write them. */
function severityNumberOf({ severityNumber }: LogRecord): number {
  const given: unknown = severityNumber;
  const named = typeof given === 'string' && /^SEVERITY_NUMBER_([A-Z]+)([2-4])?$/.exec(given);
  if (!named) return Number(integerIn(severityNumber, 'severityNumber'));
  const first = named[1] === 'TRACE' ? 1 : SEVERITY_NUMBERS.get(named[1]);
  return first === undefined ? 0 : first + Number(named[2] ?? 1) - 1;
}

function nanosIn(record: LogRecord, name: 'timeUnixNano' | 'observedTimeUnixNano'): bigint {
  const nanos = BigInt(integerIn(record[name], name));
  if (nanos < 0n) throw new Invalid(`${name} must not be negative`);
  return nanos;
}

const { AnyValue, KeyValue, LogRecord: Record } = FIELDS;
/** More than a `ByteWriter` keeps free at its end. */
const SPARE_BYTES = 64;

/** Where values go: the body, or an attribute. */
interface Place {
  field: Field;
  /** The last row in which it got a value that is no span. A later span must not lose to that. */
  setRow: number;
}

/** A text of the request, to be known again by its bytes. */
interface Seen<Meaning> {
  start: number;
  end: number;
  meaning: Meaning;
}

/** Takes each record as its stretch of the request. */
export class ProtobufRecordReader implements RecordReader<Buffer> {
  readonly builder: BatchBuilder;
  private readonly reader: TolerantReader;
  private readonly view: DataView;
  /** The batch's texts, without the binary around them. It has room for all, and so never moves. */
  private readonly texts: ByteWriter;
  private readonly body: Place = { field: 'logMessage', setRow: -1 };
  private readonly places = new Map<string, Place>();
  /** The key that each attribute of the last record had, by its index. */
  private readonly keys: Seen<Place>[] = [];
  private severity: Seen<string> | undefined;

  constructor(
    private readonly request: Buffer,
    records: readonly Buffer[],
    strays: StrayBytes,
  ) {
    this.reader = new TolerantReader(request, strays);
    this.view = viewOf(request);
    this.texts = new ByteWriter(records.reduce((bytes, { length }) => bytes + length, SPARE_BYTES));
    this.builder = new BatchBuilder(this.texts.bytes.fill(0), records.length);
  }

  read(record: Buffer, row: number, head: RecordHead): void {
    const { reader } = this;
    if (record.length === 0) return;
    reader.pos = record.byteOffset - this.request.byteOffset;
    // The library refuses to read past this.
    reader.len = reader.pos + record.length;
    for (let attributes = 0; reader.pos < reader.len;) {
      const tag = reader.uint32();
      if (tag === Record.attributes.tag) this.readAttribute(row, attributes++);
      else if (tag === Record.body.tag) this.readValue(row, this.body);
      else if (tag === Record.timeUnixNano.tag) head.time = this.readNanos();
      else if (tag === Record.observedTimeUnixNano.tag) head.observedTime = this.readNanos();
      else if (tag === Record.severityNumber.tag) head.severityNumber = reader.int32();
      else if (tag === Record.severityText.tag) head.severityText = this.readSeverity();
      else if (tag === Record.traceId.tag) head.traceId = idIn(reader.bytes(), 'traceId', 16);
      else if (tag === Record.spanId.tag) head.spanId = idIn(reader.bytes(), 'spanId', 8);
      else if (tag === Record.flags.tag) head.flags = reader.fixed32();
      else if (tag === Record.droppedAttributesCount.tag) head.dropped = reader.uint32();
      else if (tag === Record.eventName.tag) head.eventName = reader.stringVerify();
      else reader.skipType(tag & 7);
    }
  }

  private readNanos(): bigint {
    return this.view.getBigUint64(this.reader.skip(8).pos - 8, true);
  }

  private readSeverity(): string {
    const start = this.reader.pos;
    if (this.skipsAgain(this.severity)) return this.severity!.meaning;
    const meaning = this.reader.stringVerify();
    this.severity = { start, end: this.reader.pos, meaning };
    return meaning;
  }

  private readAttribute(row: number, index: number): void {
    const { reader } = this;
    const end = this.readEnd();
    let place: Place | undefined;
    // The value may stand before its key, so it is read last.
    let valueAt = -1;
    while (reader.pos < end) {
      const tag = reader.uint32();
      if (tag === KeyValue.value.tag) valueAt = reader.pos;
      if (tag === KeyValue.key.tag) place = this.readKey(index);
      else reader.skipType(tag & 7);
    }
    if (reader.pos > end) throw new RangeError('a field runs past the end of its attribute');
    place ??= this.placeOf('');
    if (valueAt < 0) return this.set(row, place, null);
    reader.pos = valueAt;
    this.readValue(row, place);
    reader.pos = end;
  }

  private readKey(index: number): Place {
    const start = this.reader.pos;
    if (this.skipsAgain(this.keys[index])) return this.keys[index].meaning;
    const meaning = this.placeOf(this.reader.stringVerify());
    this.keys[index] = { start, end: this.reader.pos, meaning };
    return meaning;
  }

  private placeOf(key: string): Place {
    let place = this.places.get(key);
    if (!place) this.places.set(key, (place = { field: ['customInfo', key], setRow: -1 }));
    return place;
  }

  /** Text is copied as bytes, and a whole number read here. Any other value is left to the library. */
  private readValue(row: number, place: Place): void {
    const { reader, texts } = this;
    const end = this.readEnd();
    const start = reader.pos;
    const tag = start < end ? reader.uint32() : 0;
    const isText = tag === AnyValue.stringValue.tag && this.readEnd() === end;
    const integer = tag === AnyValue.intValue.tag ? reader.int64() : undefined;
    if (isText && place.setRow !== row && this.isUtf8(reader.pos, end)) {
      const first = texts.position;
      texts.copyText(this.view, reader.pos, end);
      this.builder.span(row, place.field, first, texts.position);
    } else if (integer && reader.pos === end) this.set(row, place, integerIn(integer, 'intValue'));
    else {
      reader.pos = start;
      this.set(row, place, valueIn(decodeValue(reader, end - start)));
    }
    reader.pos = end;
  }

  private set(row: number, place: Place, value: Value): void {
    place.setRow = row;
    this.builder.set(row, place.field, value === null && place === this.body ? undefined : value);
  }

  /** Reads a length, and gives the end of what follows it. */
  private readEnd(): number {
    const { reader } = this;
    const end = reader.uint32() + reader.pos;
    if (end > reader.len) throw new RangeError('a field runs past the end of its record');
    return end;
  }

  /** Steps over the next text if it is the one that was seen, length and all. */
  private skipsAgain(seen: Seen<unknown> | undefined): boolean {
    const { reader, request } = this;
    if (!seen) return false;
    const distance = reader.pos - seen.start;
    if (seen.end + distance > reader.len) return false;
    for (let at = seen.start; at < seen.end; at++) if (request[at] !== request[at + distance]) return false;
    reader.pos = seen.end + distance;
    return true;
  }

  /** Most texts are ASCII, which is told without a native call. */
  private isUtf8(start: number, end: number): boolean {
    const { view } = this;
    let [bits, at] = [0, start];
    for (; at + 4 <= end; at += 4) bits |= view.getInt32(at, true);
    for (; at < end; at++) bits |= view.getUint8(at);
    return (bits & 0x80808080) === 0 || isUtf8(this.request.subarray(start, end));
  }
}
