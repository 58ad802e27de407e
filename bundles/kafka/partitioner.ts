import type { Texts } from './record-batches.js';

const SEED = 0x9747b28c;
const MIX = 0x5bd1e995;

/** The partition that Java's producer chooses for a key, by MurmurHash2, so that both can write one topic. */
export function partitionOfKey({ bytes, bounds }: Texts, row: number, partitions: number): number {
  let at = bounds[row];
  const end = bounds[row + 1];
  let hash = SEED ^ (end - at);
  for (; at + 4 <= end; at += 4) {
    const word = Math.imul(bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24), MIX);
    hash = Math.imul(hash, MIX) ^ Math.imul(word ^ (word >>> 24), MIX);
  }
  if (at < end) {
    for (let shift = 0; at < end; at++, shift += 8) hash ^= bytes[at] << shift;
    hash = Math.imul(hash, MIX);
  }
  hash = Math.imul(hash ^ (hash >>> 13), MIX);
  return ((hash ^ (hash >>> 15)) & 0x7fffffff) % partitions;
}
