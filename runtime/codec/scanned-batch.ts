import { isAscii } from 'node:buffer';
import { Batch } from '../records/batch.js';
import { viewOf } from '../records/byte-writer.js';
import { ColumnSet } from '../records/columns/column-set.js';
import { Column, type Cell } from '../records/columns/column.js';
import { perLevel } from '../records/field.js';
import { spellOutStrayBytes, type Charset } from './charset.js';
import type { DecodedBatch, ErrorPlace, RowFault, StreamPosition } from './format.js';
import type { Scan } from './scanner.js';

/** Works out the places of its rows only when asked, since most users need none. */
export class ScannedBatch extends Batch implements DecodedBatch {
  private lines: number[] | undefined;

  constructor(
    batch: Batch,
    readonly next: StreamPosition,
    readonly faults: readonly RowFault[],
    private readonly bounds: Int32Array,
    private readonly newCursor: () => StreamCursor,
    private readonly hasLines: boolean,
  ) {
    super(batch.length, batch.levels);
  }

  get first(): number {
    return this.next.records - this.length;
  }

  offsets(): Float64Array {
    const cursor = this.newCursor();
    return new Float64Array(this.length).map((_, row) => cursor.offsetOf(this.bounds[2 * row]));
  }

  line(row: number): number | undefined {
    if (!this.hasLines) return undefined;
    if (!this.lines) {
      const cursor = this.newCursor();
      this.lines = Array.from({ length: this.length }, (_, each) => cursor.moveTo(this.bounds[2 * each]).line);
    }
    return this.lines[row];
  }
}

/** Each row's original text or bytes. A row that has no bytes of its own gets no cell. */
export function rawColumn({ bytes, bounds }: Scan, length: number, binary: boolean): Column {
  if (!binary) return Column.spans(bytes, bounds.slice(0, 2 * length));
  const cells: Cell[] = [];
  for (let at = 0; at < 2 * length; at += 2) {
    cells.push(bounds[at] < bounds[at + 1] ? bytes.subarray(bounds[at], bounds[at + 1]) : undefined);
  }
  return Column.of(cells);
}

/** Replaces the fields of the bad rows by `raw` and `decodingError`. */
export function withBadRows(batch: Batch, scan: Scan, faults: readonly RowFault[], binary: boolean): Batch {
  const rows = faults.map(({ row }) => row);
  const good = withoutRows(batch, rows);
  const patched = (name: string, cells: Cell[]) =>
    (good.column(name) ?? Column.constant(good.length, undefined)).patch({ rows, cells });
  const originals = rows.map((row) => {
    const bytes = scan.bytes.subarray(scan.bounds[2 * row], scan.bounds[2 * row + 1]);
    return binary ? Buffer.from(bytes) : spellOutStrayBytes(bytes).toString();
  });
  const messages = faults.map(({ message }) => message);
  return good.with('raw', patched('raw', originals)).with('decodingError', patched('decodingError', messages));
}

/** Takes all fields from these ascending rows. */
export function withoutRows(batch: Batch, rows: number[]): Batch {
  const emptied = (column: Column) => column.patch({ rows, cells: rows.map(() => undefined) });
  const levels = perLevel((level) => {
    const columns = [...batch.columns(level)].map(([name, column]) => [name, emptied(column)] as const);
    const overflow = batch.overflow(level);
    return new ColumnSet(
      new Map(columns.filter(([, column]) => column.countPresent() > 0)),
      overflow && emptied(overflow),
    );
  });
  return new Batch(batch.length, levels);
}

/** Walks forwards through scanned bytes, and tells where in the original stream it stands. */
export class StreamCursor {
  offset: number;
  line: number;
  column: number;
  private at = 0;

  constructor(
    private readonly bytes: Buffer,
    /** Where the bytes start. */
    start: StreamPosition,
    /** None for a binary format. */
    private readonly charset: Charset | undefined,
  ) {
    this.offset = start.offset;
    this.line = start.line;
    this.column = start.column;
  }

  /** `lines` says that exactly so many whole lines lie on the way. */
  moveTo(at: number, lines?: number): this {
    if (at <= this.at) return this;
    const { bytes, charset } = this;
    this.offset += charset?.isUtf8 === false ? charset.sourceLength(bytes.subarray(this.at, at)) : at - this.at;
    if (lines !== undefined) [this.line, this.column] = [this.line + lines, 1];
    else if (charset) {
      const from = this.at;
      const lineStart = this.countLines(from, at);
      if (lineStart >= 0) this.column = 1;
      if (lineStart < at) this.column += countCharacters(bytes, Math.max(lineStart, from), at);
    }
    this.at = at;
    return this;
  }

  offsetOf(at: number): number {
    return this.charset?.isUtf8 === false ? this.moveTo(at).offset : this.offset + at - this.at;
  }

  /** The place of a fault at `at`, in the record that starts here. */
  placeOf(at: number, records: number): ErrorPlace {
    if (!this.charset) return { offset: this.offset, records };
    const ahead = new StreamCursor(this.bytes.subarray(this.at), this.position(records), this.charset);
    ahead.moveTo(at - this.at);
    return { offset: this.offset, records, line: ahead.line, column: ahead.column };
  }

  position(records: number, state?: StreamPosition['state']): StreamPosition {
    const { offset, line, column } = this;
    return state === undefined ? { offset, line, column, records } : { offset, line, column, records, state };
  }

  /** Returns where the last line starts, or -1 if none does. A line ends with LF, CRLF or CR. */
  private countLines(start: number, end: number): number {
    const text = this.bytes.subarray(start, end);
    let last = -1;
    for (let at = text.indexOf(0x0a); at >= 0; at = text.indexOf(0x0a, at + 1)) {
      this.line++;
      last = at;
    }
    for (let at = text.indexOf(0x0d); at >= 0; at = text.indexOf(0x0d, at + 1)) {
      if (this.bytes[start + at + 1] === 0x0a) continue;
      this.line++;
      last = Math.max(last, at);
    }
    return last < 0 ? -1 : start + last + 1;
  }
}

function countCharacters(utf8: Buffer, start: number, end: number): number {
  if (end - start > 256 && isAscii(utf8.subarray(start, end))) return end - start;
  const view = viewOf(utf8);
  let [count, at] = [end - start, start];
  for (; at + 4 <= end; at += 4) {
    const word = view.getInt32(at, true);
    // Each byte that starts with the bits 10 continues a character, and the product adds them up.
    count -= Math.imul(((word & ~(word << 1)) >>> 7) & 0x01010101, 0x01010101) >>> 24;
  }
  for (; at < end; at++) if ((utf8[at] & 0xc0) === 0x80) count--;
  return count;
}
