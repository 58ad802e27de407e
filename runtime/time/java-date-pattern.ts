/** A run of one pattern letter, such as `yyyy`, or with the letter `''` text that stands for itself. */
export interface DateToken {
  letter: string;
  text: string;
}

export const MONTHS = 'January February March April May June July August September October November December'.split(
  ' ',
);
export const WEEKDAYS = 'Monday Tuesday Wednesday Thursday Friday Saturday Sunday'.split(' ');

/** Log4j's names for its patterns. */
const NAMED_PATTERNS = new Map([
  ['ISO8601', "yyyy-MM-dd'T'HH:mm:ss,SSS"],
  ['DEFAULT', 'yyyy-MM-dd HH:mm:ss,SSS'],
  ['ABSOLUTE', 'HH:mm:ss,SSS'],
  ['DATE', 'dd MMM yyyy HH:mm:ss,SSS'],
  ['COMPACT', 'yyyyMMddHHmmssSSS'],
]);

const LETTERS = 'GyYMwWDdFEuaHkKhmsSzZX';
/** Letters of `DateTimeFormatter` that mean what one of ours does. */
const SYNONYMS: Readonly<Record<string, string>> = { L: 'M', x: 'X', V: 'z', n: 'S' };

/** Splits a `SimpleDateFormat` pattern. It throws on a letter that means nothing, and on the usual mix-ups. */
export function dateTokens(pattern: string): DateToken[] {
  const refuse = (cause: string) => new Error(`the date pattern ${pattern} ${cause}`);
  if (/%[A-Za-z]/.test(pattern)) throw refuse('is in the style of strftime. Write it like yyyy-MM-dd HH:mm:ss');
  const tokens: DateToken[] = [];
  const pieces = (NAMED_PATTERNS.get(pattern.toUpperCase()) ?? pattern).matchAll(/''|'(?:[^']|'')*'|([A-Za-z])\1*|./gs);
  for (const [text, letter] of pieces) {
    if (text === "'") throw refuse("has a ' that is not closed");
    if (letter === undefined || text === 'T') {
      const literal = text.length > 2 ? text.slice(1, -1).replaceAll("''", "'") : text[0];
      if (tokens.at(-1)?.letter === '') tokens.at(-1)!.text += literal;
      else tokens.push({ letter: '', text: literal });
    } else if (letter === 'u' && text.length > 1) {
      tokens.push({ letter: 'y', text });
    } else if (LETTERS.includes(SYNONYMS[letter] ?? letter)) {
      tokens.push({ letter: SYNONYMS[letter] ?? letter, text });
    } else if (letter !== 'p') {
      throw refuse(`has the unknown letter ${letter}. Put plain text in single quotes`);
    }
  }

  const has = (letters: string) => tokens.some(({ letter }) => letter !== '' && letters.includes(letter));
  const shape = tokens.map(({ letter, text }) => letter || text.replace(/[^:]+/g, '-')).join('');
  if (tokens.every(({ letter }) => letter === '')) throw refuse('has no date or time in it');
  if (has('D') && has('M') && !has('d')) throw refuse('has D, the day of the year. The day of the month is d');
  if (/[yY]-?m-?d|d-?m-?[yY]|^m-?d/.test(shape)) throw refuse('has m, the minute, in its date. The month is M');
  if (/[Hh]:M/.test(shape)) throw refuse('has M, the month, in its time. The minute is m');
  if (/m:S/.test(shape)) throw refuse('has S, the fraction of a second, after the minute. The second is s');
  // Y is the year that a week belongs to. Without a week it is a slip, which Java punishes only around New Year.
  return has('w') ? tokens : tokens.map((token) => (token.letter === 'Y' ? { ...token, letter: 'y' } : token));
}

/** Whether the pattern ends in a quoted `Z`, `UTC` or `GMT`, by which its author says that its times are in UTC. */
export function claimsUtc(tokens: readonly DateToken[]): boolean {
  return tokens.some(({ letter, text }) => letter === '' && /^\W*(Z|UTC|GMT)\W*$/.test(text));
}
