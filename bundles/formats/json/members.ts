import { BatchBuilder, type Batch } from 'keelson';
import { Column, LEVELS, MAX_COLUMNS, isRare, type Cell, type Level } from 'keelson/records';
import type { Key } from './keys.js';
import { mapsAt } from './nested.js';
import { Kind, type JsonSyntax } from './syntax.js';
import { numberAt, unescapeInPlace, valueAt } from './values.js';

const ROW = 0;
const KIND = 1;
const START = 2;
const END = 3;
const STRIDE = 4;
const TEXT_KINDS = Kind.Text | Kind.EscapedText;
const LARGE_RECORD_BYTES = 1 << 16;
const LARGEST_KEPT_MEMBERS = 1 << 16;
/** A member whose maps change more often than this in a scan is read as columns, down to this depth. */
const FEW_MAPS = 8;
const MAX_COLUMN_DEPTH = 4;

/** The bytes of a scan. */
export interface Source {
  syntax: JsonSyntax;
  /** What text columns point into: the same bytes, or a copy in which escapes may be resolved. */
  text: Buffer;
}

/** The members of the records of one scan, in the order read, until they are turned into columns. */
export class MemberList {
  length = 0;
  private keys: Key[] = [];
  /** It counts only for a member whose key is a table's `other`. */
  private names: string[] = [];
  private entries = new Int32Array(STRIDE * 4);

  /** For the members of nested maps. */
  private inner: MemberList | undefined;

  constructor(private readonly depth = 0) {}

  /** `start` and `end` include the quotes of a string. */
  add(row: number, key: Key, kind: Kind, start: number, end: number): void {
    const at = STRIDE * this.length;
    if (at === this.entries.length) this.grow();
    const { entries } = this;
    entries[at + ROW] = row;
    entries[at + KIND] = kind;
    entries[at + START] = start;
    entries[at + END] = end;
    this.names[this.length] = key.table.otherName;
    this.keys[this.length++] = key;
  }

  /** Forgets those members from `first` on that `isGone` picks. */
  remove(first: number, isGone: (key: Key) => boolean): void {
    let kept = first;
    for (let index = first; index < this.length; index++) {
      if (isGone(this.keys[index])) continue;
      this.entries.copyWithin(STRIDE * kept, STRIDE * index, STRIDE * (index + 1));
      this.names[kept] = this.names[index];
      this.keys[kept++] = this.keys[index];
    }
    this.length = kept;
  }

  /** Empties the list. */
  toBatch(syntax: JsonSyntax, rows: number): Batch {
    const { bytes } = syntax;
    const used = this.gatherKinds();
    // Escapes are resolved in a copy, because the chunk is not ours to change.
    const hasEscapes = !isLone(bytes, rows) && used.some(({ kinds }) => isText(kinds) && kinds & Kind.EscapedText);
    return this.toColumns({ syntax, text: hasEscapes ? Buffer.from(bytes) : bytes }, rows, used);
  }

  toColumns(source: Source, rows: number, used = this.gatherKinds()): Batch {
    const { syntax, text } = source;
    const spanKinds = text === syntax.bytes ? Kind.Text : TEXT_KINDS;
    const builder = new BatchBuilder(text, rows);
    const room: Record<Level, number> = { top: MAX_COLUMNS, logSource: MAX_COLUMNS, customInfo: MAX_COLUMNS };
    const isCrowded = (level: Level) => used.filter((key) => key.level === level).length > MAX_COLUMNS;
    const crowded = used.length > MAX_COLUMNS ? LEVELS.filter(isCrowded) : [];
    for (const key of used) {
      if (key === key.table.other) continue;
      if ((crowded.includes(key.level) && isRare(key.count, rows)) || room[key.level]-- <= 0) continue;
      if (isLone(syntax.bytes, rows)) key.cells = [undefined];
      else if ((key.kinds & ~spanKinds) === 0) key.offsets = new Int32Array(2 * rows).fill(-1);
      else if (key.kinds === (Kind.Number as number)) key.numbers = new Float64Array(rows).fill(NaN);
      else if (!(key.maps = this.mapsOf(source, key, rows))) key.cells = Array<Cell>(rows).fill(undefined);
    }
    this.fill(source, builder);
    for (const key of used) {
      if (key.maps) builder.column(key.field, key.maps);
      else if (key.offsets) builder.column(key.field, Column.spans(text, key.offsets));
      else if (key.numbers) builder.column(key.field, Column.numbers(key.numbers));
      else if (key.cells)
        builder.column(key.field, rows === 1 ? Column.constant(1, key.cells[0]) : Column.of(key.cells));
      key.reset();
    }
    this.clear();
    return builder.build(rows);
  }

  private clear(): void {
    if (this.keys.length > LARGEST_KEPT_MEMBERS)
      [this.keys, this.names, this.entries] = [[], [], new Int32Array(STRIDE * 4)];
    this.length = 0;
  }

  private mapsOf(source: Source, key: Key, rows: number): Column | undefined {
    if (key.kinds !== (Kind.Nested as number) || key.changes <= FEW_MAPS || this.depth === MAX_COLUMN_DEPTH)
      return undefined;
    const { keys, entries, length } = this;
    const starts = new Int32Array(rows).fill(-1);
    for (let index = 0, at = 0; index < length; index++, at += STRIDE)
      if (keys[index] === key) starts[entries[at + ROW]] = entries[at + START];
    const inner = (this.inner ??= new MemberList(this.depth + 1));
    const maps = mapsAt(source, key, starts, inner);
    inner.clear();
    return maps;
  }

  private gatherKinds(): Key[] {
    const { keys, entries, length } = this;
    const used: Key[] = [];
    for (let index = 0; index < length; index++) {
      const key = keys[index];
      if (key.kinds === 0) used.push(key);
      key.count++;
      key.kinds |= entries[STRIDE * index + KIND];
    }
    return used;
  }

  private fill({ syntax, text }: Source, builder: BatchBuilder): void {
    const { bytes } = syntax;
    const { keys, entries, length } = this;
    for (let index = 0, at = 0; index < length; index++, at += STRIDE) {
      const key = keys[index];
      const row = entries[at + ROW];
      const kind: Kind = entries[at + KIND];
      const start = entries[at + START];
      const end = entries[at + END];
      if (key.offsets) {
        const textEnd = kind === Kind.Text ? end - 1 : unescapeInPlace(text, start + 1, end - 1);
        key.offsets[2 * row] = textEnd < 0 ? -1 : start + 1;
        key.offsets[2 * row + 1] = textEnd;
        if (textEnd < 0) key.loneRow = row;
        if (key.loneRow === row) builder.set(row, key.field, valueAt(bytes, kind, start, end));
      } else if (key.numbers) key.numbers[row] = numberAt(bytes, start, end);
      else if (key.cells)
        key.cells[row] = kind === Kind.Nested ? key.nestedAt(syntax, start, end) : valueAt(bytes, kind, start, end);
      else if (!key.maps) {
        const name = key === key.table.other ? this.names[index] : key.name;
        builder.overflow(row, key.level, name, valueAt(bytes, kind, start, end));
      }
    }
  }

  private grow(): void {
    const grown = new Int32Array(4 * this.entries.length);
    grown.set(this.entries);
    this.entries = grown;
  }
}

/** For a lone record, as in a request or a message, values cost less than the arrays of a column. */
function isLone(bytes: Buffer, rows: number): boolean {
  return rows === 1 && bytes.length < LARGE_RECORD_BYTES;
}

function isText(kinds: number): boolean {
  return (kinds & ~TEXT_KINDS) === 0;
}
