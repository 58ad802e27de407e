// Ignoring case. A character folds only to one of the same length in UTF-8, so that bytes can be folded in place.

const ASCII = /^[\0-\x7f]*$/;
const HIGH_BITS = 0x80808080 | 0;

/** For each code point of two or three bytes that has been met, what it folds to. */
const folded = new Uint16Array(0x10000);

export function isAscii(text: string): boolean {
  return ASCII.test(text);
}

/** The text in the form in which conditions compare it, whatever its letter case. */
export function fold(text: string): string {
  if (isAscii(text)) return text.toLowerCase();
  const bytes = Buffer.from(text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase()));
  foldBeyondAscii(bytes);
  return bytes.toString();
}

/** Folds valid UTF-8 in place, and leaves its ASCII as it is. */
export function foldBeyondAscii(bytes: Uint8Array): void {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  for (let at = 0; at < bytes.length; at++) {
    while (at + 16 < bytes.length && areAscii(view, at)) at += 16;
    const lead = bytes[at];
    if (lead < 0xc0 || lead >= 0xf0) continue;
    const second = bytes[at + 1] & 0x3f;
    if (lead < 0xe0) {
      const code = foldCode(((lead & 0x1f) << 6) | second);
      bytes[at] = 0xc0 | (code >> 6);
      bytes[++at] = 0x80 | (code & 0x3f);
    } else {
      const code = foldCode(((lead & 0x0f) << 12) | (second << 6) | (bytes[at + 2] & 0x3f));
      bytes[at] = 0xe0 | (code >> 12);
      bytes[++at] = 0x80 | ((code >> 6) & 0x3f);
      bytes[++at] = 0x80 | (code & 0x3f);
    }
  }
}

/** Tests 16 bytes. */
function areAscii(view: DataView, at: number): boolean {
  const bits =
    view.getInt32(at, true) | view.getInt32(at + 4, true) | view.getInt32(at + 8, true) | view.getInt32(at + 12, true);
  return (bits & HIGH_BITS) === 0;
}

function foldCode(code: number): number {
  if (folded[code] !== 0) return folded[code];
  const character = String.fromCharCode(code);
  const fits = (other: string) => other.length === 1 && Buffer.byteLength(other) === Buffer.byteLength(character);
  // Going through the capital joins the two small sigmas.
  const lower = [character.toUpperCase().toLowerCase(), character.toLowerCase()].find(fits);
  return (folded[code] = (lower ?? character).charCodeAt(0));
}
