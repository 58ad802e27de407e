import { basename } from 'node:path';
import { createInterface, emitKeypressEvents, type Interface, type Key } from 'node:readline';
import { PassThrough } from 'node:stream';
import { Deferred } from '../common/promises.js';
import type { Tone } from '../container/command.js';
import type { Home } from '../container/home.js';
import type { ShellClient } from './client.js';
import { HISTORY_SIZE, HistoryFile, HistorySearch } from './history.js';
import { outputTo, painted, printTo, visible } from './output.js';
import { Prompt } from './prompt.js';
import type { Question } from './protocol.js';

type Keypress = [text: string | undefined, key: Key];

const GIVE_UP_MS = 3000;

/**
 * The shell on this process's terminal. Keys reach readline through here, so that they can wait while a command or a
 * completion is under way, and so that Ctrl-C is a key and never a signal to the container.
 */
export class Terminal {
  /** Resolves when the operator has left, or the container has gone. */
  readonly closed: Promise<void>;
  private readonly output = outputTo(process.stdout);
  private readonly file: HistoryFile;
  private readonly history: string[];
  private readonly editor: Interface;
  private readonly typedAhead: Keypress[] = [];
  private busy: 'running' | 'completing' | undefined;
  private search: HistorySearch | undefined;
  private question: Prompt | undefined;
  private editing: string | undefined;
  private interruptedAt: number | undefined;
  private isClosed = false;

  constructor(
    private readonly client: ShellClient,
    private readonly home: Home,
  ) {
    this.file = new HistoryFile(home);
    this.history = this.file.load();
    this.editor = createInterface({
      input: new PassThrough(),
      output: process.stdout,
      terminal: true,
      history: this.history,
      historySize: HISTORY_SIZE,
      completer: (line: string, done: (error: null, result: [string[], string]) => void) =>
        void this.whileBusy('completing', async () => {
          const { candidates, word } = await client.complete(line);
          if (!this.isClosed) done(null, [candidates, word]);
        }),
    });
    const closed = new Deferred();
    const onKey = (...keypress: Keypress) => this.receive(keypress);
    this.closed = closed.promise;
    this.editor
      .on('line', (line) => void this.whileBusy('running', () => this.run(line)))
      .on('SIGINT', () => this.abandonLine())
      // Suspending the shell of `run` would suspend the container.
      .on('SIGTSTP', () => {})
      .on('close', () => {
        this.isClosed = true;
        process.stdin.off('keypress', onKey).setRawMode(false).pause();
        if (!this.busy) process.stdout.write('\n');
        closed.resolve();
      });
    emitKeypressEvents(process.stdin);
    process.stdin.on('error', () => this.close()).on('end', () => this.close());
    process.stdin.setRawMode(true).on('keypress', onKey).resume();
    void client.closed.then(() => {
      this.notify('The container has stopped.', 'warning');
      if (this.busy !== 'running') this.close();
    });
    this.prompt();
  }

  close(): void {
    if (!this.isClosed) this.editor.close();
  }

  /** Prints above the line that is being typed. While a command runs, the screen is the command's. */
  notify(text: string, tone: Tone | undefined): void {
    if (this.busy === 'running' || this.isClosed) return;
    const { rows } = this.editor.getCursorPos();
    process.stdout.write(`${'\x1b[A'.repeat(rows)}\r\x1b[J`);
    this.print(text, tone);
    // Readline goes up by as many rows to draw its line again.
    process.stdout.write('\n'.repeat(rows));
    this.editor.prompt(true);
  }

  private receive(keypress: Keypress): void {
    const { ctrl, name } = keypress[1];
    if (this.busy && ctrl && name === 'c') this.interrupt();
    else this.typedAhead.push(keypress);
    this.takeKeys();
  }

  /** A container that does not answer must not hold its client's terminal. */
  private interrupt(): void {
    this.typedAhead.length = 0;
    this.client.interrupt();
    const ignoredFor = performance.now() - (this.interruptedAt ??= performance.now());
    if (ignoredFor > GIVE_UP_MS && this.client.greeting.pid !== process.pid) this.close();
  }

  private takeKeys(): void {
    while (!this.isClosed && this.typedAhead.length > 0) {
      if (this.question?.isOpen) this.question.press(...this.typedAhead.shift()!);
      else if (this.busy) return;
      else this.press(...this.typedAhead.shift()!);
    }
  }

  private ask(question: Question): Promise<string | undefined> {
    const { answer } = (this.question = new Prompt(question));
    this.takeKeys();
    return answer;
  }

  private press(text: string | undefined, key: Key): void {
    const { search, editor } = this;
    if (search) {
      const taken = search.press(text, key);
      if (!taken) this.search = undefined;
      this.showLine(search.line);
      if (taken) return;
    } else if (key.ctrl && key.name === 'r') {
      this.search = new HistorySearch(this.history, editor.line);
      return this.showLine(editor.line);
    }
    editor.write(text ?? '', key);
  }

  private async whileBusy(doing: Terminal['busy'], work: () => Promise<void>): Promise<void> {
    this.busy = doing;
    await work();
    this.busy = this.interruptedAt = undefined;
    this.takeKeys();
  }

  private async run(line: string): Promise<void> {
    if (line.trim() !== '') {
      const outcome = await this.client.run(line, (question) => this.ask(question));
      const { error, interrupted, confidential, editing, leaving } = outcome;
      this.question?.close();
      if (interrupted) this.print('^C');
      if (error !== undefined) this.print(error, 'bad');
      if (!confidential) this.file.add(line);
      else if (this.history[0] === line) this.history.shift();
      this.editing = editing;
      if (leaving) this.close();
    }
    this.prompt();
  }

  private abandonLine(): void {
    this.editor.write('', { ctrl: true, name: 'e' });
    process.stdout.write('^C\n' + '\n'.repeat(this.editor.getCursorPos().rows));
    this.showLine('');
  }

  private showLine(line: string): void {
    this.editor.write('', { ctrl: true, name: 'e' });
    this.editor.write('', { ctrl: true, name: 'u' });
    this.prompt();
    this.editor.write(line);
  }

  private prompt(): void {
    if (this.isClosed) return;
    const name = painted('keelson', this.output.colour ? 'strong' : undefined);
    const place = visible(`@${basename(this.home.root)}(${this.editing ?? ''})> `);
    this.editor.setPrompt(this.search?.prompt ?? name + place);
    this.editor.prompt();
  }

  private print(text: string, tone?: Tone): void {
    printTo(this.output, text, tone);
    this.output.flush();
  }
}
