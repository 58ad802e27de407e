// What the RFC 5424 and RFC 3164 encoders share.
import { ByteWriter, toText, type Batch } from 'keelson';
import { SEVERITY_BY_LEVEL, severityLevel } from 'keelson/event';
import { CellStyle, Column, writeJsonRows, type Cell, type Field } from 'keelson/records';
import { FACILITY, SEVERITY } from '../fields.js';

const INFO = 6;
const USER = 1;
const LOG_AUDIT = 13;

export const VERBATIM = new CellStyle({ render: toText });

/** Receivers end a message at any of these. rsyslog's spelling for them is the one that SIEMs know. */
export function escapeLineBreaks(text: string): string {
  // oxlint-disable-next-line no-control-regex
  return text.replace(/[\n\r\0]/g, (character) => `#${character.charCodeAt(0).toString(8).padStart(3, '0')}`);
}

const ONE_LINE = new CellStyle({
  render: (value) => escapeLineBreaks(toText(value)),
  special: '\n\r\0',
  escape: escapeLineBreaks,
});

export function textStyle(terminator: string): CellStyle {
  return terminator === '' ? VERBATIM : ONE_LINE;
}

/** One word of a header: printable ASCII but for `forbidden`, never empty, and no longer than the RFC allows. */
export function wordStyle(maxBytes: number, forbidden = ''): CellStyle {
  const fit = (character: string) =>
    character <= ' ' || character > '~' || forbidden.includes(character) ? '_' : character;
  return new CellStyle({
    render: (value) =>
      (value === null
        ? ''
        : toText(value)
            .replace(/[^\w.-]/gu, fit)
            .slice(0, maxBytes)) || '-',
    specialBelow: 0x21,
    special: forbidden,
    asciiOnly: true,
    minBytes: 1,
    maxBytes,
  });
}

/** The number in `<PRI>`. Syslog's own severity stays as long as `severity` still stands for it. */
export function priorities(batch: Batch): Column {
  const coded = (field: Field, code: (cell: Cell) => Cell) =>
    batch.column(field)?.map(code) ?? Column.constant(batch.length, undefined);
  const parts = [
    coded(FACILITY, (cell) => numberUpTo(cell, 23)),
    coded(SEVERITY, (cell) => numberUpTo(cell, 7)),
    coded('severity', severityLevel),
    coded('audit', (cell) => (cell === true ? LOG_AUDIT : undefined)),
  ];
  return Column.combine(parts, (cells) => {
    const [facility, original, named, auditFacility] = cells as (number | undefined)[];
    const standsForOriginal = original !== undefined && named === USUAL_SEVERITY[original];
    const severity = standsForOriginal ? original : (named ?? original ?? INFO);
    return (facility ?? auditFacility ?? USER) * 8 + severity;
  });
}

/** For each of syslog's severities, the number that its word reads back as. */
const USUAL_SEVERITY = SEVERITY_BY_LEVEL.map(severityLevel);

function numberUpTo(cell: Cell, most: number): number | undefined {
  const number = typeof cell === 'string' && cell !== '' ? Number(cell) : cell;
  return typeof number === 'number' && Number.isInteger(number) && number >= 0 && number <= most ? number : undefined;
}

/** When each event happened, or else when the agent saw it, or else `otherwise`. */
export function eventTimes(batch: Batch, otherwise: number): Column {
  const [logged, seen] = [batch.column('logTimestamp'), batch.column('agentTimestamp')];
  if (logged?.type === 'time' && logged.countPresent() === batch.length) return logged;
  const micros = new Float64Array(batch.length);
  for (let row = 0; row < micros.length; row++) {
    let time = logged ? logged.time(row) : NaN;
    if (Number.isNaN(time) && seen) time = seen.time(row);
    micros[row] = Number.isNaN(time) ? otherwise : time;
  }
  return Column.times(micros);
}

const scratch = new ByteWriter();

/** `logMessage`. A record that has none, such as a CSV row, is sent whole as JSON. */
export function messageTexts(batch: Batch): Column {
  const texts = batch.column('logMessage') ?? Column.constant(batch.length, undefined);
  if (texts.countPresent() === batch.length) return texts;
  const rows = Array.from({ length: batch.length }, (_, row) => row).filter((row) => !texts.has(row));
  const json = writtenColumn(rows.length, (out, ends) => writeJsonRows(batch.select(rows), out, '', ends));
  return rows.length === batch.length ? json : texts.patch({ rows, cells: json.cells() });
}

/** What an encoder writes, as a text column. */
export function writtenColumn(length: number, write: (out: ByteWriter, rowEnds: Uint32Array) => void): Column {
  const ends = new Uint32Array(length);
  scratch.clear();
  write(scratch, ends);
  const offsets = new Int32Array(2 * ends.length);
  for (let row = 0; row < ends.length; row++) {
    offsets[2 * row] = row === 0 ? 0 : ends[row - 1];
    offsets[2 * row + 1] = ends[row];
  }
  return Column.spans(scratch.take(), offsets);
}
