import { excerpt } from 'keelson/codec';

export interface Token {
  kind: 'name' | 'number' | 'string' | 'character' | 'mark' | 'end';
  /** Of a string or character, without quotes and escapes. */
  text: string;
  /** The file and line. */
  place: string;
}

/** A fault in Ultra definitions. */
export function faultAt({ place }: Token, reason: string): Error {
  return new Error(`${place}: ${reason}`);
}

export function notImplemented(token: Token, what = token.text): Error {
  return faultAt(token, `${what} is not implemented`);
}

const TOKEN =
  /(\s+|\/\/.*|\/\*[^]*?\*\/)|([a-z_]\w*)|(0x[\da-f]+|\d+)|"((?:[^"\\\n]|\\.)*)"|'((?:[^'\\\n]|\\.)*)'|(&&|\|\||[=!<>]=|\/\*|[^])/giu;
const ESCAPES: Readonly<Record<string, string>> = { n: '\n', r: '\r', t: '\t', f: '\f', b: '\b', 0: '\0' };

/** The tokens of a file, read one at a time. They are made on demand, so that a foreign block is refused by its name. */
export class Tokens {
  current: Token;
  private readonly matches: Iterator<RegExpMatchArray, undefined>;
  private line = 1;

  constructor(
    text: string,
    private readonly path: string,
  ) {
    this.matches = text.matchAll(TOKEN);
    this.current = this.lex();
  }

  next(): Token {
    const token = this.current;
    this.current = this.lex();
    return token;
  }

  /** Whether this word or mark comes next. */
  sees(text: string): boolean {
    return this.current.text === text && (this.current.kind === 'name' || this.current.kind === 'mark');
  }

  accept(text: string): boolean {
    return this.sees(text) && Boolean(this.next());
  }

  expect(text: string): void {
    if (!this.accept(text)) throw this.unexpected(text);
  }

  take(kind: Token['kind'], what = `a ${kind}`): Token {
    if (this.current.kind !== kind) throw this.unexpected(what);
    return this.next();
  }

  unexpected(wanted: string): Error {
    const { kind, text } = this.current;
    return faultAt(
      this.current,
      `expected ${wanted}, but ${kind === 'end' ? 'the file ends' : `found ${excerpt(text)}`}`,
    );
  }

  inParentheses<Result>(read: () => Result): Result {
    this.expect('(');
    const result = read();
    this.expect(')');
    return result;
  }

  /** Reads `: option, option`, if there is a colon. `read` gets each name, and returns false for one that it does not know. */
  options(read: (option: Token) => boolean): void {
    if (!this.accept(':')) return;
    do {
      const option = this.take('name', 'an option');
      if (!read(option)) throw faultAt(option, `the option ${option.text} is unknown here, or not implemented`);
    } while (this.accept(','));
  }

  /** Reads `{ item item }` and the semicolon that may follow. */
  block(readItem: () => void): void {
    this.expect('{');
    while (!this.accept('}')) readItem();
    this.accept(';');
  }

  /** A byte, written as a number or as one character in either quotes. */
  byte(): number {
    const token = this.next();
    const isCharacter = (token.kind === 'string' || token.kind === 'character') && token.text.length === 1;
    const code = token.kind === 'number' ? Number(token.text) : isCharacter ? token.text.charCodeAt(0) : NaN;
    if (code <= 0xff) return code;
    throw faultAt(token, `expected one byte, such as 0x0A or ",", but found ${excerpt(token.text)}`);
  }

  private lex(): Token {
    for (;;) {
      const match = this.matches.next().value;
      const place = `${this.path}:${this.line}`;
      if (!match) return { kind: 'end', text: '', place };
      const [, gap, name, number, string, character, mark] = match as (string | undefined)[];
      if (mark === '/*') throw new Error(`${place}: this comment is never closed`);
      if (gap !== undefined) this.line += gap.split('\n').length - 1;
      else if (string !== undefined) return { kind: 'string', text: unescaped(string), place };
      else if (character !== undefined) return { kind: 'character', text: unescaped(character), place };
      else return { kind: name ? 'name' : number ? 'number' : 'mark', text: match[0], place };
    }
  }
}

function unescaped(text: string): string {
  return text.replace(/\\(?:u([\da-f]{4})|x([\da-f]{2})|(.))/gi, (_, long?: string, short?: string, letter = '') =>
    letter ? (ESCAPES[letter] ?? letter) : String.fromCharCode(parseInt(long ?? short!, 16)),
  );
}
