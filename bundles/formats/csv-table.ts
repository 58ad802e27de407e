import { Batch, BatchBuilder, Column, counted, parseField, type Scan } from 'keelson';
import { isNewline } from './csv-dialect.js';
import type { CsvRules, Layout } from './csv-layout.js';
import { INCOMPLETE, MALFORMED, RowSplitter } from './csv-splitter.js';
import { SplitRows, endsInTotals, joined, type Rows } from './csv-totals.js';
import { typedColumn } from './csv-typing.js';
import { FieldReader, type DeclaredType } from './declared-type.js';
import type { Spelling } from './field-types.js';
import { TYPE_FIELD, type CsvSettings } from './settings.js';

/** Bounds the offsets of one batch, which short rows of a wide table could make far larger than their text. */
const MAX_BATCH_CELLS = 1 << 17;
const TOTAL_LABEL = /^((grand |sub)?totals?|sum|summe|summa|gesamt|totale|totaal):?$/i;
const TOTAL_INITIALS = [...Buffer.from('tsgTSG')];
const TOTALS_DOUBT = 'this looks like a row of totals, not a record; set csv.totals = skip or keep';
const OTHER_ORDER = 'this is the header again, with its columns in another order; split the file here';
const BOM = Buffer.from('\ufeff');

/** Reads the rows under one header. */
export class Table {
  private readonly splitter: RowSplitter;
  private readonly header: Buffer | undefined;
  /** The header's cells, sorted. */
  private readonly headings: string[];
  private readonly units: Buffer | undefined;
  /** 1 for each byte with which a row that `leavesOut` can begin. */
  private readonly startsOddRow = new Uint8Array(256).fill(1, 0, 0x21);
  private readonly readers: (FieldReader | undefined)[];
  private readonly spelling: Spelling;
  private readonly endsWithNewline: boolean;
  private readonly totals: CsvSettings['csv.totals'];
  /** The rows of the latest scan, if it left some bytes: a last row without its line end comes alone. */
  private beforeRest: SplitRows | undefined;
  /** Of the latest scan, with those that are no records. */
  private rowsPassed = 0;
  private hasGaps = false;

