import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Key } from 'node:readline';
import type { Home } from '../container/home.js';

/** @limit Shell | The history | {count} lines | The oldest are forgotten. */
export const HISTORY_SIZE = 1000;
const HEADER = '# Keelson shell history, version 1';
const MAX_LINE_LENGTH = 10_000;

/** The lines that operators have typed in a home. It is a convenience, so a file that cannot be used is no error. */
export class HistoryFile {
  private readonly path: string;

  constructor(home: Home) {
    this.path = join(home.data, 'shell-history');
  }

  /** Newest first, as readline wants them. */
  load(): string[] {
    let lines: string[] = [];
    try {
      const [header, ...rest] = readFileSync(this.path, 'utf8').split('\n');
      if (header === HEADER) lines = rest.filter(Boolean);
    } catch {}
    const kept = lines.slice(-HISTORY_SIZE);
    if (lines.length === 0 || lines.length > 2 * HISTORY_SIZE) this.write(writeFileSync, [HEADER, ...kept]);
    return kept.reverse();
  }

  add(line: string): void {
    if (line.length <= MAX_LINE_LENGTH) this.write(appendFileSync, [line]);
  }

  private write(how: typeof appendFileSync, lines: readonly string[]): void {
    try {
      how(this.path, `${lines.join('\n')}\n`, { mode: 0o600 });
    } catch {}
  }
}

/** Ctrl-R: looks backwards through the history as the operator types. */
export class HistorySearch {
  private query = '';
  private index = -1;
  private failing = false;

  constructor(
    /** Newest first. */
    private readonly history: readonly string[],
    private readonly original: string,
  ) {}

  get prompt(): string {
    return `(${this.failing ? 'failing ' : ''}reverse-i-search)\`${this.query}': `;
  }

  get line(): string {
    return this.history[this.index] ?? this.original;
  }

  /** False for a key that ends the search, and then acts on the line that was found. */
  press(text: string | undefined, { ctrl, meta, name }: Key): boolean {
    if (ctrl && name === 'r') this.find(this.query, this.index + 1, this.line);
    else if (name === 'backspace') this.find(this.query.slice(0, -1), 0);
    else if (text && !ctrl && !meta && text >= ' ') this.find(this.query + text, Math.max(this.index, 0));
    else {
      if (ctrl && name === 'g') this.index = -1;
      return false;
    }
    return true;
  }

  private find(query: string, from: number, skipped?: string): void {
    const found = this.history.findIndex((line, index) => index >= from && line !== skipped && line.includes(query));
    this.query = query;
    this.failing = found < 0;
    if (found >= 0) this.index = found;
  }
}
