// Batches on their way between two threads. The stored form would serve, but it copies each cell, and cannot say that a
// result shares most of its columns with the batch that it was made from.
import { Batch } from './batch.js';
import { ByteWriter, asBuffer } from './byte-writer.js';
import { ColumnSet } from './columns/column-set.js';
import {
  ConstantColumn,
  DictionaryColumn,
  NumberColumn,
  SpanColumn,
  TimeColumn,
  ValueColumn,
  type Cell,
  type Column,
} from './columns/column.js';
import { MapColumn } from './columns/map-column.js';
import { perLevel, type Level } from './field.js';
import type { Origin } from './origin.js';
import { ByteReader, readCell, writeCell } from './value-codec.js';

/** The number of a part, in the order of sending. */
type Id = number;
type NamedIds = [name: string, column: Id][];
type Numbers = Uint8Array | Int32Array | Float64Array;

type Part =
  | { kind: 'numbers'; numbers: Numbers }
  | { kind: 'cells'; encoded: Uint8Array }
  | { kind: 'constant column'; length: number; cells: Id }
  | { kind: 'dictionary column'; cells: Id; codes: Id }
  | { kind: 'span column'; bytes: Id; offsets: Id; lacking: string }
  | { kind: 'number column' | 'time column'; numbers: Id }
  | { kind: 'map column'; length: number; entries: NamedIds }
  | { kind: 'value column'; cells: Id };

export interface PackedBatch {
  /** Those that the other thread does not have yet. */
  parts: Part[];
  length: number;
  levels: Record<Level, { columns: NamedIds; overflow: Id | undefined }>;
  origin: (Omit<Origin, 'positions' | 'cutoff'> & { positions: Id }) | undefined;
}

const scratch = new ByteWriter();

/**
 * One thread's end of one exchange. Each column and buffer crosses once, in either direction, so batches must be
 * unpacked in the order in which they were packed. Computed fields and an origin's cutoff do not cross.
 */
export class BatchExchange {
  /** What `pack` has copied. It belongs to nothing else, so it can be moved instead of copied again. */
  readonly transferable: ArrayBufferLike[] = [];
  private readonly known: object[] = [];
  private readonly ids = new Map<object, Id>();
  private unsent: Part[] = [];

  pack({ length, levels, origin }: Batch): PackedBatch {
    const parts = (this.unsent = []);
    return {
      parts,
      length,
      levels: perLevel((level) => {
        const { columns, overflow } = levels[level];
        return { columns: this.columnIds(columns), overflow: overflow && this.columnId(overflow) };
      }),
      origin: origin && {
        source: origin.source,
        generation: origin.generation,
        path: origin.path,
        positions: this.numbersId(origin.positions),
      },
    };
  }

  unpack({ parts, length, levels, origin }: PackedBatch, cutoff?: Origin['cutoff']): Batch {
    // Emptied, because a pool's finished tasks may stay reachable until a full collection.
    for (const part of parts.splice(0)) this.remember(this.build(part));
    const sets = perLevel((level) => {
      const { columns, overflow } = levels[level];
      if (columns.length === 0 && overflow === undefined) return ColumnSet.EMPTY;
      return new ColumnSet(this.getColumns(columns), overflow === undefined ? undefined : this.get<Column>(overflow));
    });
    return new Batch(length, sets, origin && { ...origin, positions: this.get(origin.positions), cutoff });
  }

  private columnIds(columns: ReadonlyMap<string, Column>): NamedIds {
    return Array.from(columns, ([name, column]) => [name, this.columnId(column)]);
  }

  private getColumns(ids: NamedIds): Map<string, Column> {
    return new Map(ids.map(([name, id]) => [name, this.get<Column>(id)]));
  }

  private columnId(column: Column): Id {
    return this.ids.get(column) ?? this.send(column, this.describe(column));
  }

  private describe(column: Column): Part {
    if (column instanceof ConstantColumn)
      return { kind: 'constant column', length: column.length, cells: this.cellsId([column.cell]) };
    if (column instanceof DictionaryColumn)
      return { kind: 'dictionary column', cells: this.cellsId(column.entries), codes: this.numbersId(column.codes) };
    if (column instanceof SpanColumn) {
      const { bytes, offsets, lacking } = column;
      return { kind: 'span column', bytes: this.numbersId(bytes), offsets: this.numbersId(offsets), lacking };
    }
    if (column instanceof NumberColumn) {
      const kind = column instanceof TimeColumn ? 'time column' : 'number column';
      return { kind, numbers: this.numbersId(column.numbers) };
    }
    if (column instanceof MapColumn)
      return { kind: 'map column', length: column.length, entries: this.columnIds(column.entries) };
    const spans = column instanceof ValueColumn && column.asSpans();
    return spans ? this.describe(spans) : { kind: 'value column', cells: this.cellsId(column.cells()) };
  }

  private build(part: Part): object {
    switch (part.kind) {
      case 'numbers':
        return part.numbers instanceof Uint8Array ? asBuffer(part.numbers) : part.numbers;
      case 'cells': {
        const input = new ByteReader(asBuffer(part.encoded));
        const cells: Cell[] = [];
        while (input.remaining > 0) cells.push(readCell(input));
        return cells;
      }
      case 'constant column':
        return new ConstantColumn(part.length, this.get<Cell[]>(part.cells)[0]);
      case 'dictionary column':
        return new DictionaryColumn(this.get(part.cells), this.get(part.codes));
      case 'span column':
        return new SpanColumn(this.get(part.bytes), this.get(part.offsets), part.lacking);
      case 'number column':
        return new NumberColumn(this.get(part.numbers));
      case 'time column':
        return new TimeColumn(this.get(part.numbers));
      case 'map column':
        return new MapColumn(part.length, this.getColumns(part.entries));
      case 'value column':
        return new ValueColumn(this.get(part.cells));
    }
  }

  private numbersId(numbers: Numbers): Id {
    return this.ids.get(numbers) ?? this.send(numbers, { kind: 'numbers', numbers: this.copyOf(numbers) });
  }

  /** Encoded, because the structured clone would lose a `Decimal`'s digits. */
  private cellsId(cells: readonly Cell[]): Id {
    const id = this.ids.get(cells);
    if (id !== undefined) return id;
    scratch.clear();
    for (const cell of cells) writeCell(scratch, cell);
    return this.send(cells, { kind: 'cells', encoded: this.copyOf(scratch.bytes.subarray(0, scratch.position)) });
  }

  private copyOf<Kind extends Numbers>(numbers: Kind): Kind {
    // A Buffer's own `slice` does not copy.
    const copy = numbers instanceof Uint8Array ? new Uint8Array(numbers) : numbers.slice();
    this.transferable.push(copy.buffer);
    return copy as Kind;
  }

  private send(item: object, part: Part): Id {
    this.unsent.push(part);
    return this.remember(item);
  }

  private remember(item: object): Id {
    this.ids.set(item, this.known.length);
    return this.known.push(item) - 1;
  }

  private get<Item>(id: Id): Item {
    return this.known[id] as Item;
  }
}
