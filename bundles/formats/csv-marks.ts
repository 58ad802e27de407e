// A first pass over CSV text, without a branch: one bit for each byte that may end a field.

const EACH_BYTE = 0x01010101;

/**
 * Sets a bit in `marks` for each byte that is a control, a double quote or the delimiter, and for a few that follow
 * one. Each number stands for 32 bytes, from its lowest bit on.
 */
export function markBytes(view: DataView, delimiter: number, marks: Int32Array): void {
  const delimiters = Math.imul(delimiter, EACH_BYTE);
  for (let block = 0, at = 0; block < marks.length; block++, at = (at + 32) | 0) {
    marks[block] =
      eightMarks(view, at, delimiters) |
      (eightMarks(view, (at + 8) | 0, delimiters) << 8) |
      (eightMarks(view, (at + 16) | 0, delimiters) << 16) |
      (eightMarks(view, (at + 24) | 0, delimiters) << 24);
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
