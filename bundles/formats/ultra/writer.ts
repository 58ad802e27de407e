import { isValueMap, messageOf, toText, type Batch, type ByteWriter, type Encoder, type Value } from 'keelson';
import type { Framing, RejectRow } from 'keelson/codec';
import { getKey, type Cell, type Column } from 'keelson/records';
import { eachRow } from '../rows.js';
import { TYPE_FIELD } from '../settings.js';
import type { TimeWriter } from '../times.js';
import { addressValue, writeContent } from './content.js';
import type { Link, Mapping } from './mapping.js';
import type { CoderDefinition, External, ExternalField, Operand, Scope, SetCase, SwitchedSet } from './model.js';
import { isPaddedInFront, paddingOf } from './values.js';
import { hex } from './walker.js';

const MAX_DRAFTS = 8;
const MAX_PADDED_BYTES = 2 ** 28;
const LF = 0x0a;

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

/**
 * Writes one kind of record. A length stands before what it measures, so the record is written in drafts, each with
 * the sizes that the one before had, until they no longer change. Only the faults of the last draft count.
 */
class RecordWriter implements Scope {
  readonly remainingSize = NaN;
  private readonly external: External;
  private readonly links: (Link | undefined)[];
  private readonly nested: (RecordWriter | undefined)[];
  private readonly cells: Cell[];
  /** Of each field, then of the record, then of each entry of its set. */
  private readonly sizes: number[];
  private readonly hasLengths: boolean;
  private hasChanged = false;
  private fault: string | undefined;
  /** The entry of the set that is being written: its place in `sizes`, its case, and which element of a list it holds. */
  private entryIndex = 0;
  private entryKey = 0;
  private element = 0;

  constructor(
    { external, links }: Pick<Mapping, 'external' | 'links'>,
    private readonly writeTime: TimeWriter | undefined,
  ) {
    const { allFields } = external;
    this.external = external;
    this.links = allFields.map((field) => links.find((link) => link.field === field));
    this.nested = allFields.map(
      ({ record, index }) =>
        record && new RecordWriter(this.links[index]?.nested ?? { external: record, links: [] }, writeTime),
    );
    this.cells = allFields.map(() => undefined);
    this.sizes = Array<number>(allFields.length + 1).fill(0);
    this.hasLengths = allFields.some(({ encodeValue, dynamicSize }) => encodeValue ?? dynamicSize);
  }

  /** `cellOf` gives an internal field. Throws if the record cannot be written, and then leaves a part of it in `out`. */
  write(cellOf: (name: string) => Cell, out: ByteWriter): void {
    const { external, links, cells } = this;
    for (let index = 0; index < links.length; index++)
      cells[index] = (links[index] && cellOf(links[index]!.name)) ?? undefined;
    const start = out.position;
    for (let drafts = 1; ; drafts++) {
      this.hasChanged = false;
      this.fault = undefined;
      out.position = start;
      this.writeDraft(out, start);
      if (!this.hasChanged || !this.hasLengths) break;
      if (drafts === MAX_DRAFTS)
        throw new Error(`the lengths in ${external.name.text} depend on each other without end`);
    }
    if (this.fault) throw new Error(this.fault);
    if (external.identifiedBy && !external.identifiedBy.evaluate(this)) {
      throw new Error(
        `the record would not be identified as ${external.name.text}; map its identifying field, or give it an encode_value`,
      );
    }
  }

  valueOf(field: ExternalField): Operand {
    const value = this.contentOf(field);
    const isText = (field.kind === 'text' || field.kind === 'bcd') && !field.radix;
    return isText ? toText(value ?? '') : Number(value ?? 0);
  }

  sizeOf({ index }: ExternalField): number {
    return this.sizes[index];
  }

  countOf({ index }: ExternalField): number {
    const cell = this.cells[index];
    return Array.isArray(cell) ? cell.length : 0;
  }

