// A Bloom filter over every run of 4 and of 6 bytes in some events, which tells where a text cannot be. Unlike a word
// index it serves any part of a word, address or phrase, and it costs a write no more than one pass over the bytes.
//
// One filter covers a block of 8 stripes of events, with one bit of each of its bytes for each stripe.
import { foldBeyondAscii } from './fold.js';

export const STRIPES = 8;
export const ALL_STRIPES = 2 ** STRIPES - 1;
/** How much JSON a stripe holds. Usual logs then set about a fifth of its bits. */
export const STRIPE_BYTES = 2 ** 18;

/** A filter is stored in parts that fit a page. The runs that start alike lie in one part, so one read tests them all. */
export const PARTS = 64;
export const PART_BYTES = 4000;
export const FILTER_BYTES = PARTS * PART_BYTES;

/** Makes ASCII letters small. It also joins some other bytes, which only costs a little precision. */
const SMALL = 0x20202020;

// Stored: changing a hash needs a new schema version. Short words have few runs, so a run of 4 sets two bits.
const partOf = (four: number) => Math.imul(four, 0x9e3779b1) >>> 26;
const offsetFrom = (hash: number) => ((hash >>> 16) * PART_BYTES) >>> 16;
const firstOfFour = (four: number) => offsetFrom(Math.imul(four ^ (four >>> 13), 0x85ebca6b));
const secondOfFour = (four: number) => offsetFrom(Math.imul(four ^ (four >>> 17), 0x165667b1));
const ofSix = (four: number, lastFour: number) =>
  offsetFrom(Math.imul(four, 0xc2b2ae35) + Math.imul(lastFour, 0x27d4eb2f));

/** Where a run of 6 with that hash was last met. */
const seenAt = new Int32Array(PART_BYTES);

/** Notes the text of one stripe. It changes `text`. */
export function addStripe(filter: Uint8Array, stripe: number, text: Uint8Array): void {
  foldBeyondAscii(text);
  const view = new DataView(text.buffer, text.byteOffset, text.length);
  const bit = 1 << stripe;
  const end = text.length | 0;
  seenAt.fill(0);
  for (let at = 0; at + 4 <= end; at++) {
    const four = view.getInt32(at, true) | SMALL;
    if (at + 6 <= end) {
      const six = ofSix(four, view.getInt32(at + 2, true) | SMALL);
      // Most of a log repeats itself, and the runs inside a repeat are noted already.
      const earlier = seenAt[six];
      seenAt[six] = at;
      const repeated = earlier < at ? sameLength(view, earlier, at, end) : 0;
      if (repeated >= 8) {
        at += repeated - 6;
        continue;
      }
      filter[partOf(four) * PART_BYTES + six] |= bit;
    }
    const part = partOf(four) * PART_BYTES;
    filter[part + firstOfFour(four)] |= bit;
    filter[part + secondOfFour(four)] |= bit;
  }
}

/** How many bytes are alike from two places on, or 0 if fewer than 8 are. Eight bytes of UTF-8 are never a NaN. */
function sameLength(view: DataView, earlier: number, at: number, end: number): number {
  let length = 0;
  while (at + length + 16 <= end && view.getFloat64(earlier + length, true) === view.getFloat64(at + length, true))
    length += 8;
  if (length === 0) return 0;
  const first = Math.clz32(view.getInt32(earlier + length) ^ view.getInt32(at + length)) >> 3;
  const second = Math.clz32(view.getInt32(earlier + length + 4) ^ view.getInt32(at + length + 4)) >> 3;
  return length + first + (first >> 2) * second;
}

/** Three bytes of one part. */
export type Probe = [part: number, first: number, second: number, third: number];

/** The bytes that have the bit of every stripe that holds this text. A text of under 4 bytes has none. */
export function probesOf(text: string): Probe[] {
  const bytes = Buffer.from(text);
  foldBeyondAscii(bytes);
  const fourAt = (at: number) => bytes.readInt32LE(at) | SMALL;
  return Array.from({ length: Math.max(bytes.length - 3, 0) }, (_, at) => {
    const four = fourAt(at);
    const third = at + 6 <= bytes.length ? ofSix(four, fourAt(at + 2)) : firstOfFour(four);
    return [partOf(four), firstOfFour(four), secondOfFour(four), third];
  });
}
