// Finds the delimiter and the first row of the table among the opening rows of a file. Where they could be read in two
// ways, it says which setting decides.
import { excerpt, type Scan } from 'keelson/codec';
import type { Dialect } from './dialect.js';
import { INCOMPLETE, MALFORMED, RowSplitter } from './splitter.js';
import type { CsvSettings } from '../settings.js';

export const DELIMITERS = [',', ';', '\t', '|'];
export const SAMPLE_ROWS = 32;
/** @limit Formats | A name in a CSV header | {count} characters | It is a decoding error. */
export const MAX_NAME_LENGTH = 4096;
/** A cell that is cut there is still too long for a name. */
const SAMPLE_CELL_BYTES = 8 * MAX_NAME_LENGTH;
const COMMENT = /^(#|\/\/)/;

/** A fault in the opening of a file, after which none of it can be read. */
export class OpeningError extends Error {
  constructor(
    message: string,
    readonly at?: number,
  ) {
    super(message);
  }
}

export interface SampleRow {
  start: number;
  end: number;
  next: number;
  /** Empty if the row is malformed. */
  cells: string[];
  /** How many of them hold something. */
  filled: number;
  followsBlank: boolean;
}

interface Sample {
  delimiter: string;
  /** Without the blank ones. */
  rows: SampleRow[];
  /** The first row that has several fields and as many as the next, and how many rows are that wide. */
  tableAt: number;
  tableRows: number;
}

export interface Opening {
  delimiter: string;
  /** The header, or the first record. None if the file is blank. */
  first: SampleRow | undefined;
  /** The rows after it, as far as they were sampled. */
  below: SampleRow[];
}

/** Judges by the first 32 rows, however they arrive. Only a live stream, which may never have that many, by fewer. */
export function findOpening(scan: Scan, start: number, dialect: Dialect, settings: CsvSettings): Opening | undefined {
  const allowsTitles = settings['csv.header'] !== false && settings['csv.skip'] === undefined;
  const delimiters = dialect.delimiter === undefined ? DELIMITERS : [dialect.delimiter];
  const samples = delimiters.map((delimiter) => takeSample(scan, start, delimiter, dialect));
  const isWhole = ({ rows }: Sample) => rows.length >= SAMPLE_ROWS;
  const beginsTable = (header: SampleRow, row: SampleRow) =>
    isFull(header) &&
    (settings['csv.short.rows'] || row.cells.length === header.cells.length) &&
    !(isComment(header) && isComment(row));
  const showsTable = ({ rows }: Sample) =>
    rows.length >= SAMPLE_ROWS ||
    (!allowsTitles && samples.length === 1 && rows.length > 0) ||
    rows.some((row, index) => index > 0 && beginsTable(rows[index - 1], row));
  const isEnough = scan.isLive ? samples.some(showsTable) : samples.every(isWhole);
  if (!isEnough && !scan.isLast && !scan.isFull) return undefined;
  const { delimiter, rows } = chooseDelimiter(allowsTitles ? samples : samples.filter(splitsFirstRow), samples[0]);
  const first = allowsTitles ? rowAfterTitles(rows, scan) : rows.at(0);
  return { delimiter, first, below: first ? rows.slice(rows.indexOf(first) + 1) : [] };
}

const isComment = ({ cells }: SampleRow) => COMMENT.test(cells[0] ?? '');
const isFull = ({ filled, cells }: SampleRow) => filled >= Math.max(2, cells.length - 1);
const splitsFirstRow = ({ rows }: Sample) => rows.length > 0 && rows[0].cells.length > 1;

function takeSample({ bytes, isLast }: Scan, from: number, delimiter: string, { quote, lineBreak }: Dialect): Sample {
  const splitter = new RowSplitter(delimiter, quote, lineBreak);
  const rows: SampleRow[] = [];
  let followsBlank = false;
  splitter.load(bytes, isLast);
  if (delimiter === '\t') splitter.width = widestLine(splitter, from, bytes.length);
  for (let start = from, next; start < bytes.length && rows.length < SAMPLE_ROWS; start = next) {
    if (splitter.lineBreak === undefined && bytes[start] === 0x0a) {
      [next, followsBlank] = [start + 1, true];
      continue;
    }
    splitter.discard(0);
    next = splitter.split(start, 0);
    const isMalformed = next === MALFORMED;
    if (isMalformed) next = splitter.skipLine(start);
    if (next === INCOMPLETE) break;
    const isBlank = !isMalformed && splitter.isBlank(0);
    if (!isBlank) {
      const cells = isMalformed ? [] : splitter.texts(0, SAMPLE_CELL_BYTES);
      const filled = cells.filter((cell) => cell.trim() !== '').length;
      rows.push({ start, end: splitter.rowEnd, next, cells, filled, followsBlank });
    }
    followsBlank = isBlank;
  }
  const widths = rows.map(({ cells }) => cells.length);
  const tableAt = widths.findIndex((width, index) => width > 1 && width === widths[index + 1]);
  const tableRows = tableAt < 0 ? 0 : widths.filter((width) => width === widths[tableAt]).length;
  return { delimiter, rows, tableAt, tableRows };
}

/** What a full row is, before the header is known. */
function widestLine(splitter: RowSplitter, from: number, length: number): number {
  let widest = 0;
  for (let start = from, next, lines = 0; start < length && lines < SAMPLE_ROWS; start = next) {
    if ((next = splitter.skipLine(start)) === INCOMPLETE) break;
    if (splitter.rowEnd > start) lines++;
    widest = Math.max(widest, splitter.tabbedFields(start, splitter.rowEnd));
  }
  return widest;
}

/** The one whose table starts first and has the most rows. */
function chooseDelimiter(samples: Sample[], fallback: Sample): Sample {
  const [best, ...others] = samples.filter(({ tableRows }) => tableRows > 0).sort((a, b) => b.tableRows - a.tableRows);
  if (!best) return samples.find(splitsFirstRow) ?? samples.find(({ rows }) => rows.some(isFull)) ?? fallback;
  const startOf = ({ rows, tableAt }: Sample) => rows[tableAt].start;
  const rival = others.find(
    (other) =>
      startOf(other) < startOf(best) || (startOf(other) === startOf(best) && other.tableRows === best.tableRows),
  );
  if (!rival) return best;
  const choice = `${excerpt(best.delimiter)} or ${excerpt(rival.delimiter)}`;
  throw new OpeningError(`the fields may be separated by ${choice}; set csv.delimiter`, startOf(rival));
}

function rowAfterTitles(rows: SampleRow[], { bytes }: Scan): SampleRow | undefined {
  // The first column of a data frame, its index, has no name.
  const named = rows.map(({ cells, filled }) =>
    cells[0] === '' && filled > 1 && filled === cells.length - 1 ? filled + 1 : filled,
  );
  const fullest = named.indexOf(Math.max(...named));
  if (fullest <= 0 || named[fullest] < 2) return rows[0];
  const isTitle = ({ cells, filled }: SampleRow, index: number) =>
    filled === 1 ||
    COMMENT.test(cells[0] ?? '') ||
    (index === 0 && cells.length > 0 && 2 * filled <= named[fullest] && rows[1].followsBlank);
  const first = rows.findIndex((row, index) => index === fullest || !isTitle(row, index));
  const table = rows.slice(fullest);
  const isTable = table.length > 1 && table.every(({ cells }) => cells.length === table[0].cells.length);
  const doubt = (header: SampleRow) => {
    const above = bytes.toString('latin1', 0, header.start).split(/\r\n?|\n/).length - 1;
    const advice = `if the header is on line ${above + 1}, set csv.skip = ${above}; if it is this row, set csv.skip = 0`;
    return new OpeningError(`this row has fewer fields than those below it; ${advice}`, rows[0].start);
  };
  if (first < fullest && isTable && (fullest > 1 || first > 0)) throw doubt(rows[fullest]);
  if (first === 0) return rows[0];
  // A file of one column looks much the same, if some of its values hold the delimiter.
  const header = rows[first];
  const isSetOff = header.followsBlank || rows[0].cells.length > 1 || COMMENT.test(rows[0].cells[0]);
  const isTitled = /\s/.test(rows[0].cells[0]) && !header.cells[1]?.startsWith(' ');
  if (isSetOff || (isTitled && rows[first + 1]?.cells.length === header.cells.length)) return header;
  if (isTable) throw doubt(header);
  return rows[0];
}
