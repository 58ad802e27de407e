import { firstRowsOf, selectCodes } from './codes.js';
import { countAbsent, fitsSpan, groupAlike, hasEmpty, replaceTexts, spansOf } from './spans.js';
import { parseTime, readFormattedTime } from '../time.js';
import { formatTime } from '../time-text.js';
import { sizeOfValue, type Value } from '../value.js';

/** A cell's content. `undefined` means that the row has no such field. */
export type Cell = Value | undefined;

/** New contents for some rows, in ascending row order. */
export interface Patch {
  rows: number[];
  cells: Cell[];
}

const DICTIONARY_SIZE = 32;

/** The cells of one field. A column never changes, and how it holds its cells is no concern outside `records/`. */
export abstract class Column {
  // Assigned rather than defined: V8 defines a field slowly in a class that has this many subclasses.
  declare readonly length: number;

  constructor(length: number) {
    this.length = length;
  }

  /** The same content in every row, at no cost per row. */
  static constant(length: number, cell: Cell): Column {
    return new ConstantColumn(length, cell);
  }

  /**
   * Text that lies in `bytes`: a start and an end for each row, or -1 and -1. The text must be valid UTF-8. `lacking`
   * names ASCII characters that are certain not to occur in it, which spares an encoder the search for them. Likewise,
   * `isFull` says that no cell is absent.
   */
  static spans(bytes: Buffer, offsets: Int32Array, lacking = '', isFull = false): Column {
    return new SpanColumn(bytes, offsets, lacking, isFull ? offsets.length / 2 : -1);
  }

  /** For each row, an index into `entries`. */
  static dictionary(entries: readonly Cell[], codes: Uint8Array): Column {
    return new DictionaryColumn(entries, codes);
  }

  /** NaN marks an absent cell. */
  static numbers(numbers: Float64Array): Column {
    return new NumberColumn(numbers);
  }

  /** Microseconds since 1970 that pass `isTime`, read as ISO 8601 text. NaN marks an absent cell. */
  static times(micros: Float64Array): Column {
    return new TimeColumn(micros);
  }

  /** Any cells, in the most compact form that fits them. The column takes the array over. */
  static of(cells: Cell[]): Column {
    const entries: Cell[] = [];
    const codes = new Uint8Array(cells.length);
    for (let row = 0; row < cells.length; row++) {
      let code = entries.indexOf(cells[row]);
      if (code < 0) code = entries.push(cells[row]) - 1;
      if (code === DICTIONARY_SIZE) return Column.ofManyDistinct(cells);
      codes[row] = code;
    }
    return entries.length > 1 ? new DictionaryColumn(entries, codes) : new ConstantColumn(cells.length, entries[0]);
  }

  /** One cell from those of several columns in each row. `combine` must be pure, as for `map`. */
  static combine(columns: readonly Column[], combine: (cells: readonly Cell[]) => Cell): Column {
    const cells: Cell[] = [];
    const combined = (row: number) => {
      for (let index = 0; index < columns.length; index++) cells[index] = columns[index].get(row);
      return combine(cells);
    };
    const varying = columns.filter((column) => !(column instanceof ConstantColumn));
    const [first = columns[0]] = varying;
    if (varying.length === 0) return new ConstantColumn(first.length, combined(0));
    if (first instanceof DictionaryColumn && varying.every((column) => first.sharesCodesWith(column))) {
      return first.mapRows(combined);
    }
    if (varying.length === 1)
      return first.map((cell) => combine(columns.map((it) => (it === first ? cell : it.get(0)))));
    return Column.of(Array.from({ length: first.length }, (_, row) => combined(row)));
  }

  private static ofManyDistinct(cells: Cell[]): Column {
    const numeric = cells.every((cell) => cell === undefined || Number.isFinite(cell));
    return numeric ? new NumberColumn(new Float64Array(cells as number[])) : new ValueColumn(cells);
  }

  /** A list or map that this returns is shared with other holders: do not change it. */
  abstract get(row: number): Cell;

  /** The given rows, in that order. */
  abstract select(rows: ArrayLike<number>): Column;

  /** The memory that the column holds, apart from the bytes under its spans. */
  abstract get byteSize(): number;

  /** What every cell that is there holds, if that is known without a look at them. */
  get type(): 'text' | 'time' | undefined {
    return undefined;
  }

  has(row: number): boolean {
    return this.get(row) !== undefined;
  }

