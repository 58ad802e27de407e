import { isAscii, isUtf8 } from 'node:buffer';
import { characterStart } from '../codec/stream-decoder.js';
import { ByteWriter, doubled } from '../records/byte-writer.js';
import { Charset } from '../codec/charset.js';
import type { Stretch } from './stretch.js';

/** A line that is too long comes as pieces: each is `cut`, apart from the `remainder`. */
export type LineFlaw = 'cut' | 'remainder' | 'charset';

/** The whole lines at the start of a stretch, in valid UTF-8. */
export interface Lines {
  readonly count: number;
  readonly bytes: Buffer;
  /** `bytes` with one character for each, so that offsets fit both. */
  readonly latin1: string;
  /** Where each line's text lies in `bytes`, without its line end. */
  readonly starts: Int32Array;
  readonly ends: Int32Array;
  /** Where each line starts in the stretch, and at `count` where the last one ends: what to `take`. */
  readonly offsets: Int32Array;
  /** Where each line's text ends in the stretch. */
  readonly endOffsets: Int32Array;
  /** By line. Bytes that are not in the charset have been spelled out. */
  readonly flaws: ReadonlyMap<number, LineFlaw>;
}

/** The options of a `LineSplitter`. */
export interface LineOptions {
  charset?: string;
  /** A longer line comes in pieces. Default: 1 MB. */
  maxBytes?: number;
  /** Puts exactly one line feed between lines, so that several can be used as one text. */
  joinable?: boolean;
}

type Place = Pick<Stretch, 'bytes' | 'offset' | 'opening' | 'before' | 'ended'>;

const ZEROS = /\0*/y;

/** How a charset writes the characters that give a file its shape. Each is latin1 text. */
class Spelling {
  readonly charset: Charset;
  readonly lineFeed: string;
  readonly carriageReturn: string;
  readonly zero: string;
  /** Where the charset has none, the zero stands in for it. */
  readonly mark: string;

  constructor(name: string) {
    this.charset = new Charset(name);
    const spelt = (text: string) => this.charset.encode(text).toString('latin1');
    [this.lineFeed, this.carriageReturn, this.zero] = ['\n', '\r', '\0'].map(spelt);
    this.mark = /^(utf|ucs)/i.test(name) ? spelt('\ufeff') : this.zero;
  }

  /** The next whole `character` from `from` on, or the end of the text. */
  find(text: string, character: string, from: number): number {
    let at = text.indexOf(character, from);
    while (at >= 0 && at % this.charset.unit !== 0) at = text.indexOf(character, at + 1);
    return at < 0 ? text.length : at;
  }

  /** Past what is no part of the line at `at`: byte order marks of joined files, and holes that a writer has left. */
  pastPadding(text: string, at: number): number {
    for (; ; at += this.mark.length) {
      ZEROS.lastIndex = at;
      const zeros = ZEROS.exec(text)![0].length;
      at += zeros - (zeros % this.charset.unit);
      if (!text.startsWith(this.mark, at)) return at;
    }
  }

  /** Whether a line begins after these two bytes, or after the fewer that the file has. */
  beginsLine(before: string): boolean {
    const { lineFeed, carriageReturn, zero, mark } = this;
    return before === '' || [lineFeed, carriageReturn, zero, mark.slice(-2)].some((end) => before.endsWith(end));
  }
}

/** What ASCII looks like in UTF-16, as when PowerShell appends to a file of another charset. */
const WIDE_TEXT = /(?:[^\0]\0){3}/;

/**
 * Finds the lines of stretches. The same bytes give the same lines, wherever a stretch ends. A line ends in LF or CRLF,
 * and in a lone CR unless the line before it ended in LF.
 */
export class LineSplitter {
  private readonly spelling: Spelling;
  /** For `utf-16`, where the file's first byte decides. */
  private readonly bigEndian: Spelling | undefined;
  private readonly maxBytes: number;
  private readonly joinable: boolean;
  private readonly converted = new ByteWriter();

  /** @limit Log adapter | A line | {bytes maxBytes} | It comes in flagged parts. */
  constructor({ charset = 'utf-8', maxBytes = 2 ** 20, joinable = false }: LineOptions = {}) {
    const eitherOrder = /^utf-?16$/i.test(charset);
    this.spelling = new Spelling(eitherOrder ? 'utf-16le' : charset);
    this.bigEndian = eitherOrder ? new Spelling('utf-16be') : undefined;
    if (this.spelling.charset.unit > 2) throw new Error(`a file in ${charset} cannot be followed line by line`);
    [this.maxBytes, this.joinable] = [maxBytes, joinable];
  }

  get unit(): number {
    return this.spelling.charset.unit;
  }

  objectionTo(opening: Buffer): string | undefined {
    return this.spellingOf({ opening }).charset.objectionTo(opening);
  }

