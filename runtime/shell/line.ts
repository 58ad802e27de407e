/** Commands joined by `|`, each a list of words. */
export type Pipeline = string[][];

export interface Token {
  kind: 'word' | '|' | ';';
  text: string;
  /** Where it stands in the line. */
  start: number;
  end: number;
  /** The quote that is still open at the end of the line. */
  unclosed?: string;
}

/** @limit Shell | A line | {bytes}, with {count MAX_PIPED_COMMANDS} commands in a pipe | It is refused. */
export const MAX_LINE_LENGTH = 2 ** 20;
export const LINE_TOO_LONG = 'the line is longer than 1 MiB, the limit for a shell line';
const MAX_PIPED_COMMANDS = 64;
const NO_REDIRECTION =
  "cannot write a file here: in the system's shell, run keelson client COMMAND > FILE. Put a text or condition with > in quotes";

/** Before anything else a backslash is itself, so that `\d+` and `C:\logs` need no quotes. */
const ESCAPABLE = /[\s\\'"|;#]/;

/** Splits a line into words and operators. It takes an unfinished line too, as completion needs. */
export function tokenize(line: string): Token[] {
  const tokens: Token[] = [];
  for (let at = 0; at < line.length;) {
    const character = line[at];
    const startsCommand = tokens.at(-1)?.kind !== 'word';
    if (character === '|' || character === ';' || character === '\n') {
      tokens.push({ kind: character === '|' ? '|' : ';', text: character, start: at, end: ++at });
    } else if (/\s/.test(character)) {
      at++;
    } else if (character === '#' && startsCommand) {
      at = line.includes('\n', at) ? line.indexOf('\n', at) : line.length;
    } else {
      tokens.push(readWord(line, at));
      at = tokens.at(-1)!.end;
    }
  }
  return tokens;
}

function readWord(line: string, start: number): Token {
  let text = '';
  let quote: string | undefined;
  let at = start;
  for (; at < line.length; at++) {
    const character = line[at];
    const next = line[at + 1] ?? '';
    if (character === '\\' && (quote ? quote === '"' && /["\\]/.test(next) : ESCAPABLE.test(next))) text += line[++at];
    else if (character === quote) quote = undefined;
    else if (quote) text += character;
    else if (character === '"' || character === "'") quote = character;
    else if (/[\s|;]/.test(character)) break;
    else text += character;
  }
  return { kind: 'word', text, start, end: at, unclosed: quote };
}

/** The pipelines of a line, which `;` separates. */
export function parseLine(line: string): Pipeline[] {
  if (line.length > MAX_LINE_LENGTH) throw new Error(LINE_TOO_LONG);
  const pipelines: Pipeline[] = [[[]]];
  for (const { kind, text, start, unclosed } of tokenize(line)) {
    if (unclosed) throw new Error(`the ${unclosed} in the word at column ${start + 1} is never closed`);
    if (line[start] === '>') throw new Error(`the > at column ${start + 1} ${NO_REDIRECTION}`);
    if (kind === ';') pipelines.push([[]]);
    else if (kind === '|') pipelines.at(-1)!.push([]);
    else pipelines.at(-1)!.at(-1)!.push(text);
  }
  if (pipelines.some((stages) => stages.length > 1 && stages.some((words) => words.length === 0))) {
    throw new Error('a | needs a command on each side');
  }
  if (pipelines.some(({ length }) => length > MAX_PIPED_COMMANDS))
    throw new Error(`a pipe may have ${MAX_PIPED_COMMANDS} commands at most`);
  return pipelines.filter(([words]) => words.length > 0);
}

/** The spelling that `parseLine` reads back as this one word. */
export function quoteWord(word: string): string {
  return word === '' || word.startsWith('>') || ESCAPABLE.test(word) ? `"${word.replace(/["\\]/g, '\\$&')}"` : word;
}

/** The lines of a script with their numbers. One that ends in a blank and `\` goes on in the next, unless it has a remark. */
export async function* scriptLines(
  lines: Iterable<string> | AsyncIterable<string>,
): AsyncGenerator<{ line: string; number: number }> {
  let [line, number, read] = ['', 1, 0];
  for await (const part of lines) {
    read++;
    const goesOn = /\s\\$/.test(part.trimEnd()) && !/(^|\s)#/.test(part);
    line += goesOn ? part.trimEnd().slice(0, -1) : part;
    if (goesOn) continue;
    yield { line, number };
    [line, number] = ['', read + 1];
  }
  if (line) yield { line, number };
}
