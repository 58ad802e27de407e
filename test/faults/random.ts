import { createHash } from 'node:crypto';

/** Choices that depend only on the seed. */
export function seededRandom(seed) {
  let draws = 0;
  const below = (limit) => createHash('sha256').update(`${seed} ${draws++}`).digest().readUInt32LE() % limit;
  return { below, pick: (choices) => choices[below(choices.length)] };
}
