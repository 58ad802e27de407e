// Binding a value costs more than inserting it, so a whole batch is bound at once and SQL cuts it into rows:
// a JSON list that only counts them, a table of fixed-width lines, and the events end to end.
import { startOf, type Cells, type Rows } from './database.js';

const DIGITS = 9;
/** A line: the event's start and length, its time with a sign, its flag, and its UUID and category padded with blanks. */
const TIME_AT = 2 * DIGITS;
const AUDIT_AT = TIME_AT + 1 + 2 * DIGITS;
const UUID_AT = AUDIT_AT + 1;
const ZERO = 0x30;
const MINUS = 0x2d;

const field = (at: number | string, width: number | string) => `substr($2, key * $4 + ${at} + 1, ${width})`;
const number = (at: number, width: number) => `CAST(${field(at, width)} AS INTEGER)`;
const text = (at: number | string, width: string) => `rtrim(${field(at, width)})`;

export const INCOMING = `WITH incoming AS (SELECT
    key AS row,
    ${number(TIME_AT, 1 + 2 * DIGITS)} AS time,
    ${number(AUDIT_AT, 1)} AS audit,
    ${text(UUID_AT, '$5')} AS uuid,
    ${text(`${UUID_AT} + $5`, '$6')} AS category,
    CAST(substr($3, ${number(0, DIGITS)} + 1, ${number(DIGITS, DIGITS)}) AS TEXT) AS event
  FROM json_each($1))`;

type IncomingParameters = [counter: string, lines: Buffer, events: Uint8Array, ...widths: number[]];

export function incomingParameters({ uuids, categories, events, times, audit }: Rows): IncomingParameters {
  const [uuidWidth, categoryWidth] = [widthOf(uuids), widthOf(categories)];
  const width = UUID_AT + uuidWidth + categoryWidth;
  const lines = Buffer.allocUnsafeSlow(times.length * width).fill(' ');
  for (let row = 0, at = 0; row < times.length; row++, at += width) {
    const start = startOf(events, row);
    putNumber(lines, at, start);
    putNumber(lines, at + DIGITS, events.ends[row] - start);
    putTime(lines, at + TIME_AT, times[row]);
    lines[at + AUDIT_AT] = ZERO + audit[row];
    putCell(lines, at + UUID_AT, uuids, row);
    putCell(lines, at + UUID_AT + uuidWidth, categories, row);
  }
  return [`[${'0,'.repeat(times.length - 1)}0]`, lines, events.bytes, width, uuidWidth, categoryWidth];
}

function widthOf(cells: Cells): number {
  return cells.ends.reduce((width, end, row) => Math.max(width, end - startOf(cells, row)), 0);
}

function putTime(lines: Buffer, at: number, time: number): void {
  const low = Math.abs(time) % 10 ** DIGITS;
  lines[at] = time < 0 ? MINUS : ZERO;
  putNumber(lines, at + 1, ((Math.abs(time) - low) / 10 ** DIGITS) | 0);
  putNumber(lines, at + 1 + DIGITS, low | 0);
}

function putNumber(lines: Buffer, at: number, value: number): void {
  for (let digit = at + DIGITS - 1; digit >= at; digit--) {
    const rest = (value / 10) | 0;
    lines[digit] = ZERO + value - 10 * rest;
    value = rest;
  }
}

function putCell(lines: Buffer, at: number, cells: Cells, row: number): void {
  const { bytes } = cells;
  for (let from = startOf(cells, row), end = cells.ends[row]; from < end; from++) lines[at++] = bytes[from];
}
