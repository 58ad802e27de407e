// A condition's clue as SQL and as probes of the text filters. Both only narrow down what the condition is shown.
import type { Clue } from 'keelson/event';
import type { Dialect, Sql } from '../store/database.js';
import { Sieve } from './sieve.js';

const MAX_PATTERN_CHARACTERS = 100;

/** For each block, the stripes that are still in question. */
export type Masks = ReadonlyMap<number, number>;

/** `parameter` takes a value and gives its place in the statement. */
export function clueSql(clue: Clue, dialect: Dialect, parameter: (value: string) => string): string {
  if (typeof clue === 'string') return dialect.eventLike(parameter(likePattern(clue)));
  return `(${clue.parts.map((part) => clueSql(part, dialect, parameter)).join(clue.kind === 'and' ? ' AND ' : ' OR ')})`;
}

/** A pattern for LIKE. SQL folds only ASCII, so any other letter that has a case is left open. */
function likePattern(clue: string): string {
  // LIKE tries each place that has the first character, and JSON is full of quotes.
  const parts = Array.from(clue.replace(/^"/, '').slice(0, 2 * MAX_PATTERN_CHARACTERS))
    .slice(0, MAX_PATTERN_CHARACTERS)
    .map((character) => {
      if (character <= '\x7f') return character.toLowerCase().replace(/[%_\\]/, '\\$&');
      return character.toLowerCase() === character.toUpperCase() ? character : '%';
    });
  return `%${parts.join('')}%`.replace(/(?<!\\)%+/g, '%');
}

export function clueSifter(clue: Clue, sql: Sql): (masks: Masks) => Promise<Masks> {
  if (typeof clue === 'string') {
    const sieve = new Sieve(clue);
    return (masks) => sieve.sift(sql, masks);
  }
  const parts = clue.parts.map((part) => clueSifter(part, sql));
  return async (masks) => {
    if (clue.kind === 'and') {
      for (const sift of parts) masks = await sift(masks);
      return masks;
    }
    const passed = new Map<number, number>();
    for (const sift of parts) {
      for (const [block, mask] of await sift(masks)) passed.set(block, mask | (passed.get(block) ?? 0));
    }
    return passed;
  };
}
