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
import { outputTo, printTo } from '../shell/output.js';
import { socketPathOf } from '../shell/protocol.js';
import { serveConnection, serveShell } from '../shell/server.js';
import type { ShellHost } from '../shell/session.js';
import type { Arguments } from '../shell/syntax.js';
import { HINT, onTerminal, printNotices, printStartNews } from './banner.js';
import { exitWhenFlushed, refuseExit } from './exit.js';
import { keepHeapRoomSteady } from './heap-room.js';
import { printOnlyJson } from './json-log.js';
import { LogFile, logPathOf } from './log-file.js';

/** Past this, stdout misses lines rather than let a reader that has stalled fill the memory. */
const MAX_UNREAD_BYTES = 4 * 2 ** 20;
const FLUSH_MS = 1000;

export async function run(home: Home, { shell, log: format }: Arguments['options']): Promise<number> {
  if (format !== undefined && format !== 'text' && format !== 'json')
    throw new Error(`--log takes text or json, not ${format}`);
  const logBook = new LogBook();
  const stdout = outputTo(process.stdout);
  const print = format === 'json' ? printOnlyJson(logBook) : (entry: LogEntry) => printLogEntry(stdout, entry);
  requireFolder(home);
  // A notice may hold a way in, such as the console's link, which a collector of logs must not get.
  const isCollected = format !== undefined;
  const hasShell = shell !== false && !isCollected && onTerminal();
  const stopAsked = new Deferred();
  const shutDown = () => stopAsked.resolve();
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, shutDown);
  process.stdout.removeAllListeners('error').on('error', () => {});

  const log = logBook.logger('keelson');
  if (!hasShell) copyLog(logBook, (entry) => process.stdout.writableLength < MAX_UNREAD_BYTES && print(entry));
  let isHomeLost = false;
  const onHomeLost = () => {
    isHomeLost = true;
    process.exitCode = 1;
    log.error(`${home.data} or its keelson.pid was removed or replaced, so Keelson stops. Start it again`);
    shutDown();
  };
  const container = await Container.open(home.root, { logBook, onHomeLost });
  // Only now, with the home's lock, is the file ours.
  const logFile = new LogFile(logPathOf(home));
  copyLog(logBook, (entry) => printLogEntry(logFile, entry));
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
    // Even on a terminal, a log may be kept, as Docker does.
    if (!hasShell && !isCollected)
      for (const { elsewhere } of noticesOf(container.kernel)) printTo(stdout, elsewhere, 'strong');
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

function copyLog(logBook: LogBook, copy: (entry: LogEntry) => unknown): void {
  logBook.history.latest().forEach(copy);
  logBook.history.follow(copy);
}
