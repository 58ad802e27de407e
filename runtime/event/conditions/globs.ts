// Whole values, wildcards and parts of a text, in any case.
import type { CellTest } from '../../records/columns/cell-test.js';
import type { Glob } from './condition.js';
import { fold, isAscii } from '../fold.js';

/** With more values of one length than this, making a string to look up is quicker than trying each on the bytes. */
const FEW_VALUES = 12;
const SMALL = Uint8Array.from({ length: 256 }, (_, byte) => (byte >= 0x41 && byte <= 0x5a ? byte | 0x20 : byte));

export interface TextTest extends Pick<CellTest, 'bytes'> {
  text(this: void, text: string): boolean;
}

/** Whether a text fits any of the globs. */
export function globsTest(given: readonly Glob[]): TextTest {
  const globs = given.map((glob) => glob.map(fold));
  const whole = new Set(globs.filter(({ length }) => length === 1).flat());
  const open = globs.filter(({ length }) => length > 1);
  const text = (value: string) => {
    const folded = fold(value);
    return whole.has(folded) || open.some((glob) => fitsText(glob, folded));
  };
  // No other character folds to ASCII, so for ASCII it is enough to fold the bytes one by one.
  if (!globs.flat().every(isAscii)) return { text };
  const byLength: Piece[][] = [];
  for (const value of whole) (byLength[value.length] ??= []).push(new Piece(value));
  if (byLength.some(({ length }) => length > FEW_VALUES)) return { text };
  const encoded = open.map((glob) => glob.map((piece) => new Piece(piece)));
  return {
    text,
    bytes(bytes, start, end) {
      const alike = byLength[end - start];
      if (alike) for (const value of alike) if (value.isAt(bytes, start)) return true;
      for (const glob of encoded) if (fitsBytes(glob, bytes, start, end)) return true;
      return false;
    },
  };
}

function fitsText(glob: Glob, text: string): boolean {
  const last = glob.length - 1;
  if (!text.startsWith(glob[0]) || !text.endsWith(glob[last])) return false;
  let at = glob[0].length;
  for (let index = 1; index < last; index++) {
    at = text.indexOf(glob[index], at);
    if (at < 0) return false;
    at += glob[index].length;
  }
  return at <= text.length - glob[last].length;
}

function fitsBytes(glob: readonly Piece[], bytes: Buffer, start: number, end: number): boolean {
  const last = glob.length - 1;
  const tail = end - glob[last].length;
  let at = start + glob[0].length;
  if (at > tail || !glob[0].isAt(bytes, start) || !glob[last].isAt(bytes, tail)) return false;
  for (let index = 1; index < last && at >= 0; index++) at = glob[index].endWithin(bytes, at, tail);
  return at >= 0;
}

/** Folded ASCII text to look for in bytes. */
class Piece {
  readonly length: number;
  private readonly codes: Uint8Array;
  private shifts: Uint8Array | undefined;

  constructor(text: string) {
    this.codes = Buffer.from(text);
    this.length = text.length;
  }

  isAt(bytes: Buffer, at: number): boolean {
    const { codes } = this;
    for (let index = codes.length - 1; index >= 0; index--) if (SMALL[bytes[at + index]] !== codes[index]) return false;
    return true;
  }

  /** Where its first occurrence ends, or -1. This is Horspool's search. */
  endWithin(bytes: Buffer, start: number, end: number): number {
    const { length } = this;
    if (length === 0) return start;
    const shifts = (this.shifts ??= shiftsOf(this.codes));
    const lastCode = this.codes[length - 1];
    for (let last = start + length - 1; last < end; last += shifts[bytes[last]]) {
      if (SMALL[bytes[last]] === lastCode && this.isAt(bytes, last + 1 - length)) return last + 1;
    }
    return -1;
  }
}

/** For each byte, how far the search may move on when that byte lies under the end of the text. */
function shiftsOf(codes: Uint8Array): Uint8Array {
  const shifts = new Uint8Array(256).fill(Math.min(codes.length, 255));
  for (let index = 0; index < codes.length - 1; index++) shifts[codes[index]] = Math.min(codes.length - 1 - index, 255);
  return shifts.map((_, byte) => shifts[SMALL[byte]]);
}
