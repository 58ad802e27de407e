import { isIP } from 'node:net';
import { z } from 'zod';
import { messageOf } from '../../common/errors.js';
import { compilePattern } from '../../config/patterns.js';
import { marks } from '../../config/settings.js';
import { severityLevel } from '../event.js';
import { fieldPath, type FieldPath } from '../field-path.js';
import type { Bound, Condition, Glob, Network, Operator, ParsedCondition } from './condition.js';
import { readMoment } from './moments.js';
import { readNumber } from './value-tests.js';

/**
 * @limit Conditions | A condition | {count} characters, {count MAX_TERMS} terms and {count MAX_NESTING} levels of
 *   nesting | It is refused.
 */
const MAX_LENGTH = 16_384;
const MAX_NESTING = 32;
const MAX_TERMS = 256;

/** A mistake in the text of a condition, with its offset there. */
export class ConditionError extends Error {
  override readonly name = 'ConditionError';

  constructor(
    readonly reason: string,
    /** Where in the text the mistake is, counted from 0. */
    readonly offset: number,
  ) {
    super(`column ${offset + 1}: ${reason}`);
  }
}

/** Throws a ConditionError, which never repeats a value from the text. */
export function parseCondition(source: string): ParsedCondition {
  if (source.length > MAX_LENGTH)
    throw new ConditionError(`a condition may have ${MAX_LENGTH} characters at most`, MAX_LENGTH);
  return { ...new Parser(source).whole(), source };
}

