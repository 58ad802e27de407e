// Fields that are decoded when they are first read. Only routes that take one record at a time meet them: the router
// decodes what is left before a batch goes anywhere else.
import { Batch } from '../batch.js';
import { ColumnSet } from './column-set.js';
import { Column, type Cell, type Patch } from './column.js';

/** Thrown at a read of a field that cannot be decoded. The message has the place and the cause. */
export class CorruptRecord extends Error {
  constructor(
    message: string,
    /** The whole record, as it was received. */
    readonly raw: Uint8Array,
  ) {
    super(message);
  }
}

export interface DecodedColumn {
  /** A corrupt cell is absent here. */
  column: Column;
  corrupt: ReadonlyMap<number, CorruptRecord>;
}

/** Spares each batch the search for lazy columns in a process that has never made one. */
let isInUse = false;

class LazyColumn extends Column {
  private result: DecodedColumn | undefined;

  constructor(
    length: number,
    private decode: (() => DecodedColumn) | undefined,
    readonly byteSize: number,
  ) {
    super(length);
  }

  get decoded(): DecodedColumn {
    this.result ??= this.decode!();
    this.decode = undefined;
    return this.result;
  }

  get(row: number): Cell {
    const { column, corrupt } = this.decoded;
    if (corrupt.has(row)) throw corrupt.get(row)!;
    return column.get(row);
  }

  override has(row: number): boolean {
    return this.decoded.corrupt.has(row) || this.decoded.column.has(row);
  }

  override isEmpty(row: number): boolean {
    return !this.decoded.corrupt.has(row) && this.decoded.column.isEmpty(row);
  }

  select(rows: ArrayLike<number>): Column {
    const selected = () => {
      const { column, corrupt: all } = this.decoded;
      const corrupt = new Map<number, CorruptRecord>();
      for (let row = 0; all.size > 0 && row < rows.length; row++)
        if (all.has(rows[row])) corrupt.set(row, all.get(rows[row])!);
      return { column: column.select(rows), corrupt };
    };
    return new LazyColumn(rows.length, selected, this.byteSize);
  }

  override patch(patch: Patch): Column {
    if (patch.rows.length === this.length) return Column.of(patch.cells);
    const patched = () => {
      const corrupt = new Map(this.decoded.corrupt);
      for (const row of patch.rows) corrupt.delete(row);
      return { column: this.decoded.column.patch(patch), corrupt };
    };
    return new LazyColumn(this.length, patched, this.byteSize);
  }
}

/** `byteSize` is the memory that the fields hold together until they are decoded. */
export function lazyBatch(length: number, fields: ReadonlyMap<string, () => DecodedColumn>, byteSize: number): Batch {
  isInUse = true;
  const share = Math.ceil(byteSize / fields.size);
  const columns = new Map([...fields].map(([name, decode]) => [name, new LazyColumn(length, decode, share)]));
  return new Batch(length, { ...Batch.blank(length).levels, top: new ColumnSet(columns) });
}

export function hasLazyFields(batch: Batch): boolean {
  return isInUse && [...batch.columns().values()].some((column) => column instanceof LazyColumn);
}

/** The same rows with every field decoded, and for each corrupt one its first fault. */
export function decodeFields(batch: Batch): { batch: Batch; corrupt: ReadonlyMap<number, CorruptRecord> } {
  const corrupt = new Map<number, CorruptRecord>();
  if (!hasLazyFields(batch)) return { batch, corrupt };
  const columns = new Map<string, Column>();
  for (const [name, held] of batch.columns()) {
    const column = held instanceof LazyColumn ? held.decoded.column : held;
    if (column.has(0) || column.countPresent() > 0) columns.set(name, column);
    if (!(held instanceof LazyColumn)) continue;
    for (const [row, fault] of held.decoded.corrupt) if (!corrupt.has(row)) corrupt.set(row, fault);
  }
  const levels = { ...batch.levels, top: new ColumnSet(columns, batch.overflow()) };
  return { batch: new Batch(batch.length, levels, batch.origin, batch.computed), corrupt };
}
