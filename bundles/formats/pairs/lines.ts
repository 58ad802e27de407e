// What kv, CEF and LEEF share: a record is one line of named values.
import { StreamDecoder, type Batch, type Scanner } from 'keelson';
import { columnDecoderOf, type RowScanner, type Scan } from 'keelson/codec';
import type { Codec } from '../codec.js';
import { loadDeclaredType } from '../declared-type.js';
import type { Refinement } from '../json/scanner.js';
import { typing } from '../json/json.js';
import { BadLine, PairColumns } from './columns.js';
import type { TextSettings } from '../settings.js';

export const SPACE = 0x20;
export const EQUALS = 0x3d;
export const BACKSLASH = 0x5c;
const [TAB, LF, CR] = [0x09, 0x0a, 0x0d];
/** Bounds the columns of one batch, which tiny records beside a wide one could make far larger than their text. */
const MAX_BATCH_ROWS = 8192;

/** The field for what stands before a record on its line, such as a syslog header. */
const PREFIX_FIELD = 'prefix';

/** Reads one record, which has no blanks at either end, or throws a `BadLine`. */
export type ReadLine = (bytes: Buffer, start: number, end: number, pairs: PairColumns) => void;

export async function loadPairLines(
  format: string,
  readLine: ReadLine,
  fields: readonly string[] | undefined,
  settings: TextSettings,
  own: readonly Refinement[] = [],
): Promise<Codec> {
  const type = await loadDeclaredType(format, undefined, fields, settings);
  const refinements = fields ? [...own, typing(type, undefined)] : own;
  return {
    decoder: (options) => new StreamDecoder(new LineScanner(readLine, refinements), settings, options),
    columnDecoder: () => columnDecoderOf(new LineScanner(readLine, refinements), settings),
  };
}

class LineScanner implements Scanner, RowScanner {
  private readonly pairs = new PairColumns();

  constructor(
    private readonly readLine: ReadLine,
    private readonly refinements: readonly Refinement[],
  ) {}

  begin(): void {}

  scan(scan: Scan): Batch {
    const { bytes } = scan;
    const { length } = bytes;
    const next = (byte: number, from: number) => (bytes.indexOf(byte, from) + length + 1) % (length + 1);
    for (let lf = -1, cr = -1; scan.position < length && !(scan.hasMore = scan.rows >= MAX_BATCH_ROWS);) {
      const start = scan.position;
      if (lf < start) lf = next(LF, start);
      if (cr < start) cr = next(CR, start);
      const end = Math.min(lf, cr);
      // A last CR waits for its LF, though its line need not.
      if (!scan.isLast && (end === length || (start === length - 1 && end === cr))) break;
      if (contentStart(bytes, start, end) < end) scan.addRow(start, end);
      scan.position = end === cr && end === length - 1 && !scan.isLast ? end : Math.min(end + 1, length);
    }
    return this.scanRows(scan);
  }

  scanRows(scan: Scan): Batch {
    const { pairs, readLine } = this;
    const { bytes, bounds, rows } = scan;
    pairs.begin(bytes, rows);
    for (let row = 0; row < rows; row++) {
      if (bounds[2 * row] < 0) continue;
      const start = contentStart(bytes, bounds[2 * row], bounds[2 * row + 1]);
      pairs.beginRow(row);
      try {
        readLine(bytes, start, trimmedEnd(bytes, start, bounds[2 * row + 1]), pairs);
      } catch (error) {
        if (!(error instanceof BadLine)) throw error;
        scan.reject(row, error.reason, error.at);
      }
    }
    return this.refinements.reduce((batch, refine) => (rows > 0 ? refine(batch, scan) : batch), pairs.build(rows));
  }
}

export function isBlank(byte: number): boolean {
  return byte <= SPACE && (byte === SPACE || byte === TAB || byte === LF || byte === CR);
}

/** Files that were joined keep their byte order marks. */
function contentStart(bytes: Buffer, start: number, end: number): number {
  const hasMark = end - start >= 3 && bytes[start] === 0xef && bytes[start + 1] === 0xbb && bytes[start + 2] === 0xbf;
  return afterBlanks(bytes, hasMark ? start + 3 : start, end);
}

export function afterBlanks(bytes: Buffer, start: number, end: number): number {
  let at = start;
  while (at < end && isBlank(bytes[at])) at++;
  return at;
}

export function trimmedEnd(bytes: Buffer, start: number, end: number): number {
  let at = end;
  while (at > start && isBlank(bytes[at - 1])) at--;
  return at;
}

export function addPrefix(bytes: Buffer, start: number, end: number, pairs: PairColumns): void {
  if (end > start) pairs.span(pairs.named(PREFIX_FIELD), start, trimmedEnd(bytes, start, end));
}

/**
 * A backslash before a letter that is none of the `escapes` shows a writer that does not escape, so the `\n` in
 * `C:\Users\new` is text too. `\xE9` shows nothing, since it stands for a byte.
 */
export function isUnescaped(text: string, escapes: RegExp): boolean {
  return /\\(?!x[\da-f]{2})\p{L}/iu.test(text.replace(escapes, ''));
}
