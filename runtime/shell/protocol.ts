// What a container and its clients say on the control socket: one JSON object a line.
import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import type { Container } from '../container/container.js';
import type { Home } from '../container/home.js';
import type { Pause } from '../container/pause.js';
import type { Notice } from '../container/status/status.js';
import type { TerminalTraits } from './output.js';

export const PROTOCOL_VERSION = 1;

/** The container's first message. */
export interface Greeting {
  protocol: number;
  version: string;
  home: string;
  pid: number;
  state: Container['state'];
  startedAt: string;
  notices: Notice[];
}

export interface RunRequest {
  line: string;
  cwd: string;
  terminal: TerminalTraits | undefined;
  /** The client answers a `question`. */
  answers?: boolean;
}

export interface Question {
  text: string;
  /** The answer is not shown as it is typed. */
  secret: boolean;
}

export type Request =
  | ({ kind: 'run' } & RunRequest)
  | { kind: 'complete'; line: string; cwd: string }
  | { kind: 'answer'; text: string }
  | { kind: 'interrupt' }
  /** Answered by `paused`, and by an `outcome` when the container goes on. */
  | { kind: 'pause' }
  | { kind: 'stop' };

export interface Outcome {
  error?: string;
  interrupted?: boolean;
  /** The line may hold a secret, so it must not be kept. */
  confidential?: boolean;
  /** The cfg file that the session is editing. */
  editing?: string | undefined;
  /** The operator has left, or has stopped the container. */
  leaving?: boolean;
}

/** The words that could stand in the place of the line's last `word`. */
export interface Completions {
  word: string;
  candidates: string[];
}

export type Reply =
  | ({ kind: 'greeting' } & Greeting)
  | { kind: 'output'; text: string }
  | ({ kind: 'question' } & Question)
  /** After a `stop`: why it takes long, or what it could not save. */
  | { kind: 'delay'; text: string; lostRecords?: number }
  | ({ kind: 'paused' } & Pause)
  | ({ kind: 'outcome' } & Outcome)
  | ({ kind: 'completions' } & Completions);

const SOCKET_NAME = 'keelson.sock';
const MAX_SOCKET_PATH_BYTES = 100;
const MAX_MESSAGE_LENGTH = 2 ** 28;

export function socketPathOf(home: Home): string {
  return join(home.data, SOCKET_NAME);
}

/** The system cuts a socket's path at about 100 bytes, so a deep home is reached through a short-lived private link. */
export async function withSocketAddress<Result>(
  home: Home,
  use: (address: string) => Promise<Result>,
): Promise<Result> {
  if (Buffer.byteLength(socketPathOf(home)) <= MAX_SOCKET_PATH_BYTES) return use(socketPathOf(home));
  const folder = mkdtempSync('/tmp/keelson-');
  try {
    symlinkSync(home.data, join(folder, 'data'));
    return await use(join(folder, 'data', SOCKET_NAME));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

export function sendMessage(stream: Duplex, message: Request | Reply): void {
  if (stream.writable) stream.write(`${JSON.stringify(message)}\n`);
}

/** Ends when the other side is gone, and throws on what is not a message. */
export async function* messagesOf<Message>(stream: Duplex): AsyncGenerator<Message, void> {
  let unfinished = '';
  for await (const chunk of stream.setEncoding('utf8') as AsyncIterable<string>) {
    const lines = chunk.split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop()!;
    if (unfinished.length > MAX_MESSAGE_LENGTH) throw new Error('a message on the control socket is too long');
    for (const line of lines) yield JSON.parse(line) as Message;
  }
}
