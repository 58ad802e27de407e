import {
  PatternError,
  VERTICAL_SPACE,
  bracketed,
  escapedSet,
  otherCases,
  propertyBody,
  quoted,
  type CharacterSet,
} from './java-regex-sets.js';

export interface TranslatedPattern {
  /** For a RegExp with the `u` flag, and neither `i`, `m` nor `s`. */
  source: string;
  /** The same, and faster, for a text without line breaks. */
  oneLineSource: string;
  /** Every match begins at the start of a line. */
  anchored: boolean;
  /** For each of Java's group numbers, from 0, the number in `source`. */
  groups: number[];
  /** Java's number of each named group. */
  names: Map<string, number>;
}

/** How a translation ends whose pattern ends in `.*`. */
export const ANY_REST = /\(\?:\[\^(?:\\n)?\]\)\*$/;

const MAX_NESTING = 100;
const LINE_START = String.raw`(?<=^|\n)`;
const LINE_END = String.raw`(?=\n|$)`;
const CONTROL_ESCAPES = new Map(Object.entries({ t: 9, n: 10, f: 12, r: 13, a: 7, e: 27 }));
const ANCHOR_ESCAPES = new Map(
  Object.entries({
    A: '^',
    z: '$',
    Z: String.raw`(?=\n?$)`,
    b: String.raw`\b`,
    B: String.raw`\B`,
    R: String.raw`(?:\r\n|[${VERTICAL_SPACE}])`,
  }),
);

/**
 * Translates a `java.util.regex` pattern, read with MULTILINE and UNIX_LINES. What JavaScript cannot express is a
 * `PatternError` that names it.
 */
export function translatePattern(pattern: string): TranslatedPattern {
  const translator = new Translator(withoutQuoting(pattern));
  const draft = translator.translate();
  // Atomic groups add groups of their own, so numbers are known only now. A draft has no other control characters.
  const order = Array.from(draft.matchAll(/\x01(\w+);/g), ([, label]) => label);
  const numberOf = (label: string) => order.indexOf(label) + 1;
  const source = draft.replace(/\x01\w+;/g, '(').replace(/\x02(\w+);/g, (_, label: string) => {
    if (numberOf(label) === 0) throw new PatternError(`\\${label} refers to a group that the pattern lacks`);
    return `(?:\\${numberOf(label)})`;
  });
  try {
    new RegExp(source, 'u');
  } catch (error) {
    throw new PatternError((error as Error).message.split(': ').at(-1)!.toLowerCase());
  }
  return {
    source,
    oneLineSource: source.replaceAll(LINE_START, '^').replaceAll(LINE_END, () => '$'),
    anchored: source.startsWith(LINE_START) && !translator.branches,
    groups: Array.from({ length: translator.groupCount + 1 }, (_, group) => numberOf(String(group))),
    names: translator.names,
  };
}

/** A pattern that matches this very text. */
export function literalPattern(text: string): string {
  return text.replace(/[^A-Za-z]/gu, (character) => `\\x{${character.codePointAt(0)!.toString(16)}}`);
}

function withoutQuoting(pattern: string): string {
  return pattern.replace(/\\Q(.*?)(?:\\E|$)|\\./gs, (escape, text?: string) =>
    text === undefined ? escape : literalPattern(text),
  );
}

const opening = (label: string | number) => `\x01${label};`;
const reference = (label: string | number) => `\x02${label};`;

class Translator {
  groupCount = 0;
  /** There is a `|` outside all groups. */
  branches = false;
  readonly names = new Map<string, number>();
  private flags = new Set(['m']);
  private atomicCount = 0;
  private depth = 0;
  private behind = false;

  constructor(private rest: string) {}

  translate(): string {
    const source = this.alternatives();
    if (this.rest !== '') throw new PatternError('a ) closes no group');
    return source;
  }

  private take(pattern: RegExp): RegExpExecArray | null {
    const match = pattern.exec(this.rest);
    if (match) this.rest = this.rest.slice(match[0].length);
    return match;
  }

