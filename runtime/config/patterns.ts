// Regular expressions as users write them: JavaScript's, with Java's leading flags and grok's names.
import { messageOf } from '../common/errors.js';
import { GROK_DATES, GROK_NAMES } from './grok-names.js';

/**
 * @limit Patterns | A pattern | {count} characters, and {count MAX_EXPANDED_LENGTH} with its grok names expanded | It
 *   is refused.
 */
const MAX_PATTERN_LENGTH = 8192;
const MAX_EXPANDED_LENGTH = 128 * 1024;

const CAPTURE_TYPES = ['string', 'int', 'long', 'float', 'double', 'date', 'severity'] as const;

/** What a named group fills. */
export interface Capture {
  field: string;
  type?: (typeof CAPTURE_TYPES)[number];
  /** Set if the group is a grok name for a time. */
  dateFormat?: string;
}

/** An escape and a character class hide what looks like a grok name or a group. `%{2}` is a repeat. */
const TOKEN = /\\.|\[(?:\\.|[^\]\\])*\]|%\{(?![\d,]+\})([^{}]*)(\}?)|\(\?<(?![=!])([^>]+)>/gs;
const FOREIGN = /\\[AZzQEhHRG]|\[:[a-z]+:\]/;

/** Throws an error that names the mistake and its column. */
export function compilePattern(text: string, givenFlags = ''): RegExp {
  if (text.length > MAX_PATTERN_LENGTH) throw new Error(`a pattern has at most ${MAX_PATTERN_LENGTH} characters`);
  const [inline = '', leading = ''] = /^\(\?([ims]+)\)/.exec(text) ?? [];
  const escapes = text.replaceAll('\\\\', '__');
  const foreign = FOREIGN.exec(escapes);
  if (foreign) throw new PatternError(`${foreign[0]} has no meaning in a JavaScript regular expression`, foreign.index);
  // In Java, \p{L} needs no flag.
  const flags = [...new Set(givenFlags + leading + (/\\p\{/i.test(escapes) ? 'u' : ''))].join('');
  const source = expand(text).slice(inline.length);
  const fault = syntaxFault(source, flags);
  if (fault === undefined) return new RegExp(source, flags);
  const hint = text.startsWith('*') ? '; where a shell has *, write .*' : '';
  throw new PatternError(
    `not a regular expression: ${fault}${hint}`,
    inline.length + placeOf(fault, text.slice(inline.length), flags),
  );
}

/** The named groups of a pattern, in order. */
export function capturesOf({ source, flags }: RegExp): Capture[] {
  return Object.keys(new RegExp(`|${source}`, flags).exec('')?.groups ?? {}).map(captureNamed);
}

/**
 * A group's name must be unique and an identifier, and a field's need not be. So a group that comes of a grok name
 * spells its capture in hexadecimal, and the RegExp alone tells all, also in another thread.
 */
function groupName(capture: Capture, number: number): string {
  return `$${number}$${Buffer.from(JSON.stringify(capture)).toString('hex')}`;
}

/** What the group of this name fills. */
export function captureNamed(group: string): Capture {
  const [, hex] = /^\$\d+\$(7b(?:[\da-f]{2})+)$/.exec(group) ?? [];
  return hex ? (JSON.parse(Buffer.from(hex, 'hex').toString()) as Capture) : { field: group };
}

function expand(pattern: string): string {
  let [groups, length] = [0, pattern.length];
  const open = (capture: Capture | undefined) => (capture ? `(?<${groupName(capture, groups++)}>` : '(?:');
  const expandIn = (text: string, isOurs: boolean): string =>
    text.replace(TOKEN, (token, inside?: string, close?: string, group?: string, at = 0) => {
      if (group !== undefined && isOurs) return open({ field: group });
      if (inside === undefined) return token;
      if (!close) throw new PatternError('%{ lacks its }; for the text itself, write %\\{', at as number);
      const { name, capture } = readReference(inside, at as number);
      const expanded = `${open(capture)}${expandIn(GROK_NAMES[name], true)})`;
      if (!isOurs && (length += expanded.length) > MAX_EXPANDED_LENGTH)
        throw new PatternError(`the grok names stand for more than ${MAX_EXPANDED_LENGTH} characters`, at as number);
      return expanded;
    });
  return expandIn(pattern, false);
}

/** Reads what stands between `%{` and `}`. */
function readReference(inside: string, at: number): { name: string; capture?: Capture } {
  const [name, written, typeName, ...rest] = inside.split(':');
  if (!Object.hasOwn(GROK_NAMES, name)) {
    const like = Object.keys(GROK_NAMES).filter((known) => known.startsWith(name.slice(0, 2).toUpperCase()));
    const hint = name !== '' && like.length > 0 ? `; there are ${like.join(', ')}` : '';
    throw new PatternError(`%{${name}} is no grok name${hint}`, at + 2);
  }
  if (written === undefined) return { name };
  const fieldAt = at + name.length + 3;
  // Logstash writes a.b as [a][b].
  const field = written.replace(/^\[(.*)\]$/, '$1').replaceAll('][', '.');
  if (!/^[^\s[\]%]+$/.test(field)) throw new PatternError('expected the name of a field, without blanks', fieldAt);
  const type = CAPTURE_TYPES.find((known) => known === typeName?.toLowerCase());
  if (typeName !== undefined && (!type || rest.length > 0))
    throw new PatternError(`expected one of the types ${CAPTURE_TYPES.join(', ')}`, fieldAt + written.length + 1);
  return { name, capture: { field, type, dateFormat: GROK_DATES[name] } };
}

function syntaxFault(source: string, flags: string): string | undefined {
  try {
    new RegExp(source, flags);
    return undefined;
  } catch (error) {
    return messageOf(error).split(': ').at(-1);
  }
}

/** V8 names no place. What is left open starts after the longest sound prefix; any other fault ends the shortest that has it. */
function placeOf(fault: string, pattern: string, flags: string): number {
  const plain = pattern.replace(TOKEN, (token, inside) => (inside === undefined ? token : 'x'.repeat(token.length)));
  const faultUpTo = (end: number) => syntaxFault(plain.slice(0, end), flags);
  let at = plain.length - 1;
  if (fault === 'Unterminated group') while (at > 0 && faultUpTo(at) !== undefined) at--;
  else if (fault === 'Unterminated character class')
    while (at > 0 && (plain[at] !== '[' || faultUpTo(at) === fault)) at--;
  else for (at = 0; at < plain.length - 1 && faultUpTo(at + 1) !== fault;) at++;
  return at;
}

/** A mistake at `offset` in a pattern. */
export class PatternError extends Error {
  constructor(
    cause: string,
    readonly offset: number,
  ) {
    super(`${cause} (column ${offset + 1} of the pattern)`);
  }
}
