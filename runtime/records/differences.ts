import { isDeepStrictEqual } from 'node:util';
import { getKey, isValueMap, type Value } from './value.js';

/** A field in which two records differ. A value is left out where the record lacks the field. */
export interface Difference {
  /** A dotted path, or empty if a whole record is missing. */
  field: string;
  before?: Value | undefined;
  after?: Value | undefined;
}

/** Compares two records field by field, whatever the order of their fields. */
export function* differencesOf(before: Value | undefined, after: Value | undefined, field = ''): Generator<Difference> {
  if (isDeepStrictEqual(before, after)) return;
  const [left, right] = [before, after].map((value) => (value === undefined && field !== '' ? {} : value));
  if (!isValueMap(left) || !isValueMap(right)) return yield { field, before, after };
  for (const key of new Set([...Object.keys(left), ...Object.keys(right)]))
    yield* differencesOf(getKey(left, key), getKey(right, key), field ? `${field}.${key}` : key);
}
