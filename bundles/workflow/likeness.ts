// Whether two files begin with the same records, though an editor or a spreadsheet has had its way with one of them:
// rows removed, columns moved or added, numbers or dates spelled anew. Other values make another file.
import { decodeFields, toText, type Batch, type Value, type ValueMap } from 'keelson';
import { digestOf } from './format-settings.js';

/** Digests of the first records of a file. None depends on the names or the order of the fields. */
export interface Likeness {
  records: string[];
  /** The same without long numbers, which a spreadsheet rounds to 4.67E+11. */
  rounded: string[];
  hasExponents: boolean;
  columns: string[];
}

export const LIKENESS_RECORDS = 16;
const MAX_COLUMNS = 64;
const DIGEST_LENGTH = 8;
const NUMBER = /^\+?(-?)0*?([1-9]\d*)?(?:[.,](\d*))?$/;
const LONG_NUMBER = /^\d{12,}\.$/;
const EXPONENT = /^\d([.,]\d+)?e\+\d\d$/;
const DATE = /^(\d{1,4})[-/.](\d{1,2})[-/.](\d{1,4})(?:[ t](\d{1,2}):(\d\d).{0,24})?$/;

export function leadingRecords(batch: Batch, count = LIKENESS_RECORDS): ValueMap[] {
  return decodeFields(batch.slice(0, count)).batch.with('raw', undefined).records();
}

export function likenessOf(records: readonly ValueMap[]): Likeness {
  const digest = (texts: string[]) => digestOf(JSON.stringify(texts)).slice(0, DIGEST_LENGTH);
  const rows = records.map((record) => Object.values(record).map(plainText).filter(Boolean).sort());
  const columns = [...new Set(records.flatMap((record) => Object.keys(record)))]
    .slice(0, MAX_COLUMNS)
    .map((name) => records.map((record) => plainText(record[name])));
  return {
    records: rows.map(digest),
    rounded: rows.map((texts) => digest(texts.filter((text) => !LONG_NUMBER.test(text) && !EXPONENT.test(text)))),
    hasExponents: rows.flat().some((text) => EXPONENT.test(text)),
    columns: columns.filter((texts) => texts.some(Boolean)).map(digest),
  };
}

/** They share their first record or half of their records, or one has all the columns of the other. */
export function areAlike(earlier: Likeness, now: Likeness): boolean {
  if (earlier.columns.length === 0 || now.columns.length === 0) return false;
  const kind = now.hasExponents && !earlier.hasExponents ? 'rounded' : 'records';
  const shared = earlier[kind].filter((digest) => now[kind].includes(digest));
  if (earlier[kind][0] === now[kind][0] || 2 * shared.length >= earlier[kind].length) return true;
  const isPartOf = (part: Likeness, whole: Likeness) => part.columns.every((digest) => whole.columns.includes(digest));
  return isPartOf(earlier, now) || isPartOf(now, earlier);
}

function plainText(value: Value | undefined): string {
  const text = toText(value ?? '')
    .trim()
    .toLowerCase();
  return plainNumber(text) ?? plainDate(text) ?? text;
}

/** By its digits, since a long ID does not fit a number. */
function plainNumber(text: string): string | undefined {
  const [all, sign, whole = '', fraction = ''] = NUMBER.exec(text) ?? [];
  return all ? `${sign}${whole}.${fraction.replace(/(?<!0)0+$/, '')}` : undefined;
}

/** What a spreadsheet keeps of it in any country: not the order of its parts, the century or the seconds. */
function plainDate(text: string): string | undefined {
  const [all, first, second, third, hour = 0, minute = 0] = DATE.exec(text) ?? [];
  const parts = [first, second, third].map((part) => Number(part) % 100).sort((a, b) => a - b);
  return all ? `${parts.join('-')} ${Number(hour) % 12}:${Number(minute)}` : undefined;
}
