import { BatchBuilder, ByteWriter, Column, type Batch, type Cell, type Scan, type Scanner, type Value } from 'keelson';
import type { Spelling } from './field-types.js';
import { TYPE_FIELD } from './settings.js';
import type { Mapping } from './ultra-mapping.js';
import type { CoderDefinition } from './ultra-model.js';
import { checkAllFields, readersFor, type LinkReader } from './ultra-reader.js';
import { CorruptField, putText } from './ultra-values.js';
import { BrokenRecord, Limit, NEEDS_MORE, OTHER_RECORD, Walker } from './ultra-walker.js';

const MAX_BATCH_ROWS = 4096;
const MAX_BATCH_CELLS = 1 << 17;
const BOM = Buffer.from('\ufeff');

/** One kind of record that the decoder tries. */
interface Candidate {
  mapping: Mapping;
  walker: Walker;
  outputs: { reader: LinkReader; cells: FieldCells }[];
}

export interface UltraDecoding {
  decoder: CoderDefinition;
  mappings: readonly Mapping[];
  isFullDecode: boolean;
  spelling: Spelling;
}

export class UltraScanner implements Scanner {
  readonly binary = true;
  private readonly candidates: Candidate[];
  private readonly fields = new Map<string, FieldCells>();
  private readonly text = new ByteWriter();
  private readonly maxRows: number;
  private readonly isLines: boolean;
  private types: Cell[] = [];
  /** How far into its block the next record starts. */
  private inBlock = 0;

  constructor(private readonly decoding: UltraDecoding) {
    const { mappings, spelling } = decoding;
    const names = new Set(mappings.flatMap(({ links }) => links.map(({ name }) => name)));
    this.maxRows = Math.min(MAX_BATCH_ROWS, Math.ceil(MAX_BATCH_CELLS / names.size));
    for (const name of names) this.fields.set(name, new FieldCells(this.maxRows));
    this.candidates = mappings.map((mapping) => {
      const walker = new Walker(mapping.external);
      const outputs = readersFor(mapping, walker, spelling).map((reader) => ({
        reader,
        cells: this.fields.get(reader.link.name)!,
      }));
      return { mapping, walker, outputs };
    });
    this.isLines = mappings.every(({ external }) => external.isLine);
  }

  get state(): Value | undefined {
    return this.decoding.decoder.block && this.inBlock;
  }

  begin(state: Value | undefined): void {
    this.inBlock = Number(state ?? 0);
  }

  scan(scan: Scan): Batch {
    const { block } = this.decoding.decoder;
    try {
      while (scan.position < scan.bytes.length && !(scan.hasMore = scan.rows === this.maxRows)) {
        const start = scan.position;
        scan.position = this.afterFiller(scan) ?? this.readOrStepOver(scan);
        if (block) this.inBlock = (this.inBlock + scan.position - start) % block.size;
      }
    } catch (error) {
      if (error instanceof BrokenRecord) scan.fail(error.message, scan.position);
      else if (error !== NEEDS_MORE) throw error;
    }
    return this.build(scan.rows);
  }

  /** Skips the unused rest of a block, and in a file of lines what editors add. */
  private afterFiller({ bytes, position, isLast }: Scan): number | undefined {
    const { block } = this.decoding.decoder;
    if (block?.filler === bytes[position]) {
      const end = position + block.size - this.inBlock;
      if (end > bytes.length && !isLast) throw NEEDS_MORE;
      return Math.min(end, bytes.length);
    }
    if (!this.isLines) return undefined;
    if (bytes[position] === 0x0a || bytes[position] === 0x0d) return position + 1;
    return bytes[position] === BOM[0] && BOM.equals(bytes.subarray(position, position + 3)) ? position + 3 : undefined;
  }

