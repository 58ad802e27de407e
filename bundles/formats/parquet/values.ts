// Parquet's types, and its PLAIN encoding of them straight from a batch's columns.
import type { SchemaElement } from 'hyparquet-writer';
import { ByteWriter, RowTemplate, toJson, toText } from 'keelson';
import { CellStyle, type Column } from 'keelson/records';

/** `json` holds any values, and `json text` such as are JSON already. */
export type ColumnType = 'boolean' | 'long' | 'double' | 'time' | 'bytes' | 'text' | 'json' | 'json text';

const JSON_ELEMENT = { type: 'BYTE_ARRAY', converted_type: 'JSON', logical_type: { type: 'JSON' } } as const;

export const ELEMENTS: Record<ColumnType, Omit<SchemaElement, 'name'>> = {
  boolean: { type: 'BOOLEAN' },
  long: { type: 'INT64' },
  double: { type: 'DOUBLE' },
  time: {
    type: 'INT64',
    converted_type: 'TIMESTAMP_MICROS',
    logical_type: { type: 'TIMESTAMP', isAdjustedToUTC: true, unit: 'MICROS' },
  },
  bytes: { type: 'BYTE_ARRAY' },
  text: { type: 'BYTE_ARRAY', converted_type: 'UTF8', logical_type: { type: 'STRING' } },
  json: JSON_ELEMENT,
  'json text': JSON_ELEMENT,
};

const AS_TEXT = new CellStyle({ render: toText });
/** Is overwritten with the length. */
const LENGTH = '\0\0\0\0';

/** Appends each cell's length and text, and returns where each row ends. */
export function writeTexts(column: Column, out: ByteWriter): Uint32Array {
  const ends = new Uint32Array(column.length);
  let start = out.position;
  new RowTemplate(column.length).cell(column, AS_TEXT, { before: LENGTH }).write(out, ends);
  const { view } = out;
  for (let row = 0; row < ends.length; start = ends[row++]) {
    if (ends[row] > start) view.setUint32(start, ends[row] - start - LENGTH.length, true);
  }
  return ends;
}

/** The values of one column in one row group. A boolean takes a byte here. */
export class Values {
  readonly plain = new ByteWriter(256);
  /** The definition levels: for each row, 1 if it has a value. */
  readonly present: Uint8Array;
  count = 0;
  /** Of numbers and times. */
  min: number | bigint = Infinity;
  max: number | bigint = -Infinity;

  constructor(
    readonly type: ColumnType,
    maxRows: number,
  ) {
    this.present = new Uint8Array(maxRows);
  }

  clear(): void {
    this.plain.position = this.count = 0;
    this.present.fill(0);
    [this.min, this.max] = [Infinity, -Infinity];
  }

  /** `first` is the row of the group at which the column begins. */
  add(column: Column, first: number): void {
    if (this.type === 'time') this.addTimes(column, first);
    else if (ELEMENTS[this.type].converted_type) this.addTexts(column, first);
    else this.addCells(column, first);
  }

  private addTexts(column: Column, first: number): void {
    const { plain, present } = this;
    const render = this.type === 'json' ? toJson : toText;
    const isText = column.type !== undefined && this.type !== 'json';
    const texts = isText
      ? column
      : column.map((cell) => (cell === undefined || cell === null ? undefined : render(cell)));
    let start = plain.position;
    const ends = writeTexts(texts, plain);
    for (let row = 0; row < ends.length; start = ends[row++]) {
      if (ends[row] > start) this.count += present[first + row] = 1;
    }
  }

  private addTimes(column: Column, first: number): void {
    for (let row = 0; row < column.length; row++) {
      const micros = column.time(row);
      if (Number.isNaN(micros)) continue;
      this.count += this.present[first + row] = 1;
      this.addLong(Math.floor(micros));
    }
  }

  private addCells(column: Column, first: number): void {
    const { plain, type } = this;
    for (let row = 0; row < column.length; row++) {
      const cell = column.get(row);
      if (cell === undefined || cell === null) continue;
      this.count += this.present[first + row] = 1;
      if (type === 'long') this.addLong(cell as number | bigint);
      else if (type === 'double') plain.float64(this.noted(Number(cell)));
      else if (type === 'boolean') plain.byte(Number(cell));
      else {
        plain.uint32((cell as Uint8Array).length);
        plain.append(cell as Uint8Array);
      }
    }
  }

  private addLong(value: number | bigint): void {
    const isBig = typeof value === 'bigint';
    this.noted(value);
    this.plain.uint32(isBig ? Number(value & 0xffff_ffffn) : value >>> 0);
    this.plain.uint32(isBig ? Number(value >> 32n) : Math.floor(value / 2 ** 32));
  }

  private noted<Number extends number | bigint>(value: Number): Number {
    if (value < this.min) this.min = value;
    if (value > this.max) this.max = value;
    return value;
  }
}
