// A first pass over CSV text, without a branch: one bit for each byte that may end a field.
import { viewOf } from 'keelson/records';

const EACH_BYTE = 0x01010101;
/** The pass runs only this far ahead, so that the bytes are still in the cache when their fields are taken. */
const BLOCKS_AT_A_TIME = 256;

export class FieldMarks {
  /**
   * A bit for each byte that is a control, a double quote or the delimiter, and for a few that follow one. Each number
   * stands for a block of 32 bytes, from its lowest bit on. The last few bytes have none.
   */
  readonly bits: Int32Array;
  /** How many of the blocks are marked so far. */
  blocks = 0;
  /** A row that starts before this needs no `cover`: a quarter of the marked stretch is still ahead of it. */
  coveredUntil = 0;
  private readonly view: DataView;

  constructor(
    bytes: Buffer,
    private readonly delimiter: number,
  ) {
    this.bits = new Int32Array(bytes.length >> 5);
    this.view = viewOf(bytes);
  }

  /** Marks as far as some way after `at`. */
  cover(at: number): void {
    const end = Math.min((at >> 5) + BLOCKS_AT_A_TIME, this.bits.length);
    markBlocks(this.view, Math.imul(this.delimiter, EACH_BYTE), this.bits, this.blocks, end);
    this.blocks = end;
    this.coveredUntil = at + 24 * BLOCKS_AT_A_TIME;
  }
}

function markBlocks(view: DataView, delimiters: number, bits: Int32Array, first: number, end: number): void {
  for (let block = first | 0; block < end; block++) {
    const at = block << 5;
    bits[block] =
      eightMarks(view, at, delimiters) |
      (eightMarks(view, at | 8, delimiters) << 8) |
      (eightMarks(view, at | 16, delimiters) << 16) |
      (eightMarks(view, at | 24, delimiters) << 24);
  }
}

function eightMarks(view: DataView, at: number, delimiters: number): number {
  const low = highBitsOf(view.getInt32(at, true), delimiters);
  const high = highBitsOf(view.getInt32((at + 4) | 0, true), delimiters);
  // The product gathers the eight bits in its top byte.
  return Math.imul((low >>> 4) | high, 0x00204081) >>> 24;
}

/** A subtraction borrows into the high bit of a byte that is too low. The XOR moves the quote next to the controls. */
function highBitsOf(word: number, delimiters: number): number {
  return (((word ^ 0x02020202) - 0x21212121) | ((word ^ delimiters) - EACH_BYTE)) & ~word & 0x80808080;
}
