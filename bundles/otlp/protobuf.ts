import protobuf, { type IField, type Reader, type Type } from 'protobufjs/light.js';
import {
  MAX_MESSAGES,
  MAX_RECORDS,
  TOO_MANY_MESSAGES,
  TOO_MANY_RECORDS,
  TooLarge,
  type LogsRequest,
} from './messages.js';
import { StrayBytes } from './stray-bytes.js';

/** Where protobuf's own libraries stop. */
const MAX_DEPTH = 100;
const LENGTH_DELIMITED = 2;

const one = (id: number, type: string): IField => ({ id, type });
const many = (id: number, type: string): IField => ({ id, type, rule: 'repeated' });
const attributed = (id: number) => ({
  attributes: many(id, 'KeyValue'),
  droppedAttributesCount: one(id + 1, 'uint32'),
});

const ANY_VALUE = {
  stringValue: one(1, 'string'),
  boolValue: one(2, 'bool'),
  intValue: one(3, 'int64'),
  doubleValue: one(4, 'double'),
  arrayValue: one(5, 'ArrayValue'),
  kvlistValue: one(6, 'KeyValueList'),
  bytesValue: one(7, 'bytes'),
};

const root = protobuf.Root.fromJSON({
  nested: {
    // This edition tells an empty value from none, as a oneof would, without the library's slow bookkeeping for one.
    AnyValue: { edition: '2023', fields: ANY_VALUE },
    ArrayValue: { fields: { values: many(1, 'AnyValue') } },
    KeyValueList: { fields: { values: many(1, 'KeyValue') } },
    KeyValue: { fields: { key: one(1, 'string'), value: one(2, 'AnyValue') } },
    Resource: { fields: attributed(1) },
    Scope: { fields: { name: one(1, 'string'), version: one(2, 'string'), ...attributed(3) } },
    LogRecord: {
      fields: {
        timeUnixNano: one(1, 'fixed64'),
        severityNumber: one(2, 'int32'),
        severityText: one(3, 'string'),
        body: one(5, 'AnyValue'),
        ...attributed(6),
        flags: one(8, 'fixed32'),
        traceId: one(9, 'bytes'),
        spanId: one(10, 'bytes'),
        observedTimeUnixNano: one(11, 'fixed64'),
        eventName: one(12, 'string'),
      },
    },
    ScopeLogs: { fields: { scope: one(1, 'Scope'), logRecords: many(2, 'LogRecord'), schemaUrl: one(3, 'string') } },
    ResourceLogs: {
      fields: { resource: one(1, 'Resource'), scopeLogs: many(2, 'ScopeLogs'), schemaUrl: one(3, 'string') },
    },
    LogsRequest: { fields: { resourceLogs: many(1, 'ResourceLogs') } },
    PartialSuccess: { fields: { rejectedLogRecords: one(1, 'int64'), errorMessage: one(2, 'string') } },
    LogsResponse: { fields: { partialSuccess: one(1, 'PartialSuccess') } },
    Status: { fields: { message: one(2, 'string') } },
  },
});
root.resolveAll();

type Name = 'LogsRequest' | 'ResourceLogs' | 'ScopeLogs' | 'LogRecord' | 'LogsResponse' | 'Status';

export function protobufType(name: Name): Type {
  return root.lookupType(name);
}

const [REQUEST, RECORD] = [protobufType('LogsRequest'), protobufType('LogRecord')];

/** The library's own would refuse a whole request for one byte that is not UTF-8. */
class TolerantReader extends protobuf.BufferReader {
  constructor(
    body: Buffer,
    private readonly strays: StrayBytes,
  ) {
    super(body);
  }

  override stringVerify(): string {
    const start = this.pos;
    const text = this.string();
    if (!text.includes('\ufffd')) return text;
    this.pos = start;
    return this.strays.spellOut(this.bytes() as Buffer).toString();
  }
}

export function decodeRequest(body: Buffer, strays = new StrayBytes()): LogsRequest {
  checkLimits(protobuf.Reader.create(body));
  return REQUEST.decode(new TolerantReader(body, strays)) as LogsRequest;
}

/** Walks the messages without building them. */
function checkLimits(reader: Reader): void {
  let [messages, records] = [0, 0];
  const walk = (type: Type, end: number, depth: number) => {
    if (depth >= MAX_DEPTH) throw new Error(`its messages nest deeper than ${MAX_DEPTH} levels`);
    if (type === RECORD && ++records > MAX_RECORDS) throw new TooLarge(TOO_MANY_RECORDS);
    if (++messages > MAX_MESSAGES) throw new TooLarge(TOO_MANY_MESSAGES);
    while (reader.pos < end) {
      const tag = reader.uint32();
      const inner = (tag & 7) === LENGTH_DELIMITED && type.fieldsById[tag >>> 3]?.resolvedType;
      if (inner) walk(inner as Type, reader.uint32() + reader.pos, depth + 1);
      else reader.skipType(tag & 7);
    }
  };
  walk(REQUEST, reader.len, 0);
}
