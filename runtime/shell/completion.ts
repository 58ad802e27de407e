import { settlesWithin } from '../common/promises.js';
import type { CommandParameter, LineSoFar } from '../container/command.js';
import { FILTERS } from './filters.js';
import { quoteWord, tokenize } from './line.js';
import { bareName, commandsNamed } from './lookup.js';
import { visible } from './output.js';
import type { Completions } from './protocol.js';
import { flagsOf, optionsOf, type Syntax } from './syntax.js';

const MAX_CANDIDATES = 1000;
const PATIENCE_MS = 1000;

/** What Tab offers at the end of a line. A candidate that is a whole word ends in a blank. */
export async function completeLine(line: string, cwd: string, commands: readonly Syntax[]): Promise<Completions> {
  const tokens = tokenize(line);
  const last = tokens.at(-1);
  const begun = last?.kind === 'word' && last.end === line.length ? tokens.pop() : undefined;
  const word = begun ? line.slice(begun.start) : '';
  const operator = tokens.findLastIndex(({ kind }) => kind !== 'word');
  const [name, ...words] = tokens.slice(operator + 1).map(({ text }) => text);
  const choices = tokens[operator]?.kind === '|' ? FILTERS : commands;
  const typed = begun?.text ?? '';

  let values: string[] = [];
  const search = async () => {
    values = [
      ...(name === undefined ? namesOf(choices, typed) : await valuesFor(name, words, { typed, cwd }, choices)),
    ];
  };
  // A bundle's completer that throws or hangs only costs its candidates.
  await settlesWithin(search(), PATIENCE_MS);
  const candidates = [...new Set(values)]
    .filter((value) => typeof value === 'string' && value.startsWith(typed) && visible(value) === value)
    .sort()
    .slice(0, MAX_CANDIDATES)
    .map((value) => spelled(value, word) + (/[/.=-]$/.test(value) ? '' : ' '));
  return { word, candidates };
}

/** In the way that the operator began it, so that the candidate continues what is typed. */
function spelled(value: string, begun: string): string {
  if (begun.startsWith("'") && !value.includes("'")) return `'${value}'`;
  if (!begun.startsWith('"')) return value.replace(/[\s\\'"|;]/g, '\\$&');
  return quoteWord(value) === value ? `"${value}"` : quoteWord(value);
}

function namesOf(choices: readonly Syntax[], typed: string): string[] {
  const names = choices.map(({ name }) => name);
  if (names.some((name) => name.startsWith(typed))) return names;
  const short = choices.flatMap(({ name, aliases = [] }) => [bareName(name), ...aliases]);
  return short.filter((name) => commandsNamed(name, choices).length === 1);
}

async function valuesFor(
  name: string,
  words: readonly string[],
  { typed, cwd }: Pick<LineSoFar, 'typed' | 'cwd'>,
  choices: readonly Syntax[],
): Promise<Iterable<string>> {
  const [command, rival] = commandsNamed(name, choices);
  if (!command || rival) return [];
  const known = optionsOf(command);
  const args: string[] = [];
  const options: Record<string, string> = {};
  let awaitingValue: CommandParameter | undefined;
  for (const word of words) {
    if (awaitingValue) {
      options[flagsOf(awaitingValue).at(-1)!.replace(/^-+/, '')] = word;
      awaitingValue = undefined;
    } else if (word.startsWith('-')) {
      awaitingValue = known.find((option) => option.usage.endsWith('>') && flagsOf(option).includes(word));
    } else args.push(word);
  }
  if (!awaitingValue && typed.startsWith('-')) return [...known.map((option) => flagsOf(option).at(-1)!), '--help'];
  const rest = command.arguments?.find(({ usage }) => usage.includes('...'));
  const parameter = awaitingValue ?? command.arguments?.[args.length] ?? rest;
  return (await parameter?.complete?.({ args, options, typed, cwd })) ?? [];
}
