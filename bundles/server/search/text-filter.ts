// A Bloom filter over every run of 4 and of 6 bytes in some events, which tells where a text cannot be. Unlike a word
// index it serves any part of a word, address or phrase, and it costs a write no more than one pass over the bytes.
//
// One filter covers a block of 8 stripes of events, with one bit of each of its bytes for each stripe.
import { foldBeyondAscii } from 'keelson/event';

export const STRIPES = 8;
export const ALL_STRIPES = 2 ** STRIPES - 1;
/**
 * How much JSON a stripe holds. Usual logs then set about a fifth of its bits. A search reads a page for each block and
 * all of each stripe that passes, and this size keeps both short at some millions of events.
 */
export const STRIPE_BYTES = 2 ** 19;

/** A filter is stored in parts that fit a page. The runs that start alike lie in one part, so one read tests them all. */
export const PARTS = 128;
const WIDTH = 4000;
/** V8 folds no exported constant into the code that uses it, so the hashes take the other name. */
export const PART_BYTES = WIDTH;
export const FILTER_BYTES = PARTS * PART_BYTES;

/** Makes ASCII letters small. It also joins some other bytes, which only costs a little precision. */
const SMALL = 0x20202020;

// Stored: changing a hash needs a new schema version. Short words have few runs, so a run of 4 sets three bits.
const hashOfFour = (four: number) => Math.imul(four | SMALL, 0x9e3779b1);
const hashOfSix = (ofFour: number, lastFour: number) => (ofFour + Math.imul(lastFour | SMALL, 0x27d4eb2f)) | 0;
const mixed = (hash: number) => Math.imul(hash ^ (hash >>> 15), 0x85ebca6b);
const partOf = (ofFour: number) => ofFour >>> 25;
const upperOffset = (hash: number) => Math.imul(hash >>> 16, WIDTH) >>> 16;
const lowerOffset = (hash: number) => Math.imul(hash & 0xffff, WIDTH) >>> 16;

/** Where 8 bytes with that hash were last met. */
const SEEN_AT = new Int32Array(2 ** 12);
/** No repeat is followed into this many bytes at the end, so that words can be read past it. */
const TAIL_BYTES = 32;

/** Notes some text of one stripe. It changes `text`. */
export function addStripe(filter: Uint8Array, stripe: number, text: Uint8Array): void {
  foldBeyondAscii(text);
  const view = new DataView(text.buffer, text.byteOffset, text.length);
  const bit = 1 << stripe;
  const lastAt = (text.length - 4) | 0;
  const tailAt = (text.length - TAIL_BYTES) | 0;
  const seenAt = SEEN_AT.fill(0);
  for (let at = 0; at <= lastAt;) {
    let count = 1;
    if (at < tailAt) {
      const slot = hashOfSix(hashOfFour(view.getInt32(at, true)), view.getInt32(at + 4, true)) >>> 20;
      const earlier = seenAt[slot];
      seenAt[slot] = at;
      // Eight bytes of UTF-8 are never a NaN.
      if (view.getFloat64(earlier, true) === view.getFloat64(at, true) && at > 0) {
        // Most of a log repeats itself. The runs inside a repeat are noted already, and those across its end are new.
        at = endOfRepeat(view, at, (earlier - at) | 0, tailAt) - 5;
        count = 6;
      }
    }
    for (const stop = at + count; at < stop; at++) {
      const ofFour = hashOfFour(view.getInt32(at, true));
      const ofSix = hashOfSix(ofFour, view.getInt32(Math.min(at + 2, lastAt), true));
      const part = Math.imul(partOf(ofFour), WIDTH);
      filter[(part + upperOffset(ofSix)) | 0] |= bit;
      filter[(part + upperOffset(mixed(ofFour))) | 0] |= bit;
      filter[(part + lowerOffset(mixed(ofFour))) | 0] |= bit;
      filter[(part + upperOffset(ofFour << 7)) | 0] |= bit;
    }
  }
}

/** Where the text stops being what it was at that distance, given that 8 bytes are. */
function endOfRepeat(view: DataView, start: number, distance: number, tailAt: number): number {
  let at = (start + 8) | 0;
  while (at < tailAt && view.getFloat64((at + distance) | 0, true) === view.getFloat64(at, true)) at = (at + 8) | 0;
  const first = Math.clz32(view.getInt32((at + distance) | 0) ^ view.getInt32(at)) >> 3;
  const second = Math.clz32(view.getInt32((at + distance + 4) | 0) ^ view.getInt32((at + 4) | 0)) >> 3;
  return (at + first + (second & -(first >> 2))) | 0;
}

/** Four bytes of one part. */
export type Probe = [part: number, ...offsets: [number, number, number, number]];

/** The bytes that have the bit of every stripe that holds this text. A text of under 4 bytes has none. */
export function probesOf(text: string): Probe[] {
  const bytes = Buffer.from(text);
  foldBeyondAscii(bytes);
  return Array.from({ length: Math.max(bytes.length - 3, 0) }, (_, at) => {
    const ofFour = hashOfFour(bytes.readInt32LE(at));
    const first = upperOffset(mixed(ofFour));
    const ofSix = at + 6 <= bytes.length ? upperOffset(hashOfSix(ofFour, bytes.readInt32LE(at + 2))) : first;
    return [partOf(ofFour), first, lowerOffset(mixed(ofFour)), upperOffset(ofFour << 7), ofSix];
  });
}
