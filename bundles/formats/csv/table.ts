import { BatchBuilder, counted, type Batch } from 'keelson';
import type { Scan } from 'keelson/codec';
import { Column, parseField, plainNumber, type Cell } from 'keelson/records';
import { FieldReader, type DeclaredType } from '../declared-type.js';
import { INTEGER_BITS, isIntegerType, type Spelling } from '../field-types.js';
import { TYPE_FIELD } from '../settings.js';
import { isNewline } from './dialect.js';
import { headerOfDirective, isComment } from './directives.js';
import type { CsvRules, Layout } from './layout.js';
import { INCOMPLETE, MALFORMED, RowSplitter } from './splitter.js';

/** Bounds the offsets of one batch, which short rows of a wide table could make far larger than their text. */
const MAX_BATCH_CELLS = 1 << 17;
/** What `csv.totals = skip` takes for a word for total. The key's description lists them too. */
const TOTAL_WORDS =
  `total totals subtotal subtotals grandtotal totale totales totalt totaal sum somme soma suma summa summe
  gesamt gesamtsumme zwischensumme insgesamt razem celkem yhteensä toplam итого всего 合计 合計 总计 總計 小计 小計 합계`.split(
    /\s+/,
  );
const LONGEST_TOTAL_BYTES = 64;
const OTHER_ORDER = 'this is the header again, with its columns in another order; split the file here';
const BOM = Buffer.from('\ufeff');

/** Reads the rows under one header. */
export class Table {
  private readonly splitter: RowSplitter;
  private readonly header: Buffer | undefined;
  /** The header's cells, sorted. */
  private readonly headings: string[];
  /** 1 for each byte with which a row that `leavesOut` can begin. */
  private readonly startsOddRow = new Uint8Array(256).fill(1, 0, 0x21);
  private readonly readers: (FieldReader | undefined)[];
  private readonly spelling: Spelling;
  private readonly endsWithNewline: boolean;
  private readonly skipsTotals: boolean;
  private readonly skipsUnits: boolean;
  /** The next row lies under a header, and is to be skipped. */
  private isAtUnits = false;
  /** Of the latest scan, with those that are no records. */
  private rowsPassed = 0;
  private hasGaps = false;

  constructor(
    private readonly layout: Layout,
    { dialect, settings }: CsvRules,
    private readonly type: DeclaredType,
  ) {
    this.splitter = new RowSplitter(layout.delimiter, dialect.quote, dialect.lineBreak);
    this.splitter.width = layout.names.length;
    this.skipsTotals = settings['csv.totals'] === 'skip';
    this.skipsUnits = settings['csv.units'] === 'skip' && !layout.hasDirectives;
    this.endsWithNewline = isNewline(dialect.lineBreak);
    this.header = layout.header === null ? undefined : Buffer.from(layout.header);
    this.headings = layout.header?.split(layout.delimiter).sort() ?? [];
    const marks = [layout.delimiter, dialect.quote, dialect.lineBreak, ...this.headings];
    if (this.skipsTotals) marks.push(...TOTAL_WORDS, ...TOTAL_WORDS.map((word) => word.toUpperCase()));
    const initials = marks.flatMap((text) => (text ? Buffer.from(text)[0] : []));
    for (const byte of [...initials, BOM[0]]) this.startsOddRow[byte] = 1;
    // Where the comma is the decimal mark, it seldom separates fields too.
    const decimal = settings['csv.decimal'] ?? (layout.delimiter === ',' ? 'likely point' : 'either');
    this.spelling = { decimal, decimalHint: '; set csv.decimal = point or comma', readTime: type.readTime };
    const fields = new Map(type.fields?.map((field) => [field.name, field]));
    this.readers = layout.names.map((name) => {
      const field = fields.get(name);
      return field && field.type !== 'string' && field.type !== 'any'
        ? new FieldReader(field, this.spelling)
        : undefined;
    });
  }

  /** Finds the rows. `isAtUnits` says that the first is to be skipped, and the result says that of the next scan. */
  read(scan: Scan, isAtUnits: boolean): boolean {
    this.splitter.load(scan.bytes, scan.isLast);
    const isWhole = scan.position === 0 && !scan.isLast && !isAtUnits;
    [this.rowsPassed, this.hasGaps, this.isAtUnits] = [0, false, isAtUnits];
    if (isAtUnits) this.skipUnits(scan);
    if (!this.isAtUnits) scan.position = this.splitRows(scan);
    if (isWhole && this.endsWithNewline && !this.splitter.hasBreakInField) scan.lines = this.rowsPassed;
    return this.isAtUnits;
  }

  /** Reads each text as one row. */
  scanRows(scan: Scan): Batch {
    const { splitter } = this;
    const { bounds } = scan;
    const width = this.layout.names.length;
    splitter.load(scan.bytes, true);
    this.hasGaps = false;
    for (let row = 0, first = 0; row < scan.rows; row++, first += 2 * width) {
      const end = bounds[2 * row + 1];
      const next = end < 0 ? end : splitter.splitUpTo(bounds[2 * row], end, first);
      if (end >= 0 && next === end) {
        if (splitter.count !== width) this.fitRow(scan, first, row);
        continue;
      }
      if (next === MALFORMED) scan.reject(row, splitter.problem, splitter.problemAt);
      else if (end >= 0) scan.reject(row, 'expected nothing after the row', next);
      splitter.discard(first);
      this.clearCells(first, 0);
    }
    return this.build(scan);
  }

