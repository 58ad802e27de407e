/** Moves the end of a text back, if it lies inside a character. */
export function lastWholeCharacter(bytes: Buffer, start: number, end: number): number {
  for (let lead = end - 1; lead > start && lead >= end - 3; lead--) {
    const size = Math.clz32(~bytes[lead] << 24);
    if (size !== 1) return lead + size > end ? lead : end;
  }
  return end;
}
