/** An escape, a character class, the start of a group, or any one character. */
const PIECE = /\\k<[^>]+>|\\.|\[(?:\\.|[^\]\\])*\]|\(\?<(?![=!])[^>]+>|\(\??|./gs;
/** A piece that matches one character, and one that matches none. */
const ONE_CHARACTER = /^(\\[^a-zA-Z\d]|\\[dstw]|[ -#%-',\-/-Z_-z~])$/;
const NO_CHARACTER = /^(\^|\$|\\b)$/;

export interface Group {
  name: string;
  /** Its place in a match. */
  number: number;
}

/** The key `pattern`, made ready for records. */
export class RecordPattern {
  readonly groups: Group[] = [];
  /** After `locate`: the lines of the record that lie beyond the match, each after a line feed. */
  beyond = '';
  private readonly usual: RegExp;
  private readonly acrossLines: RegExp | undefined;
  private readonly mindsLines: boolean;
  /** For the leading groups that only plain characters separate: how many stand before each. */
  private readonly gaps: number[];
  /** Whether nothing can follow the last group in a match. */
  private readonly endsInGroup: boolean;

  /**
   * A pattern is usually written for a record's first line. Its last `.*` therefore goes on to the end of the record,
   * and the other dots stay in their line. Failing that, it is tried on the first line, and then with dots that cross
   * lines.
   */
  constructor({ source, flags }: RegExp, multiline: boolean) {
    const named = source.match(PIECE) ?? [];
    const pieces = this.numbered(named);
    const outline = outlineOf(named);
    this.mindsLines = !multiline || source.includes('\\n');
    this.gaps = gapsIn(outline);
    this.endsInGroup = !outline.includes('|') && /G0*$/.test(outline);
    const everyDot = new RegExp(pieces.join(''), flags.includes('s') ? flags : `${flags}s`);
    if (!multiline || flags.includes('s')) {
      this.usual = everyDot;
      return;
    }
    const last = pieces.lastIndexOf('.');
    const reachesEnd = /^[*+]\??(\)[?*]?|\\s\*|\$)*$/.test(pieces.slice(last + 1).join(''));
    const widened = pieces.map((piece, index) =>
      piece !== '.' ? piece : index === last && reachesEnd ? '[^]' : '[^\\n]',
    );
    [this.usual, this.acrossLines] = [new RegExp(widened.join(''), flags), everyDot];
  }

  /**
   * Puts a start and an end for each group into `places`, or -1 twice. Asking the engine for them would triple its
   * cost, so they are counted where the pattern allows, and otherwise any place with the same text will do.
   */
  locate(record: string, places: Int32Array): boolean {
    const match = this.usual.exec(record) ?? this.otherwise(record);
    if (!match) return false;
    const lineEnd = this.mindsLines ? -1 : record.indexOf('\n', match.index + match[0].length);
    this.beyond = lineEnd < 0 ? '' : record.slice(lineEnd);
    const { groups, gaps } = this;
    let end = match.index;
    for (let index = 0; index < groups.length; index++) {
      const text = match[groups[index].number];
      if (text === undefined) {
        places[2 * index] = places[2 * index + 1] = -1;
        continue;
      }
      let start;
      if (index < gaps.length) start = end + gaps[index];
      else if (this.endsInGroup && index === groups.length - 1) start = match.index + match[0].length - text.length;
      else if ((start = record.indexOf(text, end)) < 0) start = record.indexOf(text);
      places[2 * index] = start;
      places[2 * index + 1] = end = start + text.length;
    }
    return true;
  }

  private otherwise(record: string): RegExpExecArray | null {
    const lineEnd = record.indexOf('\n');
    if (!this.acrossLines || lineEnd < 0) return null;
    return (this.mindsLines ? null : this.usual.exec(record.slice(0, lineEnd))) ?? this.acrossLines.exec(record);
  }

  /** Without the names, a match builds no object of groups, which would double its cost. */
  private numbered(pieces: string[]): string[] {
    const refersToNames = pieces.some((piece) => piece.startsWith('\\k<'));
    let number = 0;
    return pieces.map((piece) => {
      const isNamed = piece.startsWith('(?<');
      if (isNamed || piece === '(') number++;
      if (isNamed) this.groups.push({ name: piece.slice(3, -1), number });
      return isNamed && !refersToNames ? '(' : piece;
    });
  }
}

/**
 * The top level of a pattern, a letter for each part: `G` is a named group with no other in it, `1` and `0` match so
 * many characters, `|` stands for itself, `*` repeats, and `?` is anything else.
 */
function outlineOf(pieces: readonly string[]): string {
  const parts: string[] = [];
  let depth = 0;
  for (const piece of pieces) {
    const isNamed = piece.startsWith('(?<');
    if (depth > 0) {
      if (isNamed) parts[parts.length - 1] = '?';
    } else if (isNamed) parts.push('G');
    else if (piece === '|') parts.push('|');
    else if ('*+?{'.includes(piece)) parts.push('*');
    else parts.push(ONE_CHARACTER.test(piece) ? '1' : NO_CHARACTER.test(piece) ? '0' : '?');
    if (piece.startsWith('(')) depth++;
    else if (piece === ')') depth--;
  }
  return parts.join('');
}

function gapsIn(outline: string): number[] {
  if (outline.includes('|')) return [];
  return Array.from(outline.matchAll(/([01]*)G(?!\*)/gy), ([, gap]) => gap.replaceAll('0', '').length);
}
