import { withinEdits } from '../config/doubts.js';
import type { Syntax } from './syntax.js';

export class UnknownCommand extends Error {}

/** `list` of `bundle:list`. */
export function bareName(name: string): string {
  return name.slice(name.indexOf(':') + 1);
}

/** By its name, by an alias, or by its name without the scope. */
export function commandsNamed<Named extends Syntax>(name: string, commands: readonly Named[]): Named[] {
  const exact =
    commands.find((command) => command.name === name) ?? commands.find(({ aliases }) => aliases?.includes(name));
  return exact ? [exact] : commands.filter((command) => bareName(command.name) === name);
}

export function findCommand<Named extends Syntax>(
  name: string,
  commands: readonly Named[],
  filters: readonly Syntax[],
): Named {
  const found = commandsNamed(name, commands);
  if (found.length === 1) return found[0];
  if (found.length > 1) throw new Error(`${name} could be ${found.map((command) => command.name).join(' or ')}`);
  if (filters.some((filter) => filter.name === name))
    throw new Error(`${name} stands after a |, as in: list | ${name}`);
  const names = commands.flatMap((command) => [command.name, ...(command.aliases ?? []), bareName(command.name)]);
  throw new UnknownCommand(`Command not found: ${name}${didYouMean(name, names)}`);
}

/** The end of a message about a name that does not exist, or nothing if no known name is near. */
export function didYouMean(name: string, known: Iterable<string>): string {
  const names = [...known];
  const isNear = (edits: number) => (other: string) => withinEdits(name.toLowerCase(), other.toLowerCase(), edits);
  // Two slips make any short word into any other.
  const near = [0, 1, 2].flatMap((edits) => (name.length > 3 * edits - 1 ? (names.find(isNear(edits)) ?? []) : []));
  return near.length > 0 ? `; did you mean ${near[0]}?` : '';
}
