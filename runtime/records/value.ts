/** What a cell can hold: JSON's values, plus exact integers, exact decimals and bytes. */
export type Value = string | number | boolean | bigint | Decimal | null | Uint8Array | Value[] | ValueMap;

/** A record, or a map inside one. */
export interface ValueMap {
  [key: string]: Value | undefined;
}

/** A number with more digits than a double holds. It is written as it was read, and counts as the nearest double. */
export class Decimal extends Number {
  /** `text` is in JSON's grammar. */
  constructor(readonly text: string) {
    super(text);
    if (!/^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i.test(text)) throw new RangeError('a decimal number was expected');
    Object.freeze(this);
  }

  override toString(): string {
    return this.text;
  }
}

/**
 * How deep lists and maps may nest in one record.
 * @limit Delivery | Nesting of lists and maps in a record | {count} levels | The record is an error.
 */
export const MAX_DEPTH = 128;

/** Whether a value is a map, and not a list, bytes or a single value. */
export function isValueMap(value: unknown): value is ValueMap {
  if (typeof value !== 'object' || value === null) return false;
  return !Array.isArray(value) && !(value instanceof Uint8Array) && !(value instanceof Decimal);
}

/** Assigns a key that came from outside, where `__proto__` is a name like any other. */
export function setKey<T>(map: Record<string, T>, key: string, value: T): void {
  if (key === '__proto__') {
    Object.defineProperty(map, key, { value, enumerable: true, writable: true, configurable: true });
  } else {
    map[key] = value;
  }
}

/** Reads a key that came from outside, where `constructor` is a name like any other. */
export function getKey<T>(map: Readonly<Record<string, T>> | undefined, key: string): T | undefined {
  return map !== undefined && Object.hasOwn(map, key) ? map[key] : undefined;
}

/**
 * A deep copy of whatever user code produced, as a value that every format can write. As in `JSON.stringify`, a date
 * becomes its ISO text and a function is left out.
 */
export function toValue(input: unknown, depth = 0): Value | undefined {
  if (typeof input === 'function' || typeof input === 'symbol') return undefined;
  if (typeof input !== 'object' || input === null || input instanceof Decimal) return input as Value | undefined;
  if (depth > MAX_DEPTH) throw new RangeError(`a record nests deeper than ${MAX_DEPTH} levels, or contains itself`);
  if (input instanceof Uint8Array) return Buffer.from(input);
  if (Array.isArray(input) || input instanceof Set)
    return Array.from(input, (item) => toValue(item, depth + 1) ?? null);
  if (input instanceof Map) return toValue(Object.fromEntries(input), depth + 1);
  if (input instanceof Error) return { name: input.name, message: input.message, stack: input.stack };
  if ('toJSON' in input && typeof input.toJSON === 'function') return toValue(input.toJSON(), depth + 1);
  const map: ValueMap = {};
  for (const key of Object.keys(input)) {
    const value = toValue((input as Record<string, unknown>)[key], depth + 1);
    if (value !== undefined) setKey(map, key, value);
  }
  return map;
}

/** JSON for any value: big integers and decimals keep every digit, and bytes become base64 text. */
export function toJson(value: Value): string {
  if (typeof value === 'bigint') return String(value);
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  if (value instanceof Uint8Array) return `"${toText(value)}"`;
  if (value instanceof Decimal) return value.text;
  if (Array.isArray(value)) return `[${value.map(toJson).join(',')}]`;
  let members = '';
  for (const key in value) {
    const member = value[key];
    if (member !== undefined) members += `${members && ','}${JSON.stringify(key)}:${toJson(member)}`;
  }
  return `{${members}}`;
}

/** A value where only text will do: text as it is, bytes as base64, anything else as JSON. */
export function toText(value: Value): string {
  if (typeof value === 'string') return value;
  if (value instanceof Uint8Array) return Buffer.from(value.buffer, value.byteOffset, value.length).toString('base64');
  return toJson(value);
}

/** Roughly the memory that a value holds on to. */
export function sizeOfValue(value: Value | undefined): number {
  if (typeof value === 'string') return 16 + value.length;
  if (typeof value !== 'object' || value === null) return 8;
  if (value instanceof Uint8Array) return 96 + value.length;
  if (value instanceof Decimal) return 48 + value.text.length;
  let size = 32;
  if (Array.isArray(value)) for (const item of value) size += sizeOfValue(item);
  else for (const key in value) size += 24 + key.length + sizeOfValue(value[key]);
  return size;
}
