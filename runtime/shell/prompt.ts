import { createInterface, emitKeypressEvents, type Interface, type Key } from 'node:readline';
import { PassThrough } from 'node:stream';
import { Deferred } from '../common/promises.js';
import { visible } from './output.js';
import type { Question } from './protocol.js';

/** A command's question on this process's terminal. It has its own editor, so no answer gets into a history. */
export class Prompt {
  isOpen = true;
  /** `undefined` after Ctrl-C or Ctrl-D. */
  readonly answer: Promise<string | undefined>;
  private readonly editor: Interface;

  constructor({ text, secret }: Question) {
    const answer = new Deferred<string | undefined>();
    const [prompt, output] = [visible(text), secret ? undefined : process.stdout];
    let endsLine = false;
    this.answer = answer.promise;
    this.editor = createInterface({ input: new PassThrough(), output, prompt, terminal: true, historySize: 0 })
      .on('line', (line) => {
        endsLine = !secret;
        answer.resolve(line);
        this.close();
      })
      .on('SIGTSTP', () => {})
      .on('close', () => {
        this.isOpen = false;
        if (!endsLine) process.stdout.write('\n');
        answer.resolve(undefined);
      });
    if (secret) process.stdout.write(prompt);
    else this.editor.prompt();
  }

  press(text: string | undefined, key: Key): void {
    if (this.isOpen) this.editor.write(text ?? '', key);
  }

  close(): void {
    if (this.isOpen) this.editor.close();
  }
}

/** For a client that runs one line, and so reads no keys otherwise. It gives up when `gone` resolves. */
export async function askOnTerminal(question: Question, gone: Promise<void>): Promise<string | undefined> {
  emitKeypressEvents(process.stdin.setRawMode(true));
  const prompt = new Prompt(question);
  const press = (text: string | undefined, key: Key) => prompt.press(text, key);
  process.stdin.on('keypress', press).resume();
  void gone.then(() => prompt.close());
  return prompt.answer.finally(() => process.stdin.off('keypress', press).setRawMode(false).pause());
}
