import { BatchBuilder, lineEnd, type Batch, type Scanner, type Value } from 'keelson';
import type { Scan } from 'keelson/codec';
import { Column, lazyBatch, type CorruptRecord } from 'keelson/records';
import type { Spelling } from '../field-types.js';
import { TYPE_FIELD } from '../settings.js';
import { LocatedRecords, type Kind } from './columns.js';
import type { Mapping } from './mapping.js';
import type { CoderDefinition } from './model.js';
import { checkAllFields, readersFor } from './reader.js';
import { CorruptField } from './values.js';
import { BrokenRecord, Limit, NEEDS_MORE, OTHER_RECORD, Walker } from './walker.js';

const MAX_BATCH_ROWS = 4096;
const MAX_BATCH_CELLS = 1 << 17;
const BOM = Buffer.from('\ufeff');

export interface UltraDecoding {
  decoder: CoderDefinition;
  mappings: readonly Mapping[];
  isFullDecode: boolean;
  maxValues: number;
  spelling: Spelling;
}

export class UltraScanner implements Scanner {
  readonly binary = true;
  private readonly kinds: Kind[];
  private readonly names: Set<string>;
  private readonly maxRows: number;
  private readonly isLines: boolean;
  /** How far into its block the next record starts. */
  private inBlock = 0;

  constructor(private readonly decoding: UltraDecoding) {
    const { mappings, spelling } = decoding;
    this.names = new Set(mappings.flatMap(({ links }) => links.map(({ name }) => name)));
    this.maxRows = Math.min(MAX_BATCH_ROWS, Math.ceil(MAX_BATCH_CELLS / this.names.size));
    this.kinds = mappings.map((mapping) => {
      const walker = new Walker(mapping.external);
      const places = new Map(mapping.links.map(({ name }, place) => [name, place]));
      return { mapping, walker, readers: readersFor(mapping, walker, spelling), places };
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
    const records = new LocatedRecords(scan.bytes, limitOf(scan));
    try {
      while (scan.position < scan.bytes.length && !(scan.hasMore = scan.rows === this.maxRows)) {
        const start = scan.position;
        scan.position = this.afterFiller(scan) ?? this.readOrStepOver(scan, records);
        if (block) this.inBlock = (this.inBlock + scan.position - start) % block.size;
      }
    } catch (error) {
      if (error instanceof BrokenRecord) scan.fail(error.message, scan.position);
      else if (error !== NEEDS_MORE) throw error;
    }
    return this.build(scan, records);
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
  private readOrStepOver(scan: Scan, records: LocatedRecords): number {
    try {
      return this.readRecord(scan, records);
    } catch (error) {
      if (!(error instanceof BrokenRecord && this.isLines)) throw error;
      const { bytes, position } = scan;
      const line = bytes.subarray(position, lineEnd(bytes, position));
      if (line.every((byte) => byte === 0x20 || byte === 0x09)) return position + line.length;
      if (!scan.keepsBad) throw error;
      const end = scan.rejectLine(error.message, position, position);
      if (end < 0) throw NEEDS_MORE;
      return end;
    }
  }

  private readRecord(scan: Scan, records: LocatedRecords): number {
    const { bytes, position: start } = scan;
    for (const kind of this.kinds) {
      const end = kind.walker.walkOutermost(bytes, start, limitOf(scan), this.decoding.maxValues);
      if (end === OTHER_RECORD) continue;
      if (end === start) throw new BrokenRecord(`the ${kind.mapping.external.name.text} here has no bytes`);
      if (kind.mapping.discardsOutput) return end;
      records.add(scan.rows, kind, start);
      scan.addRow(start, end);
      if (this.decoding.isFullDecode) this.checkLastRow(scan, kind.walker);
      return end;
    }
    const names = this.kinds.map(({ mapping }) => mapping.external.name.text).join(', ');
    throw new BrokenRecord(`the bytes here are identified as none of ${names}`);
  }

  private checkLastRow(scan: Scan, walker: Walker): void {
    try {
      checkAllFields(walker);
    } catch (error) {
      if (!(error instanceof CorruptField)) throw error;
      scan.reject(scan.rows - 1, `in ${walker.external.name.text}, ${error.message}`, undefined, error.value);
    }
  }

  private build(scan: Scan, records: LocatedRecords): Batch {
    const { rows, bytes, corruptRecord } = scan;
    const builder = new BatchBuilder(bytes, rows);
    if (rows === 0) return builder.build(0);
    records.kinds.length = rows;
    const types = Column.of(Array.from(records.kinds, (kind) => kind?.mapping.typeName));
    if (corruptRecord && !this.decoding.isFullDecode) {
      const decode = (name: string) => {
        const corrupt = new Map<number, CorruptRecord>();
        return { column: records.decode(name, (row, reason) => corrupt.set(row, corruptRecord(row, reason))), corrupt };
      };
      const fields = new Map([[TYPE_FIELD, () => ({ column: types, corrupt: new Map<number, CorruptRecord>() })]]);
      for (const name of this.names) fields.set(name, () => decode(name));
      return lazyBatch(rows, fields, records.byteSize);
    }
    builder.column(TYPE_FIELD, types);
    for (const name of this.names)
      builder.column(
        name,
        records.decode(name, (row, reason, value) => scan.reject(row, reason, undefined, value)),
      );
    return builder.build(rows);
  }
}

function limitOf({ isLast }: Scan): Limit {
  return isLast ? Limit.Closed : Limit.Open;
}
