// Records wait in the outbox one by one, each behind its envelope, and a request joins neighbours that share one.
// That keeps their order, and lets a request be cut anywhere.
import { ByteWriter, type Batch, type Rows } from 'keelson';
import { viewOf } from 'keelson/records';
import { MessageWriter } from './message-writer.js';
import type { Encoding } from './messages.js';
import { FIELDS } from './protobuf.js';
import { RecordWriter } from './record-writer.js';

const { LogsRequest, ResourceLogs, ScopeLogs } = FIELDS;
/** A row has three parts, each behind its length: the resource, the scope and the record. */
const LENGTH_BYTES = 4;

const requests = new ByteWriter();

export function encodeRows(encoding: Encoding, batch: Batch, out: ByteWriter, rowEnds: Uint32Array): void {
  const writer = new RecordWriter(MessageWriter.of(encoding, out), batch);
  let [envelopeStart, envelopeEnd] = [0, 0];
  for (let row = 0; row < batch.length; row++) {
    if (writer.repeatsEnvelope(row)) {
      out.reserve(envelopeEnd - envelopeStart);
      out.bytes.copyWithin(out.position, envelopeStart, envelopeEnd);
      out.position += envelopeEnd - envelopeStart;
    } else {
      envelopeStart = out.position;
      writePart(out, () => writer.writeResource(row));
      writePart(out, () => writer.writeScope(row));
      envelopeEnd = out.position;
    }
    writePart(out, () => writer.writeRecord(row));
    rowEnds[row] = out.position;
  }
}

function writePart(out: ByteWriter, write: () => void): void {
  out.uint32(0);
  const start = out.position;
  write();
  out.view.setUint32(start - LENGTH_BYTES, out.position - start, true);
}

export function requestOf(encoding: Encoding, rows: Rows): Buffer {
  const bytes = rows.joined();
  const view = viewOf(bytes);
  const message = MessageWriter.of(encoding, requests);
  const endOfPart = (at: number) => at + LENGTH_BYTES + view.getUint32(at, true);
  const copyPart = (at: number) => {
    const end = endOfPart(at);
    copyBytes(view, at + LENGTH_BYTES, end, requests);
    return end;
  };

  if (encoding === 'json') requests.text('{');
  message.openList(LogsRequest.resourceLogs);
  for (let at = 0; at < bytes.length;) {
    const envelope = at;
    message.open(LogsRequest.resourceLogs);
    at = copyPart(at);
    message.openList(ResourceLogs.scopeLogs);
    message.open(ResourceLogs.scopeLogs);
    at = copyPart(at);
    message.openList(ScopeLogs.logRecords);
    const envelopeBytes = at - envelope;
    at = copyPart(at);
    while (areSame(view, envelope, at, envelopeBytes)) at = copyPart(at + envelopeBytes);
    message.closeList();
    message.close();
    message.closeList();
    message.close();
  }
  message.closeList();
  // It takes the place of the comma after the list.
  if (encoding === 'json') requests.bytes.write('}', requests.position - 1);
  ByteWriter.giveBack(bytes);
  return requests.lend();
}

/** For parts of a few hundred bytes, this is faster than making the view that a native copy needs. */
function copyBytes(source: DataView, start: number, end: number, out: ByteWriter): void {
  out.reserve(end - start);
  const { view } = out;
  const shift = out.position - start;
  let at = start;
  for (; at + 4 <= end; at += 4) view.setInt32(at + shift, source.getInt32(at, true), true);
  for (; at < end; at++) view.setUint8(at + shift, source.getUint8(at));
  out.position = end + shift;
}

function areSame(view: DataView, first: number, second: number, length: number): boolean {
  if (second + length > view.byteLength) return false;
  let at = 0;
  while (at + 4 <= length && view.getInt32(first + at, true) === view.getInt32(second + at, true)) at += 4;
  while (at < length && view.getUint8(first + at) === view.getUint8(second + at)) at++;
  return at === length;
}
