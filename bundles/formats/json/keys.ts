import { MAP_NAMES, type Cell, type Column, type Field, type Level, type MapName } from 'keelson/records';
import { Kind, OPEN_LIST, OPEN_MAP, type JsonSyntax } from './syntax.js';
import { valueAt } from './values.js';

/** More names than these are forgotten between scans, so that ever-changing keys take no more and more memory. */
const REMEMBERED_KEYS = 2048;
/** Past this many names of a level, a new one goes to the overflow as it is, which is far cheaper than a `Key`. */
const MAX_KEYS = 512;
const LONGEST_PREDICTED_BYTES = 256;

/** A list or map that a key has had in the current scan. */
interface Nested {
  start: number;
  end: number;
}

/** A member's name at one level of a record. */
export class Key {
  readonly level: Level;
  readonly field: Field;
  /** The level of its members, if it is one of the two maps. */
  readonly map: MapName | undefined;
  /** The key that followed it last time, and the other one before that. */
  next: Key | undefined = undefined;
  otherNext: Key | undefined = undefined;
  /** How it was written, quotes included, as words of four bytes of which the last may overlap. Made on a second use. */
  words: number[] | undefined = undefined;
  byteLength = 0;

  /** The column that it fills in the current scan: one of these, or none if it is in the overflow. */
  maps: Column | undefined = undefined;
  offsets: Int32Array | undefined = undefined;
  numbers: Float64Array | undefined = undefined;
  cells: Cell[] | undefined = undefined;
  kinds = 0;
  count = 0;
  /** The last row whose text had half a surrogate pair, and so could not be a span. */
  loneRow = -1;
  /** How often its list or map has differed from the one before. */
  changes = 0;
  /** The last of them to be checked, and the last to be parsed. */
  private checked: (Nested & { load: number; kind: Kind; values: number }) | undefined = undefined;
  private parsed: (Nested & { cell: Cell }) | undefined = undefined;
  /** The names within its maps. */
  inner: KeyTable | undefined = undefined;

  constructor(
    readonly table: KeyTable,
    readonly name: string,
    /** Its numbers stay text, so that no digit is lost. */
    readonly isDecimal = false,
  ) {
    const level = (this.level = table.level);
    this.field = level === 'top' ? name : [level, name];
    this.map = level === 'top' ? MAP_NAMES.find((map) => map === name) : undefined;
  }

  /** As `syntax.value`. Senders such as Beats repeat whole objects in every record, and those are checked once. */
  readValue(syntax: JsonSyntax, start: number, depth: number): number {
    const byte = syntax.peek(start);
    if (byte !== OPEN_MAP && byte !== OPEN_LIST) return syntax.value(start, depth);
    const { checked } = this;
    const valuesBefore = syntax.nestedValues;
    if (checked?.load === syntax.loads && syntax.hasRoomFor(checked.values) && repeats(syntax, start, checked)) {
      syntax.nestedValues += checked.values;
      syntax.kind = checked.kind;
      return start + checked.end - checked.start;
    }
    const end = syntax.value(start, depth);
    this.changes++;
    this.checked = { start, end, load: syntax.loads, kind: syntax.kind, values: syntax.nestedValues - valuesBefore };
    return end;
  }

  /** Repeated objects are also parsed once, and become one constant. */
  nestedAt(syntax: JsonSyntax, start: number, end: number): Cell {
    if (!this.parsed || (this.changes > 1 && !repeats(syntax, start, this.parsed)))
      this.parsed = { start, end, cell: valueAt(syntax.bytes, Kind.Nested, start, end) };
    return this.parsed.cell;
  }

  reset(): void {
    this.maps = this.offsets = this.numbers = this.cells = this.parsed = undefined;
    this.kinds = this.count = this.changes = 0;
    this.loneRow = -1;
  }
}

/** Whether the bytes of an earlier list or map stand at `start` again. */
function repeats({ view, length }: JsonSyntax, start: number, earlier: Nested): boolean {
  const distance = start - earlier.start;
  const { end } = earlier;
  if (end + distance > length) return false;
  let at = earlier.start;
  while (at + 4 <= end && view.getInt32(at, true) === view.getInt32(at + distance, true)) at += 4;
  while (at < end && view.getUint8(at) === view.getUint8(at + distance)) at++;
  return at === end;
}

/** The names of one level. Records mostly repeat their order, so a name is predicted and compared, not decoded. */
export class KeyTable {
  /** Stands before the first member of an object. */
  start: Key;
  /** Where the name that `read` returned ends. */
  end = 0;
  /** Stands for each name that has no key of its own, which is then `otherName`. */
  readonly other: Key;
  otherName = '';
  private readonly keys = new Map<string, Key>();

  constructor(
    readonly level: Level,
    private readonly isDecimal: (field: string) => boolean,
    /** How many names it and the tables within it remember. */
    private readonly remembered = { count: 0 },
    private readonly maxKeys = MAX_KEYS,
  ) {
    this.other = new Key(this, '');
    this.start = new Key(this, '');
  }

  read(syntax: JsonSyntax, at: number, previous: Key): Key {
    const { next, otherNext } = previous;
    if (next && this.standsAt(next, syntax, at)) return next;
    const key = otherNext && this.standsAt(otherNext, syntax, at) ? otherNext : this.lookUp(syntax, at);
    previous.otherNext = next;
    return (previous.next = key);
  }

  /** The table for the maps that one of its keys holds. */
  within(key: Key): KeyTable {
    return (key.inner ??= new KeyTable('top', () => false, this.remembered, Infinity));
  }

  trim(): void {
    if (this.remembered.count <= REMEMBERED_KEYS && this.keys.size < this.maxKeys) return;
    this.remembered.count = 0;
    this.keys.clear();
    this.start = new Key(this, '');
    this.other.next = this.other.otherNext = undefined;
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
      const isDecimal = this.isDecimal(this.level === 'top' ? name : `${this.level}.${name}`);
      this.otherName = name;
      if (this.keys.size >= this.maxKeys && !isDecimal && !MAP_NAMES.includes(name as MapName)) return this.other;
      key = new Key(this, name, isDecimal);
      this.keys.set(name, key);
      this.remembered.count++;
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
