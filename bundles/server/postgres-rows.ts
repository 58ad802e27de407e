import { startOf, type Cells, type Rows } from './database.js';

export const COPIED_COLUMNS = 'time, audit, uuid, category, event';

/** The signature of COPY's binary format, no flags, and no extension. */
const HEADER = Buffer.from('PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0', 'latin1');
const TRAILER = Buffer.from([0xff, 0xff]);
const FIELD_COUNT = 5;
/** The field count, each field's length, the time and the flag. */
const FIXED_BYTES = 2 + 4 * FIELD_COUNT + 8 + 2;
/** Below this, a loop is faster than the call that copies. */
const SHORT_BYTES = 48;

/** The input of `COPY (COPIED_COLUMNS) FROM STDIN (FORMAT binary)`, in which nothing needs escaping. */
export function* copyData(parts: readonly Rows[]): Generator<Buffer> {
  yield HEADER;
  for (const rows of parts) yield tuplesOf(rows);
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
  const textBytes = uuids.bytes.length + categories.bytes.length + events.bytes.length;
  const out = Buffer.allocUnsafe(times.length * FIXED_BYTES + textBytes);
  const view = new DataView(out.buffer, out.byteOffset, out.length);
  let at = 0;
  const putCell = (cells: Cells, row: number) => {
    const [start, end] = [startOf(cells, row), cells.ends[row]];
    view.setInt32(at, end - start);
    at += 4;
    if (end - start > SHORT_BYTES) out.set(cells.bytes.subarray(start, end), at);
    else for (let i = 0; i < end - start; i++) out[at + i] = cells.bytes[start + i];
    at += end - start;
  };
  for (let row = 0; row < times.length; row++) {
    view.setInt16(at, FIELD_COUNT);
    view.setInt32(at + 2, 8);
    view.setInt32(at + 6, Math.floor(times[row] / 2 ** 32));
    view.setUint32(at + 10, times[row]);
    view.setInt32(at + 14, 2);
    view.setInt16(at + 18, audit[row]);
    at += 20;
    putCell(uuids, row);
    putCell(categories, row);
    putCell(events, row);
  }
  return out;
}
