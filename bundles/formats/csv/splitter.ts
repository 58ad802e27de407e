import { isNewline } from './dialect.js';
import { FieldMarks } from './marks.js';
import { excerpt } from 'keelson/codec';
import { MAX_FIELDS } from '../settings.js';

/** What `split` returns for a row that more bytes must complete, and for one that is wrong. */
export const INCOMPLETE = -1;
export const MALFORMED = -2;
/** What `quotedEnd` returns for a quote that is part of the text. */
const UNQUOTED = -3;

const TAB = 0x09;
const LF = 0x0a;
const CR = 0x0d;
const SPACE = 0x20;
const DOUBLE_QUOTE = 0x22;
const BACKSLASH = 0x5c;
const CONTROLS = String.fromCharCode(...Array(SPACE).keys());
const NO_BYTES = Buffer.alloc(0);

function isUnusual(byte: number): boolean {
  return byte < SPACE || byte === DOUBLE_QUOTE;
}

/** Finds the fields of one row at a time, as offsets. */
export class RowSplitter {
  /** The start and end of each field, without quotes, from the index that `split` was given. */
  cells = new Int32Array(1024);
  /** The indexes in `cells` of the fields that hold a doubled quote. */
  readonly escaped: number[] = [];
  /** Of the last row: its number of fields, whether any was quoted, and where it ends before its line break. */
  count = 0;
  hasQuotes = false;
  rowEnd = 0;
  problem = '';
  problemAt = 0;
  /** Whether a quoted field may have held a line break since `load`. */
  hasBreakInField = false;
  /** How many fields a full row has, if that is known. */
  width = 0;

  private bytes: Buffer = NO_BYTES;
  private marks = new FieldMarks(NO_BYTES, 0);
  private length = 0;
  private isLast = false;
  private readonly delimiter: Buffer;
  private readonly quote: Buffer;
  /** None if rows end with a newline of any kind. */
  readonly lineBreak: Buffer | undefined;
  private readonly delimiterByte: number = 0;
  private readonly quoteByte: number = 0;
  private readonly delimiterLength: number = 0;
  /** Rows end with a newline, the delimiter is one byte, and the quote is none or the double one. */
  private isUsual: boolean;
  private readonly isTabbed: boolean;
  /** Where `splitUsual` has stopped, and whether the row ends there. */
  private reached = 0;
  private hasEnded = false;
  /** A bit for each column that has had a quoted or unusual field. The last is for all further ones. */
  private unusualFields = 0;
  private lacking: string | undefined;

  constructor(delimiter: string, quote: string, lineBreak: string) {
    this.delimiter = Buffer.from(delimiter);
    this.quote = Buffer.from(quote);
    this.lineBreak = isNewline(lineBreak) ? undefined : Buffer.from(lineBreak);
    this.delimiterByte = this.delimiter[0];
    this.quoteByte = this.quote.at(0) ?? -1;
    this.delimiterLength = this.delimiter.length;
    this.isTabbed = delimiter === '\t';
    this.isUsual = !this.lineBreak && this.delimiterLength === 1 && (quote === '"' || quote === '');
  }

  load(bytes: Buffer, isLast: boolean): void {
    this.bytes = bytes;
    this.marks = new FieldMarks(bytes, this.delimiterByte);
    this.hasBreakInField = false;
    this.length = bytes.length;
    this.isLast = isLast;
    this.escaped.length = 0;
    this.unusualFields = 0;
    this.lacking = undefined;
  }

  /** As `split`, for a text that ends at `end`. The marks know no such end, so this splitter no longer uses them. */
  splitUpTo(start: number, end: number, first: number): number {
    this.length = end;
    this.width = 0;
    this.isUsual = false;
    return this.split(start, first);
  }

  /** Reads the row at `start` into `cells` from `first` on. Returns where the next one starts. */
  split(start: number, first: number): number {
    const { bytes, length, delimiterByte, delimiterLength, quoteByte } = this;
    let index = first;
    let at = start;
    this.hasQuotes = false;
    for (; ; at += delimiterLength) {
      if (this.isUsual) {
        if (at >= this.marks.coveredUntil) this.marks.cover(at);
        index = this.splitUsual(at, index, first);
        at = this.reached;
        if (this.hasEnded) break;
      }
      if (index + 2 > this.cells.length) this.reserve(index + 2);
      const byte = at < length ? bytes[at] : -2;
      const opening = byte === quoteByte || byte === SPACE ? this.openingQuote(at) : -1;
      const end = opening < 0 ? UNQUOTED : this.quotedEnd(opening, index);
      if (end === UNQUOTED) {
        this.cells[index] = at;
        this.cells[index + 1] = at = this.plainEnd(at);
      } else if ((at = end) < 0) return at;
      // The last few bytes come here too, and must not make their column seem unusual.
      if (opening >= 0 || !this.isUsual || this.holdsUnusualByte(index))
        this.unusualFields |= 1 << Math.min((index - first) >> 1, 31);
      index += 2;
      if (at >= length || bytes[at] !== delimiterByte || (delimiterLength > 1 && !this.has(this.delimiter, at))) break;
      if (index - first >= 2 * MAX_FIELDS) return this.malformed(at, `the row has more than ${MAX_FIELDS} fields`);
    }
    this.count = (index - first) >> 1;
    this.rowEnd = at;
    return this.hasEnded && bytes[at] === LF ? at + 1 : this.afterBreak(at);
  }

