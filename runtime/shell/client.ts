import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { Deferred } from '../common/promises.js';
import type { Home } from '../container/home.js';
import type { Pause } from '../container/pause.js';
import { LINE_TOO_LONG, MAX_LINE_LENGTH } from './line.js';
import { outputTo, printTo, terminalTraitsOf, whenDrained } from './output.js';
import {
  PROTOCOL_VERSION,
  messagesOf,
  sendMessage,
  withSocketAddress,
  type Completions,
  type Greeting,
  type Outcome,
  type Question,
  type Reply,
} from './protocol.js';

const GONE: Outcome = { error: 'The container has stopped.', confidential: true, leaving: true };

/** Puts a command's question to the operator. `undefined` ends the command. */
export type Asker = (question: Question) => Promise<string | undefined>;

/** Something listens on the control socket, and closed the connection without a greeting. */
export class HungUp extends Error {}

/** One session with a container, whose output goes to stdout. It asks one thing at a time. */
export class ShellClient {
  /** Resolves when the connection has ended, as it does when the container's process exits. */
  readonly closed: Promise<void>;
  /** What a stop that this client asked for has lost. */
  lostRecords = 0;
  private onPause: ((pause: Pause) => void) | undefined;
  private captured: string[] | undefined;
  private asker: Asker | undefined;
  private answer = new Deferred<Reply | undefined>();

  private constructor(
    private readonly stream: Duplex,
    readonly greeting: Greeting,
    replies: AsyncIterable<Reply>,
  ) {
    this.closed = this.follow(replies)
      .catch(() => {})
      .then(() => this.answer.resolve(undefined));
  }

  /** `undefined` if nothing listens on the home's control socket. */
  static async connect(home: Home): Promise<ShellClient | undefined> {
    try {
      return await withSocketAddress(home, async (address) => {
        const socket = connect(address);
        await once(socket, 'connect');
        return ShellClient.over(socket);
      });
    } catch (error) {
      const { code = '' } = error as NodeJS.ErrnoException;
      if (['ENOENT', 'ENOTDIR', 'ECONNREFUSED'].includes(code)) return undefined;
      if (code === 'ECONNRESET') throw new HungUp();
      throw code === 'EACCES' ? new Error(`only the owner of ${home.data} can reach its container`) : error;
    }
  }

  static async over(stream: Duplex): Promise<ShellClient> {
    const replies = messagesOf<Reply>(stream.on('error', () => {}));
    const { value: first } = await replies.next();
    if (first?.kind !== 'greeting') throw new HungUp();
    if (first.protocol === PROTOCOL_VERSION) return new ShellClient(stream, first, replies);
    throw new Error(`process ${first.pid} is Keelson ${first.version}, which this version cannot talk to`);
  }

  async run(line: string, asker?: Asker): Promise<Outcome> {
    // The container would hang up on it, which looks like a stop.
    if (line.length > MAX_LINE_LENGTH) return { error: LINE_TOO_LONG, confidential: true };
    this.asker = asker;
    const terminal = terminalTraitsOf(process.stdout);
    sendMessage(this.stream, { kind: 'run', line, cwd: process.cwd(), terminal, answers: asker !== undefined });
    const reply = await this.nextAnswer();
    return reply?.kind === 'outcome' ? reply : GONE;
  }

  /** Runs a line, and returns its output instead of printing it. */
  async capture(line: string): Promise<string> {
    const captured: string[] = (this.captured = []);
    sendMessage(this.stream, { kind: 'run', line, cwd: process.cwd(), terminal: undefined });
    await this.nextAnswer();
    this.captured = undefined;
    return captured.join('');
  }

  async complete(line: string): Promise<Completions> {
    sendMessage(this.stream, { kind: 'complete', line, cwd: process.cwd() });
    const reply = await this.nextAnswer();
    return reply?.kind === 'completions' ? reply : { word: '', candidates: [] };
  }

  /** Runs `work` while the container stands still. Throws if it went on before `work` was done. */
  async whilePaused(home: Home, work: (pause: Pause) => void): Promise<void> {
    sendMessage(this.stream, { kind: 'pause' });
    this.onPause = (pause) => {
      try {
        work(pause);
      } catch (error) {
        this.answer.reject(error);
      } finally {
        rmSync(join(home.data, pause.marker), { force: true });
      }
    };
    const reply = await this.nextAnswer();
    const { error } = reply?.kind === 'outcome' ? reply : GONE;
    if (error !== undefined) throw new Error(error);
  }

  interrupt(): void {
    sendMessage(this.stream, { kind: 'interrupt' });
  }

  /** Prints on stderr what holds the stop up. */
  stopContainer(): Promise<void> {
    sendMessage(this.stream, { kind: 'stop' });
    return this.closed;
  }

  close(): void {
    this.stream.destroy();
  }

  private async nextAnswer(): Promise<Reply | undefined> {
    return this.stream.destroyed ? undefined : (this.answer = new Deferred()).promise;
  }

  private async putQuestion(question: Question): Promise<void> {
    const text = await this.asker?.(question);
    sendMessage(this.stream, text === undefined ? { kind: 'interrupt' } : { kind: 'answer', text });
  }

  private async follow(replies: AsyncIterable<Reply>): Promise<void> {
    for await (const reply of replies) {
      if (reply.kind === 'delay') {
        this.lostRecords = reply.lostRecords ?? 0;
        printTo(outputTo(process.stderr), reply.text, 'warning');
      } else if (reply.kind === 'paused') this.onPause?.(reply);
      else if (reply.kind === 'question') void this.putQuestion(reply);
      else if (reply.kind !== 'output') this.answer.resolve(reply);
      else if (this.captured) this.captured.push(reply.text);
      else if (!process.stdout.write(reply.text)) await whenDrained(process.stdout);
    }
  }
}
