import { Script, createContext } from 'node:vm';
import { literalPattern } from '../config/fields.js';

/** @limit Shell | The work of a pattern, as in `grep`, on one block of lines | {time} | The command fails. */
const MATCH_DEADLINE_MS = 1000;
const scope = createContext({});
const script = new Script('texts.map((text) => pattern.test(text))');

/** An operator's pattern runs on the container's thread, so one that backtracks without end is cut off. */
export function testEach(pattern: RegExp, texts: readonly string[]): boolean[] {
  try {
    return script.runInContext(Object.assign(scope, { pattern, texts }), { timeout: MATCH_DEADLINE_MS }) as boolean[];
  } catch {
    throw new Error(`the pattern ${pattern.source} takes more than a second; make it simpler`);
  } finally {
    scope.texts = undefined;
  }
}

/** The items whose whole name fits, where `*` stands for any text. */
export function matchingWildcard<Item>(
  wildcard: string,
  items: readonly Item[],
  nameOf: (item: Item) => string,
): Item[] {
  const fits = testEach(new RegExp(`^${wildcard.split('*').map(literalPattern).join('.*')}$`), items.map(nameOf));
  return items.filter((_, index) => fits[index]);
}

/** `7` or `3-9`. */
export function rangeOf(text: string): { first: number; last: number } | undefined {
  const [, first, last = first] = /^(\d{1,15})(?:-(\d{1,15}))?$/.exec(text) ?? [];
  return first === undefined ? undefined : { first: Number(first), last: Number(last) };
}