  /** Whether the cell is absent, null or the empty text. */
  isEmpty(row: number): boolean {
    const cell = this.get(row);
    return cell === undefined || cell === null || cell === '';
  }

  /** The cell in microseconds since 1970, or NaN if it is no time. */
  time(row: number): number {
    const cell = this.get(row);
    return typeof cell === 'string' ? parseTime(cell) : NaN;
  }

  /** Converts each cell. `convert` must be pure: it may run only once for cells that are alike. */
  map(convert: (cell: Cell) => Cell): Column {
    return Column.of(this.cells().map((cell) => convert(cell)));
  }

  cells(): Cell[] {
    const cells: Cell[] = [];
    for (let row = 0; row < this.length; row++) cells.push(this.get(row));
    return cells;
  }

  /** How many rows have a cell. */
  countPresent(): number {
    let count = 0;
    for (let row = 0; row < this.length; row++) if (this.has(row)) count++;
    return count;
  }

  /** This column, with its empty cells taken from another, which is made only if it is needed. */
  orElse(makeFallback: () => Column): Column {
    const rows: number[] = [];
    for (let row = 0; row < this.length; row++) if (this.isEmpty(row)) rows.push(row);
    if (rows.length === 0) return this;
    const fallback = makeFallback();
    if (rows.length === this.length) return fallback;
    return this.patch({ rows, cells: rows.map((row) => fallback.get(row)) });
  }

  patch(patch: Patch): Column {
    if (patch.rows.length === this.length) return Column.of(patch.cells);
    const cells = this.cells();
    patch.rows.forEach((row, index) => (cells[row] = patch.cells[index]));
    return Column.of(cells);
  }
}

export class ConstantColumn extends Column {
  constructor(
    length: number,
    readonly cell: Cell,
  ) {
    super(length);
  }

  get(): Cell {
    return this.cell;
  }

  select(rows: ArrayLike<number>): Column {
    return new ConstantColumn(rows.length, this.cell);
  }

  get byteSize(): number {
    return sizeOfValue(this.cell);
  }

  override map(convert: (cell: Cell) => Cell): Column {
    return new ConstantColumn(this.length, convert(this.cell));
  }

  override countPresent(): number {
    return this.cell === undefined ? 0 : this.length;
  }

  override orElse(makeFallback: () => Column): Column {
    return this.isEmpty(0) ? makeFallback() : this;
  }
}

export class DictionaryColumn extends Column {
  constructor(
    readonly entries: readonly Cell[],
    readonly codes: Uint8Array,
  ) {
    super(codes.length);
  }

  get(row: number): Cell {
    return this.entries[this.codes[row]];
  }

  select(rows: ArrayLike<number>): Column {
    return new DictionaryColumn(this.entries, selectCodes(this.codes, rows));
  }

  get byteSize(): number {
    return this.entries.reduce<number>((size, entry) => size + sizeOfValue(entry), this.length);
  }

  override map(convert: (cell: Cell) => Cell): Column {
    return this.mapRows((row) => convert(this.get(row)));
  }

  /** Asks one row of each entry for the entry's new content. */
  mapRows(contentAt: (row: number) => Cell): Column {
    const entries: Cell[] = [];
    for (const row of firstRowsOf(this.codes)) entries[this.codes[row]] = contentAt(row);
    return new DictionaryColumn(entries, this.codes);
  }

  sharesCodesWith(other: Column): boolean {
    return other instanceof DictionaryColumn && other.codes === this.codes;
  }

  /** The entries that some row refers to. The others may be text that a route has dropped. */
  usedCodes(): number[] {
    return firstRowsOf(this.codes).map((row) => this.codes[row]);
  }
}

export class SpanColumn extends Column {
  constructor(
    readonly bytes: Buffer,
    readonly offsets: Int32Array,
    readonly lacking = '',
    /** How many rows have a cell, or -1 until they are counted. */
    private present = -1,
  ) {
    super(offsets.length / 2);
  }

  get(row: number): Cell {
    const start = this.offsets[2 * row];
    return start < 0 ? undefined : this.bytes.toString(undefined, start, this.offsets[2 * row + 1]);
  }

  select(rows: ArrayLike<number>): Column {
    const offsets = new Int32Array(2 * rows.length);
    for (let i = 0; i < rows.length; i++) {
      offsets[2 * i] = this.offsets[2 * rows[i]];
      offsets[2 * i + 1] = this.offsets[2 * rows[i] + 1];
    }
    return new SpanColumn(this.bytes, offsets, this.lacking);
  }