  has({ index }: ExternalField): boolean {
    return this.cells[index] !== undefined;
  }

  get udrSize(): number {
    return this.sizes[this.cells.length];
  }

  get caseSize(): number {
    return this.sizes[this.entryIndex] ?? 0;
  }

  private contentOf(field: ExternalField): Cell {
    if (field === this.external.set?.selector) return this.entryKey;
    return field.encodeValue ? field.encodeValue.evaluate(this) : this.cells[field.index];
  }

  private writeDraft(out: ByteWriter, start: number): void {
    const { fields, set, staticSize, dynamicSize, terminator, isLine, name } = this.external;
    const last = fields.findLastIndex((field) => !field.isTrailingOptional || this.has(field));
    for (let index = 0; index <= last; index++) this.writeField(fields[index], out);
    if (set) this.writeSet(set, out);
    const ending = terminator ?? (isLine ? LF : undefined);
    if (staticSize !== undefined) {
      const padding = fields.every(({ kind }) => kind === 'text') ? paddingOf({ ...fields[0], padding: undefined }) : 0;
      this.pad(out, start, staticSize - Number(ending !== undefined), padding, false, name.text);
    }
    if (ending !== undefined) {
      // The last field may have written it already.
      if (staticSize === undefined && fields[last]?.terminator === ending && out.bytes[out.position - 1] === ending)
        out.position--;
      if (staticSize === undefined && !dynamicSize) this.refuseByte(ending, out, start, 'the record');
      out.byte(ending);
    }
    this.measure(this.cells.length, out.position - start);
    if (dynamicSize && staticSize === undefined && Number(dynamicSize.evaluate(this)) !== this.udrSize) {
      this.fault ??= `${name.text} has ${this.udrSize} bytes, but its dynamic_size says otherwise; use encode_value`;
    }
  }

  private writeField(field: ExternalField, out: ByteWriter): void {
    const start = out.position;
    const cell = this.contentOf(field);
    const link = this.links[field.index];
    const name = link?.name ?? field.name.text;
    if (field.presentIf && !field.presentIf.evaluate(this)) {
      if (this.has(field)) this.fault ??= `${name} has a value, but its "present if" does not hold`;
    } else if (cell === undefined && link && !mayBeBlank(link)) {
      throw new Error(`the field ${name} is missing`);
    } else if (!field.isList) {
      this.writeValue(field, cell, this.sizeFor(field), out);
    } else {
      if (!Array.isArray(cell) && cell !== undefined) throw new Error(`${name} is not a list`);
      this.writeList(field, field.isInCase ? (cell?.slice(this.element, this.element + 1) ?? []) : (cell ?? []), out);
    }
    // A field of a set has another size in each entry.
    if (field.index < this.external.fields.length) this.measure(field.index, out.position - start);
  }

  private writeList(field: ExternalField, elements: Value[], out: ByteWriter): void {
    const start = out.position;
    const size = this.sizeFor(field);
    const count = field.elementCount ? Number(field.elementCount.evaluate(this)) : elements.length;
    if (count !== elements.length) this.fault ??= `${field.name.text} has ${elements.length} elements, not ${count}`;
    for (const element of elements) this.writeValue(field, element ?? undefined, field.record ? -1 : size, out);
    if (field.record && size >= 0 && size !== out.position - start) {
      this.fault ??= `the elements of ${field.name.text} take ${out.position - start} bytes, not ${size}`;
    }
  }

