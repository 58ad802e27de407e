/** An escape, a character class, the start of a group, or any one character. */
const PIECE = /\\k<[^>]+>|\\.|\[(?:\\.|[^\]\\])*\]|\(\?<(?![=!])[^>]+>|\(\??|./gs;

/** The key `pattern`, made ready for records. */
export class RecordPattern {
  /** The name of each named group, with its number. */
  readonly groups: { name: string; number: number }[] = [];
  private readonly usual: RegExp;
  private readonly acrossLines: RegExp | undefined;

  /**
   * A pattern is usually written for a record's first line. Its last `.*` therefore goes on to the end of the record,
   * and the other dots stay in their line unless there is no match that way.
   */
  constructor({ source, flags }: RegExp, multiline: boolean) {
    const pieces = this.numbered(source.match(PIECE) ?? []);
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

  exec(record: string): RegExpExecArray | null {
    return this.usual.exec(record) ?? this.acrossLines?.exec(record) ?? null;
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
