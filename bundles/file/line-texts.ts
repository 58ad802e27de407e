import { isAscii } from 'node:buffer';
import type { Lines } from 'keelson';

const BEYOND_ASCII = /[\x80-\xff]/g;

/** Gives parts of some lines as text. Only a part with other characters than ASCII is decoded. */
export class LineTexts {
  /** All from `searchedFrom` up to `asciiUntil` is ASCII. */
  private searchedFrom = 0;
  private asciiUntil: number;

  constructor(private readonly lines: Lines) {
    this.asciiUntil = isAscii(lines.bytes) ? Infinity : -1;
  }

  /** It is as long as `end - start` if, and only if, it is ASCII. */
  text(start: number, end: number): string {
    const { latin1, bytes } = this.lines;
    if (start > this.asciiUntil || start < this.searchedFrom) {
      BEYOND_ASCII.lastIndex = start;
      this.asciiUntil = BEYOND_ASCII.test(latin1) ? BEYOND_ASCII.lastIndex - 1 : Infinity;
      this.searchedFrom = start;
    }
    return end <= this.asciiUntil ? latin1.slice(start, end) : bytes.toString('utf8', start, end);
  }

  isBlank(line: number): boolean {
    const { bytes, starts, ends } = this.lines;
    let at = starts[line];
    while (at < ends[line] && (bytes[at] === 0x20 || bytes[at] === 0x09)) at++;
    return at === ends[line];
  }
}
