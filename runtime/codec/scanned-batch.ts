import { Batch } from '../records/batch.js';
import { ColumnSet } from '../records/column-set.js';
import { Column, type Cell } from '../records/column.js';
import { perLevel } from '../records/field.js';
import { spellOutStrayBytes } from './charset.js';
import type { DecodedBatch, RowFault, StreamPosition } from './format.js';
import type { Scan } from './scanner.js';
import type { StreamCursor } from './stream-cursor.js';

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
