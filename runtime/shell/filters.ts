import { literalPattern } from '../config/fields.js';
import type { Tone } from '../container/command.js';
import type { Output } from './output.js';
import { testEach } from './patterns.js';
import { countFrom, type Arguments, type Syntax } from './syntax.js';

const LINES_AT_ONCE = 1024;

/** A command that stands after a `|`. */
export interface Filter extends Syntax {
  /** `enough` tells the commands before it that nobody reads on. */
  open(given: Arguments, next: Output, enough: () => void): Stage;
}

export type Line = readonly [text: string, tone?: Tone];

export interface Stage {
  take(lines: readonly Line[]): void;
  end?(): void;
}

/** @limit Shell | What `sort` takes | {bytes} | The command fails. */
const MAX_HELD_CHARACTERS = 2 ** 26;

const grep: Filter = {
  name: 'grep',
  description: 'Keeps the lines that match a regular expression.',
  arguments: [{ usage: '<pattern>', description: 'A JavaScript regular expression.' }],
  options: [
    { usage: '-i, --ignore-case', description: 'Ignores letter case.' },
    { usage: '-v, --invert-match', description: 'Keeps the other lines.' },
    { usage: '-w, --word-regexp', description: 'Matches whole words.' },
    { usage: '-x, --line-regexp', description: 'Matches whole lines.' },
    { usage: '-F, --fixed-strings', description: 'Takes the pattern as plain text.' },
    { usage: '-n, --line-number', description: 'Numbers the lines.' },
    { usage: '-c, --count', description: 'Prints only how many lines match.' },
    { usage: '-q, --quiet', description: 'Prints nothing, and fails if no line matches.' },
    { usage: '-A, --after-context <n>', description: 'Also keeps n lines after each match.' },
    { usage: '-B, --before-context <n>', description: 'Also keeps n lines before each match.' },
    { usage: '-C, --context <n>', description: 'Also keeps n lines around each match.' },
  ],
  open({ args, options }, next, enough) {
    const pattern = patternOf(args[0], options);
    const around = countFrom(options.context, '-C', 0);
    const before = countFrom(options.beforeContext, '-B', around);
    const after = countFrom(options.afterContext, '-A', around);
    const passed: Line[] = [];
    let [number, matches, keepUntil] = [0, 0, 0];
    return {
      take(lines) {
        const texts = lines.map(([text]) => text);
        testEach(pattern, texts).forEach((found, index) => {
          const [text, tone] = lines[index];
          number++;
          if (found !== Boolean(options.invertMatch)) [matches, keepUntil] = [matches + 1, number + after];
          if (options.count || options.quiet) return;
          passed.push([options.lineNumber ? `${number}:${text}` : text, tone]);
          if (number <= keepUntil) for (const line of passed.splice(0)) next.write(...line);
          else if (passed.length > before) passed.shift();
        });
        if (options.quiet && matches > 0) enough();
      },
      end() {
        if (options.quiet && matches === 0) throw new Error('no line matches');
        if (options.count) next.write(String(matches));
      },
    };
  },
};

function patternOf(text: string, { fixedStrings, wordRegexp, lineRegexp, ignoreCase }: Arguments['options']): RegExp {
  const source = fixedStrings ? literalPattern(text) : text;
  const bounded = lineRegexp ? `^(?:${source})$` : wordRegexp ? `(?<!\\w)(?:${source})(?!\\w)` : source;
  return new RegExp(bounded, ignoreCase ? 'i' : '');
}

const LINE_COUNT = {
  arguments: [{ usage: '[-N]', description: 'Short for -n N.' }],
  options: [{ usage: '-n, --lines <n>', description: 'How many lines. Default: 10.' }],
};

function lineCountOf({ args, options }: Arguments): number {
  return countFrom(options.lines ?? args[0]?.replace(/^-/, ''), 'the number of lines', 10);
}

const head: Filter = {
  name: 'head',
  description: 'Keeps the first lines, and then ends the command before it.',
  ...LINE_COUNT,
  open(given, next, enough) {
    let left = lineCountOf(given);
    return {
      take(lines) {
        for (const line of lines.slice(0, left)) next.write(...line);
        if ((left = Math.max(left - lines.length, 0)) === 0) enough();
      },
    };
  },
};

