export const NUL = 0x00;
export const TAB = 0x09;
export const LF = 0x0a;
export const CR = 0x0d;
export const SPACE = 0x20;
export const QUOTE = 0x22;
export const PERCENT = 0x25;
export const STAR = 0x2a;
export const PLUS = 0x2b;
export const COMMA = 0x2c;
export const HYPHEN = 0x2d;
export const DOT = 0x2e;
export const SLASH = 0x2f;
export const ZERO = 0x30;
export const COLON = 0x3a;
export const LESS = 0x3c;
export const EQUALS = 0x3d;
export const GREATER = 0x3e;
export const OPEN_BRACKET = 0x5b;
export const BACKSLASH = 0x5c;
export const CLOSE_BRACKET = 0x5d;
/** The bit that makes a letter lower case. */
export const LOWER_CASE = 0x20;

export function isDigit(byte: number): boolean {
  return byte >= 0x30 && byte <= 0x39;
}

/** For each byte, 1 if the pattern matches it as a Latin-1 character. */
export function byteClass(pattern: RegExp): Uint8Array {
  return Uint8Array.from({ length: 256 }, (_, byte) => Number(pattern.test(String.fromCharCode(byte))));
}

export const DIGITS = byteClass(/\d/);
export const CAPITALS = byteClass(/[A-Z]/);

/** Where the run of bytes of one class that starts at `at` ends. */
export function skip(bytes: Buffer, at: number, members: Uint8Array): number {
  while (members[bytes[at]] === 1) at++;
  return at;
}

export function skipSpaces(bytes: Buffer, at: number): number {
  while (bytes[at] === SPACE) at++;
  return at;
}
