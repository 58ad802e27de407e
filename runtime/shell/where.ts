// The option --where, which every command that selects records has.
import type { CommandCall, CommandParameter } from '../container/command.js';
import type { ParsedCondition } from '../event/conditions/condition.js';
import { ConditionError, parseCondition } from '../event/conditions/parser.js';

const SHOWN_EACH_SIDE = 50;

/** The option `--where` of a shell command. `whereOf` reads it. */
export const WHERE_OPTION: CommandParameter = {
  usage: '--where <condition>',
  description: "Those that match a condition, in quotes: 'status >= 500 and host = web*'. It can be repeated.",
  repeats: true,
};

/** The condition of a command that has `WHERE_OPTION`. Where it is given several times, all must hold. */
export function whereOf({ args, repeated }: CommandCall): ParsedCondition | undefined {
  const parts = repeated.where?.map((text) => conditionFrom(text, '--where'));
  if (!parts) return undefined;
  if (/^([<>=~]|![=~])|^(and|or|not|in)$/i.test(args[0] ?? ''))
    throw new Error("put the whole condition in quotes: --where 'status = 500 or ms > 2000'");
  if (parts.length === 1) return parts[0];
  return { kind: 'and', parts, source: parts.map(({ source }) => `(${source})`).join(' ') };
}

/** Parses what was typed after an option. A mistake is shown with a mark under it. */
export function conditionFrom(text: string, option: string): ParsedCondition {
  try {
    return parseCondition(text);
  } catch (error) {
    if (!(error instanceof ConditionError)) throw error;
    const start = Math.max(error.offset - SHOWN_EACH_SIDE, 0);
    const shown = text.slice(start, error.offset + SHOWN_EACH_SIDE).replace(/\s/g, ' ');
    throw new Error(`${option}: ${error.message}\n  ${shown}\n  ${' '.repeat(error.offset - start)}^`);
  }
}
