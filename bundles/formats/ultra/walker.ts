import type { Expression, External, ExternalField, Operand, Scope, SwitchedSet } from './model.js';
import { tooManyValues } from '../settings.js';
import { CorruptField, readValue } from './values.js';

/** What `walk` returns for bytes that are not a record of this kind. */
export const OTHER_RECORD = -1;

/** Thrown where more bytes of the stream are needed. Made once, since every chunk ends that way. */
export const NEEDS_MORE = new Error('the record is incomplete');

/** A record whose fields cannot be found, and so neither can the next record. */
export class BrokenRecord extends Error {}

/** What the end of the available bytes means. */
export enum Limit {
  /** More of the stream will come. */
  Open,
  /** The stream or the record around this one ends there. */
  Closed,
  /** This record ends exactly there. */
  Exact,
}

const [LF, CR] = [0x0a, 0x0d];
/** Up to here a loop finds a byte sooner than the call into `indexOf`. */
const NEAR_BYTES = 256;

/** Finds the fields of one kind of record. It decodes only those that a size or a condition depends on. */
export class Walker implements Scope {
  bytes: Buffer = Buffer.alloc(0);
  /** Where the content of each field starts and ends. -1 for one that is absent. */
  readonly bounds: Int32Array;
  /** For a list, the start and the end of each element. */
  readonly elements: number[][];
  readonly nested: (Walker | undefined)[];
  readonly caseSize = NaN;
  private start = 0;
  private at = 0;
  /** How far the fields may reach, and where the record ends if that is known. */
  private limit = 0;
  private limitKind = Limit.Open;
  private end = -1;
  /** Why the record's size is wrong. It only counts once the record is known to be of this kind. */
  private misfit: string | undefined;
  /** How many fields must be found before the record's kind and size can be told. */
  private readonly identifiedAfter: number;
  private readonly sizedAfter: number;

  /** The walkers of nested records share `listed`, the count of list elements. */
  constructor(
    readonly external: External,
    readonly listed = { values: 0, limit: Infinity },
  ) {
    this.bounds = new Int32Array(2 * external.allFields.length);
    this.elements = external.allFields.map(() => []);
    this.nested = external.allFields.map(({ record }) => record && new Walker(record, listed));
    this.identifiedAfter = fieldsNeeded(external.identifiedBy);
    this.sizedAfter =
      external.dynamicSize && external.staticSize === undefined ? fieldsNeeded(external.dynamicSize) : -1;
  }

  /** Walks a record that is nested in no other. Only this is limited, since later looks at its parts find no more. */
  walkOutermost(bytes: Buffer, start: number, limitKind: Limit, maxValues: number): number {
    const { listed } = this;
    listed.values = 0;
    listed.limit = maxValues;
    try {
      return this.walk(bytes, start, bytes.length, limitKind);
    } finally {
      listed.limit = Infinity;
    }
  }

  /** Returns where the record ends. Throws `NEEDS_MORE` or a `BrokenRecord`. */
  walk(bytes: Buffer, start: number, limit: number, limitKind: Limit): number {
    const { fields, identifiedBy, set } = this.external;
    this.bytes = bytes;
    this.start = this.at = start;
    this.limit = limit;
    this.limitKind = limitKind;
    this.end = -1;
    this.misfit = undefined;
    if (set) this.bounds.fill(-1);
    this.findEnd();
    try {
      this.walkFields(0, this.identifiedAfter);
      if (identifiedBy && !identifiedBy.evaluate(this)) return OTHER_RECORD;
    } catch (error) {
      if (error instanceof BrokenRecord || error instanceof CorruptField) return OTHER_RECORD;
      throw error;
    }
    if (this.misfit) throw this.broken(this.misfit);
    try {
      this.walkFields(this.identifiedAfter, fields.length);
      if (this.sizedAfter >= 0) this.applyDynamicSize();
      if (set) this.walkSet(set);
    } catch (error) {
      throw error instanceof CorruptField ? this.broken(error.message) : error;
    }
    return this.end < 0 ? this.at : this.end;
  }

  valueOf(field: ExternalField): Operand {
    const start = this.bounds[2 * field.index];
    if (start < 0 || field.isList || field.record) return NaN;
    const value = readValue(field, this.bytes, start, this.bounds[2 * field.index + 1]);
    return typeof value === 'string' ? value : Number(value);
  }

  sizeOf({ index }: ExternalField): number {
    return this.bounds[2 * index + 1] - this.bounds[2 * index];
  }

