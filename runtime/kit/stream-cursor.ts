import { isAscii } from 'node:buffer';
import type { Charset } from './charset.js';
import type { ErrorPlace, StreamPosition } from './format.js';

/** Walks forwards through scanned bytes, and tells where in the original stream it stands. */
export class StreamCursor {
  offset: number;
  line: number;
  column: number;
  private at = 0;

  constructor(
    private readonly bytes: Buffer,
    /** Where the bytes start. */
    start: StreamPosition,
    /** None for a binary format. */
    private readonly charset: Charset | undefined,
  ) {
    this.offset = start.offset;
    this.line = start.line;
    this.column = start.column;
  }

  moveTo(at: number): this {
    if (at <= this.at) return this;
    const { bytes, charset } = this;
    this.offset += charset?.isUtf8 === false ? charset.sourceLength(bytes.subarray(this.at, at)) : at - this.at;
    if (charset) this.countLines(bytes.toString('latin1', this.at, at), at);
    this.at = at;
    return this;
  }

  offsetOf(at: number): number {
    return this.charset?.isUtf8 === false ? this.moveTo(at).offset : this.offset + at - this.at;
  }

  /** The place of a fault at `at`, in the record that starts here. */
  placeOf(at: number, records: number): ErrorPlace {
    if (!this.charset) return { offset: this.offset, records };
    const ahead = new StreamCursor(this.bytes.subarray(this.at), this.position(records), this.charset);
    ahead.moveTo(at - this.at);
    return { offset: this.offset, records, line: ahead.line, column: ahead.column };
  }

  position(records: number, state?: StreamPosition['state']): StreamPosition {
    const { offset, line, column } = this;
    return state === undefined ? { offset, line, column, records } : { offset, line, column, records, state };
  }

  /** A line ends with LF, CRLF or CR. Searching a Latin-1 string is the fastest way to find them. */
  private countLines(text: string, end: number): void {
    let lineStart = 0;
    for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) {
      this.line++;
      lineStart = at + 1;
    }
    for (let at = text.indexOf('\r'); at >= 0; at = text.indexOf('\r', at + 1)) {
      if (this.bytes[this.at + at + 1] === 0x0a) continue;
      this.line++;
      lineStart = Math.max(lineStart, at + 1);
    }
    if (lineStart > 0) this.column = 1;
    if (lineStart < text.length) this.column += countCharacters(this.bytes.subarray(this.at + lineStart, end));
  }
}

function countCharacters(utf8: Buffer): number {
  if (isAscii(utf8)) return utf8.length;
  let count = 0;
  for (let at = 0; at < utf8.length; at++) if ((utf8[at] & 0xc0) !== 0x80) count++;
  return count;
}
