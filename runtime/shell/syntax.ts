import { Command as Parser, CommanderError } from 'commander';
import type { Command, CommandCall, CommandParameter } from '../container/command.js';

/** What commands, pipe filters and verbs have in common: how they are called. */
export type Syntax = Omit<Command, 'run'>;

export type Arguments = Pick<CommandCall, 'args' | 'options' | 'repeated'>;

const LISTING_OPTIONS: CommandParameter[] = [
  { usage: '--json', description: 'Prints one JSON object a line.' },
  { usage: '--no-format', description: 'Prints only the cells, with tabs between them.' },
];

export function optionsOf({ options = [], lists }: Syntax): CommandParameter[] {
  const own = new Set(options.flatMap(flagsOf));
  return [...options, ...(lists ? LISTING_OPTIONS.filter(({ usage }) => !own.has(usage)) : [])];
}

/** `-n, --limit <n>` has the flags `-n` and `--limit`. */
export function flagsOf({ usage }: CommandParameter): string[] {
  return usage.split(/[\s,|]+/).filter((word) => word.startsWith('-'));
}

export function parserFor(syntax: Syntax): Parser {
  const parser = new Parser(syntax.name).description(syntax.description).aliases([...(syntax.aliases ?? [])]);
  for (const { usage, description } of syntax.arguments ?? []) parser.argument(usage, description);
  for (const { usage, description, repeats } of optionsOf(syntax)) {
    if (repeats) parser.option(usage, description, (value, earlier?: string[]) => [...(earlier ?? []), value]);
    else parser.option(usage, description);
  }
  return parser.helpOption('--help', 'Shows this help.');
}

/** What a parser has read. */
export function argumentsOf(parser: Parser): Arguments {
  const given = Object.entries(parser.opts());
  return {
    args: parser.args,
    options: Object.fromEntries(given.filter(([, value]) => !Array.isArray(value))),
    repeated: Object.fromEntries(given.filter(([, value]) => Array.isArray(value))),
  };
}

/** Returns the help text instead if the words ask for it, and throws if they do not fit. */
export function parseArguments(syntax: Syntax, words: readonly string[]): Arguments | string {
  const silent = () => {};
  const parser = parserFor(syntax).exitOverride().configureOutput({ writeOut: silent, writeErr: silent });
  try {
    parser.parse(words, { from: 'user' });
    return argumentsOf(parser);
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.exitCode === 0) return helpFor(syntax);
    throw new Error(`${error.message.replace(/^error: /, '')}\nUsage: ${syntax.name} ${parser.usage()}`);
  }
}

export function helpFor(syntax: Syntax): string {
  return parserFor(syntax).configureHelp({ helpWidth: 100 }).helpInformation().trimEnd();
}

/** The value of an option or argument that counts something. */
export function countFrom(text: string | boolean | undefined, what: string, fallback: number): number {
  if (text === undefined) return fallback;
  if (typeof text !== 'string' || !/^\d{1,15}$/.test(text))
    throw new Error(`${what} must be a whole number, not ${text}`);
  return Number(text);
}
