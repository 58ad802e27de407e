// A Bloom filter over every run of 4 and of 6 bytes in some events, which tells where a text cannot be. Unlike a word
// index it serves any part of a word, address or phrase, and it costs a write no more than one pass over the bytes.
//
// One filter covers a block of 8 stripes of events, with one bit of each of its bytes for each stripe.
import { foldBeyondAscii } from './fold.js';

export const STRIPES = 8;
export const ALL_STRIPES = 2 ** STRIPES - 1;
/** How much JSON a stripe holds. Usual logs then set about a fifth of its bits. */
export const STRIPE_BYTES = 2 ** 18;

const POSITION_BITS = 18;
export const FILTER_BYTES = 2 ** POSITION_BITS;

const SHIFT = 32 - POSITION_BITS;
/** Makes ASCII letters small. It also joins some other bytes, which only costs a little precision. */
const SMALL = 0x20202020;

// Stored: changing a hash needs a new schema version. Short words have few runs, so a run of 4 sets two bits.
const firstOfFour = (four: number) => Math.imul(four, 0x9e3779b1) >>> SHIFT;
const secondOfFour = (four: number) => Math.imul(four ^ (four >>> 13), 0x85ebca6b) >>> SHIFT;
const ofSix = (four: number, lastFour: number) =>
  (Math.imul(four, 0xc2b2ae35) + Math.imul(lastFour, 0x27d4eb2f)) >>> SHIFT;

const marks = new Uint8Array(FILTER_BYTES);

/** Notes the text of one stripe. It changes `text`. */
export function addStripe(filter: Uint8Array, stripe: number, text: Uint8Array): void {
  foldBeyondAscii(text);
  marks.fill(0);
  markRuns(new DataView(text.buffer, text.byteOffset, text.length));
  const [from, to] = [new Int32Array(marks.buffer), new Int32Array(filter.buffer)];
  for (let word = 0; word < from.length; word++) to[word] |= from[word] << stripe;
}

/** Plain stores, which are merged afterwards, are faster than setting bits. */
function markRuns(text: DataView): void {
  const lastSix = text.byteLength - 6;
  for (let at = 0; at <= lastSix + 2; at++) {
    const four = text.getInt32(at, true) | SMALL;
    marks[firstOfFour(four)] = 1;
    marks[secondOfFour(four)] = 1;
    if (at <= lastSix) marks[ofSix(four, text.getInt32(at + 2, true) | SMALL)] = 1;
  }
}

/** The positions that are set for every stripe that holds this text. A text of under 4 bytes has none. */
export function positionsOf(text: string): number[] {
  const filter = new Uint8Array(FILTER_BYTES);
  addStripe(filter, 0, Buffer.from(text));
  const positions: number[] = [];
  for (let at = filter.indexOf(1); at >= 0; at = filter.indexOf(1, at + 1)) positions.push(at);
  return positions;
}
