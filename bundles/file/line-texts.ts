import { isAscii } from 'node:buffer';
import { viewOf, type Lines } from 'keelson';

/** Gives parts of some lines as text. Only a part with other characters than ASCII is decoded. */
export class LineTexts {
  /** All from `searchedFrom` up to `asciiUntil` is ASCII. */
  private searchedFrom = 0;
  private asciiUntil: number;
  private readonly view: DataView;

  constructor(private readonly lines: Lines) {
    this.view = viewOf(lines.bytes);
    this.asciiUntil = isAscii(lines.bytes) ? Infinity : -1;
  }

  /** It is as long as `end - start` if, and only if, it is ASCII. */
  text(start: number, end: number): string {
    const { latin1, bytes } = this.lines;
    if (start > this.asciiUntil || start < this.searchedFrom) {
      this.asciiUntil = asciiEnd(this.view, start);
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

function asciiEnd(view: DataView, start: number): number {
  const { byteLength } = view;
  let at = start;
  for (; at + 16 <= byteLength; at += 16) {
    const words =
      view.getInt32(at, true) |
      view.getInt32(at + 4, true) |
      view.getInt32(at + 8, true) |
      view.getInt32(at + 12, true);
    if ((words & 0x80808080) !== 0) break;
  }
  while (at < byteLength && view.getInt8(at) >= 0) at++;
  return at;
}
