import { once } from 'node:events';
import { chmodSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import type { Duplex } from 'node:stream';
import { messageOf } from '../common/errors.js';
import { Deferred, whenAborted } from '../common/promises.js';
import { noticesOf } from '../container/status/status.js';
import { TextOutput, whenDrained } from './output.js';
import {
  PROTOCOL_VERSION,
  messagesOf,
  sendMessage,
  socketPathOf,
  withSocketAddress,
  type Request,
  type RunRequest,
} from './protocol.js';
import type { Session, ShellHost } from './session.js';

/** Opens the control socket. The caller holds the home's lock, so a socket that is there already is a stale one. */
export async function serveShell(host: ShellHost): Promise<void> {
  const { home, logBook } = host.container.kernel;
  const server = createServer((socket) => void serveConnection(host, socket));
  rmSync(socketPathOf(home), { force: true });
  await withSocketAddress(home, (address) => once(server.listen(address), 'listening'));
  chmodSync(socketPathOf(home), 0o600);
  server.on('error', (error) => logBook.logger('keelson.shell').error(`the control socket: ${error.message}`));
}

/** One client's session, until it hangs up. */
export async function serveConnection(host: ShellHost, stream: Duplex): Promise<void> {
  const { version, state, startedAt, kernel } = host.container;
  let opening: Promise<Session> | undefined;
  let running: AbortController | undefined;
  let answer: Deferred<string> | undefined;
  // A container that nobody talks to never loads the commands.
  const session = () => (opening ??= import('./session.js').then(({ Session }) => new Session(host)));

  const run = async ({ line, cwd, terminal, answers }: RunRequest) => {
    const { signal } = (running = new AbortController());
    const output = new TextOutput(
      (text) => sendMessage(stream, { kind: 'output', text }),
      () => whenDrained(stream),
      terminal,
    );
    const ask = (text: string, { secret = false } = {}) => {
      output.flush();
      sendMessage(stream, { kind: 'question', text, secret });
      return Promise.race([(answer = new Deferred()).promise, whenAborted(signal).then(() => undefined)]);
    };
    const outcome = await (await session()).execute(line, { output, cwd, signal, ask: answers ? ask : undefined });
    output.flush();
    sendMessage(stream, { kind: 'outcome', ...outcome });
  };
  const complete = async (line: string, cwd: string) => {
    sendMessage(stream, { kind: 'completions', ...(await (await session()).complete(line, cwd)) });
  };
  const pause = async () => {
    const [{ pauseForBackup }] = await Promise.all([import('../container/pause.js'), host.started]);
    try {
      pauseForBackup(host.container, (paused) => sendMessage(stream, { kind: 'paused', ...paused }));
      sendMessage(stream, { kind: 'outcome' });
    } catch (error) {
      sendMessage(stream, { kind: 'outcome', error: kernel.logBook.mask(messageOf(error)) });
    }
  };
  // On a full disk the log file takes nothing, so whoever asks for the stop is told.
  const stop = () => {
    kernel.logBook.history.follow(({ level, message }) => {
      if (level === 'warn' || level === 'error' || message.startsWith('waiting for '))
        sendMessage(stream, { kind: 'delay', text: message, lostRecords: host.container.lostRecords });
    });
    host.shutDown();
  };
  const hangUp = () => void stream.destroy();

  stream.on('error', hangUp);
  sendMessage(stream, {
    kind: 'greeting',
    protocol: PROTOCOL_VERSION,
    version,
    home: kernel.home.root,
    pid: process.pid,
    state,
    startedAt: startedAt.toISOString(),
    notices: noticesOf(kernel),
  });
  try {
    for await (const request of messagesOf<Request>(stream)) {
      if (request.kind === 'run') run(request).catch(hangUp);
      else if (request.kind === 'complete') complete(request.line, request.cwd).catch(hangUp);
      else if (request.kind === 'answer') answer?.resolve(request.text);
      else if (request.kind === 'interrupt') running?.abort();
      else if (request.kind === 'pause') pause().catch(hangUp);
      else if (request.kind === 'stop') stop();
    }
  } catch {
    hangUp();
  }
  running?.abort();
}
