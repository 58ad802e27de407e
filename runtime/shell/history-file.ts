import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Home } from '../container/home.js';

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
