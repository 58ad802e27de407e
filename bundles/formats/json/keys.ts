import { MAP_NAMES, type Cell, type Field, type Level, type MapName } from 'keelson/records';
import { Kind, type JsonSyntax } from './syntax.js';
import { valueAt } from './values.js';

/** More names than these are forgotten between scans, so that ever-changing keys take no more and more memory. */
const REMEMBERED_KEYS = 2048;
const LONGEST_PREDICTED_BYTES = 256;

/** A member's name at one level of a record. */
export class Key {
  readonly field: Field;
  /** The level of its members, if it is one of the two maps. */
  readonly map: MapName | undefined;
  /** The key that followed it last time, and the other one before that. */
  next: Key | undefined = undefined;
  otherNext: Key | undefined = undefined;
  /** How it was written, quotes included, as words of four bytes of which the last may overlap. Made on a second use. */
  words: number[] | undefined = undefined;
  byteLength = 0;

  /** The column that it fills in the current scan: one of the three, or none if it is in the overflow. */
  offsets: Int32Array | undefined = undefined;
  numbers: Float64Array | undefined = undefined;
  cells: Cell[] | undefined = undefined;
  kinds = 0;
  count = 0;
  /** The last row whose text had half a surrogate pair, and so could not be a span. */
  loneRow = -1;
  /** Its last list or map in the current scan, and where that stood. */
  private nested: Cell = undefined;
  private nestedStart = 0;
  private nestedEnd = 0;

  constructor(
    readonly level: Level,
    name: string,
    /** Its numbers stay text, so that no digit is lost. */
    readonly isDecimal = false,
  ) {
    this.field = level === 'top' ? name : [level, name];
    this.map = level === 'top' ? MAP_NAMES.find((map) => map === name) : undefined;
  }

  /** Senders such as Beats repeat whole objects in every record. Those are parsed once, and become one constant. */
  nestedAt(bytes: Buffer, start: number, end: number): Cell {
    const distance = this.nestedStart - start;
    let at = start;
    if (this.nestedEnd - end === distance) while (at < end && bytes[at] === bytes[at + distance]) at++;
    if (at < end)
      [this.nested, this.nestedStart, this.nestedEnd] = [valueAt(bytes, Kind.Nested, start, end), start, end];
    return this.nested;
  }

  reset(): void {
    this.nested = undefined;
    this.nestedStart = this.nestedEnd = 0;
    this.offsets = this.numbers = this.cells = undefined;
    this.kinds = this.count = 0;
    this.loneRow = -1;
  }
}

/** The names of one level. Records mostly repeat their order, so a name is predicted and compared, not decoded. */
export class KeyTable {
  /** Stands before the first member of an object. */
  start: Key;
  /** Where the name that `read` returned ends. */
  end = 0;
  private readonly keys = new Map<string, Key>();

  constructor(
    private readonly level: Level,
    private readonly isDecimal: (field: string) => boolean,
  ) {
    this.start = new Key(level, '');
  }

  read(syntax: JsonSyntax, at: number, previous: Key): Key {
    const { next, otherNext } = previous;
    if (next && this.standsAt(next, syntax, at)) return next;
    const key = otherNext && this.standsAt(otherNext, syntax, at) ? otherNext : this.lookUp(syntax, at);
    previous.otherNext = next;
    return (previous.next = key);
  }

  trim(): void {
    if (this.keys.size <= REMEMBERED_KEYS) return;
    this.keys.clear();
    this.start = new Key(this.level, '');
  }

  private standsAt({ words, byteLength }: Key, { view, length }: JsonSyntax, at: number): boolean {
    const wordsEnd = at + Math.max(byteLength, 4);
    if (!words || wordsEnd > length) return false;
    const last = words.length - 1;
    for (let index = 0; index < last; index++) if (view.getInt32(at + 4 * index, true) !== words[index]) return false;
    this.end = at + byteLength;
    return view.getInt32(wordsEnd - 4, true) === words[last];
  }

  private lookUp(syntax: JsonSyntax, start: number): Key {
    const end = (this.end = syntax.name(start));
    const name = valueAt(syntax.bytes, syntax.kind, start, end) as string;
    let key = this.keys.get(name);
    if (!key) {
      key = new Key(this.level, name, this.isDecimal(this.level === 'top' ? name : `${this.level}.${name}`));
      this.keys.set(name, key);
    } else if (!key.words && end - start <= LONGEST_PREDICTED_BYTES) {
      // A name of one letter fills its word with what follows it, which is nearly always the colon.
      const wordsEnd = Math.max(end, start + 4);
      if (wordsEnd > syntax.length) return key;
      key.byteLength = end - start;
      key.words = [];
      for (let at = start; at < end; at += 4) key.words.push(syntax.view.getInt32(Math.min(at, wordsEnd - 4), true));
    }
    return key;
  }
}