  /**
   * Takes fields for as long as they hold neither a control nor a double quote, looking only at the marked bytes.
   * Returns the next index. `reached` is then the row's end, or the start of an unusual field.
   */
  private splitUsual(start: number, index: number, first: number): number {
    const { bytes, cells, delimiterByte } = this;
    const { bits: marks, blocks } = this.marks;
    const lastIndex = Math.min(cells.length, first + 2 * MAX_FIELDS) - 66;
    let hasEnded = false;
    let ahead = -1 << start;
    scanning: for (let block = start >> 5; block < blocks && index <= lastIndex; block++, ahead = -1) {
      for (let bits = marks[block] & ahead; bits !== 0; bits &= bits - 1) {
        const at = ((block << 5) + 31 - Math.clz32(bits & (0 - bits))) | 0;
        const byte = bytes[at];
        if (byte !== delimiterByte) {
          hasEnded = byte === LF || byte === CR;
          if (!hasEnded && isUnusual(byte)) break scanning;
          if (!hasEnded) continue;
        }
        cells[index] = start;
        cells[(index + 1) | 0] = at;
        index = (index + 2) | 0;
        start = hasEnded ? at : (at + 1) | 0;
        if (hasEnded) break scanning;
      }
    }
    this.reached = start;
    this.hasEnded = hasEnded;
    return index;
  }

  /** What a column cannot hold, as far as the scan has shown. */
  lackingIn(field: number): string {
    if ((this.unusualFields & (1 << Math.min(field, 31))) !== 0) return '';
    return (this.lacking ??= `${CONTROLS}"${this.delimiter.toString()}${this.bytes.includes(BACKSLASH) ? '' : '\\'}`);
  }

  /** Where the row after the one at `start` begins, if quotes do not count. */
  skipLine(start: number): number {
    let at = start;
    while (at < this.length && !this.isBreak(at)) at++;
    this.rowEnd = at;
    return this.afterBreak(at);
  }

  /** How many fields stand between these places, if every tab counts. */
  tabbedFields(start: number, end: number): number {
    let count = 1;
    for (let at = start; at < end; at++) if (this.bytes[at] === TAB) count++;
    return count;
  }

  /** Whether the last row, which was put at `first`, is an empty line or a spreadsheet's empty row. */
  isBlank(first: number): boolean {
    const { bytes, cells } = this;
    if (this.hasQuotes) return false;
    for (let index = first; index < first + 2 * this.count; index += 2) {
      for (let at = cells[index]; at < cells[index + 1]; at++) if (bytes[at] > SPACE || bytes[at] === 0) return false;
    }
    return true;
  }

  /** The fields of the last row, which was put at `first`, each cut after `maxBytes`. */
  texts(first: number, maxBytes: number): string[] {
    const quote = this.quote.toString();
    return Array.from({ length: this.count }, (_, field) => {
      const index = first + 2 * field;
      const text = this.bytes.toString(
        'utf8',
        this.cells[index],
        Math.min(this.cells[index + 1], this.cells[index] + maxBytes),
      );
      return this.escaped.includes(index) ? text.replaceAll(quote + quote, () => quote) : text;
    });
  }

  /** Forgets a row that was put at `first`. */
  discard(first: number): void {
    const { escaped } = this;
    while (escaped.length > 0 && escaped[escaped.length - 1] >= first) escaped.pop();
  }

  /** The bytes that `cells` refer to from now on: a copy with single quotes, if any were doubled. */
  unescape(): Buffer {
    const { bytes, cells, escaped } = this;
    if (escaped.length === 0) return bytes;
    const text = Buffer.allocUnsafeSlow(bytes.length);
    text.set(bytes);
    for (const index of escaped) cells[index + 1] = this.undouble(text, cells[index], cells[index + 1]);
    return text;
  }

  reserve(size: number): void {
    if (size <= this.cells.length) return;
    const grown = new Int32Array(2 * size);
    grown.set(this.cells);
    this.cells = grown;
  }

  /** Copies a field into the same place in `text`, without the first quote of each pair. Returns its new end. */
  private undouble(text: Buffer, start: number, end: number): number {
    const { bytes, quote, quoteByte } = this;
    const width = quote.length;
    let to = start;
    for (let at = start; at < end;) {
      const byte = bytes[at];
      if (byte === quoteByte && (width === 1 || this.has(quote, at))) {
        for (let index = 0; index < width; index++) text[to++] = quote[index];
        at += 2 * width;
      } else {
        text[to++] = byte;
        at++;
      }
    }
    return to;
  }

  private holdsUnusualByte(index: number): boolean {
    const { bytes, cells } = this;
    for (let at = cells[index]; at < cells[index + 1]; at++) if (isUnusual(bytes[at])) return true;
    return false;
  }

