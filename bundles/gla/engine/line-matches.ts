import { translatePattern } from '../adapter/java-regex.js';

export interface Match {
  from: number;
  to: number;
  /** The patterns failed on this line, which therefore counts as the start of a record. */
  fault?: string;
}

/** Finds a pattern a line at a time, so that a line on which it never finishes can be passed over. */
export class LinePattern {
  private readonly matcher: RegExp;
  /** Moves to the next match that begins in the present line. A pattern that starts with `^` needs none. */
  private readonly finder: RegExp | undefined;

  constructor(pattern: string) {
    const { source, anchored } = translatePattern(pattern);
    this.matcher = new RegExp(source, 'uy');
    this.finder = anchored ? undefined : new RegExp(`[^\\n]*?(?=${source})`, 'uy');
  }

  /** The matches that begin between `start` and the line break at `end`. They may reach into later lines. */
  matchesIn(text: string, start: number, end: number): Match[] | undefined {
    const { finder, matcher } = this;
    let matches: Match[] | undefined;
    for (let at = start; at <= end;) {
      if (finder) finder.lastIndex = at;
      if (finder && !finder.test(text)) break;
      const from = (matcher.lastIndex = finder ? finder.lastIndex : at);
      if (!matcher.test(text)) break;
      const match = { from, to: matcher.lastIndex };
      if (matches) matches.push(match);
      else matches = [match];
      if (!finder) break;
      at = Math.max(match.to, from + ((text.codePointAt(from) ?? 0) > 0xffff ? 2 : 1));
    }
    return matches;
  }
}

/** The matches of all lines, read once from front to back. */
export class MatchCursor {
  readonly byLine: (Match[] | undefined)[] = [];
  private line = 0;
  private index = 0;

  /** The first match that begins at `offset` or later. Offsets must not descend. */
  from(offset: number): Match | undefined {
    for (; this.line < this.byLine.length; this.line++, this.index = 0) {
      const matches = this.byLine[this.line];
      for (; matches && this.index < matches.length; this.index++) {
        if (matches[this.index].from >= offset) return matches[this.index];
      }
    }
    return undefined;
  }
}
