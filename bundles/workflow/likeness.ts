// Whether two files begin with the same records, though an editor or a spreadsheet has had its way with one of them:
// rows removed, columns moved or added, numbers or dates spelled anew.
import { toText, type Value, type ValueMap } from 'keelson';
import { digestOf } from './format-settings.js';

/** Digests of the first records of a file. Neither kind depends on the names or the order of the fields. */
export interface Likeness {
  records: string[];
  /** Of the fields that differ between those records. One that never does says little about a file. */
  columns: string[];
}

export const LIKENESS_RECORDS = 16;
const MAX_COLUMNS = 32;
const DIGEST_LENGTH = 8;

export function likenessOf(records: readonly ValueMap[]): Likeness {
  const digest = (texts: string[]) => digestOf(JSON.stringify(texts)).slice(0, DIGEST_LENGTH);
  const columns = [...new Set(records.flatMap((record) => Object.keys(record)))]
    .map((name) => records.map((record) => plainText(record[name])))
    .filter((texts) => (texts.length === 1 ? texts[0] !== '' : new Set(texts).size > 1));
  return {
    records: records.map((record) => digest(Object.values(record).map(plainText).filter(Boolean).sort())),
    columns: columns.slice(0, MAX_COLUMNS).map(digest),
  };
}

/** They share a record, or most of their columns. */
export function areAlike(earlier: Likeness, now: Likeness): boolean {
  const shared = (kind: keyof Likeness) => earlier[kind].filter((digest) => now[kind].includes(digest)).length;
  return shared('records') > 0 || 2 * shared('columns') > earlier.columns.length;
}

function plainText(value: Value | undefined): string {
  const text = toText(value ?? '')
    .trim()
    .toLowerCase();
  return /^[+-]?\d+([.,]\d+)?$/.test(text) ? withoutIdleZeros(text) : text;
}

/** By its digits, since a long ID does not fit a number. */
function withoutIdleZeros(number: string): string {
  const [whole, fraction = ''] = number.split(/[.,]/);
  return `${whole.replace(/^\+?0*/, '')}.${fraction.replace(/(?<!0)0+$/, '')}`;
}