  /** The first delimiter or line break. */
  private plainEnd(start: number): number {
    const { bytes, length, delimiterByte } = this;
    let at = start;
    while (at < length && !this.isBreak(at) && !(bytes[at] === delimiterByte && this.has(this.delimiter, at))) at++;
    return at;
  }

  /** Where the field's opening quote stands, after any blanks. -1 if it has none. */
  private openingQuote(start: number): number {
    const at = this.skipBlanks(start);
    return this.quoteByte >= 0 && this.has(this.quote, at) ? at : -1;
  }

  private quotedEnd(opening: number, index: number): number {
    const { bytes, length, quote, quoteByte } = this;
    const start = opening + quote.length;
    let isEscaped = false;
    let mayHaveBreak = false;
    let at = start;
    for (; ; at++) {
      for (let byte; at < length && (byte = bytes[at]) !== quoteByte; at++) if (byte <= CR) mayHaveBreak = true;
      if (at >= length) break;
      if (!this.has(quote, at)) continue;
      if (!this.has(quote, at + quote.length)) break;
      isEscaped = true;
      at += 2 * quote.length - 1;
    }
    const end = at < length ? this.skipBlanks(at + quote.length) : INCOMPLETE;
    const objection = this.isTabbed ? this.objectionToQuotes(opening, end, mayHaveBreak) : undefined;
    if (objection !== undefined) return objection;
    if (end === INCOMPLETE) return this.isLast ? this.malformed(opening, 'this quote is never closed') : INCOMPLETE;
    this.cells[index] = start;
    this.cells[index + 1] = at;
    this.hasQuotes = true;
    this.hasBreakInField = mayHaveBreak || this.hasBreakInField;
    if (isEscaped) this.escaped.push(index);
    return end;
  }

  /**
   * Most programs that write tabs know no quoting. So a quote is text unless it both opens and closes a field, and it
   * never joins lines that are each a full row. `end` is after the closing quote, if one was found.
   */
  private objectionToQuotes(opening: number, end: number, mayHaveBreak: boolean): number | undefined {
    const { bytes, length, isLast } = this;
    if (end === INCOMPLETE && isLast) return UNQUOTED;
    if (end >= 0 && end < length && bytes[end] !== TAB && !this.isBreak(end))
      return this.mayBeCutMark(end) ? INCOMPLETE : UNQUOTED;
    const until = end < 0 ? length : end;
    let firstBreak = mayHaveBreak || this.lineBreak ? opening : until;
    while (firstBreak < until && !this.isBreak(firstBreak)) firstBreak++;
    if (firstBreak === until || this.width < 2) return undefined;
    let start = opening;
    while (start > 0 && !this.isBreak(start - (this.lineBreak?.length ?? 1))) start--;
    for (let fullRows = 0; start < until;) {
      const next = this.skipLine(start);
      if (next === INCOMPLETE) return INCOMPLETE;
      if (this.tabbedFields(start, this.rowEnd) >= this.width && ++fullRows === 2) return UNQUOTED;
      start = next;
    }
    return undefined;
  }

  private skipBlanks(start: number): number {
    const { bytes } = this;
    let at = start;
    while (
      at < this.length &&
      (bytes[at] === SPACE || bytes[at] === TAB) &&
      !this.has(this.delimiter, at) &&
      !this.isBreak(at)
    )
      at++;
    return at;
  }

  private afterBreak(at: number): number {
    const { bytes, lineBreak } = this;
    if (at >= this.length) return this.isLast ? at : INCOMPLETE;
    if (!this.isBreak(at)) return this.strayText(at);
    if (lineBreak) return at + lineBreak.length;
    return bytes[at] === CR && at + 1 < this.length && bytes[at + 1] === LF ? at + 2 : at + 1;
  }

  /** Whether the bytes end in what more of them may make a delimiter, quote or line break. */
  private mayBeCutMark(at: number): boolean {
    const rest = this.bytes.subarray(at);
    const isCutMark = (mark: Buffer | undefined) => mark !== undefined && mark.subarray(0, rest.length).equals(rest);
    return !this.isLast && [this.delimiter, this.quote, this.lineBreak].some(isCutMark);
  }

  private strayText(at: number): number {
    if (this.mayBeCutMark(at)) return INCOMPLETE;
    const expected = `expected ${excerpt(this.delimiter.toString())} or the end of the row after a closing quote`;
    return this.malformed(at, `${expected}; a quote inside a field is written twice`);
  }

  private isBreak(at: number): boolean {
    return this.lineBreak ? this.has(this.lineBreak, at) : this.bytes[at] === LF || this.bytes[at] === CR;
  }

  private has(mark: Buffer, at: number): boolean {
    const { bytes } = this;
    if (at + mark.length > this.length) return false;
    for (let index = 0; index < mark.length; index++) if (bytes[at + index] !== mark[index]) return false;
    return true;
  }

  private malformed(at: number, problem: string): number {
    this.problem = problem;
    this.problemAt = at;
    return MALFORMED;
  }
}
