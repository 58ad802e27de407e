import { viewOf, type ByteWriter } from './byte-writer.js';
import { SpanColumn, type Cell, type Column } from './columns/column.js';
import { MapColumn } from './columns/map-column.js';
import { Decimal, MAX_DEPTH, setKey, type Value, type ValueMap } from './value.js';

/** Stored: never renumber. */
enum Tag {
  Absent = 0,
  Null = 1,
  False = 2,
  True = 3,
  Number = 4,
  Text = 5,
  /** Text with a lone surrogate, which UTF-8 cannot hold. */
  Utf16 = 6,
  BigInt = 7,
  Bytes = 8,
  List = 9,
  Map = 10,
  Decimal = 11,
}

export function writeCell(out: ByteWriter, cell: Cell): void {
  if (typeof cell === 'string') {
    if (cell.isWellFormed()) writeText(out, Tag.Text, cell);
    else writeBytes(out, Tag.Utf16, Buffer.from(cell, 'utf16le'));
  } else if (typeof cell === 'number') {
    out.byte(Tag.Number);
    out.float64(cell);
  } else if (cell === undefined) out.byte(Tag.Absent);
  else if (cell === null) out.byte(Tag.Null);
  else if (typeof cell === 'boolean') out.byte(cell ? Tag.True : Tag.False);
  else if (typeof cell === 'bigint') writeText(out, Tag.BigInt, String(cell));
  else if (cell instanceof Decimal) writeText(out, Tag.Decimal, cell.text);
  else if (cell instanceof Uint8Array) writeBytes(out, Tag.Bytes, cell);
  else {
    const items = Array.isArray(cell) ? cell : Object.entries(cell).flat();
    out.byte(Array.isArray(cell) ? Tag.List : Tag.Map);
    out.uint32(items.length);
    for (const item of items) writeCell(out, item);
  }
}

/** Gives what does `writeCell` for a row of a column, without building the maps and texts that lie in columns. */
export function cellWriterOf(out: ByteWriter, column: Column): (row: number) => void {
  if (column instanceof SpanColumn) {
    const [source, { offsets }] = [viewOf(column.bytes), column];
    return (row) => {
      if (!column.has(row)) return out.byte(Tag.Absent);
      out.byte(Tag.Text);
      out.uint32(offsets[2 * row + 1] - offsets[2 * row]);
      out.copyText(source, offsets[2 * row], offsets[2 * row + 1]);
    };
  }
  if (!(column instanceof MapColumn)) return (row) => writeCell(out, column.get(row));
  const entries = [...column.entries].map(([key, cells]) => ({ key, cells, write: cellWriterOf(out, cells) }));
  return (row) => {
    const present = entries.filter(({ cells }) => cells.has(row));
    if (present.length === 0) return out.byte(Tag.Absent);
    out.byte(Tag.Map);
    out.uint32(2 * present.length);
    for (const { key, write } of present) {
      writeCell(out, key);
      write(row);
    }
  };
}

function writeText(out: ByteWriter, tag: Tag, text: string): void {
  out.byte(tag);
  out.uint32(0);
  const start = out.position;
  out.text(text);
  out.view.setUint32(start - 4, out.position - start, true);
}

function writeBytes(out: ByteWriter, tag: Tag, bytes: Uint8Array): void {
  out.byte(tag);
  out.uint32(bytes.length);
  out.append(bytes);
}

export function readCell(input: ByteReader, depth = 0): Cell {
  if (depth > MAX_DEPTH + 1) throw new RangeError(`a value nests deeper than ${MAX_DEPTH} levels`);
  const tag: Tag = input.byte();
  switch (tag) {
    case Tag.Absent:
      return undefined;
    case Tag.Null:
      return null;
    case Tag.False:
    case Tag.True:
      return tag === Tag.True;
    case Tag.Number:
      return input.float64();
    case Tag.Text:
      return input.text(input.uint32());
    case Tag.Utf16:
      return input.text(input.uint32(), 'utf16le');
    case Tag.BigInt:
      return readBigInt(input);
    case Tag.Decimal:
      return new Decimal(input.text(input.uint32()));
    case Tag.Bytes:
      return Buffer.from(input.slice(input.uint32()));
    case Tag.List: {
      const list: Value[] = [];
      for (let left = readLength(input); left > 0; left--) list.push(readCell(input, depth + 1) ?? null);
      return list;
    }
    case Tag.Map: {
      const map: ValueMap = {};
      for (let left = readLength(input); left > 0; left -= 2)
        setKey(map, readText(input, depth + 1), readCell(input, depth + 1));
      return map;
    }
    default:
      throw new RangeError(`byte ${input.position - 1} starts no value`);
  }
}

function readLength(input: ByteReader): number {
  const length = input.uint32();
  input.onValues?.(length);
  return length;
}

function readBigInt(input: ByteReader): bigint {
  const text = input.text(input.uint32());
  if (!/^-?\d+$/.test(text)) throw new RangeError(`a whole number was expected before byte ${input.position}`);
  return BigInt(text);
}

export function readText(input: ByteReader, depth = 0): string {
  const cell = readCell(input, depth);
  if (typeof cell !== 'string') throw new RangeError(`text was expected before byte ${input.position}`);
  return cell;
}

/** Reads what a `ByteWriter` wrote. Reading past the end throws a RangeError. */
export class ByteReader {
  position = 0;

  constructor(
    readonly bytes: Buffer,
    /** Hears the length of each list or map before it is built, and may throw. */
    readonly onValues?: (count: number) => void,
  ) {}

  get remaining(): number {
    return this.bytes.length - this.position;
  }

  byte(): number {
    return this.bytes[this.skip(1)];
  }

  uint32(): number {
    return this.bytes.readUInt32LE(this.skip(4));
  }

  float64(): number {
    return this.bytes.readDoubleLE(this.skip(8));
  }

  /** The next bytes, not copied. */
  slice(length: number): Buffer {
    return this.bytes.subarray(this.skip(length), this.position);
  }

  text(length: number, encoding: BufferEncoding = 'utf8'): string {
    return this.bytes.toString(encoding, this.skip(length), this.position);
  }

  private skip(length: number): number {
    if (length > this.remaining) {
      throw new RangeError(`${length} bytes are needed at byte ${this.position}, but ${this.remaining} remain`);
    }
    this.position += length;
    return this.position - length;
  }
}
