import { type Batch, type ByteWriter, type Encoder } from 'keelson';
import type { Framing, RejectRow } from 'keelson/codec';
import type { Cell, Column } from 'keelson/records';
import { eachRow } from '../rows.js';
import { TYPE_FIELD } from '../settings.js';
import type { TimeWriter } from '../times.js';
import type { Mapping } from './mapping.js';
import type { CoderDefinition } from './model.js';
import { RecordWriter } from './writer.js';

export class UltraEncoder implements Encoder {
  private readonly writers: { typeName: string; writer: RecordWriter }[];
  /** How much of the current block is filled. */
  private inBlock: number;

  constructor(
    private readonly definition: CoderDefinition,
    mappings: readonly Mapping[],
    writeTime: TimeWriter | undefined,
    { state }: Framing,
  ) {
    this.writers = mappings.map((mapping) => ({
      typeName: mapping.typeName,
      writer: new RecordWriter(mapping, writeTime),
    }));
    this.inBlock = Number(state ?? 0);
  }

  get state(): number | undefined {
    return this.definition.block && this.inBlock;
  }

  encode(batch: Batch, out: ByteWriter, rowEnds?: Uint32Array, reject?: RejectRow): void {
    const columns = new Map<string, Column | undefined>();
    let current = 0;
    const cellOf = (name: string): Cell => {
      if (!columns.has(name)) columns.set(name, batch.column(name));
      return columns.get(name)?.get(current);
    };
    eachRow(batch.length, out, rowEnds, reject, (row) => {
      const start = out.position;
      current = row;
      this.writeRecord(cellOf, out);
      if (this.definition.block) this.fitIntoBlock(this.definition.block, out, start);
    });
  }

  /** Takes the first map of the record's type that can write it. A record without a type may take any map. */
  private writeRecord(cellOf: (name: string) => Cell, out: ByteWriter): void {
    const type = cellOf(TYPE_FIELD);
    const start = out.position;
    let failure: unknown;
    for (const { typeName, writer } of this.writers) {
      if (type !== undefined && type !== typeName) continue;
      try {
        return writer.write(cellOf, out);
      } catch (error) {
        failure ??= error;
        out.position = start;
      }
    }
    throw failure ?? new Error(`the encoder ${this.definition.name.text} has no out_map for the record's udrType`);
  }

  /** Moves a record that would cross the end of a block to the start of the next. */
  private fitIntoBlock({ size, filler }: NonNullable<CoderDefinition['block']>, out: ByteWriter, start: number): void {
    const length = out.position - start;
    if (length > size) throw new Error(`the record has ${length} bytes, and a block has ${size}`);
    if (out.bytes[start] === filler) throw new Error('the record starts with the byte that ends a block');
    const gap = this.inBlock + length > size ? size - this.inBlock : 0;
    out.reserve(gap);
    out.bytes.copyWithin(start + gap, start, out.position).fill(filler, start, start + gap);
    out.position += gap;
    this.inBlock = (this.inBlock + gap + length) % size;
  }
}
