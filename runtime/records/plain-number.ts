/** A double holds every number of this many digits exactly. */
export const EXACT_DIGITS = 15;

const POWERS_OF_TEN = Array.from({ length: EXACT_DIGITS + 1 }, (_, exponent) => Number(`1e${exponent}`));

/** Reads the usual number, such as `-12.5`, without making a string. NaN for any other spelling, or too many digits. */
export function plainNumber(bytes: Buffer, start: number, end: number, allowsFraction: boolean): number {
  if (start === end) return NaN;
  const first = bytes[start] === 0x2d ? start + 1 : start;
  if (first === end || end - first > EXACT_DIGITS) return NaN;
  let value = 0;
  let point = -1;
  for (let at = first; at < end; at++) {
    const digit = bytes[at] - 0x30;
    if (digit >= 0 && digit <= 9) value = value * 10 + digit;
    else if (digit === -2 && allowsFraction && point < 0 && at > first) point = at;
    else return NaN;
  }
  // Both operands are exact, so the division rounds as parsing does.
  if (point >= 0) value /= POWERS_OF_TEN[end - point - 1];
  return first > start ? -value : value;
}
