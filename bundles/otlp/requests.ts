// Records wait in the outbox one by one, each behind its envelope, and a request joins neighbours that share one.
// That keeps their order, lets a request be cut anywhere, and never makes it larger than its rows.
import { isDeepStrictEqual } from 'node:util';
import { isValueMap, type Batch, type ByteWriter, type ValueMap } from 'keelson';
import protobuf from 'protobufjs/light.js';
import { envelopeOf, recordOf } from './from-events.js';
import type { Encoding } from './messages.js';
import { protobufType } from './protobuf.js';

const [RESOURCE_LOGS, SCOPE_LOGS, RECORD] = (['ResourceLogs', 'ScopeLogs', 'LogRecord'] as const).map(protobufType);
/** The tags of a length-delimited field with the number 1, and with the number 2. */
const [FIELD_1, FIELD_2] = [0x0a, 0x12];
/** A row starts with the lengths of its envelope's two parts. */
const HEAD_BYTES = 8;

/** Records with one resource and scope. The envelope's parts are messages that lack only their list. */
interface Group {
  resource: Buffer;
  scope: Buffer;
  records: Buffer[];
}

export function encodeRows(encoding: Encoding, batch: Batch, out: ByteWriter, rowEnds: Uint32Array): void {
  const encode = (type: protobuf.Type, message: object) =>
    encoding === 'json' ? Buffer.from(JSON.stringify(message)) : type.encode(message).finish();
  let lastSource: ValueMap | undefined;
  let envelope: Uint8Array[] = [];
  const now = BigInt(Date.now()) * 1_000_000n;
  for (let row = 0; row < batch.length; row++) {
    const event = batch.record(row);
    const source = isValueMap(event.logSource) ? event.logSource : {};
    if (source === event.logSource) event.logSource = undefined;
    if (!lastSource || !isSame(source, lastSource)) {
      const [resourceLogs, scopeLogs] = envelopeOf((lastSource = source), encoding);
      envelope = [encode(RESOURCE_LOGS, resourceLogs), encode(SCOPE_LOGS, scopeLogs)];
    }
    for (const part of envelope) out.uint32(part.length);
    for (const part of envelope) out.append(part);
    out.append(encode(RECORD, recordOf(event, encoding, now)));
    rowEnds[row] = out.position;
  }
}

function isSame(one: ValueMap, other: ValueMap): boolean {
  for (const key in one) {
    const value = one[key];
    if (value !== other[key] && (typeof value !== 'object' || !isDeepStrictEqual(value, other[key]))) return false;
  }
  return Object.keys(one).length === Object.keys(other).length;
}

export function requestOf(encoding: Encoding, rows: readonly Buffer[]): Buffer {
  const groups = groupsOf(rows);
  return encoding === 'json' ? jsonRequest(groups) : protobufRequest(groups);
}

function groupsOf(rows: readonly Buffer[]): Group[] {
  const groups: Group[] = [];
  let [envelope, records]: [Buffer, Buffer[]] = [Buffer.alloc(0), []];
  for (const row of rows) {
    const scopeAt = HEAD_BYTES + row.readUInt32LE(0);
    const recordAt = scopeAt + row.readUInt32LE(4);
    if (envelope.compare(row, 0, recordAt) !== 0) {
      [envelope, records] = [row.subarray(0, recordAt), []];
      groups.push({ resource: row.subarray(HEAD_BYTES, scopeAt), scope: row.subarray(scopeAt, recordAt), records });
    }
    records.push(row.subarray(recordAt));
  }
  return groups;
}

function jsonRequest(groups: readonly Group[]): Buffer {
  const opened = (object: Buffer) => object.toString('utf8', 0, object.length - 1);
  const resourceLogs = groups.map(
    ({ resource, scope, records }) =>
      `${opened(resource)},"scopeLogs":[${opened(scope)},"logRecords":[${records.join(',')}]}]}`,
  );
  return Buffer.from(`{"resourceLogs":[${resourceLogs.join(',')}]}`);
}

function protobufRequest(groups: readonly Group[]): Buffer {
  const request = protobuf.Writer.create();
  for (const { resource, scope, records } of groups) {
    const list = protobuf.Writer.create();
    for (const record of records) list.uint32(FIELD_2).bytes(record);
    const scopeLogs = protobuf.Writer.create()
      .uint32(FIELD_2)
      .bytes(Buffer.concat([scope, list.finish()]));
    request.uint32(FIELD_1).bytes(Buffer.concat([resource, scopeLogs.finish()]));
  }
  return request.finish() as Buffer;
}
