// What the RFC 5424 and RFC 3164 encoders share.
import { ByteWriter, CellStyle, Column, toText, writeJsonRows, type Batch, type Cell } from 'keelson';
import { FACILITY, MAX_PRIORITY, SEVERITY, SEVERITY_WORDS, severityNumber } from './fields.js';
import { lastWholeCharacter } from './utf8.js';

const NONE = 255;
const INFO = 6;
const USER = 1;
const LOG_AUDIT = 13;
const PRIORITY_TEXTS = Array.from({ length: MAX_PRIORITY + 1 }, (_, priority) => `<${priority}>`);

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

/** One word of a header: no blanks, controls or `forbidden` characters, never empty, and no longer than the RFC allows. */
export function wordStyle(maxBytes: number, forbidden = ''): CellStyle {
  const fit = (character: string) => (character <= ' ' || forbidden.includes(character) ? '_' : character);
  return new CellStyle({
    render(value) {
      const word = Buffer.from(value === null ? '' : toText(value).replace(/[^\w.-]/g, fit));
      return word.toString('utf8', 0, lastWholeCharacter(word, 0, Math.min(word.length, maxBytes))) || '-';
    },
    specialBelow: 0x21,
    special: forbidden,
    minBytes: 1,
    maxBytes,
  });
}

/** `<PRI>`. Syslog's own severity stays as long as `severity` still stands for it. */
export function priorities(batch: Batch): Column {
  const coded = (column: Column | undefined, code: (cell: Cell) => number | undefined) =>
    column?.map((cell) => code(cell) ?? NONE) ?? Column.constant(batch.length, NONE);
  const facilities = coded(batch.column(FACILITY), (cell) => numberUpTo(cell, 23));
  const originals = coded(batch.column(SEVERITY), (cell) => numberUpTo(cell, 7));
  const named = coded(batch.column('severity'), severityNumber);
  const audit = batch.column('audit');
  const codes = new Uint8Array(batch.length);
  for (let row = 0; row < codes.length; row++) {
    let facility = facilities.get(row) as number;
    if (facility === NONE) facility = audit?.get(row) === true ? LOG_AUDIT : USER;
    const original = originals.get(row) as number;
    let severity = named.get(row) as number;
    if (severity === NONE) severity = original === NONE ? INFO : original;
    else if (original !== NONE && severity === USUAL_SEVERITY[original]) severity = original;
    codes[row] = facility * 8 + severity;
  }
  return Column.dictionary(PRIORITY_TEXTS, codes);
}

/** For each of syslog's severities, the number that its word reads back as. */
const USUAL_SEVERITY = SEVERITY_WORDS.map(severityNumber);

function numberUpTo(cell: Cell, most: number): number | undefined {
  const number = typeof cell === 'string' && cell !== '' ? Number(cell) : cell;
  return typeof number === 'number' && Number.isInteger(number) && number >= 0 && number <= most ? number : undefined;
}

/** When each event happened, or else when the agent saw it, or else `otherwise`. */
export function eventTimes(batch: Batch, otherwise: number): Float64Array {
  const [logged, seen] = [batch.column('logTimestamp'), batch.column('agentTimestamp')];
  const micros = new Float64Array(batch.length);
  for (let row = 0; row < micros.length; row++) {
    let time = logged ? logged.time(row) : NaN;
    if (Number.isNaN(time) && seen) time = seen.time(row);
    micros[row] = Number.isNaN(time) ? otherwise : time;
  }
  return micros;
}

const scratch = new ByteWriter();

/** `logMessage`. A record that has none, such as a CSV row, is sent whole as JSON. */
export function messageTexts(batch: Batch): Column {
  const texts = batch.column('logMessage') ?? Column.constant(batch.length, undefined);
  if (texts.countPresent() === batch.length) return texts;
  const rows = Array.from({ length: batch.length }, (_, row) => row).filter((row) => !texts.has(row));
  const ends = new Uint32Array(rows.length);
  writeJsonRows(batch.select(rows), scratch, '', ends);
  const json = rowsAsColumn(scratch.take(), ends);
  return rows.length === batch.length ? json : texts.patch({ rows, cells: json.cells() });
}

/** What an encoder wrote, as a text column. */
export function rowsAsColumn(bytes: Buffer, ends: Uint32Array): Column {
  const offsets = new Int32Array(2 * ends.length);
  for (let row = 0; row < ends.length; row++) {
    offsets[2 * row] = row === 0 ? 0 : ends[row - 1];
    offsets[2 * row + 1] = ends[row];
  }
  return Column.spans(bytes, offsets);
}