  countOf({ index }: ExternalField): number {
    return this.elements[index].length / 2;
  }

  has({ index }: ExternalField): boolean {
    return this.bounds[2 * index] >= 0;
  }

  get udrSize(): number {
    return this.end < 0 ? NaN : this.end - this.start;
  }

  get remainingSize(): number {
    if (this.limitKind === Limit.Open) throw NEEDS_MORE;
    return this.limit - this.at;
  }

  private findEnd(): void {
    const { staticSize, dynamicSize, terminator, isLine, runsToEnd } = this.external;
    if (this.limitKind === Limit.Exact || runsToEnd) this.setSize(this.remainingSize);
    else if (staticSize !== undefined) {
      this.setSize(staticSize);
      if (terminator === undefined) return;
      // Otherwise one line that is too long would shift every field after it.
      if (this.bytes[--this.limit] !== terminator)
        this.misfit ??= `byte ${staticSize} is not the terminator ${hex(terminator)}`;
    } else if (!dynamicSize && (terminator !== undefined || isLine)) {
      const found = this.find(terminator ?? LF, this.limit);
      if (found < 0 && this.limitKind === Limit.Open) throw NEEDS_MORE;
      // Editors leave the last line without its end.
      if (found < 0 && !isLine) this.misfit = `the terminator ${hex(terminator!)} is missing`;
      else if (found < 0 && this.find(CR, this.limit - 1) >= 0)
        this.misfit = 'the lines end in CR alone; save the file with LF or CRLF';
      this.setSize(found < 0 ? this.limit - this.start : found + 1 - this.start);
      if (found >= 0) this.limit = found;
      if (isLine && this.limit > this.start && this.bytes[this.limit - 1] === CR) this.limit--;
    }
  }

  private applyDynamicSize(): void {
    if (this.end >= 0) return;
    const size = Number(this.external.dynamicSize!.evaluate(this));
    if (!(size >= this.at - this.start)) throw this.broken('its size is given as less than its first fields take');
    this.setSize(size);
    if (this.misfit) throw this.broken(this.misfit);
  }

  private setSize(size: number): void {
    const available = this.limit - this.start;
    if (size > available && this.limitKind === Limit.Open) throw NEEDS_MORE;
    if (size > available) this.misfit = `it needs more than the ${available} bytes that are left`;
    this.limit = this.end = this.start + Math.min(size, available);
    this.limitKind = Limit.Exact;
  }

  private walkFields(from: number, to: number): void {
    const { fields } = this.external;
    for (let index = from; index < to; index++) {
      // The size of another kind of record means nothing, so it waits for the identification.
      if (this.sizedAfter >= 0 && index === Math.max(this.sizedAfter, this.identifiedAfter)) this.applyDynamicSize();
      this.walkField(fields[index]);
    }
  }

  private walkField(field: ExternalField): void {
    const isOmitted = field.isTrailingOptional && this.remainingSize === 0;
    if (isOmitted || (field.presentIf && !field.presentIf.evaluate(this))) {
      this.bounds[2 * field.index] = this.bounds[2 * field.index + 1] = -1;
    } else if (field.isList) this.walkList(field);
    else if (!this.walkValue(field, this.sizeFor(field))) throw this.notIdentified(field);
  }

  /** False if a nested record is of another kind. */
  private walkValue(field: ExternalField, size: number): boolean {
    const { at, limit } = this;
    let end = size < 0 ? limit : at + size;
    let next = end;
    if (field.terminator !== undefined) {
      const found = this.find(field.terminator, end);
      if (found >= 0) end = found;
      if (size < 0) next = found >= 0 ? found + 1 : this.withoutTerminator(field);
    } else if (size < 0 && !field.record) next = end = at + this.remainingSize;
    if (field.record) {
      const hasSize = hasOwnSize(field);
      const kind = hasSize ? Limit.Exact : this.limitKind === Limit.Open ? Limit.Open : Limit.Closed;
      const recordEnd = this.nested[field.index]!.walk(this.bytes, at, end, kind);
      if (recordEnd === OTHER_RECORD) return false;
      if (!hasSize) next = end = recordEnd;
    }
    this.bounds[2 * field.index] = at;
    this.bounds[2 * field.index + 1] = end;
    this.at = next;
    return true;
  }