  /** Empty lines do not count as the row under the header. */
  private skipUnits(scan: Scan): void {
    const { splitter } = this;
    while (this.isAtUnits && scan.position < scan.bytes.length) {
      let next = splitter.split(scan.position, 0);
      splitter.discard(0);
      if (next === MALFORMED) next = splitter.skipLine(scan.position);
      if (next === INCOMPLETE) return;
      this.isAtUnits = splitter.rowEnd === scan.position;
      if (!this.isAtUnits) scan.skip('csv.units', scan.position);
      scan.position = next;
    }
  }

  /** Leaves the fields of the rows in the splitter, one row after the other, and returns how far it came. */
  private splitRows(scan: Scan): number {
    const { splitter, startsOddRow } = this;
    const { bytes } = scan;
    const { length } = bytes;
    const width = this.layout.names.length;
    const hasUnnamed = this.layout.names.includes('');
    const hasDirectives = this.layout.hasDirectives === true;
    let start = scan.position;
    for (let first = 0; start < length;) {
      const isDirective = hasDirectives && isComment(bytes, start);
      let next = isDirective ? this.afterDirective(scan, start) : splitter.split(start, first);
      if (next === MALFORMED) next = this.rejectRow(scan, start, first);
      else if (next === INCOMPLETE) splitter.discard(first);
      else if (!isDirective && (startsOddRow[bytes[start]] === 0 || !this.leavesOut(scan, start, first))) {
        scan.addRow(start, splitter.rowEnd);
        if (splitter.count !== width || hasUnnamed) this.fitRow(scan, first);
      } else if (scan.hasMore && !this.isAtUnits) break;
      if (next < 0) break;
      start = next;
      this.rowsPassed++;
      first = 2 * width * scan.rows;
      if ((scan.hasMore ||= first >= 2 * MAX_BATCH_CELLS)) break;
    }
    return start;
  }

  /** Ends the scan at a line that names other columns. */
  private afterDirective(scan: Scan, start: number): number {
    const next = this.splitter.skipLine(start);
    const names = next === INCOMPLETE ? undefined : headerOfDirective(scan.bytes, start, this.splitter.rowEnd);
    scan.hasMore = names !== undefined && !this.header?.equals(scan.bytes.subarray(...names));
    return next;
  }

  /** Deals with a row that is blank, repeats the header or is to be skipped as totals. False for a record. */
  private leavesOut(scan: Scan, start: number, first: number): boolean {
    if (this.isHeader(scan.bytes, start)) {
      // Rows get a scan apart from the header below them, since a scan's end has only one state.
      scan.hasMore = this.skipsUnits;
      this.isAtUnits = this.skipsUnits && scan.rows === 0;
    } else if (this.isShuffledHeader(scan.bytes, start)) this.refuseRest(scan, start, first);
    else if (this.skipsTotals && this.isTotal(scan.bytes, first)) scan.skip('csv.totals', start);
    else if (!this.splitter.isBlank(first)) return false;
    this.splitter.discard(first);
    return true;
  }

  private rejectRow(scan: Scan, start: number, first: number): number {
    const { splitter } = this;
    splitter.discard(first);
    splitter.rowEnd = start;
    const next = scan.keepsBad ? splitter.skipLine(start) : MALFORMED;
    if (next === INCOMPLETE) return next;
    scan.addRow(start, splitter.rowEnd);
    scan.reject(scan.rows - 1, splitter.problem, splitter.problemAt);
    this.clearCells(first, 0);
    return next;
  }

  private isHeader(bytes: Buffer, start: number): boolean {
    const { header } = this;
    const { rowEnd } = this.splitter;
    const at =
      bytes[start] === BOM[0] && BOM.equals(bytes.subarray(start, start + BOM.length)) ? start + BOM.length : start;
    return header?.length === rowEnd - at && bytes[at] === header[0] && header.compare(bytes, at, rowEnd) === 0;
  }

  private isShuffledHeader(bytes: Buffer, start: number): boolean {
    const { rowEnd } = this.splitter;
    if (this.header?.length !== rowEnd - start) return false;
    const cells = bytes.toString('utf8', start, rowEnd).split(this.layout.delimiter).sort();
    return cells.every((cell, index) => cell === this.headings[index]);
  }

  /** The rows below would be read under the wrong names. */
  private refuseRest(scan: Scan, start: number, first: number): void {
    scan.fail(OTHER_ORDER, start);
    this.clearCells(first, 0);
  }

