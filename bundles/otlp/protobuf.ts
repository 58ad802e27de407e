import { messageOf } from 'keelson';
import protobuf, { type IField, type Reader, type Type } from 'protobufjs/light.js';
import {
  MAX_MESSAGES,
  MAX_RECORDS,
  TOO_MANY_MESSAGES,
  TOO_MANY_RECORDS,
  TooLarge,
  type AnyValue,
  type LogsRequest,
} from './messages.js';
import type { StrayBytes } from './stray-bytes.js';

/**
 * Where protobuf's own libraries stop.
 * @limit OpenTelemetry | Nesting of protobuf messages | {count} levels | The request is refused.
 */
const MAX_DEPTH = 100;
const TOO_DEEP = `its messages nest deeper than ${MAX_DEPTH} levels`;
const LENGTH_DELIMITED = 2;

const WIRE_TYPES: Record<string, number> = {
  bool: 0,
  int32: 0,
  uint32: 0,
  int64: 0,
  double: 1,
  fixed64: 1,
  fixed32: 5,
};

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

const MESSAGES = {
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
};
const root = protobuf.Root.fromJSON({ nested: MESSAGES }).resolveAll() as protobuf.Root;

/** A field under its tag in protobuf, and its name in JSON. */
export interface MessageField {
  tag: number;
  name: string;
  isList: boolean;
}

/** The fields of each message, for code that reads or writes them one by one. */
export const FIELDS = Object.fromEntries(
  Object.entries(MESSAGES).map(([message, { fields }]) => {
    const described = Object.entries<IField>(fields).map(([name, { id, type, rule }]) => [
      name,
      { tag: (id << 3) | (WIRE_TYPES[type] ?? LENGTH_DELIMITED), name, isList: rule === 'repeated' },
    ]);
    return [message, Object.fromEntries(described)];
  }),
) as { [Name in keyof typeof MESSAGES]: Record<keyof (typeof MESSAGES)[Name]['fields'], MessageField> };

type Name = 'LogsRequest' | 'LogRecord' | 'AnyValue' | 'LogsResponse' | 'Status';

export function protobufType(name: Name): Type {
  return root.lookupType(name);
}

const [REQUEST, RECORD, VALUE] = (['LogsRequest', 'LogRecord', 'AnyValue'] as const).map(protobufType);
const ENVELOPES = protobuf.Root.fromJSON({
  nested: { ...MESSAGES, ScopeLogs: { fields: { ...MESSAGES.ScopeLogs.fields, logRecords: many(2, 'bytes') } } },
})
  .resolveAll()
  .lookupType('LogsRequest');

/** The library's own would refuse a whole request for one byte that is not UTF-8. */
export class TolerantReader extends protobuf.BufferReader {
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

/** Its records are stretches of `body`. */
export function decodeEnvelopes(body: Buffer, strays: StrayBytes): LogsRequest<Buffer> {
  checkLimits(protobuf.Reader.create(body));
  return ENVELOPES.decode(new TolerantReader(body, strays)) as LogsRequest<Buffer>;
}

export function decodeValue(reader: Reader, length: number): AnyValue {
  try {
    return VALUE.decode(reader, length) as AnyValue;
  } catch (error) {
    throw messageOf(error) === 'max depth exceeded' ? new Error(TOO_DEEP) : error;
  }
}

/** Walks the messages without building them. */
function checkLimits(reader: Reader): void {
  let [messages, records] = [0, 0];
  // A message takes two bytes at least, and the library bounds the depth of values itself.
  const entersRecords = reader.len > 2 * MAX_MESSAGES;
  const walk = (type: Type, end: number, depth: number) => {
    if (depth >= MAX_DEPTH) throw new Error(TOO_DEEP);
    if (type === RECORD && ++records > MAX_RECORDS) throw new TooLarge(TOO_MANY_RECORDS);
    if (++messages > MAX_MESSAGES) throw new TooLarge(TOO_MANY_MESSAGES);
    if (type === RECORD && !entersRecords) reader.pos = end;
    while (reader.pos < end) {
      const tag = reader.uint32();
      const inner = (tag & 7) === LENGTH_DELIMITED && type.fieldsById[tag >>> 3]?.resolvedType;
      if (inner) walk(inner as Type, reader.uint32() + reader.pos, depth + 1);
      else reader.skipType(tag & 7);
    }
  };
  walk(REQUEST, reader.len, 0);
}
