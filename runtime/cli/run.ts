import { existsSync, rmSync } from 'node:fs';
import { duplexPair } from 'node:stream';
import { watchDescriptors } from '../common/descriptors.js';
import { messageOf } from '../common/errors.js';
import { Deferred } from '../common/promises.js';
import { counted } from '../common/words.js';
import { Container } from '../container/container.js';
import { requireFolder, type Home } from '../container/home.js';
import { LogBook, type LogEntry } from '../container/log-book.js';
import { noticesOf } from '../container/status/status.js';
import { ShellClient } from '../shell/client.js';
import { printLogEntry } from '../shell/log-line.js';
import { outputTo, printTo, type Output } from '../shell/output.js';
import { socketPathOf } from '../shell/protocol.js';
import { serveConnection, serveShell } from '../shell/server.js';
import type { ShellHost } from '../shell/session.js';
import { HINT, onTerminal, printNotices, printStartNews } from './banner.js';
import { exitWhenFlushed, refuseExit } from './exit.js';
import { keepHeapRoomSteady } from './heap-room.js';
import { LogFile, logPathOf } from './log-file.js';

/** Past this, stdout misses lines rather than let a reader that has stalled fill the memory. */
const MAX_UNREAD_BYTES = 4 * 2 ** 20;
const FLUSH_MS = 1000;

export async function run(home: Home, wantsShell: boolean): Promise<number> {
  requireFolder(home);
  const hasShell = wantsShell && onTerminal();
  const stopAsked = new Deferred();
  const shutDown = () => stopAsked.resolve();
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, shutDown);
  process.stdout.removeAllListeners('error').on('error', () => {});

  const logBook = new LogBook();
  const log = logBook.logger('keelson');
  const stdout = outputTo(process.stdout);
  if (!hasShell) copyLog(logBook, stdout, () => process.stdout.writableLength < MAX_UNREAD_BYTES);
  let isHomeLost = false;
  const onHomeLost = () => {
    isHomeLost = true;
    process.exitCode = 1;
    log.error(`${home.data} or its keelson.pid was removed or replaced, so Keelson stops. Start it again`);
    shutDown();
  };
  const container = await Container.open(home.root, { logBook, onHomeLost });
  // Only now, with the home's lock, is the file ours.
  copyLog(logBook, new LogFile(logPathOf(home)));
  refuseExit();
  watchDescriptors(log);
  process.on('uncaughtException', container.onStrayError).on('unhandledRejection', container.onStrayError);

  const started = new Deferred();
  keepHeapRoomSteady(started.promise, () => container.kernel.states.bytes);
  const host: ShellHost = { container, started: started.promise, shutDown };
  await serveShell(host).catch((error: unknown) => log.error(`no client can connect: ${messageOf(error)}`));
  try {
    if (!existsSync(home.etc)) log.warn(`${home.root} has no etc/ folder; keelson init writes one`);
    await Promise.race([container.start(), stopAsked.promise]);
    started.resolve();
    if (!hasShell) printNotices(stdout, noticesOf(container.kernel));
    if (hasShell && container.state === 'running') await openShell(host, stopAsked.promise);
    await stopAsked.promise;
  } finally {
    await container.stop();
    // Without the lock, the socket may be another container's.
    if (!isHomeLost) rmSync(socketPathOf(home), { force: true });
  }
  const { lostRecords } = container;
  const farewell = `Keelson has stopped${lostRecords > 0 ? `, and has lost ${counted(lostRecords, 'record')}` : ''}`;
  if (lostRecords > 0) process.exitCode = 1;
  log.info(farewell);
  if (hasShell) printTo(stdout, farewell);
  return exitWhenFlushed(FLUSH_MS);
}

/** The shell talks to its container as any client does, through a pair of streams. Leaving it stops the container. */
async function openShell(host: ShellHost, stopAsked: Promise<void>): Promise<void> {
  const { home, logBook, lifecycle } = host.container.kernel;
  const { Terminal } = await import('../shell/terminal.js');
  const [near, far] = duplexPair();
  void serveConnection(host, far);
  const client = await ShellClient.over(near);
  const output = outputTo(process.stdout);
  printTo(output, `Keelson ${host.container.version} is running in ${home.root}`, 'strong');
  printStartNews(output, logBook.history.latest());
  printNotices(output, client.greeting.notices);
  printTo(output, `${HINT} Ctrl-D stops Keelson.\n`);
  output.flush();
  const terminal = new Terminal(client, home);
  lifecycle.follow(({ action, message }) => {
    terminal.notify(message, action === 'failed' || action === 'refused' ? 'bad' : 'faint');
  });
  await Promise.race([terminal.closed, stopAsked]);
  terminal.close();
  host.shutDown();
}

function copyLog(logBook: LogBook, output: Output, wanted = () => true): void {
  const copy = (entry: LogEntry) => {
    if (wanted()) printLogEntry(output, entry);
  };
  logBook.history.latest().forEach(copy);
  logBook.history.follow(copy);
}