  private writeValue(field: ExternalField, cell: Cell, size: number, out: ByteWriter): void {
    const start = out.position;
    const { terminator, name } = field;
    if (field.record) {
      if (cell !== undefined && !isValueMap(cell)) throw new Error(`${name.text} is not a record`);
      this.nested[field.index]!.write((key) => getKey(cell, key), out);
    } else {
      const type = this.links[field.index]?.type;
      const isAddress = cell !== undefined && type === 'ipaddress' && field.kind !== 'text';
      const content = type === 'date' && this.writeTime ? this.writeTime(cell) : cell;
      try {
        writeContent(field, isAddress ? addressValue(field, cell) : content, this.isMeasured(field) ? -1 : size, out);
      } catch (error) {
        // A length may be out of range in a draft only.
        this.fault ??= messageOf(error);
        out.position = start;
      }
    }
    if (terminator !== undefined) {
      this.refuseByte(terminator, out, start, name.text);
      if (size < 0 || (out.position - start < size && !this.isMeasured(field))) out.byte(terminator);
    }
    if (size < 0) return;
    if (!this.isMeasured(field)) return this.pad(out, start, size, paddingOf(field), isPaddedInFront(field), name.text);
    if (out.position - start !== size)
      this.fault ??= `${name.text} has ${out.position - start} bytes, but its dynamic_size is ${size}`;
  }

  /** Whether its size follows from its content, rather than the other way round. */
  private isMeasured({ staticSize, dynamicSize }: ExternalField): boolean {
    if (staticSize !== undefined || !dynamicSize) return false;
    return dynamicSize.references.length === 0 || dynamicSize.references.some(({ field }) => field.encodeValue);
  }

  private writeSet({ prefix, cases }: SwitchedSet, out: ByteWriter): void {
    this.entryIndex = this.cells.length;
    for (const entry of cases.values()) {
      const count = this.entriesOf(entry);
      if (entry.key === undefined && count > 0 && !entry.includesPrefix) {
        throw new Error('the default of a set can only be written with include_prefix');
      }
      for (this.element = 0; this.element < count; this.element++) {
        const start = out.position;
        this.entryIndex++;
        this.entryKey = entry.key ?? 0;
        for (const field of entry.includesPrefix ? entry.fields : [...prefix, ...entry.fields])
          this.writeField(field, out);
        this.measure(this.entryIndex, out.position - start);
      }
    }
  }

  private entriesOf({ fields }: SetCase): number {
    return Math.max(
      0,
      ...fields.map((field) =>
        field.isList && Array.isArray(this.cells[field.index]) ? this.countOf(field) : Number(this.has(field)),
      ),
    );
  }

  private sizeFor({ staticSize, dynamicSize }: ExternalField): number {
    return staticSize ?? (dynamicSize ? Math.max(Number(dynamicSize.evaluate(this)) || 0, 0) : -1);
  }

  private measure(index: number, size: number): void {
    if (this.sizes[index] !== size) this.hasChanged = true;
    this.sizes[index] = size;
  }

  private pad(out: ByteWriter, start: number, size: number, padding: number, inFront: boolean, name: string): void {
    const missing = size - (out.position - start);
    if (missing < 0 || size > MAX_PADDED_BYTES)
      this.fault ??= `${name} takes ${size - missing} bytes, and has room for ${size}`;
    if (missing <= 0 || size > MAX_PADDED_BYTES) return;
    out.reserve(missing);
    const { bytes, position } = out;
    if (inFront) bytes.copyWithin(start + missing, start, position);
    for (let at = inFront ? start : position, left = missing; left > 0; left--) bytes[at++] = padding;
    out.position += missing;
  }

  private refuseByte(terminator: number, { bytes, position }: ByteWriter, start: number, name: string): void {
    for (let at = start; at < position; at++) {
      if (bytes[at] === terminator) this.fault ??= `${name} holds its own terminator, ${hex(terminator)}`;
    }
  }
}

/** Blank text reads back as an absent number. A binary zero would be a value that nobody gave. */
function mayBeBlank({ field, optional, type }: Link): boolean {
  if (field.isList) return true;
  if (field.kind === 'integer' || field.kind === 'float') return false;
  return (
    optional ||
    field.radix !== undefined ||
    (field.kind !== 'record' && type !== 'string' && type !== 'any' && type !== 'bytearray')
  );
}
