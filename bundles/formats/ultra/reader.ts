import { SocketAddress } from 'node:net';
import { toText, type Value, type ValueMap } from 'keelson';
import { setKey, type Cell } from 'keelson/records';
import { INTEGER_BITS, Misfit, converterFor, isIntegerType, type Converter, type Spelling } from '../field-types.js';
import type { Link, Mapping } from './mapping.js';
import type { ExternalField } from './model.js';
import { CorruptField, readValue } from './values.js';
import { Limit, hasOwnSize, type Walker } from './walker.js';

/** Gives the internal value of one field of the record that its walker has just found. */
export class LinkReader {
  /** It is one text that needs no conversion, and so need never become a string. */
  readonly isPlainText: boolean;
  /** It is a list or a nested record. */
  readonly isCompound: boolean;
  private readonly convert: Converter;
  private readonly isNumber: boolean;
  /** A number below this needs no conversion. */
  private readonly plainBelow: number;
  private readonly nested: LinkReader[] | undefined;

  constructor(
    readonly link: Link,
    private readonly walker: Walker,
    spelling: Spelling,
  ) {
    const { field, type, nested } = link;
    const isText = (field.kind === 'text' || field.kind === 'bcd') && !field.radix;
    this.isPlainText = isText && !field.isList && (type === 'string' || type === 'any');
    this.isCompound = field.isList || nested !== undefined;
    this.convert = converterFor(type, spelling);
    this.isNumber = isIntegerType(type) || type === 'float' || type === 'double';
    // Binary integers are unsigned, so four bytes may hold more than an int. The value counts, not the type.
    const isUnbounded = type === 'any' || (this.isNumber && (field.kind === 'integer' || !isIntegerType(type)));
    this.plainBelow = isUnbounded ? Infinity : isIntegerType(type) ? 2 ** (INTEGER_BITS[type] - 1) : 0;
    this.nested = nested && readersFor(nested, walker.nested[field.index]!, spelling);
  }

  /** Throws a `CorruptField`. */
  read(): Cell {
    const { bounds, elements } = this.walker;
    const { index, isList } = this.link.field;
    if (bounds[2 * index] < 0) return undefined;
    if (!isList) return this.readAt(bounds[2 * index], bounds[2 * index + 1]);
    const list: Value[] = [];
    for (let at = 0; at < elements[index].length; at += 2)
      list.push(this.readAt(elements[index][at], elements[index][at + 1]) ?? null);
    return list;
  }

  private readAt(start: number, end: number): Cell {
    if (!this.nested) return this.readSingle(this.walker.bytes, start, end);
    walkAgain(this.walker, this.link.field, start, end);
    const record: ValueMap = {};
    for (const reader of this.nested) {
      const cell = reader.read();
      if (cell !== undefined) setKey(record, reader.link.name, cell);
    }
    return record;
  }

  /** One value that is no nested record. It needs no walker. */
  readSingle(bytes: Buffer, start: number, end: number): Cell {
    const { field, type } = this.link;
    if (type === 'ipaddress' && field.kind !== 'text') return addressOf(field, bytes.subarray(start, end));
    const value = readValue(
      field,
      bytes,
      start,
      end,
      this.isNumber || (type === 'decimal' && field.padding !== undefined),
    );
    if (value === undefined || field.kind === 'bytes') return value;
    if (
      typeof value === 'number'
        ? Math.abs(value) < this.plainBelow
        : typeof value === 'bigint' && this.plainBelow === Infinity
    ) {
      return value;
    }
    const converted = this.convert(value);
    if (converted instanceof Misfit) throw new CorruptField(field, `has a value ${converted.reason}`, toText(value));
    return converted;
  }
}

export function readersFor({ links }: Mapping, walker: Walker, spelling: Spelling): LinkReader[] {
  return links.map((link) => new LinkReader(link, walker, spelling));
}

/** Full Decode: decodes every field of the record, also those that no map uses. Throws a `CorruptField`. */
export function checkAllFields(walker: Walker): void {
  for (const field of walker.external.allFields) {
    if (!walker.has(field)) continue;
    const bounds = field.isList
      ? walker.elements[field.index]
      : walker.bounds.subarray(2 * field.index, 2 * field.index + 2);
    for (let at = 0; at < bounds.length; at += 2) {
      if (field.record) checkAllFields(walkAgain(walker, field, bounds[at], bounds[at + 1]));
      else if (field.kind !== 'bytes') readValue(field, walker.bytes, bounds[at], bounds[at + 1]);
    }
  }
}

/** A nested walker knows only the last element of a list. */
function walkAgain(parent: Walker, field: ExternalField, start: number, end: number): Walker {
  const walker = parent.nested[field.index]!;
  if (field.isList) walker.walk(parent.bytes, start, end, hasOwnSize(field) ? Limit.Exact : Limit.Closed);
  return walker;
}

function addressOf(field: ExternalField, stored: Buffer): string {
  const bytes = field.isLittleEndian ? Buffer.from(stored).reverse() : stored;
  if (bytes.length === 4) return bytes.join('.');
  if (bytes.length !== 16) throw new CorruptField(field, `has ${bytes.length} bytes, and an IP address has 4 or 16`);
  return new SocketAddress({ family: 'ipv6', address: bytes.toString('hex').replace(/.{4}(?!$)/g, '$&:') }).address;
}