  split(stretch: Place): Lines {
    const { bytes } = stretch;
    const spelling = this.spellingOf(stretch);
    const { lineFeed, carriageReturn, charset } = spelling;
    const { unit } = charset;
    const latin1 = bytes.toString('latin1');
    const flaws = new Map<number, LineFlaw>();
    const before = stretch.before.toString('latin1');
    const twoBefore = (at: number) => (at < 2 ? (before + latin1.slice(0, at)).slice(-2) : latin1.slice(at - 2, at));
    const paddingInitial = spelling.mark.charCodeAt(0);
    let starts: Int32Array = new Int32Array(64 + (bytes.length >> 6));
    let ends: Int32Array = new Int32Array(starts.length);
    // The LF of a CRLF may come later than its CR.
    let start = before.endsWith(carriageReturn) && latin1.startsWith(lineFeed) ? unit : 0;
    let afterLineFeed = twoBefore(start).endsWith(lineFeed);
    let [count, nextLineFeed] = [0, -1];
    let [hasReturns, isIrregular] = [false, false];
    while (start < bytes.length) {
      const past = bytes[start] === 0 || bytes[start] === paddingInitial ? spelling.pastPadding(latin1, start) : start;
      if (past > start) {
        [start, afterLineFeed] = [past, false];
        isIrregular ||= count > 0;
        continue;
      }
      if (nextLineFeed < start) nextLineFeed = spelling.find(latin1, lineFeed, start);
      let end = afterLineFeed ? nextLineFeed : Math.min(spelling.find(latin1, carriageReturn, start), nextLineFeed);
      if (end + unit === nextLineFeed && nextLineFeed < bytes.length) end = nextLineFeed;
      const isWhole = end < bytes.length;
      let next = isWhole ? end + unit : end;
      if (end > start && latin1.startsWith(carriageReturn, end - unit)) {
        end -= unit;
        hasReturns = true;
      }
      // Half of a line end may still be on its way.
      const isLong = end - start > this.maxBytes + (isWhole || stretch.ended ? 0 : unit - 1);
      if (isLong) end = next = start + wholeCharacters(bytes, start, this.maxBytes, charset);
      else if (!isWhole && !stretch.ended) break;
      if (isLong) flaws.set(count, 'cut');
      else if (!afterLineFeed && !spelling.beginsLine(twoBefore(start))) flaws.set(count, 'remainder');
      afterLineFeed = next > nextLineFeed;
      isIrregular ||= isWhole && !afterLineFeed;
      if (count + 1 === starts.length) [starts, ends] = [doubled(starts), doubled(ends)];
      starts[count] = start;
      ends[count++] = end;
      start = next;
    }
    starts[count] = start;
    const lines = { count, bytes, latin1, starts, ends, offsets: starts, endOffsets: ends, flaws };
    const text = bytes.subarray(starts[0], start);
    const isReady = unit === 1 && !text.includes(0) && (charset.isUtf8 ? isUtf8(text) : isAscii(text));
    return isReady && !isIrregular && !(this.joinable && hasReturns) ? lines : this.convert(lines, flaws, charset);
  }

  /** For a reader that finds records by itself: the bytes without the padding before lines, and the way back to the stretch. */
  withoutPadding(stretch: Place): { bytes: Buffer; sourceOf(this: void, at: number): number } {
    const { bytes } = stretch;
    const spelling = this.spellingOf(stretch);
    if (![spelling.zero, spelling.mark].some((padding) => bytes.includes(padding, 0, 'latin1')))
      return { bytes, sourceOf: (at) => at };
    const latin1 = bytes.toString('latin1');
    const parts: Buffer[] = [];
    /** For each part, where it starts in the result and how much was left out before it. */
    const [starts, shifts] = [[0], [0]];
    let [zero, mark, kept] = [-1, -1, 0];
    for (let at = 0; ;) {
      if (zero < at) zero = spelling.find(latin1, spelling.zero, at);
      if (mark < at) mark = spelling.find(latin1, spelling.mark, at);
      const padding = Math.min(zero, mark);
      if (padding === bytes.length) break;
      at = spelling.pastPadding(latin1, padding);
      const before = stretch.before.toString('latin1') + latin1.slice(Math.max(padding - 2, 0), padding);
      if (!spelling.beginsLine(before)) continue;
      parts.push(bytes.subarray(kept, padding));
      starts.push(padding - shifts.at(-1)!);
      shifts.push((kept = at) - starts.at(-1)!);
    }
    let part = 0;
    const sourceOf = (at: number) => {
      while (starts[part] > at) part--;
      while (starts[part + 1] <= at) part++;
      return at + shifts[part];
    };
    return { bytes: Buffer.concat([...parts, bytes.subarray(kept)]), sourceOf };
  }

  private spellingOf({ opening }: Pick<Place, 'opening'>): Spelling {
    return ((opening[0] === 0xfe || (opening[0] === 0 && opening[1] > 0)) && this.bigEndian) || this.spelling;
  }

  private convert(source: Lines, flaws: Map<number, LineFlaw>, charset: Charset): Lines {
    const { converted } = this;
    const [starts, ends] = [new Int32Array(source.count + 1), new Int32Array(source.count)];
    for (let line = 0; line < source.count; line++) {
      const { utf8, isValid } = charset.read(source.bytes.subarray(source.starts[line], source.ends[line]));
      const isWide = utf8.includes(0) && WIDE_TEXT.test(utf8.toString('latin1'));
      if ((!isValid || isWide) && !flaws.has(line)) flaws.set(line, 'charset');
      converted.append(utf8);
      ends[line] = converted.position;
      converted.text('\n');
      starts[line + 1] = converted.position;
    }
    const bytes = converted.take();
    return { ...source, bytes, latin1: bytes.toString('latin1'), starts, ends };
  }
}

/** How many of `most` bytes make whole characters. */
function wholeCharacters(bytes: Buffer, start: number, most: number, charset: Charset): number {
  if (charset.isUtf8) return characterStart(bytes, start + most) - start;
  const length = charset.sourceLength(charset.toUtf8().write(bytes.subarray(start, start + most)));
  return length > most - 4 && length < most ? length : most;
}
