const HEX_DIGITS = Buffer.from('0123456789ABCDEF');

/** Valid UTF-8 that loses nothing: each byte that belongs to no character becomes the text `\xE9`. */
export function spellOutStrayBytes(bytes: Buffer): Buffer {
  const spelt = Buffer.allocUnsafe(4 * bytes.length);
  let to = 0;
  for (let at = 0; at < bytes.length;) {
    const end = at + characterLength(bytes, at);
    if (end === at) {
      to = spelt.writeUInt16BE(0x5c78, to);
      spelt[to++] = HEX_DIGITS[bytes[at] >> 4];
      spelt[to++] = HEX_DIGITS[bytes[at++] & 0xf];
    }
    while (at < end) spelt[to++] = bytes[at++];
  }
  return spelt.subarray(0, to);
}

/** 0 if no character starts there. */
function characterLength(bytes: Buffer, at: number): number {
  const lead = bytes[at];
  if (lead < 0x80) return 1;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  for (let next = at + 1; next < at + length; next++) if ((bytes[next] & 0xc0) !== 0x80) return 0;
  // These four leads would allow overlong forms, surrogates, or codes past U+10FFFF.
  const least = lead === 0xe0 ? 0xa0 : lead === 0xf0 ? 0x90 : 0x80;
  const most = lead === 0xed ? 0x9f : lead === 0xf4 ? 0x8f : 0xbf;
  return bytes[at + 1] >= least && bytes[at + 1] <= most ? length : 0;
}

/** Moves the end of a text back, if it lies inside a character. */
export function lastWholeCharacter(bytes: Buffer, start: number, end: number): number {
  for (let lead = end - 1; lead > start && lead >= end - 3; lead--) {
    const size = Math.clz32(~bytes[lead] << 24);
    if (size !== 1) return lead + size > end ? lead : end;
  }
  return end;
}
