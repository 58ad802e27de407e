import { ByteWriter } from 'keelson';

/** The distinct texts of a column, PLAIN as they came, and for each value the number of its text. */
export interface Dictionary {
  page: Buffer;
  entries: Buffer[];
  indices: Int32Array;
}

const MAX_ENTRIES = 4096;
const MAX_BYTES = 2 ** 20;
const SLOT_BITS = 14;
/** Texts that were made to collide end the attempt, rather than slow it. */
const MAX_PROBES = 32;
const MIXER = 0x9e37_79b1;

/** Nothing if the `count` texts in `plain`, each after its length, repeat too little to gain by one. */
export function dictionaryOf({ bytes, view }: ByteWriter, count: number): Dictionary | undefined {
  const maxEntries = Math.min(MAX_ENTRIES, count >> 1);
  /** The number of an entry, plus one. */
  const slots = new Uint16Array(2 ** SLOT_BITS);
  const starts: number[] = [];
  const indices = new Int32Array(count);
  const page = new ByteWriter();
  for (let value = 0, start = 0; value < count; value++) {
    const end = start + 4 + view.getInt32(start, true);
    let slot = hashOf(view, start, end) >>> (32 - SLOT_BITS);
    for (let probes = 0; slots[slot] > 0 && !isRepeat(view, starts[slots[slot] - 1], start, end); probes++) {
      if (probes === MAX_PROBES) return undefined;
      slot = (slot + 1) % slots.length;
    }
    if (slots[slot] === 0) {
      if (starts.length >= maxEntries || page.position + end - start > MAX_BYTES) return undefined;
      slots[slot] = starts.push(start);
      page.append(bytes.subarray(start, end));
    }
    indices[value] = slots[slot] - 1;
    start = end;
  }
  const entries = starts.map((start) => bytes.subarray(start + 4, start + 4 + view.getInt32(start, true)));
  return count > 0 ? { page: page.take(), entries, indices } : undefined;
}

/** With its length, a text has at least four bytes, so its last word may overlap the one before. */
function hashOf(view: DataView, start: number, end: number): number {
  let hash = view.getInt32(end - 4, true);
  for (let at = start; at < end - 4; at += 4) hash = Math.imul(hash ^ (hash >>> 15), MIXER) ^ view.getInt32(at, true);
  return Math.imul(hash ^ (hash >>> 15), MIXER);
}

function isRepeat(view: DataView, earlier: number, start: number, end: number): boolean {
  const shift = earlier - start;
  for (let at = start; at < end - 4; at += 4)
    if (view.getInt32(at, true) !== view.getInt32(at + shift, true)) return false;
  return view.getInt32(end - 4, true) === view.getInt32(end - 4 + shift, true);
}