  constructor(
    readonly layout: Layout,
    { dialect, settings }: CsvRules,
    private readonly type: DeclaredType,
  ) {
    this.splitter = new RowSplitter(layout.delimiter, dialect.quote, dialect.lineBreak);
    this.totals = settings['csv.totals'];
    this.endsWithNewline = isNewline(dialect.lineBreak);
    this.header = layout.header === null ? undefined : Buffer.from(layout.header);
    this.units = layout.units === undefined ? undefined : Buffer.from(layout.units);
    this.headings = layout.header?.split(layout.delimiter).sort() ?? [];
    const marks = [layout.delimiter, dialect.quote, dialect.lineBreak, layout.units, ...this.headings];
    const initials = marks.flatMap((text) => (text ? Buffer.from(text)[0] : []));
    for (const byte of [...initials, BOM[0], ...TOTAL_INITIALS]) this.startsOddRow[byte] = 1;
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

  read(scan: Scan, isFirst: boolean): Batch {
    const { bytes } = scan;
    this.splitter.load(bytes, scan.isLast);
    const above = scan.isLast ? this.beforeRest?.copy() : undefined;
    this.beforeRest = undefined;
    const isWhole = scan.position === 0 && !scan.isLast;
    [this.rowsPassed, this.hasGaps] = [0, false];
    scan.position = this.splitRows(scan);
    if (this.totals !== 'keep' && scan.faults.length === 0 && !scan.hasMore) this.checkLastRow(scan, isFirst, above);
    const mayBeCrLf = scan.position === bytes.length && bytes.at(-1) === 0x0d && !scan.isLast;
    if (mayBeCrLf && this.endsWithNewline) scan.position--;
    else if (isWhole && this.endsWithNewline && !this.splitter.hasBreakInField) scan.lines = this.rowsPassed;
    return scan.rows === 0 ? Batch.blank(0) : this.build(scan);
  }

  /** Leaves the fields of the rows in the splitter, one row after the other, and returns how far it came. */
  private splitRows(scan: Scan): number {
    const { splitter, startsOddRow } = this;
    const { bytes } = scan;
    const { length } = bytes;
    const width = this.layout.names.length;
    const hasUnnamed = this.layout.names.includes('');
    let start = scan.position;
    for (let first = 0; start < length;) {
      let next = splitter.split(start, first);
      if (next === MALFORMED) next = this.rejectRow(scan, start, first);
      else if (next === INCOMPLETE) splitter.discard(first);
      else if (startsOddRow[bytes[start]] === 0 || !this.leavesOut(scan, start, first)) {
        scan.addRow(start, splitter.rowEnd);
        if (splitter.count !== width || hasUnnamed) this.fitRow(scan, first);
      }
      if (next < 0) break;
      start = next;
      this.rowsPassed++;
      first = 2 * width * scan.rows;
      if ((scan.hasMore = first >= 2 * MAX_BATCH_CELLS)) break;
    }
    return start;
  }

  /** Deals with a row that is blank, repeats the header or holds totals. False for a record. */
  private leavesOut(scan: Scan, start: number, first: number): boolean {
    if (this.splitter.isBlank(first) || this.isHeader(scan.bytes, start)) this.splitter.discard(first);
    else if (this.isShuffledHeader(scan.bytes, start)) this.refuseRest(scan, start, first);
    else if (this.totals !== 'keep' && this.isTotal(scan.bytes, first)) this.leaveOutTotal(scan, start, first);
    else return false;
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
    if (this.units?.equals(bytes.subarray(start, rowEnd))) return true;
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
    this.splitter.discard(first);
    scan.fail(OTHER_ORDER, start);
    this.clearCells(first, 0);
  }

  /** A sum that a spreadsheet's user put under the records: a label, and cells that were left empty. */
  private isTotal(bytes: Buffer, first: number): boolean {
    const { cells, count } = this.splitter;
    const length = cells[first + 1] - cells[first];
    if (length < 3 || length > 12 || !TOTAL_INITIALS.includes(bytes[cells[first]])) return false;
    let hasGap = count < this.layout.required;
    for (let index = first; index < first + 2 * count; index += 2) hasGap ||= cells[index] === cells[index + 1];
    return hasGap && TOTAL_LABEL.test(bytes.toString('latin1', cells[first], cells[first + 1]));
  }

  private leaveOutTotal(scan: Scan, start: number, first: number): void {
    this.splitter.discard(first);
    if (this.totals === 'skip') return;
    scan.addRow(start, this.splitter.rowEnd);
    scan.reject(scan.rows - 1, TOTALS_DOUBT);
    this.clearCells(first, 0);
  }

  /** Totals that have no usual label show only beside the rows above them, so only the last row is looked at. */
  private checkLastRow(scan: Scan, isFirst: boolean, above: Rows | undefined): void {
    const { bytes, rows } = scan;
    const width = this.layout.names.length;
    const own = new SplitRows(bytes, this.splitter.cells, width, rows, isFirst);
    this.beforeRest = scan.position < bytes.length ? own : undefined;
    if (this.beforeRest || rows === 0 || !endsInTotals(above ? joined(above, own) : own, width)) return;
    if (this.totals === 'refuse') return scan.reject(rows - 1, TOTALS_DOUBT);
    scan.rows--;
    this.splitter.discard(2 * width * (rows - 1));
  }

  /** Deals with a row that is not as wide as the header, or that may have a value where the header has no name. */
  private fitRow(scan: Scan, first: number): void {
    const { count, cells } = this.splitter;
    const { names, required } = this.layout;
    const row = scan.rows - 1;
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

  private build(scan: Scan): Batch {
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