  /** Only in a file of lines can the record after a broken one be found. */
  private readOrStepOver(scan: Scan): number {
    try {
      return this.readRecord(scan);
    } catch (error) {
      if (!(error instanceof BrokenRecord && this.isLines && scan.keepsBad)) throw error;
      const end = scan.rejectLine(error.message, scan.position, scan.position);
      if (end < 0) throw NEEDS_MORE;
      return end;
    }
  }

  private readRecord(scan: Scan): number {
    const { bytes, position: start } = scan;
    for (const candidate of this.candidates) {
      const end = candidate.walker.walk(bytes, start, bytes.length, scan.isLast ? Limit.Closed : Limit.Open);
      if (end === OTHER_RECORD) continue;
      if (end === start) throw new BrokenRecord(`the ${candidate.mapping.external.name.text} here has no bytes`);
      if (!candidate.mapping.discardsOutput) this.addRow(scan, candidate, start, end);
      return end;
    }
    const kinds = this.candidates.map(({ mapping }) => mapping.external.name.text).join(', ');
    throw new BrokenRecord(`the bytes ${bytes.toString('hex', start, start + 8)}… are identified as none of ${kinds}`);
  }

  private addRow(scan: Scan, { mapping, walker, outputs }: Candidate, start: number, end: number): void {
    const { text } = this;
    const { isFullDecode } = this.decoding;
    const row = scan.rows;
    scan.addRow(start, end);
    this.types[row] = mapping.typeName;
    try {
      if (isFullDecode) checkAllFields(walker);
      for (const { reader, cells } of outputs) {
        const { field } = reader.link;
        if (!reader.isPlainText) cells.set(row, reader.read());
        else if (walker.has(field)) {
          const textStart = text.position;
          putText(field, scan.bytes, walker.bounds[2 * field.index], walker.bounds[2 * field.index + 1], text, false);
          cells.setSpan(row, textStart, text.position);
        }
      }
    } catch (error) {
      if (!(error instanceof CorruptField)) throw error;
      scan.reject(row, `in ${mapping.external.name.text}, ${error.message}`, start, isFullDecode ? 'record' : 'lazy');
    }
  }

  private build(rows: number): Batch {
    const text = this.text.take();
    const builder = new BatchBuilder(text, rows);
    if (rows === 0) return builder.build(0);
    this.types.length = rows;
    builder.column(TYPE_FIELD, Column.of(this.types));
    this.types = [];
    for (const [name, cells] of this.fields) builder.column(name, cells.take(text, rows));
    return builder.build(rows);
  }
}

/** The cells of one internal field. Records of different kinds may give it text, numbers or anything else. */
class FieldCells {
  private offsets: Int32Array | undefined;
  private numbers: Float64Array | undefined;
  private others = { rows: [] as number[], cells: [] as Cell[] };

  constructor(private readonly maxRows: number) {}

  setSpan(row: number, start: number, end: number): void {
    const offsets = (this.offsets ??= new Int32Array(2 * this.maxRows).fill(-1));
    offsets[2 * row] = start;
    offsets[2 * row + 1] = end;
  }

  set(row: number, cell: Cell): void {
    if (typeof cell === 'number') (this.numbers ??= new Float64Array(this.maxRows).fill(NaN))[row] = cell;
    else if (cell !== undefined) {
      this.others.rows.push(row);
      this.others.cells.push(cell);
    }
  }

  take(text: Buffer, rows: number): Column {
    const spans = this.offsets && Column.spans(text, this.offsets.slice(0, 2 * rows));
    const numbers = this.numbers && Column.numbers(this.numbers.slice(0, rows));
    const { others } = this;
    this.offsets?.fill(-1, 0, 2 * rows);
    this.numbers?.fill(NaN, 0, rows);
    this.others = { rows: [], cells: [] };
    const both = spans && numbers && Column.of(spans.cells().map((cell, row) => cell ?? numbers.get(row)));
    const column = both ?? spans ?? numbers ?? Column.constant(rows, undefined);
    return others.rows.length > 0 ? column.patch(others) : column;
  }
}
