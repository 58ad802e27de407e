// Binding a value costs more than inserting it, so a whole batch is bound at once and SQL cuts it into rows:
// the times as a JSON list, the events end to end, and a table of fixed-width lines with everything else.
import { startOf, type Cells, type Parameter, type Rows } from './database.js';

const DIGITS = 9;
/** A line: where the event starts, its length, the audit flag, and then the UUID and the category padded with blanks. */
const AUDIT_AT = 2 * DIGITS;
const UUID_AT = AUDIT_AT + 1;
const ZERO = 0x30;

const field = (at: number | string, width: number | string) => `substr($2, key * $4 + ${at} + 1, ${width})`;
const number = (at: number, width: number) => `CAST(${field(at, width)} AS INTEGER)`;
const text = (at: number | string, width: string) => `rtrim(${field(at, width)})`;

export const INCOMING = `WITH incoming AS (SELECT
    key AS row,
    value AS time,
    ${number(AUDIT_AT, 1)} AS audit,
    ${text(UUID_AT, '$5')} AS uuid,
    ${text(`${UUID_AT} + $5`, '$6')} AS category,
    CAST(substr($3, ${number(0, DIGITS)} + 1, ${number(DIGITS, DIGITS)}) AS TEXT) AS event
  FROM json_each($1))`;

export function incomingParameters({ uuids, categories, events, times, audit }: Rows): Parameter[] {
  const [uuidWidth, categoryWidth] = [widthOf(uuids), widthOf(categories)];
  const width = UUID_AT + uuidWidth + categoryWidth;
  const lines = Buffer.allocUnsafe(times.length * width).fill(' ');
  for (let row = 0, at = 0; row < times.length; row++, at += width) {
    const start = startOf(events, row);
    putNumber(lines, at, start);
    putNumber(lines, at + DIGITS, events.ends[row] - start);
    lines[at + AUDIT_AT] = ZERO + audit[row];
    putCell(lines, at + UUID_AT, uuids, row);
    putCell(lines, at + UUID_AT + uuidWidth, categories, row);
  }
  return [JSON.stringify(Array.from(times)), lines, events.bytes, width, uuidWidth, categoryWidth];
}

function widthOf(cells: Cells): number {
  return cells.ends.reduce((width, end, row) => Math.max(width, end - startOf(cells, row)), 0);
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
