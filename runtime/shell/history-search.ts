import type { Key } from 'node:readline';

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
