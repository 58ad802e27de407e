import { atLine, type Parser } from '../adapter/adapter.js';
import { literalPattern, translatePattern } from '../adapter/java-regex.js';

/** How a parser cuts a record into pieces, and a piece into a name and a value. */
export interface Tokens {
  separator?: RegExp;
  designation?: RegExp;
}

export function tokensOf({ line, separatorToken, designationToken }: Parser): Tokens {
  // As a pattern, a lone bar would cut between all characters, which nobody means.
  const compile = (name: string, token: string, flags: string) =>
    token === ''
      ? undefined
      : atLine(
          line,
          name,
          () => new RegExp(translatePattern(/^\|+$/.test(token) ? literalPattern(token) : token).source, flags),
        );
  return {
    separator: compile('separatorToken', separatorToken, 'gu'),
    designation: compile('designationToken', designationToken, 'u'),
  };
}

/** One record while rules read it. It is cut only as far as they ask. */
export class LogRecord {
  readonly isOneLine: boolean;
  private readonly pieces: string[] = [];
  /** Where the next piece starts; past the end when there is none. */
  private cursor = 0;
  private byName: Map<string, string> | undefined = undefined;

  constructor(
    readonly text: string,
    /** Where it stands in its file. */
    readonly position: number,
    private readonly idPrefix: string,
    private readonly tokens: Tokens,
  ) {
    this.isOneLine = !text.includes('\n');
  }

  /** Unique to the record, and the same whenever it is read again. */
  get id(): string {
    return this.idPrefix + this.position.toString(16).padStart(12, '0');
  }

  /** Counted from 1. */
  piece(number: number): string | undefined {
    while (this.pieces.length < number && this.cursor <= this.text.length) this.cutNext();
    return this.pieces[number - 1];
  }

  /** The value of the first piece with that name. */
  named(name: string): string | undefined {
    if (!this.byName) {
      this.byName = new Map();
      this.piece(Infinity);
      for (const piece of this.pieces.toReversed()) {
        const token = this.tokens.designation!.exec(piece);
        if (token)
          this.byName.set(piece.slice(0, token.index).trim(), piece.slice(token.index + token[0].length).trim());
      }
    }
    return this.byName.get(name);
  }

  private cutNext(): void {
    const { text, cursor } = this;
    let token = this.separatorFrom(cursor);
    if (token?.index === cursor && token[0] === '') {
      token = this.separatorFrom(cursor + ((text.codePointAt(cursor) ?? 0) > 0xffff ? 2 : 1));
    }
    this.pieces.push(text.slice(cursor, token?.index).trim());
    this.cursor = token && token.index < text.length ? token.index + token[0].length : Infinity;
  }

  private separatorFrom(index: number): RegExpExecArray | null {
    const { separator } = this.tokens;
    if (!separator) return null;
    separator.lastIndex = index;
    return separator.exec(this.text);
  }
}
