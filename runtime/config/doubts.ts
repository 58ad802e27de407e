// Lines that can be read in two ways. None is taken one way in silence.
import type { ConfigEntry } from './config-file.js';
import type { Fields } from './fields.js';
import { isQuoted } from './properties.js';
import type { Secrets } from './secrets.js';
import { holdsKind, isVerbatim, type ValueType } from './value-type.js';

export function findDoubt({ key, value, source }: ConfigEntry, type: ValueType, fields: Fields): Finding | undefined {
  if (!source) return undefined;
  const refuse = (message: string) => ({ message: `${key}: ${message}`, fatal: true });
  const warn = (message: string) => ({ message: `${key}: ${message}`, fatal: false });
  const { lines, remark, written } = source;

  for (const [index, { text, number }] of lines.slice(1).entries()) {
    const swallowed = /^([\w.-]+)\s*=/.exec(text)?.[1];
    if (swallowed && fields.match(swallowed) && !/[?&;]\\$/.test(lines[index].text.slice(-2))) {
      return refuse(`a final backslash makes line ${number} part of this value; remove it, or double it to keep it`);
    }
  }
  if (/\$\[(env|prop|secret):/.test(value))
    return refuse('$[…] is not substituted; write ${env:NAME}, ${file:PATH} or ${key}');
  if (/^=\s/.test(written.value) && written.separator.endsWith('=')) return refuse('there is one = too many');

  if (holdsKind(type, 'path') && remark && /^\s+#[^\s#]/.test(remark.text)) {
    return refuse('is the # part of the path? Write \\# if so, and a blank after it if it starts a remark');
  }
  if (type.kind === 'condition' && isQuoted(written.value) && /[=<>~]/.test(value)) {
    return refuse(
      'in quotes, all of this is one text to search for; remove them, or put ( ) around them if that is meant',
    );
  }
  if (!isVerbatim(type) || type.kind === 'condition') return undefined;
  if (remark && remark.valueBefore !== '') {
    return warn('the # and what follows are part of this value; move a remark to its own line, or write \\#');
  }
  if (isQuoted(written.value)) {
    return warn('the quotes are part of this value; remove them, or write the first as \\u0022 if they belong to it');
  }
  if (type.kind === 'regex' && written.trailingBlanks !== '' && !/[$*]$/.test(value)) {
    return warn('the blank after this pattern is ignored; remove it, or write [ ] if it belongs to the pattern');
  }
  return undefined;
}

// Decides what a key that the schema lacks most likely is.

export interface Finding {
  message: string;
  /** Whether the file is refused, since running without the intended setting could do harm. */
  fatal: boolean;
}

export function judgeUnknownKey(
  entry: ConfigEntry,
  previous: ConfigEntry | undefined,
  fields: Fields,
  secrets: Secrets,
): Finding {
  const above = previous?.line === entry.line - 1 ? previous : undefined;
  const wrapped = (what: string, { key, line }: ConfigEntry): Finding => ({
    message: `${what} is ignored. Is this a wrapped line? If it continues ${key}, join it to line ${line}`,
    fatal: false,
  });
  // The tail of a password, or of a URL that holds one, must not be quoted as a key.
  if (above && secrets.mayContinue(above, entry)) return wrapped('an unknown key', above);
  const quotable = /^[\p{L}\p{N}_.*[\]-]{1,100}$/u.test(entry.key) && !entry.value.includes('@');
  const name = quotable ? `unknown key "${entry.key}"` : 'an unknown key';
  if (above?.value.includes('://') && /^[^\s&]*&[\w.]+=/.test(entry.value)) return wrapped(name, above);

  if (entry.key.toLowerCase() === 'via')
    return {
      message: 'this component takes no via; inputs and outputs do, and the routes would be bypassed',
      fatal: true,
    };
  const meant = entry.key.length <= 200 && nearestKey(entry.key, fields);
  if (meant) return { message: `${name}; did you mean "${meant}"?`, fatal: true };

  const hasNoValue = entry.value === '';
  if (above && (hasNoValue || /[,&?]$/.test(above.value)) && !entry.key.startsWith('[')) return wrapped(name, above);
  if (/^(;|\/\/|--)/.test(entry.key)) return { message: 'this line is ignored; a comment starts with #', fatal: false };
  return { message: `${name} is ignored`, fatal: false };
}

function nearestKey(written: string, fields: Fields): string | undefined {
  const key = written.toLowerCase();
  const candidates = fields.all.flatMap((field) => field.spellings);
  for (const isNear of [differsInPunctuation, isTypo]) {
    for (const spelling of candidates) {
      const candidate = fillFamily(spelling, written);
      if (isNear(key, candidate.toLowerCase())) return candidate;
    }
  }
  return candidates.find((spelling) => spelling.toLowerCase() === `${key}.*`)?.replace('*', '<name>');
}

/** Puts the key's own segments in the place of a family's `*`, so that only the fixed parts are compared. */
function fillFamily(spelling: string, key: string): string {
  if (!spelling.includes('*')) return spelling;
  const known = spelling.split('.');
  const segments = key.split('.');
  const star = known.indexOf('*');
  const member = segments.slice(star, Math.max(0, segments.length - (known.length - star - 1)));
  return known.with(star, member.join('.') || '<name>').join('.');
}

function differsInPunctuation(a: string, b: string): boolean {
  const letters = (key: string) => key.replace(/[^\p{L}\p{N}<]/gu, '');
  return letters(a) === letters(b);
}

/** One slip anywhere, or two in one long word. Two in a short word make another word: `host` and `port`. */
function isTypo(a: string, b: string): boolean {
  if (withinEdits(a, b, 1)) return true;
  const [wordsA, wordsB] = [a.split('.'), b.split('.')];
  const differing = wordsB.filter((word, index) => word !== wordsA[index]);
  return wordsA.length === wordsB.length && differing.length === 1 && differing[0].length >= 9 && withinEdits(a, b, 2);
}

/** An edit adds, drops or changes a character, or swaps two neighbours. */
export function withinEdits(a: string, b: string, edits: number): boolean {
  if (a === b) return true;
  if (edits === 0 || Math.abs(a.length - b.length) > edits) return false;
  let at = 0;
  while (a[at] === b[at]) at++;
  const rest = (skipA: number, skipB: number) => withinEdits(a.slice(at + skipA), b.slice(at + skipB), edits - 1);
  return rest(1, 0) || rest(0, 1) || rest(1, 1) || (a[at] === b[at + 1] && a[at + 1] === b[at] && rest(2, 2));
}
