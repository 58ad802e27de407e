import { isAscii, isUtf8 } from 'node:buffer';
import { ByteWriter } from '../../records/byte-writer.js';
import { Charset } from '../charset.js';
import type { Stretch } from './stretch.js';
import { doubled } from '../../records/arrays.js';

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
  /** By line. Bytes that are not in the charset have become U+FFFD. */
  readonly flaws: ReadonlyMap<number, LineFlaw>;
}

export interface LineOptions {
  charset?: string;
  /** A longer line comes in pieces. Default: 1 MB. */
  maxBytes?: number;
  /** Puts exactly one line feed between lines, so that several can be used as one text. */
  joinable?: boolean;
}

interface Spelling {
  charset: Charset;
  /** Each as latin1 text. */
  lineFeed: string;
  carriageReturn: string;
  byteOrderMark: string;
}

/** Finds the lines of stretches. The same bytes give the same lines, wherever a stretch ends. */
export class LineSplitter {
  private readonly spelling: Spelling;
  /** For `utf-16`, where the file's byte order mark decides. */
  private readonly bigEndian: Spelling | undefined;
  private readonly maxBytes: number;
  private readonly joinable: boolean;
  private readonly converted = new ByteWriter();

  constructor({ charset = 'utf-8', maxBytes = 2 ** 20, joinable = false }: LineOptions = {}) {
    const eitherOrder = /^utf-?16$/i.test(charset);
    this.spelling = spellingOf(eitherOrder ? 'utf-16le' : charset);
    this.bigEndian = eitherOrder ? spellingOf('utf-16be') : undefined;
    if (this.spelling.lineFeed.length > 2) throw new Error(`a file in ${charset} cannot be followed line by line`);
    [this.maxBytes, this.joinable] = [maxBytes, joinable];
  }

  split(stretch: Pick<Stretch, 'bytes' | 'offset' | 'opening' | 'before' | 'ended'>): Lines {
    const { bytes } = stretch;
    const spelling = (stretch.opening[0] === 0xfe && this.bigEndian) || this.spelling;
    const { lineFeed, carriageReturn, charset } = spelling;
    const unit = lineFeed.length;
    const latin1 = bytes.toString('latin1');
    const flaws = new Map<number, LineFlaw>();
    const before = stretch.before.toString('latin1');
    let start = textStart(latin1, before, stretch.offset, spelling);
    let isCut = stretch.offset > spelling.byteOrderMark.length && !before.endsWith(lineFeed) && before !== '\0\0';
    let starts: Int32Array = new Int32Array(64 + (bytes.length >> 6));
    let ends: Int32Array = new Int32Array(starts.length);
    let count = 0;
    let hasReturns = false;
    while (start < bytes.length) {
      let end = latin1.indexOf(lineFeed, start);
      while (unit === 2 && end >= 0 && (end - start) % 2 === 1) end = latin1.indexOf(lineFeed, end + 1);
      let next = end + unit;
      const isWhole = end >= 0;
      if (!isWhole) end = next = bytes.length;
      if (end > start && latin1.startsWith(carriageReturn, end - unit)) {
        end -= unit;
        hasReturns = true;
      }
      // Half of a line end may still be on its way.
      const isLong = end - start > this.maxBytes + (isWhole || stretch.ended ? 0 : unit - 1);
      if (isLong) end = next = start + wholeCharacters(bytes, start, this.maxBytes, charset);
      else if (!isWhole && !stretch.ended) break;
      if (isCut || isLong) flaws.set(count, isLong ? 'cut' : 'remainder');
      isCut = isLong;
      if (count + 1 === starts.length) [starts, ends] = [doubled(starts), doubled(ends)];
      starts[count] = start;
      ends[count++] = end;
      start = next;
    }
    starts[count] = start;
    const lines = { count, bytes, latin1, starts, ends, offsets: starts, flaws };
    const text = bytes.subarray(0, start);
    const isReady = charset.isUtf8 ? isUtf8(text) : unit === 1 && isAscii(text);
    return isReady && !(this.joinable && hasReturns) ? lines : this.convert(lines, flaws, charset);
  }

  private convert(source: Lines, flaws: Map<number, LineFlaw>, charset: Charset): Lines {
    const { converted } = this;
    const [starts, ends] = [new Int32Array(source.count + 1), new Int32Array(source.count)];
    for (let line = 0; line < source.count; line++) {
      const original = source.bytes.subarray(source.starts[line], source.ends[line]);
      const text = charset.decode(original);
      const isDamaged = text.includes('\ufffd') && !charset.encode(text).equals(original);
      if (isDamaged && !flaws.has(line)) flaws.set(line, 'charset');
      converted.text(text.toWellFormed());
      ends[line] = converted.position;
      converted.text('\n');
      starts[line + 1] = converted.position;
    }
    const bytes = converted.take();
    return { ...source, bytes, latin1: bytes.toString('latin1'), starts, ends };
  }
}

function spellingOf(name: string): Spelling {
  const charset = new Charset(name);
  const spelt = (text: string) => charset.encode(text).toString('latin1');
  const byteOrderMark = /^(utf|ucs)/i.test(name) ? spelt('\ufeff') : '';
  return { charset, lineFeed: spelt('\n'), carriageReturn: spelt('\r'), byteOrderMark };
}

/** Past a byte order mark, or past the zeros that a writer leaves when it goes on at its old offset in a truncated file. */
function textStart(latin1: string, before: string, offset: number, { byteOrderMark, lineFeed }: Spelling): number {
  if (offset === 0 && byteOrderMark !== '' && latin1.startsWith(byteOrderMark)) return byteOrderMark.length;
  if (offset > 0 && !/^\0+$/.test(before)) return 0;
  const zeros = /^\0*/.exec(latin1)![0].length;
  return zeros - (zeros % lineFeed.length);
}

/** How many of `most` bytes make whole characters. */
function wholeCharacters(bytes: Buffer, start: number, most: number, charset: Charset): number {
  if (!charset.isUtf8) {
    const length = charset.sourceLength(charset.toUtf8().write(bytes.subarray(start, start + most)));
    return length > most - 4 && length < most ? length : most;
  }
  let length = most;
  while (length > most - 3 && (bytes[start + length] & 0xc0) === 0x80) length--;
  return length;
}
