// Turns the fields that a scan has located into columns, one field at a time, so that each can wait until it is read.
import { ByteWriter } from 'keelson';
import { Column, type Cell } from 'keelson/records';
import type { Mapping } from './mapping.js';
import type { LinkReader } from './reader.js';
import { CorruptField, putText } from './values.js';
import type { Limit, Walker } from './walker.js';

/** One kind of record that the decoder tries. */
export interface Kind {
  mapping: Mapping;
  walker: Walker;
  readers: LinkReader[];
  /** The place of each internal field among the readers. */
  places: ReadonlyMap<string, number>;
}

const text = new ByteWriter();

/** The records of one scan: of which kind each is, and where its mapped fields lie. */
export class LocatedRecords {
  /** A row that could not be read has none. */
  readonly kinds: (Kind | undefined)[] = [];
  /** For each record its start, and then the start and the end of each reader's field. */
  private bounds = new Int32Array(256);
  private readonly firstBounds: number[] = [];
  private used = 0;

  constructor(
    private readonly bytes: Buffer,
    private readonly limit: Limit,
  ) {}

  get byteSize(): number {
    return this.bytes.length + this.bounds.byteLength + 16 * this.kinds.length;
  }

  /** Adds the record that the kind's walker has just found. */
  add(row: number, kind: Kind, start: number): void {
    const { readers, walker } = kind;
    const needed = this.used + 1 + 2 * readers.length;
    if (needed > this.bounds.length) {
      const grown = new Int32Array(2 * needed);
      grown.set(this.bounds);
      this.bounds = grown;
    }
    const { bounds } = this;
    let at = this.used;
    this.kinds[row] = kind;
    this.firstBounds[row] = at;
    bounds[at++] = start;
    for (const { link } of readers) {
      bounds[at++] = walker.bounds[2 * link.field.index];
      bounds[at++] = walker.bounds[2 * link.field.index + 1];
    }
    this.used = at;
  }

  /** One internal field of all records. A corrupt cell is left absent. */
  decode(name: string, onCorrupt: (row: number, reason: string, value?: string) => void): Column {
    const { bytes, bounds, kinds, firstBounds } = this;
    const cells = new FieldCells(kinds.length);
    let [kind, place]: [Kind?, number?] = [];
    text.clear();
    for (let row = 0; row < kinds.length; row++) {
      if (kind !== kinds[row]) place = (kind = kinds[row])?.places.get(name);
      if (!kind || place === undefined) continue;
      const at = firstBounds[row] + 1 + 2 * place;
      if (bounds[at] < 0) continue;
      const reader = kind.readers[place];
      try {
        if (reader.isPlainText) {
          const textStart = text.position;
          putText(reader.link.field, bytes, bounds[at], bounds[at + 1], text, false);
          cells.setSpan(row, textStart, text.position);
        } else if (reader.isCompound) {
          // Only the walker knows the parts of a list or a nested record.
          kind.walker.walk(bytes, bounds[firstBounds[row]], bytes.length, this.limit);
          cells.set(row, reader.read());
        } else cells.set(row, reader.readSingle(bytes, bounds[at], bounds[at + 1]));
      } catch (error) {
        if (!(error instanceof CorruptField)) throw error;
        onCorrupt(row, `in ${kind.walker.external.name.text}, ${error.message}`, error.value);
      }
    }
    return cells.toColumn(text.take());
  }
}

/** The cells of one internal field. Records of different kinds may give it text, numbers or anything else. */
class FieldCells {
  private offsets: Int32Array | undefined;
  private numbers: Float64Array | undefined;
  private readonly others = { rows: [] as number[], cells: [] as Cell[] };

  constructor(private readonly rows: number) {}

  setSpan(row: number, start: number, end: number): void {
    const offsets = (this.offsets ??= new Int32Array(2 * this.rows).fill(-1));
    offsets[2 * row] = start;
    offsets[2 * row + 1] = end;
  }

  set(row: number, cell: Cell): void {
    if (typeof cell === 'number') (this.numbers ??= new Float64Array(this.rows).fill(NaN))[row] = cell;
    else if (cell !== undefined) {
      this.others.rows.push(row);
      this.others.cells.push(cell);
    }
  }

  toColumn(bytes: Buffer): Column {
    const spans = this.offsets && Column.spans(bytes, this.offsets);
    const numbers = this.numbers && Column.numbers(this.numbers);
    const both = spans && numbers && Column.of(spans.cells().map((cell, row) => cell ?? numbers.get(row)));
    const column = both ?? spans ?? numbers ?? Column.constant(this.rows, undefined);
    return this.others.rows.length > 0 ? column.patch(this.others) : column;
  }
}
