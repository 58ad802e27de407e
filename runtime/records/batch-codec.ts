// The stored form of a batch, for journals and workers. Numbers are little-endian.
//
//   version u8, rows u32, origin (u8 0, or u8 1, source, generation, path, f64 positions), then for each level:
//   columns u32, each (name, column), overflow (u8 0, or u8 1, column)
//
// Only live cells are written, so text that a route masked or dropped never reaches the disk.
import { isUtf8 } from 'node:buffer';
import { Batch } from './batch.js';
import { ByteReader, cellWriterOf, readCell, readText, writeCell } from './value-codec.js';
import { ByteWriter, viewOf } from './byte-writer.js';
import { sharedCodes } from './columns/codes.js';
import { ColumnSet } from './columns/column-set.js';
import {
  Column,
  ConstantColumn,
  DictionaryColumn,
  NumberColumn,
  SpanColumn,
  TimeColumn,
  ValueColumn,
  type Cell,
} from './columns/column.js';
import { LEVELS, perLevel } from './field.js';
import type { Origin } from './origin.js';
import { appendSpans } from './columns/spans.js';
import { isValueMap } from './value.js';

const VERSION = 1;
const MAX_ROWS = 1 << 24;

/** Stored: never renumber. */
enum Layout {
  Constant = 1,
  Dictionary = 2,
  Spans = 3,
  Numbers = 4,
  Times = 5,
  Values = 6,
}

const out = new ByteWriter();

/** `lend` is for a caller that passes the buffers to `ByteWriter.giveBack` when it is done with them. */
export function encodeBatch(batch: Batch, { lend = false } = {}): Buffer[] {
  out.clear();
  out.byte(VERSION);
  out.uint32(batch.length);
  out.byte(batch.origin ? 1 : 0);
  if (batch.origin) {
    const { source, generation, path, positions } = batch.origin;
    for (const text of [source, generation, path]) writeCell(out, text);
    writeNumbers(positions);
  }
  for (const level of LEVELS) {
    const { columns, overflow } = batch.levels[level];
    const live = [...columns].filter(([, column]) => batch.length > 0 && (column.has(0) || column.countPresent() > 0));
    out.uint32(live.length);
    for (const [name, column] of live) {
      writeCell(out, name);
      writeColumn(column);
    }
    out.byte(overflow ? 1 : 0);
    if (overflow) writeColumn(overflow);
  }
  return [lend ? out.lend() : out.take()];
}

function writeColumn(column: Column): void {
  if (column instanceof ValueColumn) column = column.asSpans() ?? column;
  if (column instanceof ConstantColumn) {
    out.byte(Layout.Constant);
    writeCell(out, column.cell);
  } else if (column instanceof DictionaryColumn) {
    const used = column.usedCodes();
    out.byte(Layout.Dictionary);
    out.uint32(used.length);
    for (const code of used) {
      out.byte(code);
      writeCell(out, column.entries[code]);
    }
    out.append(column.codes);
  } else if (column instanceof SpanColumn) {
    out.byte(Layout.Spans);
    writeSpans(column);
  } else if (column instanceof NumberColumn) {
    out.byte(column instanceof TimeColumn ? Layout.Times : Layout.Numbers);
    writeNumbers(column.numbers);
  } else {
    out.byte(Layout.Values);
    const write = cellWriterOf(out, column);
    for (let row = 0; row < column.length; row++) write(row);
  }
}

/** The length of each cell, or -1, and then the cells end to end. */
function writeSpans(spans: SpanColumn): void {
  out.reserve(4 * spans.length);
  const total = putLengths(spans.offsets, out.view, out.position);
  out.position += 4 * spans.length;
  appendSpans(out, spans, total);
}

/** Returns their sum. */
function putLengths(offsets: Int32Array, view: DataView, at: number): number {
  let total = 0;
  for (let i = 0; i < offsets.length; i += 2) {
    const length = offsets[i + 1] - offsets[i];
    view.setInt32(at + 2 * i, offsets[i] < 0 ? -1 : length, true);
    total += length;
  }
  return total;
}

