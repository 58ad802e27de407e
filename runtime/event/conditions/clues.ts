// Translates a condition into what a store can test on an event's JSON without parsing it.
import type { Condition, FieldTerm, Glob } from './condition.js';
import { fold } from '../fold.js';
import { severitiesThat } from './value-tests.js';

/** Texts that the JSON of every matching event holds, but for case. An event that holds them need not match. */
export type Clue = string | { kind: 'and' | 'or'; parts: readonly Clue[] };

/** Each text costs a pass over an event. Past this many, parsing it is cheaper. */
const MAX_TEXTS = 64;
const BARE_VALUE = /^(-?\d[\d.e+-]*|true|false|null)$/;

/** `undefined` if any event may match. */
export function clueFor(condition: Condition): Clue | undefined {
  switch (condition.kind) {
    case 'and':
      return all(condition.parts.map(clueFor));
    case 'or':
      return any(condition.parts.map(clueFor));
    case 'not':
      return undefined;
    case 'text':
      return escaped(condition.text);
    default: {
      // Only the end of a path is certain: `a.b` may be one key, or a key in a map.
      const keys = condition.field.places.flat().map((path) => `${escaped(path.slice(path.lastIndexOf('.') + 1))}":`);
      return termClue(condition, [...new Set(keys)]);
    }
  }
}

function termClue(term: FieldTerm, keys: readonly string[]): Clue | undefined {
  if (term.kind === 'equals') return any(term.values.map((glob) => globClue(glob, keys))) ?? any(keys);
  if (term.kind !== 'compare' || term.bound.scale !== 'severity') return any(keys);
  return any(severitiesThat(term.operator, term.bound.level).map((name) => `"${name}"`));
}

function globClue(glob: Glob, keys: readonly string[]): Clue | undefined {
  if (glob.length > 1) return all([...glob.filter(Boolean).map(escaped), any(keys)]);
  const [value] = glob;
  const quoted = JSON.stringify(value);
  if (!BARE_VALUE.test(fold(value))) return quoted;
  // A number is part of many other values, so it tells little without its key.
  const starts = [quoted, `${value},`, `${value}}`, '['];
  return all([value, any(keys.flatMap((key) => starts.map((start) => key + start)))]);
}

function escaped(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

function sizeOf(clue: Clue): number {
  return typeof clue === 'string' ? 1 : clue.parts.reduce((size, part) => size + sizeOf(part), 0);
}

/** Leaving a part out only lets more events through. */
function all(clues: readonly (Clue | undefined)[]): Clue | undefined {
  let size = 0;
  const parts = clues.filter((clue): clue is Clue => clue !== undefined && (size += sizeOf(clue)) <= MAX_TEXTS);
  return parts.length > 1 ? { kind: 'and', parts } : parts[0];
}

function any(parts: readonly (Clue | undefined)[]): Clue | undefined {
  if (parts.length === 0 || !parts.every((part) => part !== undefined)) return undefined;
  const clue: Clue = parts.length > 1 ? { kind: 'or', parts } : parts[0];
  return sizeOf(clue) <= MAX_TEXTS ? clue : undefined;
}