  private skipComments(): void {
    if (this.flags.has('x')) this.take(/^(?:[ \t-\r]|#[^\n]*)+/);
  }

  private nested(read: () => string): string {
    if (++this.depth > MAX_NESTING) throw new PatternError(`it nests deeper than ${MAX_NESTING} levels`);
    const source = read();
    this.depth--;
    return source;
  }

  private alternatives(): string {
    let source = '';
    for (this.skipComments(); !/^(\)|$)/.test(this.rest); this.skipComments()) {
      const flags = this.take(/^\(\?([a-zA-Z]*)(?:-([a-zA-Z]*))?\)/);
      if (flags) this.setFlags(flags[1], flags[2]);
      else if (this.take(/^\|/)) {
        source += '|';
        this.branches ||= this.depth === 0;
      } else source += this.repeated(this.atom());
    }
    return source;
  }

  private setFlags(on: string, off = ''): void {
    const unknown = /[^imsxud]/.exec(on + off);
    if (unknown) throw new PatternError(`the flag (?${unknown[0]}) is not supported`);
    this.flags = new Set([...this.flags, ...on.split('')].filter((flag) => !off.includes(flag)));
  }

  private repeated(atom: string): string {
    this.skipComments();
    const [, count, mode] = this.take(/^([*+?]|\{\d+(?:,\d*)?\})([?+]?)/) ?? [];
    if (count === undefined) return atom;
    return mode === '+' ? this.atomic(`(?:${atom})${count}`) : `(?:${atom})${count}${mode}`;
  }

  /** A lookahead never backtracks, so what it captured is consumed in one piece. */
  private atomic(source: string): string {
    if (this.behind)
      throw new PatternError('an atomic group or possessive quantifier in a lookbehind is not supported');
    const label = `atomic${++this.atomicCount}`;
    return `(?=${opening(label)}${source}))${reference(label)}`;
  }

  private atom(): string {
    if (this.take(/^\(/)) return this.nested(() => this.group());
    if (this.take(/^\[/)) return this.nested(() => this.characterClass());
    if (this.take(/^\./)) return this.flags.has('s') ? '[^]' : String.raw`[^\n]`;
    if (this.take(/^\^/)) return this.flags.has('m') ? LINE_START : '^';
    if (this.take(/^\$/)) return this.flags.has('m') ? LINE_END : ANCHOR_ESCAPES.get('Z')!;
    const dangling = /^[*+?{]/.exec(this.rest)?.[0];
    if (dangling) throw new PatternError(`${dangling} has nothing to repeat; write \\${dangling} for the character`);
    if (this.rest.startsWith('\\b{')) throw new PatternError('\\b{g} is not supported');
    const anchor = this.take(/^\\([AzZbBR])/);
    if (anchor) return ANCHOR_ESCAPES.get(anchor[1])!;
    if (/^\\[1-9k]/.test(this.rest)) return this.backReference();
    const set = this.predefinedSet();
    if (set) return bracketed(set);
    const code = this.character();
    const body = this.range(code, code);
    return body === quoted(code) ? body : `[${body}]`;
  }

  private group(): string {
    const { flags, behind } = this;
    const scoped = this.take(/^\?([a-zA-Z]*)(?:-([a-zA-Z]*))?:/);
    const kind = scoped ? '?:' : this.take(/^\?(?:<?[=!]|>)/)?.[0];
    if (scoped) this.setFlags(scoped[1], scoped[2]);
    if (kind && /[=!]/.test(kind)) this.behind = kind.startsWith('?<');
    const start = kind === undefined ? this.capture() : `(${kind}`;
    const body = this.alternatives();
    if (!this.take(/^\)/)) throw new PatternError('a group is not closed');
    [this.flags, this.behind] = [flags, behind];
    return kind === '?>' ? this.atomic(body) : `${start}${body})`;
  }

  private capture(): string {
    const name = this.take(/^\?<([a-zA-Z][a-zA-Z\d]*)>/)?.[1];
    if (name === undefined && this.rest.startsWith('?')) {
      throw new PatternError(`the group (${this.rest.slice(0, 3)} is not supported`);
    }
    if (name !== undefined && this.names.has(name)) throw new PatternError(`two groups are named ${name}`);
    if (name !== undefined) this.names.set(name, this.groupCount + 1);
    return opening(++this.groupCount);
  }

  private backReference(): string {
    if (this.flags.has('i')) throw new PatternError('a back reference under (?i) is not supported');
    const digit = this.take(/^\\(\d)/);
    if (!digit) {
      const group = this.names.get(this.take(/^\\k<(\w+)>/)?.[1] ?? '');
      if (group === undefined) throw new PatternError('\\k names no earlier group');
      return reference(group);
    }
    let group = digit[1];
    while (/^\d/.test(this.rest) && Number(group + this.rest[0]) <= this.groupCount) group += this.take(/^\d/)![0];
    return reference(group);
  }

  private characterClass(): string {
    const negated = this.take(/^\^/) !== null;
    const operands = [this.union(true)];
    while (this.take(/^&&/)) operands.push(this.union(false));
    this.take(/^\]/);
    const sets = operands.filter((members) => members.length > 0);
    if (sets.length === 0) throw new PatternError('a character class is empty');
    const [first] = sets[0];
    if (sets.length === 1 && sets[0].length === 1 && typeof first !== 'string') {
      return bracketed({ body: first.body, negated: first.negated !== negated });
    }
    // Lookaheads, since alternatives that overlap would each be tried again on backtracking.
    const all = sets
      .map(
        (members) =>
          `(?=${members.map((member) => (typeof member === 'string' ? member : bracketed(member))).join('|')})`,
      )
      .join('');
    return negated ? `(?:(?!${all})[^])` : `(?:${all}[^])`;
  }

  /** The members of a class up to `&&` or its end. A text among them is a class of its own. */
  private union(opensClass: boolean): (CharacterSet | string)[] {
    const members: (CharacterSet | string)[] = [];
    let body = '';
    for (let first = opensClass; ; first = false) {
      this.skipComments();
      if (this.rest === '') throw new PatternError('a character class is not closed');
      if (this.rest.startsWith('&&') || (this.rest[0] === ']' && !first)) break;
      const member = this.take(/^\[/) ? this.nested(() => this.characterClass()) : this.predefinedSet();
      if (member === undefined) {
        const from = this.character();
        body += this.range(from, this.take(/^-(?![[\]]|$)/) ? this.character() : from);
      } else if (typeof member === 'string' || member.negated) members.push(member);
      else body += member.body;
    }
    return body === '' ? members : [{ body, negated: false }, ...members];
  }

  private range(first: number, last: number): string {
    const others = this.flags.has('i') ? otherCases(first, last, this.flags.has('u')) : '';
    return (first === last ? quoted(first) : `${quoted(first)}-${quoted(last)}`) + others;
  }

  private predefinedSet(): CharacterSet | undefined {
    const escape = this.take(/^\\([dwshv])/i);
    if (escape) return escapedSet(escape[1]);
    const property = this.take(/^\\(p)(?:\{([\w=]+)\}|([a-z]))/i);
    if (!property) return undefined;
    return { body: propertyBody(property[2] ?? property[3], this.flags.has('i')), negated: property[1] === 'P' };
  }

  private character(): number {
    const pair = this.take(/^\\u([dD][89abAB]\p{AHex}{2})\\u([dD][c-fC-F]\p{AHex}{2})/u);
    if (pair) return String.fromCharCode(parseInt(pair[1], 16), parseInt(pair[2], 16)).codePointAt(0)!;
    const hex = this.take(/^\\(?:x(\p{AHex}{2})|u(\p{AHex}{4})|x\{((?:10|\p{AHex})?\p{AHex}{1,4})\})/u);
    if (hex) return parseInt(hex[1] ?? hex[2] ?? hex[3], 16);
    const octal = this.take(/^\\0([0-3][0-7]{2}|[0-7]{1,2})/);
    if (octal) return parseInt(octal[1], 8);
    const control = this.take(/^\\c(.)/s);
    if (control) return control[1].charCodeAt(0) ^ 64;
    const letter = this.take(/^\\([a-zA-Z\d]|$)/)?.[1];
    if (letter === undefined) return this.take(/^\\?(.)/su)![1].codePointAt(0)!;
    const code = CONTROL_ESCAPES.get(letter);
    if (code !== undefined) return code;
    throw new PatternError(letter === '' ? 'it ends in a backslash' : `the escape \\${letter} is not supported`);
  }
}
