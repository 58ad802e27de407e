// Which columns a Parquet file has, and of which types.
import { Batch, ByteWriter, Decimal, toJson, type Value, type ValueMap } from 'keelson';
import { Column, MAP_NAMES, setKey, writeJsonRows, type Cell, type MapName } from 'keelson/records';
import type { TypeName } from '../field-types.js';
import type { Declarations } from './parquet.js';
import { writeTexts, type ColumnType } from './values.js';

/** @limit Formats | Columns of a Parquet file | {count} | Further fields go into the JSON column `_other`. */
const MAX_COLUMNS = 1000;
/** The JSON column of the fields that are past that limit. */
const OTHER = '_other';
const LONGEST_TIME = '2026-01-31T12:00:00.000000Z'.length;

/** What a column has been seen to hold, as bits. */
const enum Seen {
  Boolean = 1,
  Integer = 2,
  /** It fits 64 bits, but not a double. */
  LongInteger = 4,
  Fraction = 8,
  Time = 16,
  Bytes = 32,
  Text = 64,
  Nested = 128,
}

/** The first type that holds all that was seen is taken. */
const HOLDERS: readonly [ColumnType, number][] = [
  ['text', Seen.Text],
  ['boolean', Seen.Boolean],
  ['long', Seen.Integer | Seen.LongInteger],
  ['double', Seen.Integer | Seen.Fraction],
  ['time', Seen.Time],
  ['bytes', Seen.Bytes],
  ['text', ~Seen.Nested],
  ['json', ~0],
];

const DECLARED: Record<TypeName, ColumnType> = {
  byte: 'long',
  short: 'long',
  int: 'long',
  long: 'long',
  float: 'double',
  double: 'double',
  boolean: 'boolean',
  date: 'time',
  bytearray: 'bytes',
  string: 'text',
  bigint: 'text',
  decimal: 'text',
  ipaddress: 'text',
  list: 'json',
  map: 'json',
  any: 'json',
};

const scratch = new ByteWriter();
const isMapName = (name: string) => (MAP_NAMES as readonly string[]).includes(name);

/** It first surveys all batches of a file, and then gives each one's cells by column. */
export class Table {
  private readonly declared: Map<string, ColumnType>;
  /** In the order of the columns. */
  private readonly seen = new Map<string, number>();

  constructor({ fields }: Declarations) {
    this.declared = new Map(fields.map(([name, type]) => [name, DECLARED[type]]));
    for (const [name] of fields) this.seen.set(name, 0);
  }

  survey(batch: Batch): void {
    for (const [name, column] of this.topLevel(batch)) {
      if (!this.declared.has(name)) this.seen.set(name, surveyed(column, this.seen.get(name) ?? 0));
    }
    for (const name of MAP_NAMES) if (!batch.levels[name].isEmpty) this.seen.set(name, Seen.Nested);
  }

  /** A file needs at least one. */
  types(): Map<string, ColumnType> {
    const names = this.seen.size > 0 ? [...this.seen.keys()] : [OTHER];
    return new Map(names.map((name) => [name, this.typeOf(name)]));
  }

  columnsOf(batch: Batch): Map<string, Column> {
    const columns = this.topLevel(batch);
    for (const name of MAP_NAMES) {
      const whole = columns.get(name)?.map((cell) => (cell === undefined || cell === null ? cell : toJson(cell)));
      const entries = batch.levels[name].isEmpty ? undefined : jsonOf(batch, name);
      const column = whole && entries ? entries.orElse(() => whole) : (whole ?? entries);
      if (column) columns.set(name, column);
    }
    return columns;
  }

  private typeOf(name: string): ColumnType {
    if (name === OTHER) return 'json';
    if (isMapName(name)) return 'json text';
    return this.declared.get(name) ?? HOLDERS.find(([, held]) => (this.seen.get(name)! & ~held) === 0)![0];
  }

  private topLevel(batch: Batch): Map<string, Column> {
    const columns = new Map<string, Column>();
    const sparse = new Map<string, Cell[]>();
    const cellsOf = (name: string) =>
      sparse.get(name) ?? sparse.set(name, Array.from({ length: batch.length })).get(name)!;
    const put = (row: number, name: string, cell: Cell) => {
      if (cell === undefined) return;
      if (this.admits(name)) cellsOf(name)[row] = cell;
      else setKey((cellsOf(OTHER)[row] ??= {}) as ValueMap, name, cell);
    };
    for (const [name, column] of batch.columns()) {
      if (this.admits(name)) columns.set(name, column);
      else column.cells().forEach((cell, row) => put(row, name, cell));
    }
    for (const [row, fields] of batch.overflow()?.cells().entries() ?? []) {
      for (const [name, cell] of Object.entries(fields ?? {})) put(row, name, cell as Cell);
    }
    for (const [name, cells] of sparse) columns.set(name, Column.of(cells));
    return columns;
  }

  /** Readers refuse a column without a name. */
  private admits(name: string): boolean {
    if (name === OTHER || name === '') return false;
    if (!this.seen.has(name) && (this.seen.size < MAX_COLUMNS || isMapName(name))) this.seen.set(name, 0);
    return this.seen.has(name);
  }
}

function surveyed(column: Column, seen: number): number {
  if (column.type === 'time') return seen | Seen.Time;
  if (column.type === 'text') return seen | (seen & Seen.Text || !holdsTimes(column) ? Seen.Text : Seen.Time);
  // Cells that are alike are asked only once.
  column.map((cell) => void (seen |= cell === undefined || cell === null ? 0 : kindOf(cell)));
  return seen;
}

function kindOf(value: Value): Seen {
  if (typeof value === 'number') return Number.isSafeInteger(value) ? Seen.Integer : Seen.Fraction;
  if (typeof value === 'boolean') return Seen.Boolean;
  if (typeof value === 'string') {
    const isTime =
      value.length <= LONGEST_TIME && value.endsWith('Z') && !Number.isNaN(Column.constant(1, value).time(0));
    return isTime ? Seen.Time : Seen.Text;
  }
  if (typeof value === 'bigint') {
    if (Number.isSafeInteger(Number(value))) return Seen.Integer;
    return BigInt.asIntN(64, value) === value ? Seen.LongInteger : Seen.Text;
  }
  return value instanceof Uint8Array ? Seen.Bytes : value instanceof Decimal ? Seen.Text : Seen.Nested;
}

/** Only those that a timestamp holds without loss: in UTC, and to the microsecond at most. */
function holdsTimes(texts: Column): boolean {
  for (let row = 0; row < texts.length; row++) if (texts.has(row) && Number.isNaN(texts.time(row))) return false;
  scratch.clear();
  const ends = writeTexts(texts, scratch);
  return ends.every((end, row) => {
    const length = end - (row === 0 ? 0 : ends[row - 1]);
    return length === 0 || (length <= 4 + LONGEST_TIME && scratch.bytes[end - 1] === 0x5a);
  });
}

/** One of the two maps as JSON text, where it has entries. */
function jsonOf(batch: Batch, name: MapName): Column {
  const { length } = batch;
  const ends = new Uint32Array(length);
  scratch.clear();
  writeJsonRows(new Batch(length, { ...Batch.blank(length).levels, top: batch.levels[name] }), scratch, '', ends);
  const offsets = new Int32Array(2 * length).fill(-1);
  for (let row = 0, start = 0; row < length; start = ends[row++]) {
    if (ends[row] - start <= '{}'.length) continue;
    offsets[2 * row] = start;
    offsets[2 * row + 1] = ends[row];
  }
  return Column.spans(scratch.take(), offsets);
}