  /** Whether the first filled cell is a word for total, whatever its case, blanks, hyphens and a colon after it. */
  private isTotal(bytes: Buffer, first: number): boolean {
    const { cells, count } = this.splitter;
    for (let index = first; index < first + 2 * count; index += 2) {
      if (cells[index + 1] - cells[index] > LONGEST_TOTAL_BYTES) return false;
      const word = bytes.toString('utf8', cells[index], cells[index + 1]).replace(/[:：]\s*$|[\s-]/g, '');
      if (word !== '') return TOTAL_WORDS.includes(word.toLowerCase());
    }
    return false;
  }

  /** Deals with a row that is not as wide as the header, or that may have a value where the header has no name. */
  private fitRow(scan: Scan, first: number, row = scan.rows - 1): void {
    const { count, cells } = this.splitter;
    const { names, required } = this.layout;
    const sizes = (columns: number) => `the row has ${counted(count, 'field')} instead of ${columns}`;
    if (count < required) scan.reject(row, sizes(required), this.splitter.rowEnd);
    for (let field = 0, index = first; field < count; field++, index += 2) {
      if (names[field] || cells[index] === cells[index + 1]) continue;
      const reason = field < names.length ? `column ${field + 1} has a value, but no name` : sizes(names.length);
      scan.reject(row, `${reason}; is a quote missing, or was a title taken for the header (csv.skip)?`, cells[index]);
      break;
    }
    this.splitter.discard(first + 2 * names.length);
    this.clearCells(first, count);
  }

  private clearCells(first: number, fromField: number): void {
    const end = first + 2 * this.layout.names.length;
    this.hasGaps = true;
    this.splitter.reserve(end);
    this.splitter.cells.fill(-1, first + 2 * fromField, end);
  }

  /** Of the rows that `read` has just found. */
  build(scan: Scan): Batch {
    const { rows } = scan;
    const { names, trims } = this.layout;
    const text = this.splitter.unescape();
    const cells = new BigInt64Array(this.splitter.cells.buffer);
    const builder = new BatchBuilder(text, rows);
    const allOffsets = new BigInt64Array(rows * names.length);
    names.forEach((name, field) => {
      if (name === '') return;
      const pairs = allOffsets.subarray(rows * field, rows * (field + 1));
      gather(cells, field, names.length, pairs);
      const offsets = new Int32Array(pairs.buffer, pairs.byteOffset, 2 * rows);
      if (trims) trim(text, offsets);
      const reader = this.readers[field];
      builder.column(
        parseField(name),
        reader
          ? typedColumn(reader, this.spelling, text, offsets, scan)
          : Column.spans(text, offsets, this.splitter.lackingIn(field), !this.hasGaps),
      );
    });
    if (this.type.name !== undefined) builder.column(TYPE_FIELD, Column.constant(rows, this.type.name));
    return builder.build(rows);
  }
}

/** Copies one field of each row, its start and its end as one number. */
function gather(cells: BigInt64Array, field: number, width: number, offsets: BigInt64Array): void {
  const { length } = offsets;
  for (let row = 0, from = field; row < length; row++, from += width) offsets[row] = cells[from];
}

function trim(text: Buffer, offsets: Int32Array): void {
  const isBlank = (at: number) => text[at] === 0x20 || text[at] === 0x09;
  for (let index = 0; index < offsets.length; index += 2) {
    while (offsets[index] < offsets[index + 1] && isBlank(offsets[index])) offsets[index]++;
    while (offsets[index] < offsets[index + 1] && isBlank(offsets[index + 1] - 1)) offsets[index + 1]--;
  }
}

/** Converts the text of one declared column. Numbers in their usual spelling never become strings. */
function typedColumn(
  reader: FieldReader,
  { decimal }: Spelling,
  text: Buffer,
  offsets: Int32Array,
  scan: Scan,
): Column {
  const { type } = reader.field;
  const rows = offsets.length / 2;
  const convert = (row: number): Cell => {
    const start = offsets[2 * row];
    return start < 0 ? undefined : reader.cell(text.toString('utf8', start, offsets[2 * row + 1]), row, scan, start);
  };
  const isFloat = type === 'double' || type === 'float';
  if (!isFloat && !isIntegerType(type))
    return reader.column(Column.spans(text, offsets), scan, (row) => offsets[2 * row]);

  const limit = isFloat ? Infinity : 2 ** (INTEGER_BITS[type] - 1);
  const numbers = new Float64Array(rows);
  const bigints = { rows: [] as number[], cells: [] as Cell[] };
  for (let row = 0; row < rows; row++) {
    const start = offsets[2 * row];
    const end = offsets[2 * row + 1];
    const isPointClear = decimal === 'either' ? text[end - 4] !== 0x2e : decimal !== 'comma';
    let cell: Cell = plainNumber(text, start, end, isFloat && isPointClear);
    if (!(Math.abs(cell) < limit)) cell = convert(row);
    numbers[row] = typeof cell === 'number' ? cell : NaN;
    if (typeof cell !== 'bigint') continue;
    bigints.rows.push(row);
    bigints.cells.push(cell);
  }
  return bigints.rows.length === 0 ? Column.numbers(numbers) : Column.numbers(numbers).patch(bigints);
}
