import { isAscii } from 'node:buffer';
import type { Lines } from 'keelson/files';

const FLAWS = {
  cut: 'the line is too long, and comes in parts',
  remainder: 'this is the rest of a line that was too long or half written',
  charset: "the text is not valid in the context's charset",
};

/** From a line's first byte that is not ASCII to its end. */
const NOT_ASCII = /([\x80-\xff][^\n]*)/;

interface Piece {
  start: number;
  text: string;
  /** How the file differed from this text. */
  flaw?: string;
}

/**
 * The whole lines of a stretch as one text, each with `\n` after it. One character beyond Latin-1 makes V8 hold a whole
 * string, and each slice of it, in a form that is much slower to match and encode. So the pieces are kept too.
 */
export class StretchText {
  readonly whole: string;
  private readonly pieces: Piece[] = [];
  private length = 0;
  private current = 0;

  /** `asInFile`: the lines still have the file's own line ends. */
  constructor({ count, bytes, latin1, starts, ends, flaws }: Lines, asInFile: boolean) {
    if (flaws.size > 0) {
      for (let line = 0; line < count; line++) {
        const flaw = flaws.get(line);
        this.add(`${bytes.toString('utf8', starts[line], ends[line])}\n`, flaw && FLAWS[flaw]);
      }
    } else if (count > 0) {
      const saved = latin1.slice(starts[0], ends[count - 1]);
      const text = asInFile && saved.includes('\r') ? saved.replaceAll('\r\n', '\n') : saved;
      const pieces = isAscii(bytes) ? [text] : text.split(NOT_ASCII);
      pieces.forEach((piece, index) => this.add(index % 2 === 0 ? piece : Buffer.from(piece, 'latin1').toString()));
      this.add('\n');
    }
    this.whole = this.pieces.map(({ text }) => text).join('');
  }

  /** Calls of this and of `flawIn` must move forward through the text. */
  slice(start: number, end: number): string {
    const piece = this.pieces[this.seek(start)];
    const isWithin = end <= piece.start + piece.text.length;
    return isWithin ? piece.text.slice(start - piece.start, end - piece.start) : this.whole.slice(start, end);
  }

  flawIn(start: number, end: number): string | undefined {
    const { pieces } = this;
    for (let index = this.seek(start); index < pieces.length && pieces[index].start < end; index++) {
      if (pieces[index].flaw !== undefined) return pieces[index].flaw;
    }
    return undefined;
  }

  /** Where the line that holds `offset` starts, and how many lines there are from there on. */
  linesFrom(offset: number): { start: number; count: number } {
    const start = offset && this.whole.lastIndexOf('\n', offset - 1) + 1;
    let count = 0;
    for (let at = start; at < this.whole.length; at = this.whole.indexOf('\n', at) + 1) count++;
    return { start, count };
  }

  private add(text: string, flaw?: string): void {
    this.pieces.push({ start: this.length, text, flaw });
    this.length += text.length;
  }

  private seek(offset: number): number {
    while (this.current + 1 < this.pieces.length && this.pieces[this.current + 1].start <= offset) this.current++;
    return this.current;
  }
}