  /** The end of a record also ends its last field. */
  private withoutTerminator(field: ExternalField): number {
    if (this.limitKind === Limit.Open) throw NEEDS_MORE;
    const following = this.external.fields.at(field.index + 1);
    if (this.limitKind === Limit.Exact && (!following || following.isTrailingOptional)) return this.limit;
    throw this.broken(`the terminator ${hex(field.terminator!)} of ${field.name.text} is missing`);
  }

  /** The size of a list of records is that of the whole list, and of any other list that of one element. */
  private walkList(field: ExternalField): void {
    const { at: start, limit, limitKind } = this;
    const elements = this.elements[field.index];
    const isContinued = field.isInCase && this.has(field);
    if (!isContinued) elements.length = 0;
    const listSize = field.record ? this.sizeFor(field) : -1;
    if (listSize >= 0) [this.limit, this.limitKind] = [start + listSize, Limit.Exact];
    const count = field.elementCount
      ? Number(field.elementCount.evaluate(this))
      : field.isInCase && listSize < 0
        ? 1
        : Infinity;
    if (!(count >= 0)) throw this.broken(`${field.name.text} is said to have a negative number of elements`);
    for (
      let index = 0;
      index < count && (count < Infinity || this.at < this.limit || this.remainingSize > 0);
      index++
    ) {
      const before = this.at;
      if (!this.walkValue(field, field.record ? -1 : this.sizeFor(field))) {
        if (count === Infinity && listSize < 0) break;
        throw this.notIdentified(field);
      }
      if (this.at === before && count > 1)
        throw this.broken(`${field.name.text} has no bytes for element ${index + 1}`);
      if (++this.listed.values > this.listed.limit) throw this.broken(tooManyValues(this.listed.limit));
      elements.push(this.bounds[2 * field.index], this.bounds[2 * field.index + 1]);
    }
    if (listSize >= 0) [this.at, this.limit, this.limitKind] = [this.limit, limit, limitKind];
    this.bounds[2 * field.index] = start;
    this.bounds[2 * field.index + 1] = this.at;
  }

  private walkSet({ prefix, selector, cases }: SwitchedSet): void {
    while (this.remainingSize > 0) {
      const start = this.at;
      for (const field of prefix) this.walkField(field);
      const key = Number(this.valueOf(selector));
      const entry = cases.get(key) ?? cases.get(undefined);
      if (!entry) throw this.broken(`the set has no case for this ${selector.name.text}, and no default`);
      if (entry.includesPrefix) this.at = start;
      for (const field of entry.fields) {
        const isLost = !field.isList && !field.isExternalOnly && this.has(field);
        if (isLost) throw this.broken(`${field.name.text} occurs twice, so it must be declared as a list`);
        this.walkField(field);
      }
      if (this.at === start) throw this.broken('an entry of the set has no bytes');
    }
  }

  /** -1 if the field states none. */
  private sizeFor({ staticSize, dynamicSize, name }: ExternalField): number {
    if (staticSize === undefined && !dynamicSize) return -1;
    const size = staticSize ?? Number(dynamicSize!.evaluate(this));
    if (!Number.isInteger(size) || size < 0)
      throw this.broken(`the size of ${name.text} is negative or no whole number`);
    if (this.at + size <= this.limit) return size;
    if (this.limitKind === Limit.Open) throw NEEDS_MORE;
    throw this.broken(`${name.text} needs more than the ${this.limit - this.at} bytes that are left`);
  }

  private find(byte: number, end: number): number {
    const { bytes } = this;
    const nearEnd = Math.min(end, this.at + NEAR_BYTES);
    for (let at = this.at; at < nearEnd; at++) if (bytes[at] === byte) return at;
    return nearEnd < end ? bytes.subarray(0, end).indexOf(byte, nearEnd) : -1;
  }

  private notIdentified({ name, typeName }: ExternalField): BrokenRecord {
    return this.broken(`${name.text} is not identified as ${typeName.text}`);
  }

  private broken(reason: string): BrokenRecord {
    return new BrokenRecord(`in ${this.external.name.text}, ${reason}`);
  }
}

/** Whether the field, rather than the record in it, says where that record ends. */
export function hasOwnSize({ isList, staticSize, dynamicSize, terminator }: ExternalField): boolean {
  return terminator !== undefined || (!isList && (staticSize !== undefined || dynamicSize !== undefined));
}

function fieldsNeeded(expression: Expression | undefined): number {
  return Math.max(0, ...(expression?.references.map(({ field }) => field.index + 1) ?? []));
}

export function hex(byte: number): string {
  return `0x${byte.toString(16).toUpperCase().padStart(2, '0')}`;
}
