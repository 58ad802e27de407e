import { withinEdits } from '../config/doubts.js';

/** The end of a message about a name that does not exist, or nothing if no known name is near. */
export function didYouMean(name: string, known: Iterable<string>): string {
  const names = [...known];
  const isNear = (edits: number) => (other: string) => withinEdits(name.toLowerCase(), other.toLowerCase(), edits);
  // Two slips make any short word into any other.
  const near = [0, 1, 2].flatMap((edits) => (name.length > 3 * edits - 1 ? (names.find(isNear(edits)) ?? []) : []));
  return near.length > 0 ? `; did you mean ${near[0]}?` : '';
}
