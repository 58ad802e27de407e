import type { LogEntry } from '../container/log-book.js';
import type { Notice } from '../container/status/status.js';
import { LEVEL_TONES } from '../shell/log-line.js';
import { printTo, type Output } from '../shell/output.js';

export const HINT = 'Tab completes, and help lists the commands.';
const MAX_NEWS = 20;

export function onTerminal(): boolean {
  return process.stdin.isTTY && process.stdout.isTTY;
}

/** What an operator should know of a start: where it listens, and what went wrong. */
export function printStartNews(output: Output, entries: readonly LogEntry[]): void {
  const troubles = entries.filter(({ level }) => ['warn', 'error', 'fatal'].includes(level));
  const listeners = entries.filter(({ level, message }) => level === 'info' && /\blistening\b/i.test(message));
  const waiters = entries.filter(({ level, message }) => level === 'info' && message.includes(' is waiting for '));
  for (const news of [listeners, [...waiters, ...troubles]]) {
    for (const entry of news.slice(0, MAX_NEWS)) {
      const { level, logger, message } = entry;
      const names =
        logger === 'keelson' || (!listeners.includes(entry) && message.includes(logger)) ? '' : `${logger}: `;
      printTo(output, `  ${level === 'info' ? '' : `${level.toUpperCase()} `}${names}${message}`, LEVEL_TONES[level]);
    }
    if (news.length > MAX_NEWS) printTo(output, `  and ${news.length - MAX_NEWS} more; see log:display`, 'faint');
  }
}

export function printNotices(output: Output, notices: readonly Notice[]): void {
  for (const { onScreen, elsewhere } of notices) printTo(output, process.stdout.isTTY ? onScreen : elsewhere, 'strong');
}