  get byteSize(): number {
    return this.offsets.byteLength;
  }

  override get type(): 'text' {
    return 'text';
  }

  override has(row: number): boolean {
    return this.offsets[2 * row] >= 0;
  }

  /** A few texts that repeat, such as categories, become a string once each. */
  override map(convert: (cell: Cell) => Cell): Column {
    const groups = groupAlike(this, DICTIONARY_SIZE);
    if (!groups) return super.map(convert);
    const entries = groups.firstRows.map((row) => convert(this.get(row)));
    return entries.length > 1
      ? new DictionaryColumn(entries, groups.codes)
      : new ConstantColumn(this.length, entries[0]);
  }

  override isEmpty(row: number): boolean {
    return this.offsets[2 * row] === this.offsets[2 * row + 1];
  }

  override time(row: number): number {
    return readFormattedTime(this.bytes, this.offsets[2 * row], this.offsets[2 * row + 1]) || super.time(row);
  }

  override countPresent(): number {
    if (this.present < 0) this.present = this.length - countAbsent(this.offsets);
    return this.present;
  }

  override orElse(makeFallback: () => Column): Column {
    return hasEmpty(this.offsets) ? super.orElse(makeFallback) : this;
  }

  /** Text stays bytes: the untouched cells are copied, not turned into strings. */
  override patch(patch: Patch): Column {
    const { rows, cells } = patch;
    if (!cells.every(fitsSpan)) return super.patch(patch);
    const { bytes, offsets } = replaceTexts(this, rows, cells);
    return new SpanColumn(bytes, offsets);
  }
}

export function selectNumbers(numbers: Float64Array, rows: ArrayLike<number>): Float64Array {
  const selected = new Float64Array(rows.length);
  for (let i = 0; i < selected.length; i++) selected[i] = numbers[rows[i]];
  return selected;
}

export class NumberColumn extends Column {
  constructor(readonly numbers: Float64Array) {
    super(numbers.length);
  }

  get(row: number): Cell {
    return this.has(row) ? this.numbers[row] : undefined;
  }

  select(rows: ArrayLike<number>): Column {
    return new NumberColumn(selectNumbers(this.numbers, rows));
  }

  get byteSize(): number {
    return this.numbers.byteLength;
  }

  override has(row: number): boolean {
    return !Number.isNaN(this.numbers[row]);
  }

  override isEmpty(row: number): boolean {
    return !this.has(row);
  }

  override countPresent(): number {
    const { numbers } = this;
    let count = 0;
    for (let row = 0; row < numbers.length; row++) if (!Number.isNaN(numbers[row])) count++;
    return count;
  }
}

export class TimeColumn extends NumberColumn {
  override get type(): 'time' {
    return 'time';
  }

  override get(row: number): Cell {
    return this.has(row) ? formatTime(this.numbers[row]) : undefined;
  }

  override select(rows: ArrayLike<number>): Column {
    return new TimeColumn(selectNumbers(this.numbers, rows));
  }

  override time(row: number): number {
    return this.numbers[row];
  }

  override patch(patch: Patch): Column {
    const micros = this.numbers.slice();
    for (const [index, cell] of patch.cells.entries()) {
      const time = typeof cell === 'string' ? parseTime(cell) : NaN;
      if (cell !== (Number.isNaN(time) ? undefined : formatTime(time))) return super.patch(patch);
      micros[patch.rows[index]] = time;
    }
    return new TimeColumn(micros);
  }
}

export class ValueColumn extends Column {
  private size: number | undefined;

  constructor(readonly values: readonly Cell[]) {
    super(values.length);
  }

  get(row: number): Cell {
    return this.values[row];
  }

  select(rows: ArrayLike<number>): Column {
    return new ValueColumn(Array.from(rows, (row) => this.values[row]));
  }

  get byteSize(): number {
    return (this.size ??= this.values.reduce<number>((size, value) => size + sizeOfValue(value), 0));
  }

  /** The same cells as bytes, if all are text. One conversion for the column is far cheaper than one for each cell. */
  asSpans(): SpanColumn | undefined {
    const { values } = this;
    if (!values.every(fitsSpan)) return undefined;
    const { bytes, offsets } = spansOf(values);
    return new SpanColumn(bytes, offsets);
  }
}
