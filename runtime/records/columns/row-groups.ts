// Tells which rows have the same cells, by a digest of their bytes. Stored keys are made of it, so it must never change.
import { ByteWriter, viewOf } from '../byte-writer.js';
import { ConstantColumn, DictionaryColumn, SpanColumn, type Cell, type Column } from './column.js';
import { toText } from '../value.js';

const WORDS = 4;
/** A key has 84 bits: among a million, a new one is taken for another once in 10 ** 19 times. */
const KEY_WORDS = 3;
const ASCII = 0x7f7f7f7f;

const text = new ByteWriter();

/** The rows of a batch, grouped by the text of their cells in some columns. An empty cell is the same as none. */
export class RowGroups {
  /** For each row the number of its group. Groups are numbered in the order of their first rows. */
  readonly groupOf: Int32Array;
  readonly firstRows: number[] = [];
  private readonly digests: Int32Array;
  private readonly key = new Uint8Array(4 * KEY_WORDS);
  private readonly keyView = viewOf(this.key);

  /** Another `salt` gives other keys for the same cells. */
  constructor(
    length: number,
    readonly columns: readonly (Column | undefined)[],
    salt = '',
  ) {
    const digests = (this.digests = new Int32Array(WORDS * length));
    columns.forEach((column, index) => column && addColumn(digests, column, digestOf(`${index} ${salt}`, 0)[0]));
    this.groupOf = new Int32Array(length);
    // For each slot, the first row of a group plus one.
    const slots = new Int32Array(2 ** Math.ceil(Math.log2(2 * length + 1)));
    const mask = slots.length - 1;
    for (let row = 0; row < length; row++) {
      let slot = digests[WORDS * row] & mask;
      while (slots[slot] > 0 && !areAlike(digests, WORDS * row, WORDS * (slots[slot] - 1))) slot = (slot + 1) & mask;
      if (slots[slot] === 0) slots[slot] = row + 1;
      this.groupOf[row] = slots[slot] === row + 1 ? this.firstRows.push(row) - 1 : this.groupOf[slots[slot] - 1];
    }
  }

  get count(): number {
    return this.firstRows.length;
  }

  /** Whether the group's rows have none of the cells. */
  isBlank(group: number): boolean {
    const { digests } = this;
    const at = WORDS * this.firstRows[group];
    return (digests[at] | digests[at + 1] | digests[at + 2] | digests[at + 3]) === 0;
  }

  /** 12 bytes of ASCII that stand for the group's cells, in every batch and run. The next call overwrites them. */
  keyOf(group: number): Uint8Array {
    const at = WORDS * this.firstRows[group];
    for (let word = 0; word < KEY_WORDS; word++) this.keyView.setInt32(4 * word, this.digests[at + word] & ASCII, true);
    return this.key;
  }

  /** A whole number below 2 ** 32 that the group's cells decide, spread evenly. */
  hashOf(group: number): number {
    return this.digests[WORDS * this.firstRows[group] + 1] >>> 0;
  }
}

function areAlike(words: Int32Array, a: number, b: number): boolean {
  return (
    words[a] === words[b] &&
    words[a + 1] === words[b + 1] &&
    words[a + 2] === words[b + 2] &&
    words[a + 3] === words[b + 3]
  );
}

/** A row's digest is the sum of those of its cells, so a cell that many rows share is read once. */
function addColumn(digests: Int32Array, column: Column, seed: number): void {
  const { length } = column;
  if (column instanceof SpanColumn) {
    const [view, { offsets }] = [viewOf(column.bytes), column];
    for (let row = 0; row < length; row++)
      addBytes(digests, WORDS * row, view, offsets[2 * row], offsets[2 * row + 1], seed);
  } else if (column instanceof ConstantColumn || column instanceof DictionaryColumn) {
    const codes = column instanceof DictionaryColumn ? column.codes : new Uint8Array(length);
    const known: (Int32Array | undefined)[] = [];
    for (let row = 0; row < length; row++) {
      const digest = (known[codes[row]] ??= digestOf(column.get(row), seed));
      for (let word = 0; word < WORDS; word++) digests[WORDS * row + word] += digest[word];
    }
  } else for (let row = 0; row < length; row++) addCell(digests, WORDS * row, column.get(row), seed);
}

function digestOf(cell: Cell, seed: number): Int32Array {
  const digest = new Int32Array(WORDS);
  addCell(digest, 0, cell, seed);
  return digest;
}

function addCell(digests: Int32Array, at: number, cell: Cell, seed: number): void {
  if (cell === undefined || cell === null) return;
  text.clear();
  if (typeof cell === 'number') text.decimal(cell);
  else text.text(toText(cell));
  addBytes(digests, at, text.view, 0, text.position, seed);
}

const rotated = (word: number, bits: number) => (word << bits) | (word >>> (32 - bits));

/** The round of HalfSipHash, once for each word and three times more, with all four words of its state as the result. */
function addBytes(digests: Int32Array, at: number, view: DataView, start: number, end: number, seed: number): void {
  if (start === end) return;
  let a = seed;
  let b = end - start;
  let c = 0x6c796765;
  let d = 0x74656462;
  for (let next = start; next < end + 12; next += 4) {
    let word = 0;
    if (next + 4 <= end) word = view.getInt32(next, true);
    else for (let last = end - 1; last >= next; last--) word = (word << 8) | view.getUint8(last);
    d ^= word;
    a = (a + b) | 0;
    b = rotated(b, 5) ^ a;
    c = (c + d) | 0;
    d = rotated(d, 8) ^ c;
    a = (rotated(a, 16) + d) | 0;
    d = rotated(d, 7) ^ a;
    c = (c + b) | 0;
    b = rotated(b, 13) ^ c;
    c = rotated(c, 16);
    a ^= word;
  }
  digests[at] += a;
  digests[at + 1] += b;
  digests[at + 2] += c;
  digests[at + 3] += d;
}
