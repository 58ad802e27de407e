import { viewOf } from 'keelson/records';
import { startOf, type Rows } from './database.js';

export const COPIED_COLUMNS = 'time, audit, uuid, category, event';

/** The signature of COPY's binary format, no flags, and no extension. */
const HEADER = Buffer.from('PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0', 'latin1');
const TRAILER = Buffer.from([0xff, 0xff]);
const FIELD_COUNT = 5;
/** The field count, each field's length, the time and the flag. */
const FIXED_BYTES = 2 + 4 * FIELD_COUNT + 8 + 2;

/**
 * The input of `COPY (COPIED_COLUMNS) FROM STDIN (FORMAT binary)`, in which nothing needs escaping. `made` gains the
 * buffers that can be released once it is sent.
 */
export function* copyData(parts: readonly Rows[], made: Uint8Array[]): Generator<Buffer> {
  yield HEADER;
  for (const rows of parts) {
    const tuples = tuplesOf(rows);
    made.push(tuples);
    yield tuples;
  }
  yield TRAILER;
}

/** The value in the output of a binary COPY of one row with one column, in a buffer of its own. */
export async function copiedValue(output: AsyncIterable<Buffer>): Promise<Uint8Array> {
  const chunks: Buffer[] = [];
  for await (const chunk of output) chunks.push(chunk);
  const whole = Buffer.allocUnsafeSlow(chunks.reduce((bytes, { length }) => bytes + length, 0));
  chunks.reduce((at, chunk) => at + chunk.copy(whole, at), 0);
  // The field count and the field's length stand between the header and the value.
  return whole.subarray(HEADER.length + 2 + 4, -TRAILER.length);
}

function tuplesOf({ uuids, categories, events, times, audit }: Rows): Buffer {
  const size = times.length * FIXED_BYTES + uuids.bytes.length + categories.bytes.length + events.bytes.length;
  const out = Buffer.allocUnsafeSlow(size);
  const view = viewOf(out);
  const [uuidView, categoryView] = [viewOf(uuids.bytes), viewOf(categories.bytes)];
  // The events wait at the end and move forward one by one: a copy within a buffer needs no view for each.
  const eventsAt = size - events.bytes.length;
  out.set(events.bytes, eventsAt);
  for (let row = 0, at = 0; row < times.length; row++) {
    view.setInt16(at, FIELD_COUNT);
    view.setInt32(at + 2, 8);
    view.setInt32(at + 6, Math.floor(times[row] / 2 ** 32));
    view.setUint32(at + 10, times[row]);
    view.setInt32(at + 14, 2);
    view.setInt16(at + 18, audit[row]);
    at = putKey(view, at + 20, uuidView, startOf(uuids, row), uuids.ends[row]);
    at = putKey(view, at, categoryView, startOf(categories, row), categories.ends[row]);
    const start = startOf(events, row);
    const length = events.ends[row] - start;
    view.setInt32(at, length);
    out.copyWithin(at + 4, eventsAt + start, eventsAt + start + length);
    at += 4 + length;
  }
  return out;
}

function putKey(out: DataView, at: number, keys: DataView, start: number, end: number): number {
  out.setInt32(at, end - start);
  const shift = at + 4 - start;
  let from = start;
  for (; from + 4 <= end; from += 4) out.setInt32(from + shift, keys.getInt32(from, true), true);
  for (; from < end; from++) out.setUint8(from + shift, keys.getUint8(from));
  return end + shift;
}
