import { ByteWriter, RowTemplate, toText, type Batch } from 'keelson';
import { TIME_FIELDS, isAuditFlag } from 'keelson/event';
import { CellStyle, writeJsonRows, type Column } from 'keelson/records';
import { parseTime } from 'keelson/time';
import type { Cells, Rows } from './database.js';
import { MAX_KEY_BYTES, keyOf } from './stored-event.js';

const KEY_STYLE = new CellStyle({
  render: (value) => keyOf(toText(value)),
  specialBelow: 0x21,
  special: '"',
  minBytes: 1,
  maxBytes: MAX_KEY_BYTES,
});

/** An event that is dated further ahead counts from its arrival, or it would bury all newer ones until that date. */
const CLOCK_SLACK_MICROS = 60e6;

const out = new ByteWriter();

/** Every event must have its UUID. */
export function rowsOf(events: Batch): Rows {
  const { length } = events;
  const cells = (write: (ends: Uint32Array) => void): Cells => {
    const ends = new Uint32Array(length);
    out.clear();
    write(ends);
    const written = out.bytes.subarray(0, out.position);
    out.clear();
    // A writer lets go of a buffer that has grown very large, which then needs no copy.
    return { bytes: written.buffer === out.bytes.buffer ? new Uint8Array(written) : written, ends };
  };
  const keys = (column: Column | undefined) =>
    cells((ends) => new RowTemplate(length).cell(column, KEY_STYLE).write(out, ends));
  const flags = events.column('audit');
  const audit = new Uint8Array(length);
  if (flags) for (let row = 0; row < length; row++) audit[row] = Number(isAuditFlag(flags.get(row)));
  return {
    uuids: keys(events.column('eventUUID')),
    categories: keys(events.column('category')?.map((cell) => (typeof cell === 'string' ? cell.toLowerCase() : cell))),
    events: cells((ends) => writeJsonRows(events, out, '', ends)),
    times: timesOf(events),
    audit,
  };
}

function timesOf(events: Batch): Float64Array {
  const [logged, enriched, received] = TIME_FIELDS.map((name) => timeReader(events.column(name)));
  const times = new Float64Array(events.length);
  for (let row = 0; row < times.length; row++) {
    const arrival = received(row);
    let time = logged(row);
    if (Number.isNaN(time)) time = enriched(row);
    if (Number.isNaN(time) || time > arrival + CLOCK_SLACK_MICROS) time = arrival;
    times[row] = storableTime(time);
  }
  return times;
}

/** Parses a time that all rows share only once. */
function timeReader(column: Column | undefined): (row: number) => number {
  if (!column) return () => NaN;
  if (column.type === 'time') return (row) => column.time(row);
  const micros = column.map((cell) => (typeof cell === 'string' ? parseTime(cell) : NaN));
  return (row) => micros.get(row) as number;
}

/** Times before 1685 or after 2254 sort first or last, and the limits themselves stay free to mean "no limit". */
export function storableTime(micros: number): number {
  const limit = Number.MAX_SAFE_INTEGER - 1;
  return Math.min(Math.max(Math.floor(micros) || 0, -limit), limit);
}
