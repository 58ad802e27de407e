// From OTLP's AnyValue to a record's values. JSON is not checked against a schema, so the readers check each part.
import { isValueMap, type Value, type ValueMap } from 'keelson';
import { setKey } from 'keelson/records';
import { Invalid, type AnyValue, type Bytes, type Int64, type KeyValue } from './messages.js';

/**
 * Within what both encodings can carry: a map in a map costs JSON four levels, and protobuf three.
 * @limit OpenTelemetry | Nesting of a value | {count} levels | An input counts the record as `invalid`. An output sends
 *   what is deeper as text.
 */
export const MAX_NESTING = 24;

const LEAST_INT64 = -(2n ** 63n);
export const MOST_UINT64 = 2n ** 64n - 1n;

const isAbsent = (field: unknown): field is null | undefined => field === undefined || field === null;

export function listIn<Item>(field: Item[] | undefined, name: string): Item[] {
  if (isAbsent(field)) return [];
  if (!Array.isArray(field) || !field.every(isValueMap)) throw new Invalid(`${name} must be a list of objects`);
  return field;
}

export function objectIn<Message>(field: Message | undefined, name: string): Partial<Message> {
  if (!isAbsent(field) && !isValueMap(field)) throw new Invalid(`${name} must be an object`);
  return field ?? {};
}

export function textIn(field: string | undefined, name: string): string {
  if (!isAbsent(field) && typeof field !== 'string') throw new Invalid(`${name} must be text`);
  return field ?? '';
}

/** A number where that is exact. Protobuf's own types say whether it has a sign. */
export function integerIn(field: Int64 | undefined, name: string): number | bigint {
  if (isAbsent(field)) return 0;
  if (typeof field === 'number' && Number.isSafeInteger(field)) return field;
  let exact: bigint | undefined;
  if (typeof field === 'bigint') exact = field;
  else if (typeof field === 'string') exact = /^-?\d{1,20}$/.test(field) ? BigInt(field) : undefined;
  else if (typeof field === 'number') exact = Number.isInteger(field) ? BigInt(field) : undefined;
  else if (Object.getPrototypeOf(field) !== Object.prototype && typeof field.high === 'number') {
    if (field.high === 0) return field.low >>> 0;
    exact = (BigInt(field.unsigned ? field.high >>> 0 : field.high) << 32n) | BigInt(field.low >>> 0);
  }
  if (exact === undefined || exact < LEAST_INT64 || exact > MOST_UINT64) {
    throw new Invalid(`${name} must be a 64-bit integer`);
  }
  return Number.isSafeInteger(Number(exact)) ? Number(exact) : exact;
}

/** In lower-case hex, while text that is no ID stays as it is. An ID of zeroes means none. */
export function idIn(field: Bytes | undefined, name: string, bytes: number): string | undefined {
  if (isAbsent(field) || field.length === 0) return undefined;
  const id = field instanceof Buffer ? field.toString('hex') : hexOf(textIn(field as string, name), bytes);
  return /^0*$/.test(id) ? undefined : id;
}

/** OTLP's JSON has hex, but protobuf's own converters write base64. */
function hexOf(text: string, bytes: number): string {
  if (/^[\da-f]+$/i.test(text)) return text.toLowerCase();
  const decoded = Buffer.from(text, 'base64');
  return decoded.length === bytes && decoded.toString('base64') === text ? decoded.toString('hex') : text;
}

export function valueIn(field: AnyValue | undefined, depth = 0): Value {
  if (depth > MAX_NESTING) throw new Invalid(`a value nests deeper than ${MAX_NESTING} levels`);
  const any = objectIn(field, 'a value');
  // Protobuf's defaults lie in the prototype, so only the kind that was sent is listed.
  for (const kind of Object.keys(any) as (keyof AnyValue)[]) {
    if (isAbsent(any[kind])) continue;
    switch (kind) {
      case 'stringValue':
        return textIn(any.stringValue, kind);
      case 'intValue':
        return integerIn(any.intValue, kind);
      case 'doubleValue':
        return doubleIn(any.doubleValue);
      case 'boolValue':
        if (typeof any.boolValue !== 'boolean') throw new Invalid('boolValue must be true or false');
        return any.boolValue;
      case 'bytesValue':
        return any.bytesValue instanceof Uint8Array
          ? Buffer.from(any.bytesValue)
          : Buffer.from(textIn(any.bytesValue, kind), 'base64');
      case 'arrayValue':
        return listIn(objectIn(any.arrayValue, kind).values, 'values').map((item) => valueIn(item, depth + 1));
      case 'kvlistValue':
        return mapIn(objectIn(any.kvlistValue, kind).values, depth + 1);
    }
  }
  return null;
}

export function mapIn(entries: KeyValue[] | undefined, depth = 0): ValueMap {
  const map: ValueMap = {};
  for (const { key, value } of listIn(entries, 'attributes')) setKey(map, textIn(key, 'key'), valueIn(value, depth));
  return map;
}

/** NaN and the infinities stay text, since JSON would lose them further on. */
function doubleIn(field: unknown): Value {
  const double = ['string', 'number', 'bigint'].includes(typeof field) ? Number(field) : undefined;
  if (double === undefined || (Number.isNaN(double) && String(field) !== 'NaN')) {
    throw new Invalid('doubleValue must be a number');
  }
  return Number.isFinite(double) ? double : String(double);
}
