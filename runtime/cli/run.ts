import { rmSync } from 'node:fs';
import { Container } from '../container/container.js';
import type { Home } from '../container/home.js';
import { LogBook, type LogEntry } from '../container/log-book.js';
import { Deferred } from '../routing/deadline.js';
import { messageOf } from '../routing/errors.js';
import { printLogEntry } from '../shell/log-line.js';
import { outputTo, type Output } from '../shell/output.js';
import { socketPathOf } from '../shell/protocol.js';
import { serveShell } from '../shell/server.js';
import type { ShellHost } from '../shell/session.js';
import { exitWhenFlushed } from './exit.js';
import { LogFile, logPathOf } from './log-file.js';

/** Past this, stdout misses lines rather than let a reader that has stalled fill the memory. */
const MAX_UNREAD_BYTES = 4 * 2 ** 20;
const FLUSH_MS = 1000;

export async function run(home: Home, _wantsShell: boolean): Promise<number> {
  const stopAsked = new Deferred();
  const shutDown = () => stopAsked.resolve();
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, shutDown);
  process.stdout.removeAllListeners('error').on('error', () => {});

  const logBook = new LogBook();
  const log = logBook.logger('keelson');
  const stdout = outputTo(process.stdout);
  copyLog(logBook, stdout, () => process.stdout.writableLength < MAX_UNREAD_BYTES);
  const container = await Container.open(home.root, { logBook });
  // Only now, with the home's lock, is the file ours.
  copyLog(logBook, new LogFile(logPathOf(home)));
  process.on('uncaughtException', container.onStrayError).on('unhandledRejection', container.onStrayError);

  const started = new Deferred();
  const host: ShellHost = { container, started: started.promise, shutDown };
  await serveShell(host).catch((error: unknown) => log.error(`no client can connect: ${messageOf(error)}`));
  try {
    await Promise.race([container.start(), stopAsked.promise]);
    started.resolve();
    await stopAsked.promise;
  } finally {
    await container.stop();
    rmSync(socketPathOf(home), { force: true });
  }
  log.info('Keelson has stopped');
  return exitWhenFlushed(FLUSH_MS);
}

function copyLog(logBook: LogBook, output: Output, wanted = () => true): void {
  const copy = (entry: LogEntry) => {
    if (wanted()) printLogEntry(output, entry);
  };
  logBook.history.latest().forEach(copy);
  logBook.history.follow(copy);
}
