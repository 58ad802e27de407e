import { createInterface } from 'node:readline';
import type { Home } from '../container/home.js';
import type { Asker, ShellClient } from '../shell/client.js';
import { quoteWord, scriptLines } from '../shell/line.js';
import { outputTo, printTo } from '../shell/output.js';
import { askOnTerminal } from '../shell/prompt.js';
import { HINT, onTerminal } from './banner.js';
import { reach } from './control.js';

const INTERRUPTED = 130;

export async function client(home: Home, words: readonly string[]): Promise<number> {
  const shell = await reach(home);
  if (!shell) throw new Error(`no container is running in ${home.root}; start one with keelson run or keelson start`);
  const asker: Asker = (question) => askOnTerminal(question, shell.closed);
  if (words.length > 0) return runLines(shell, [lineOf(words)], onTerminal() ? asker : undefined);
  if (!onTerminal()) return runLines(shell, createInterface({ input: process.stdin, crlfDelay: Infinity }));
  const { Terminal } = await import('../shell/terminal.js');
  const output = outputTo(process.stdout);
  printTo(output, `Keelson ${shell.greeting.version} in ${home.root}\n${HINT} Ctrl-D leaves.\n`);
  output.flush();
  await new Terminal(shell, home).closed;
  return 0;
}

/** One word is a whole line. Of several, each stays the one word that the system's shell made it. */
function lineOf(words: readonly string[]): string {
  return words.length === 1 ? words[0] : words.map((word) => (/^[|;]$/.test(word) ? word : quoteWord(word))).join(' ');
}

/** Ends at the first line that fails, so that a script never applies half of an edit. */
async function runLines(
  shell: ShellClient,
  lines: Iterable<string> | AsyncIterable<string>,
  asker?: Asker,
): Promise<number> {
  const interrupt = () => shell.interrupt();
  const fail = (message: string) => {
    printTo(outputTo(process.stderr), message, 'bad');
    return 1;
  };
  let draft: string | undefined;
  for await (const { line } of scriptLines(lines)) {
    process.once('SIGINT', interrupt);
    const { error, interrupted, leaving, editing } = await shell.run(line, asker);
    process.off('SIGINT', interrupt);
    if (error !== undefined) return fail(error);
    if (interrupted) return INTERRUPTED;
    draft = editing;
    if (leaving) break;
  }
  return draft === undefined ? 0 : fail(`The edit of ${draft} was not saved: end it with config:update, or use -p.`);
}