// Each is tried at the parser's place, after any blanks.
const BLANKS = /\s*/y;
const AND = /and(?![^\s()"])/iy;
const OR = /or(?![^\s()"])/iy;
const NOT = /not(?![^\s()"])/iy;
const OPERATOR = /[<>]=?|!?[=~]|(?:not\s+)?in(?![^\s()"])(?!\s*(?:[<>]|!?[=~]))/iy;
const WORD = /(?:[^\s()"=<>~!]|!(?![=~]))+/y;
const BARE_VALUE = /[^\s()",]+/y;
/** These two times have a blank in them, and their second half would otherwise be a word to search for. */
const BOUND = /\d{4}-\d\d-\d\d \d\d:\d\d[^\s()",]*|[^\s()",]+(?:\s+ago(?![^\s()]))?/iy;
const QUOTED = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'/sy;
const PATTERN = /\/((?:[^/\\[]|\\.|\[(?:[^\]\\]|\\.)*\])+)\/([^\s()]*)/sy;
const END_OF_TERMS = /\)|$/y;

/** Habits from other languages. As words or values they would silently match nothing. */
const CURLY_QUOTES = [/[“”„‘’]/y, 'write straight quotes: "…"'] as const;
const NO_TERM = [
  [/&&?(?=\s|$)|&&/y, 'write and in place of &&'],
  [/\|\|?(?=\s|$)|\|\|/y, 'write or in place of ||'],
  [/!(?![=~])/y, 'write not in place of !, or put the text in quotes'],
  [/#/y, 'a condition has no remarks; put a text that starts with # in quotes'],
  CURLY_QUOTES,
] as const;
const FOREIGN_NAME = /^\$?\.|[*[\]{}]/;
const NO_VALUE = [
  [/[=<>~]/y, 'expected a value; the operators are =, !=, <, <=, >, >=, ~ and in'],
  CURLY_QUOTES,
] as const;

class Parser {
  private at = 0;
  private terms = 0;

  constructor(private readonly source: string) {}

  whole(): Condition {
    const condition = this.alternatives(0);
    if (this.sees(/\)/y)) throw this.error('this ) has no ( before it');
    return condition;
  }

  private alternatives(depth: number): Condition {
    const parts = [this.conjunction(depth)];
    while (this.take(OR)) parts.push(this.conjunction(depth));
    return parts.length === 1 ? parts[0] : { kind: 'or', parts };
  }

  private conjunction(depth: number): Condition {
    const parts = [this.operand(depth)];
    while (this.take(AND) || !(this.sees(END_OF_TERMS) || this.sees(OR))) parts.push(this.operand(depth));
    return parts.length === 1 ? parts[0] : { kind: 'and', parts };
  }

  private operand(depth: number): Condition {
    const start = this.skipBlanks();
    const opening = this.take(NOT) ?? this.take(/\(/y);
    if (!opening) return this.term();
    if (depth === MAX_NESTING) throw this.error(`brackets and not may nest ${MAX_NESTING} deep at most`, start);
    if (opening[0] !== '(') return { kind: 'not', part: this.operand(depth + 1) };
    const inner = this.alternatives(depth + 1);
    if (!this.take(/\)/y)) throw this.error('this ( is never closed', start);
    return inner;
  }

  private term(): Condition {
    if (++this.terms > MAX_TERMS) throw this.error(`a condition may have ${MAX_TERMS} terms at most`);
    this.refuse(NO_TERM);
    const start = this.skipBlanks();
    const isMisplaced = this.sees(AND) || this.sees(OR) || this.sees(/,/y);
    const text = isMisplaced ? undefined : (this.quoted() ?? this.take(WORD)?.[0]);
    if (text === undefined) throw this.error('expected a word, a text in quotes or a comparison such as status >= 500');
    const operator = this.take(OPERATOR)?.[0].toLowerCase();
    if (operator === undefined) return { kind: 'text', text };
    if (!/["']/.test(this.source[start]) && FOREIGN_NAME.test(text))
      throw this.error('write a name such as items.sku, which covers every item of a list, or put it in quotes', start);
    const part = this.comparison(fieldPath(text), operator.replace(/^(!|not\s+)/, ''));
    return /^(!|not)/.test(operator) ? { kind: 'not', part } : part;
  }

  private comparison(field: FieldPath, operator: string): Condition {
    this.refuse(NO_VALUE);
    if (operator === '~') return { kind: 'pattern', field, pattern: this.pattern() };
    if (operator === 'in') return { kind: 'within', field, networks: this.list(() => this.network()) };
    if (operator !== '=') return { kind: 'compare', field, operator: operator as Operator, bound: this.bound() };
    const values = this.list(() => this.glob());
    const isAnything = (glob: Glob) => glob.length > 1 && glob.join('') === '';
    return values.some(isAnything) ? { kind: 'present', field } : { kind: 'equals', field, values };
  }

  private list<Item>(item: () => Item): Item[] {
    const items = [item()];
    while (this.take(/,/y)) items.push(item());
    return items;
  }

  /** Quoted and bare parts may touch, as in `"two words"*`. */
  private glob(): Glob {
    this.refuse([CURLY_QUOTES]);
    const start = this.at;
    const pieces = [''];
    while (/[^\s(),]/.test(this.source[this.at] ?? '')) {
      const quoted = this.quoted();
      const [first, ...more] = quoted === undefined ? this.take(BARE_VALUE)![0].split(/\*+/) : [quoted];
      pieces.push(pieces.pop()! + first, ...more);
    }
    if (this.at === start) throw this.error('expected a value; the empty text is ""');
    return pieces;
  }

  private bound(): Bound {
    const start = this.skipBlanks();
    const text = this.quoted() ?? this.take(BOUND)?.[0] ?? '';
    if (!Number.isNaN(readNumber(text))) return { scale: 'number', digits: text };
    const level = severityLevel(text);
    if (level !== undefined) return { scale: 'severity', level };
    const moment = readMoment(text);
    if (moment) return { scale: 'time', ...moment };
    throw this.error('expected a number, a severity, a date such as 2027-01-31 or a time ago such as 10m', start);
  }

  private pattern(): RegExp {
    const start = this.skipBlanks();
    const [, source, flags] = this.take(PATTERN) ?? [];
    if (source === undefined) throw this.error('expected a pattern between slashes, such as /timed? ?out/i');
    if (!/^[imsu]*$/.test(flags))
      throw this.error('the flags are i, m, s and u; a / within the pattern is written \\/', this.at - flags.length);
    try {
      return compilePattern(source, flags);
    } catch (error) {
      throw this.error(messageOf(error), start);
    }
  }

  private network(): Network {
    const start = this.skipBlanks();
    const text = this.quoted() ?? this.take(BARE_VALUE)?.[0] ?? '';
    const [, address = '', digits] = /^([^/%]+)(?:\/(\d+))?$/.exec(text) ?? [];
    if (!isIP(address)) {
      const instead = 'for other values write name = a,b, and to search for the word in, put it in quotes';
      throw this.error(`expected an address or a network such as 10.0.0.0/8; ${instead}`, start);
    }
    const [family, bits] = isIP(address) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
    const prefix = Number(digits ?? bits);
    if (prefix > bits) throw this.error(`this address has only ${bits} bits`, start);
    return { address, prefix, family };
  }

  /** A backslash escapes a quote or another backslash, and is otherwise itself. */
  private quoted(): string | undefined {
    if (!this.sees(/["']/y)) return undefined;
    const [text] = this.take(QUOTED) ?? [];
    if (text === undefined) throw this.error('this quote is never closed');
    return text.slice(1, -1).replace(/\\(["'\\])/g, '$1');
  }

  private refuse(mistakes: readonly (readonly [RegExp, string])[]): void {
    for (const [token, reason] of mistakes) if (this.sees(token)) throw this.error(reason);
  }

  private skipBlanks(): number {
    BLANKS.lastIndex = this.at;
    BLANKS.test(this.source);
    return (this.at = BLANKS.lastIndex);
  }

  private sees(token: RegExp): boolean {
    token.lastIndex = this.skipBlanks();
    return token.test(this.source);
  }

  private take(token: RegExp): RegExpExecArray | undefined {
    token.lastIndex = this.skipBlanks();
    const match = token.exec(this.source);
    if (match) this.at = token.lastIndex;
    return match ?? undefined;
  }

  private error(reason: string, offset = this.skipBlanks()): ConditionError {
    return new ConditionError(reason, offset);
  }
}

/** A key that holds a condition, such as `when`. A mistake in it is reported with its line and column. */
export function conditionSetting() {
  const schema = z.string().transform((text, context) => {
    try {
      return parseCondition(text);
    } catch (error) {
      if (!(error instanceof ConditionError)) throw error;
      context.addIssue({ code: 'custom', message: error.reason, params: { offset: error.offset } });
      return z.NEVER;
    }
  });
  marks.add(schema, { kind: 'condition' });
  return schema;
}
