import { doubled } from '../records/byte-writer.js';
import type { Batch } from '../records/batch.js';
import type { CorruptRecord } from '../records/columns/lazy-column.js';
import type { Value } from '../records/value.js';
import { Clocks } from '../time/time-zone.js';

/** The part of a decoder that knows a format. A `StreamDecoder` does the buffering, charsets, places and errors. */
export interface Scanner {
  /** Its bytes are no text, so they have no charset and no lines. */
  readonly binary?: boolean;
  /** What it must remember at `scan.position`, as plain JSON that it never changes afterwards. It holds no input. */
  readonly state?: Value;
  /** Begins a stream, or resumes one that had this `state`, and this text at the last `scan.header`. */
  begin(state: Value | undefined, isAtStart: boolean, header?: string): void;
  /**
   * Reads the whole records in `scan.bytes`, and returns a batch of `scan.rows` rows. The bytes after `scan.position`
   * come again, with more behind them. Text must not be consumed between a CR and its LF.
   */
  scan(scan: Scan): Batch;
}

export interface Fault {
  row: number;
  /** The byte that is wrong. */
  at: number;
  /** It goes to the log, so it must not quote the input. */
  reason: string;
  /** What is wrong, where the text around `at` would not show it. */
  value?: string;
  /** Nothing can be read after a `fatal` one. */
  severity: 'record' | 'fatal';
}

/** One stretch of a stream, and what a scanner finds in it. Text is UTF-8, without a byte order mark. */
export class Scan {
  /** How many bytes are dealt with. */
  position = 0;
  /** Set by a scanner that stops before it runs out of bytes, to be called again at once. */
  hasMore = false;
  /** How many lines lie before `position`, if a line starts there and the scanner knows. It spares counting them. */
  lines: number | undefined;
  /** Where the text stands that the scanner needs again to resume. It must lie before the rows. */
  header: [start: number, end: number] | undefined;
  /** No scan from here will see more bytes. If none of them are dealt with, the record is too long. */
  isFull = false;
  /** See `DecodeOptions.live`. */
  isLive = false;
  readonly faults: Fault[] = [];
  readonly skipped: { setting: string; at: number }[] = [];
  /** For reading the stream's local times in their order. */
  clocks = new Clocks();
  rows = 0;
  /** The start and the end of each row, and room for more. */
  bounds = new Int32Array(16);
  /** Set if fields may be decoded after the scan. It words what is then found wrong with a row. */
  corruptRecord: ((row: number, reason: string) => CorruptRecord) | undefined;

  constructor(
    readonly bytes: Buffer,
    /** No bytes will follow. */
    readonly isLast: boolean,
    /** Whether to go on after a bad record. If not, its end does not matter. */
    readonly keepsBad: boolean,
    /** Whether some of these bytes are valid in their charset. Rows are checked anyway. */
    readonly isText: (bytes: Buffer) => boolean,
    /** Says that the bytes were read in the likelier of two ways. */
    readonly warn: (doubt: string) => void,
  ) {}

  /** Adds a row. `end` is before its line end. */
  addRow(start: number, end: number): void {
    const at = 2 * this.rows++;
    if (at === this.bounds.length) this.bounds = doubled(this.bounds);
    this.bounds[at] = start;
    this.bounds[at + 1] = end;
  }

  /** Counts a row that a setting leaves out. */
  skip(setting: string, at: number): void {
    this.skipped.push({ setting, at });
  }

  /** Marks a row as bad. Its cells do not matter, and only its first fault counts. See `Fault`. */
  reject(row: number, reason: string, at = this.bounds[2 * row], value?: string): void {
    this.faults.push({ row, at, reason, value, severity: 'record' });
  }

  /** Ends the stream with an error. The undecodable remainder begins at `start`. */
  fail(reason: string, start: number, at = start): void {
    this.addRow(start, start);
    this.faults.push({ row: this.rows - 1, at, reason, severity: 'fatal' });
  }

  /**
   * Adds a bad row for text that cannot be parsed: from `start` to the end of its line. Returns that end, or -1 if the
   * scan must stop, be it for good or until the rest of the line has come.
   */
  rejectLine(reason: string, start: number, at: number): number {
    if (!this.keepsBad) {
      this.fail(reason, start, at);
      return -1;
    }
    const end = lineEnd(this.bytes, start);
    if (end === this.bytes.length && !this.isLast) return -1;
    this.addRow(start, end);
    this.reject(this.rows - 1, reason, at);
    return end;
  }
}

/** The first CR or LF from `start` on, or the end of the bytes. */
export function lineEnd(bytes: Buffer, start: number): number {
  let at = start;
  while (at < bytes.length && bytes[at] !== 0x0a && bytes[at] !== 0x0d) at++;
  return at;
}
