// The characters that Java's escapes and properties stand for, as the inside of a JavaScript class.

/** Something in a pattern that cannot be translated, or that Java would refuse too. */
export class PatternError extends Error {}

/** Ranges and properties, as they stand between square brackets. */
export interface CharacterSet {
  body: string;
  negated: boolean;
}

const SPACE = String.raw`\x20\t-\r`;
export const VERTICAL_SPACE = String.raw`\n-\r\x85\u2028\u2029`;

const ESCAPED_SETS = new Map([
  ['d', String.raw`\d`],
  ['w', String.raw`\w`],
  ['s', SPACE],
  ['h', String.raw`\x20\t\xa0\u1680\u180e\u2000-\u200a\u202f\u205f\u3000`],
  ['v', VERTICAL_SPACE],
]);

const NAMED_SETS = new Map(
  Object.entries({
    Lower: 'a-z',
    Upper: 'A-Z',
    ASCII: String.raw`\x00-\x7f`,
    Alpha: 'a-zA-Z',
    Digit: '0-9',
    Alnum: 'a-zA-Z0-9',
    Punct: String.raw`\x21-\x2f\x3a-\x40\x5b-\x60\x7b-\x7e`,
    Graph: String.raw`\x21-\x7e`,
    Print: String.raw`\x20-\x7e`,
    Blank: String.raw`\x20\t`,
    Cntrl: String.raw`\x00-\x1f\x7f`,
    XDigit: '0-9a-fA-F',
    Space: SPACE,
    javaLowerCase: String.raw`\p{Lowercase}`,
    javaUpperCase: String.raw`\p{Uppercase}`,
    javaLetter: String.raw`\p{L}`,
    javaDigit: String.raw`\p{Nd}`,
    javaLetterOrDigit: String.raw`\p{L}\p{Nd}`,
  }),
);

/** The set of `\d`, `\S` and the like. */
export function escapedSet(letter: string): CharacterSet | undefined {
  const body = ESCAPED_SETS.get(letter.toLowerCase());
  return body === undefined ? undefined : { body, negated: letter < 'a' };
}

/** The characters of `\p{name}`. */
export function propertyBody(name: string, ignoreCase: boolean): string {
  if (ignoreCase && /^(Lower|Upper)$/.test(name)) return 'a-zA-Z';
  if (ignoreCase && /^(Is)?L[lut]$/.test(name)) return String.raw`\p{LC}`;
  const named = NAMED_SETS.get(name);
  if (named !== undefined) return named;
  const bare = name.replace(/^Is/, '');
  for (const property of [bare, `Script=${bare}`, name.replace(/^script=/, 'Script=')]) {
    try {
      return new RegExp(`\\p{${property}}`, 'u').source;
    } catch {
      // It may be known by the next spelling.
    }
  }
  throw new PatternError(
    `the ${/^(In|blk=|block=)/.test(name) ? 'Unicode block' : 'property'} \\p{${name}} is not supported`,
  );
}

export function bracketed({ body, negated }: CharacterSet): string {
  return `[${negated ? '^' : ''}${body}]`;
}

/** One character, spelled so that it means itself anywhere. */
export function quoted(code: number): string {
  const character = String.fromCodePoint(code);
  return /[A-Za-z]/.test(character) ? character : `\\u{${code.toString(16)}}`;
}

const LAST_ASCII = 0x7f;
const LAST_CASED = 0x1e943;

/** The other case of each letter in a range. JavaScript cannot ignore case in only a part of a pattern. */
export function otherCases(first: number, last: number, beyondAscii: boolean): string {
  let body = '';
  for (let code = first; code <= Math.min(last, beyondAscii ? LAST_CASED : LAST_ASCII); code++) {
    const character = String.fromCodePoint(code);
    for (const other of [character.toLowerCase(), character.toUpperCase()]) {
      const otherCode = other.codePointAt(0)!;
      if (other.length === character.length && (otherCode < first || otherCode > last)) body += quoted(otherCode);
    }
  }
  return body;
}