function writeNumbers(numbers: Float64Array): void {
  out.reserve(8 * numbers.length);
  const { view, position } = out;
  for (let row = 0; row < numbers.length; row++) view.setFloat64(position + 8 * row, numbers[row], true);
  out.position += 8 * numbers.length;
}

/** The batch points into `bytes`, which must not change afterwards. Throws a RangeError if they are no batch. */
export function decodeBatch(bytes: Buffer, onValues?: ByteReader['onValues']): Batch {
  const input = new ByteReader(bytes, onValues);
  const version = input.byte();
  if (version !== VERSION) throw new RangeError(`the batch has version ${version}, and this release reads ${VERSION}`);
  const length = input.uint32();
  if (length > MAX_ROWS) throw new RangeError(`the batch claims ${length} rows, and the limit is ${MAX_ROWS}`);
  const origin = input.byte() ? readOrigin(input, length) : undefined;
  const levels = perLevel(() => {
    const columns = new Map<string, Column>();
    for (let left = input.uint32(); left > 0; left--) columns.set(readText(input), readColumn(input, length));
    return new ColumnSet(columns, input.byte() ? readOverflow(input, length) : undefined);
  });
  return new Batch(length, levels, origin);
}

function readOrigin(input: ByteReader, length: number): Origin {
  const [source, generation, path] = [readText(input), readText(input), readText(input)];
  return { source, generation, path, positions: readNumbers(input, length) };
}

/** Rows may share a map in the stored form, but each gets a copy of its fields, which counts against the reader's limit. */
function readOverflow(input: ByteReader, length: number): Column | undefined {
  const maps = readColumn(input, length);
  if (maps.countPresent() === 0) return undefined;
  const seen = new Set<Cell>();
  for (let row = 0; input.onValues && row < length; row++) {
    const map = maps.get(row);
    if (map !== undefined && seen.has(map)) input.onValues(1 + (isValueMap(map) ? Object.keys(map).length : 0));
    seen.add(map);
  }
  return maps;
}

function readColumn(input: ByteReader, length: number): Column {
  const layout: Layout = input.byte();
  const cells: Cell[] = [];
  switch (layout) {
    case Layout.Constant:
      return Column.constant(length, readCell(input));
    case Layout.Dictionary:
      for (let left = input.uint32(); left > 0; left--) cells[input.byte()] = readCell(input);
      return Column.dictionary(cells, sharedCodes(new Uint8Array(input.slice(length))));
    case Layout.Spans:
      return readSpans(input, length);
    case Layout.Numbers:
      return Column.numbers(readNumbers(input, length));
    case Layout.Times:
      return Column.times(readNumbers(input, length));
    case Layout.Values:
      while (cells.length < length) cells.push(readCell(input));
      return new ValueColumn(cells);
    default:
      throw new RangeError(`byte ${input.position - 1} starts no column`);
  }
}

function readSpans(input: ByteReader, length: number): Column {
  const lengths = viewOf(input.slice(4 * length));
  const offsets = new Int32Array(2 * length);
  let end = 0;
  for (let row = 0; row < length; row++) {
    const size = lengths.getInt32(4 * row, true);
    offsets[2 * row] = size < 0 ? -1 : end;
    offsets[2 * row + 1] = size < 0 ? -1 : (end += size);
  }
  const text = input.slice(end);
  if (!isUtf8(text)) throw new RangeError(`the text before byte ${input.position} is not UTF-8`);
  return Column.spans(text, offsets);
}

function readNumbers(input: ByteReader, length: number): Float64Array {
  const source = viewOf(input.slice(8 * length));
  const numbers = new Float64Array(length);
  for (let row = 0; row < length; row++) numbers[row] = source.getFloat64(8 * row, true);
  return numbers;
}
