// Logs in the W3C extended format, as IIS, Exchange and CloudFront write them: a `#Fields:` line names the columns
// below it, and no line that starts with `#` is a record. Zeek's `#fields` and a tab mean the same.
import type { Scan } from 'keelson/codec';
import type { Dialect } from './dialect.js';
import { DELIMITERS, SAMPLE_ROWS } from './opening.js';
import { INCOMPLETE, RowSplitter } from './splitter.js';

const FIELDS = /^\ufeff?#fields[:\t]\s*(?=\S)/i;
const LONGEST_PREFIX = 64;

/** Files that were joined keep their byte order marks. */
export function isComment(bytes: Buffer, at: number): boolean {
  return bytes[at] === 0x23 || (bytes[at] === 0xef && bytes.toString('utf8', at, at + 4) === '\ufeff#');
}

/** Where the names stand, if this is a `#Fields:` line. */
export function headerOfDirective(bytes: Buffer, start: number, end: number): [number, number] | undefined {
  const prefix = FIELDS.exec(bytes.toString('utf8', start, Math.min(start + LONGEST_PREFIX, end)));
  return prefix ? [start + Buffer.byteLength(prefix[0]), end] : undefined;
}

/** The delimiter, if the comments at `from` have a `#Fields:` line. Null if not, and undefined until that shows. */
export function directiveDelimiter({ bytes, isLast }: Scan, from: number, dialect: Dialect): string | null | undefined {
  const lines = new RowSplitter(',', '', dialect.lineBreak);
  lines.load(bytes, isLast);
  let names: string | undefined;
  for (let start = from, next, count = 0; start < bytes.length; start = next) {
    if ((next = lines.skipLine(start)) === INCOMPLETE) return undefined;
    if (lines.rowEnd === start) continue;
    if (!isComment(bytes, start)) {
      if (names === undefined) return null;
      // Blanks may stand between the names, and tabs between the fields.
      const fallback = bytes.subarray(start, lines.rowEnd).includes(0x09) ? '\t' : ' ';
      return dialect.delimiter ?? DELIMITERS.find((delimiter) => names!.includes(delimiter)) ?? fallback;
    }
    const header = headerOfDirective(bytes, start, lines.rowEnd);
    if (header) names = bytes.toString('utf8', ...header);
    if (names === undefined && ++count === SAMPLE_ROWS) return null;
  }
  return isLast ? (names === undefined ? null : (dialect.delimiter ?? ' ')) : undefined;
}