const tail: Filter = {
  name: 'tail',
  description: 'Keeps the last lines.',
  ...LINE_COUNT,
  open(given, next) {
    const count = lineCountOf(given);
    const kept: Line[] = [];
    return {
      take: (lines) => void kept.splice(0, kept.push(...lines) - count),
      end: () => kept.forEach((line) => next.write(...line)),
    };
  },
};

const wc: Filter = {
  name: 'wc',
  description: 'Counts lines, words and bytes.',
  options: [
    { usage: '-l, --lines', description: 'Counts lines.' },
    { usage: '-w, --words', description: 'Counts words.' },
    { usage: '-c, --bytes', description: 'Counts bytes.' },
  ],
  open({ options }, next) {
    const counts = { lines: 0, words: 0, bytes: 0 };
    return {
      take(lines) {
        for (const [text] of lines) {
          counts.lines++;
          counts.words += text.match(/\S+/g)?.length ?? 0;
          counts.bytes += Buffer.byteLength(text) + 1;
        }
      },
      end() {
        const asked = Object.entries(counts).filter(([name]) => options[name]);
        next.write((asked.length > 0 ? asked.map(([, count]) => count) : Object.values(counts)).join(' '));
      },
    };
  },
};

const sort: Filter = {
  name: 'sort',
  description: 'Sorts the lines.',
  options: [
    { usage: '-r, --reverse', description: 'Puts the greatest first.' },
    { usage: '-n, --numeric-sort', description: 'Compares numbers.' },
    { usage: '-f, --ignore-case', description: 'Ignores letter case.' },
    { usage: '-u, --unique', description: 'Keeps one of each set of equal lines.' },
    { usage: '-k, --key <n>', description: "Compares from the nth field on: a table's column, or else a word." },
    { usage: '-t, --field-separator <text>', description: 'What separates fields.' },
  ],
  open({ options }, next) {
    const skipped = Math.max(countFrom(options.key, '-k', 1) - 1, 0);
    const held: { key: string | number; line: Line }[] = [];
    let characters = 0;
    const keyOf = (text: string) => {
      const separator = (options.fieldSeparator as string | undefined) ?? (text.includes('│') ? '│' : /(?<=\S)\s+/);
      const key = skipped === 0 ? text : text.split(separator).slice(skipped).join(' ').trim();
      return options.numericSort ? parseFloat(key) || 0 : options.ignoreCase ? key.toLowerCase() : key;
    };
    return {
      take(lines) {
        for (const line of lines) {
          if ((characters += line[0].length + 1) > MAX_HELD_CHARACTERS) throw new Error('sort takes at most 64 MiB');
          held.push({ key: keyOf(line[0]), line });
        }
      },
      end() {
        held.sort((a, b) => (a.key < b.key ? -1 : a.key > b.key ? 1 : 0) * (options.reverse ? -1 : 1));
        held.forEach(({ key, line }, index) => {
          if (!options.unique || key !== held[index - 1]?.key) next.write(...line);
        });
      },
    };
  },
};

export const FILTERS: readonly Filter[] = [grep, head, tail, wc, sort];

export function findFilter(name: string): Filter {
  const found = FILTERS.find((filter) => filter.name === name);
  if (found) return found;
  throw new Error(`${name} cannot stand after a |; these can: ${FILTERS.map((filter) => filter.name).join(', ')}`);
}

/** Hands the lines of one command to the filter after it, many at a time. */
export class Pipe implements Output {
  private lines: Line[] = [];
  private failure: { error: unknown } | undefined;

  constructor(
    private readonly stage: Stage,
    private readonly next: Output,
    private readonly enough: () => void,
  ) {}

  write(line: string, tone?: Tone): void {
    const held = this.lines.push([line, tone]);
    if (held === 1) queueMicrotask(() => this.flush());
    else if (held === LINES_AT_ONCE) this.flush();
  }

  drained(): Promise<void> {
    this.flush();
    return this.next.drained();
  }

  /** Throws what the filter threw, now or earlier. */
  end(): void {
    this.flush();
    if (this.failure) throw this.failure.error;
    this.stage.end?.();
  }

  private flush(): void {
    const { lines } = this;
    this.lines = [];
    try {
      if (lines.length > 0 && !this.failure) this.stage.take(lines);
    } catch (error) {
      this.failure = { error };
      this.enough();
    }
  }
}
