import { isAscii } from 'node:buffer';
import type { Lines } from 'keelson/files';
import { viewOf } from 'keelson/records';

export type Texts = Pick<Lines, 'bytes' | 'starts' | 'ends'> & Partial<Pick<Lines, 'latin1'>>;

/** Gives parts of some lines as text. Only a part with other characters than ASCII is decoded. */
export class LineTexts {
  /** All from `searchedFrom` up to `asciiUntil` is ASCII. */
  private searchedFrom = 0;
  private asciiUntil: number;
  private latin1: string | undefined;
  private readonly view: DataView;

  constructor(private readonly lines: Texts) {
    this.latin1 = lines.latin1;
    this.view = viewOf(lines.bytes);
    this.asciiUntil = isAscii(lines.bytes) ? Infinity : -1;
  }

  /** It is as long as `end - start` if, and only if, it is ASCII. */
  text(start: number, end: number): string {
    const { bytes } = this.lines;
    const latin1 = (this.latin1 ??= bytes.toString('latin1'));
    if (start > this.asciiUntil || start < this.searchedFrom) {
      this.asciiUntil = asciiEnd(this.view, start);
      this.searchedFrom = start;
    }
    return end <= this.asciiUntil ? latin1.slice(start, end) : bytes.toString('utf8', start, end);
  }

  line(line: number): string {
    return this.text(this.lines.starts[line], this.lines.ends[line]);
  }

  isBlank(line: number): boolean {
    const { bytes, starts, ends } = this.lines;
    return isBlank(bytes, starts[line], ends[line]);
  }
}

export function isBlank(bytes: Buffer, start: number, end: number): boolean {
  let at = start;
  while (at < end && (bytes[at] === 0x20 || bytes[at] === 0x09)) at++;
  return at === end;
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
