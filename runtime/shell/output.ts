import type { Screen, Tone } from '../container/command.js';

/** What a shell knows of the terminal that its output reaches. */
export interface TerminalTraits {
  columns: number;
  rows: number;
  colour: boolean;
}

/** Where lines go: a terminal, a socket, or the next command of a pipeline. They are safe to show. */
export interface Output {
  readonly screen?: Screen | undefined;
  readonly colour?: boolean;
  write(line: string, tone?: Tone): void;
  drained(): Promise<void>;
}

// Controls other than the tab, and what makes a terminal reorder or break a line.
const OBEYED = /[\0-\x08\n-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;
const COLOURS: Record<Tone, number> = { good: 32, warning: 33, bad: 31, faint: 2, strong: 1 };
const CLEAR_SCREEN = '\x1b[H\x1b[2J';

/** One line in which control characters are shown. The escapes are JSON's, so a JSON line keeps its meaning. */
export function visible(text: string): string {
  return text.replace(OBEYED, (character) => {
    if (character === '\n' || character === '\r') return JSON.stringify(character).slice(1, -1);
    return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  });
}

export function printTo(output: Output, text: string, tone?: Tone): void {
  for (const line of text.split('\n')) output.write(visible(line), tone);
}

export function painted(text: string, tone: Tone | undefined): string {
  return tone ? `\x1b[${COLOURS[tone]}m${text}\x1b[0m` : text;
}

/** The end of every pipeline: turns lines into text, and hands it on in few pieces. */
export class TextOutput implements Output {
  readonly screen: Screen | undefined;
  readonly colour: boolean;
  private text = '';

  constructor(
    private readonly send: (text: string) => void,
    private readonly sent: () => Promise<void>,
    terminal: TerminalTraits | undefined,
  ) {
    this.colour = terminal?.colour ?? false;
    this.screen = terminal && { ...terminal, clear: () => this.add(CLEAR_SCREEN) };
  }

  write(line: string, tone?: Tone): void {
    this.add(`${this.colour ? painted(line, tone) : line}\n`);
  }

  drained(): Promise<void> {
    this.flush();
    return this.sent();
  }

  flush(): void {
    if (this.text) this.send(this.text);
    this.text = '';
  }

  private add(text: string): void {
    if (!this.text) queueMicrotask(() => this.flush());
    if ((this.text += text).length > 65_536) this.flush();
  }
}

export function terminalTraitsOf(stream: NodeJS.WriteStream): TerminalTraits | undefined {
  if (!stream.isTTY) return undefined;
  return { columns: stream.columns || 80, rows: stream.rows || 24, colour: stream.hasColors() };
}

export function outputTo(stream: NodeJS.WriteStream): TextOutput {
  return new TextOutput(
    (text) => stream.write(text),
    () => whenDrained(stream),
    terminalTraitsOf(stream),
  );
}

/** Also resolves when the stream closes, since then nothing more is waited for. */
export function whenDrained(stream: NodeJS.WritableStream & { writableNeedDrain: boolean }): Promise<void> {
  return new Promise((resolve) => {
    if (!stream.writableNeedDrain) return void setImmediate(resolve);
    const done = () => {
      stream.off('drain', done).off('close', done);
      resolve();
    };
    stream.on('drain', done).on('close', done);
  });
}
