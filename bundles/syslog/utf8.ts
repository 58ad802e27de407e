const CHARACTER_OR_STRAY_BYTE =
  /(?:[\xc2-\xdf]|\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|(?:[\xe1-\xec\xee\xef]|\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf])[\x80-\xbf]|[\x80-\xff]/g;

/** Valid UTF-8 that loses nothing: each byte that belongs to no character becomes the text `\xE9`. */
export function spellOutStrayBytes(bytes: Buffer): Buffer {
  const spell = (match: string) => (match.length > 1 ? match : `\\x${match.charCodeAt(0).toString(16).toUpperCase()}`);
  return Buffer.from(bytes.toString('latin1').replace(CHARACTER_OR_STRAY_BYTE, spell), 'latin1');
}

/** Moves the end of a text back, if it lies inside a character. */
export function lastWholeCharacter(bytes: Buffer, start: number, end: number): number {
  for (let lead = end - 1; lead > start && lead >= end - 3; lead--) {
    const size = Math.clz32(~bytes[lead] << 24);
    if (size !== 1) return lead + size > end ? lead : end;
  }
  return end;
}
