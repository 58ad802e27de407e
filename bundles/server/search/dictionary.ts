// Numbers runs of bytes without making strings of them, which would take several times as long.
import { release } from '../store/database.js';

/** A buffer of this size is freed at once, rather than by a later collection. */
const LARGE_BYTES = 2 ** 20;

/** It ends each entry. JSON as the server writes it holds none. */
export const NEWLINE = 0x0a;

export class Dictionary {
  private bytes = Buffer.alloc(256);
  /** Of all entries. It is replaced as they grow. */
  view = new DataView(this.bytes.buffer);
  /** Where the entry of each code ends, after its line break. */
  private readonly ends = [0];
  private slots = new Int32Array(16);
  private last = 0;

  constructor(private readonly maxBytes: number) {}

  /** The highest code so far. */
  get size(): number {
    return this.ends.length - 1;
  }

  /** All entries in the order of their codes, one a line. */
  get lines(): Uint8Array {
    return this.bytes.subarray(0, this.ends[this.size]);
  }

  startOf(code: number): number {
    return this.ends[code - 1];
  }

  textOf(code: number): string {
    return this.bytes.toString('utf8', this.ends[code - 1], this.ends[code] - 1);
  }

  /** Orders two entries of text by their bytes. */
  compare(a: number, b: number): number {
    const { bytes, ends } = this;
    let [left, right] = [ends[a - 1], ends[b - 1]];
    for (; bytes[left] === bytes[right] && bytes[left] !== NEWLINE; right++) left++;
    return bytes[left] - bytes[right];
  }

  /** Codes count from 1, in the order in which their bytes are first met. 0 means that there is no room. */
  codeOf(text: DataView, start: number, end: number): number {
    if (this.last !== 0 && this.holds(this.last, text, start, end)) return this.last;
    if (end - start >= this.maxBytes) return 0;
    const { slots } = this;
    let slot = hashOf(text, start, end) & (slots.length - 1);
    while (slots[slot] !== 0 && !this.holds(slots[slot], text, start, end)) slot = (slot + 1) & (slots.length - 1);
    return (this.last = slots[slot] || this.add(slot, text, start, end));
  }

  /** Ends its use. */
  release(): void {
    releaseIfLarge(this.bytes);
    releaseIfLarge(this.slots);
  }

  private holds(code: number, text: DataView, start: number, end: number): boolean {
    const from = this.ends[code - 1];
    return this.ends[code] - from - 1 === end - start && areEqual(this.view, from, text, start, end - start);
  }

  private add(slot: number, text: DataView, start: number, end: number): number {
    let to = this.ends[this.size];
    const length = to + end - start + 1;
    if (length > this.maxBytes) return 0;
    if (length > this.bytes.length) {
      const larger = Buffer.alloc(Math.min(4 * length, this.maxBytes));
      larger.set(this.bytes);
      releaseIfLarge(this.bytes);
      [this.bytes, this.view] = [larger, new DataView(larger.buffer)];
    }
    const { bytes, view } = this;
    let from = start;
    for (; from + 4 <= end; from += 4, to += 4) view.setInt32(to, text.getInt32(from, true), true);
    for (; from < end; from++) bytes[to++] = text.getUint8(from);
    bytes[to] = NEWLINE;
    const code = (this.slots[slot] = this.ends.push(length) - 1);
    if (2 * code > this.slots.length) this.spread();
    return code;
  }

  private spread(): void {
    const { view, ends } = this;
    const { length } = this.slots;
    releaseIfLarge(this.slots);
    const slots = (this.slots = new Int32Array(4 * length));
    for (let code = 1; code < ends.length; code++) {
      let slot = hashOf(view, ends[code - 1], ends[code] - 1) & (slots.length - 1);
      while (slots[slot] !== 0) slot = (slot + 1) & (slots.length - 1);
      slots[slot] = code;
    }
  }
}

function releaseIfLarge({ buffer }: ArrayBufferView): void {
  if (buffer.byteLength >= LARGE_BYTES) release(new Uint8Array(buffer));
}

export function areEqual(left: DataView, leftAt: number, right: DataView, rightAt: number, length: number): boolean {
  let at = 0;
  for (; at + 4 <= length; at += 4)
    if (left.getInt32(leftAt + at, true) !== right.getInt32(rightAt + at, true)) return false;
  for (; at < length; at++) if (left.getUint8(leftAt + at) !== right.getUint8(rightAt + at)) return false;
  return true;
}

function hashOf(text: DataView, start: number, end: number): number {
  let hash = 0;
  let at = start;
  for (; at + 4 <= end; at += 4) hash = Math.imul((hash >>> 15) ^ hash ^ text.getInt32(at, true), 0x9e3779b1);
  for (; at < end; at++) hash = Math.imul(hash ^ text.getUint8(at), 0x85ebca6b);
  return Math.imul(hash ^ (hash >>> 15), 0x27d4eb2f) >>> 7;
}
