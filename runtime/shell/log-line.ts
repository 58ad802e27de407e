import type { Tone } from '../container/command.js';
import type { Container } from '../container/container.js';
import type { LogEntry, LogLevel } from '../container/log-book.js';
import { printTo, type Output } from './output.js';

export const LEVEL_TONES: Partial<Record<LogLevel, Tone>> = {
  trace: 'faint',
  debug: 'faint',
  warn: 'warning',
  error: 'bad',
  fatal: 'bad',
};

/** Time, level, logger and message. Further lines are indented, so that a message cannot pass for another entry. */
export function formatLogEntry({ time, level, logger, message, fields }: LogEntry): string {
  const { err, ...others } = fields;
  const stack = (err as { stack?: unknown } | null | undefined)?.stack;
  const hasStack = typeof stack === 'string';
  const shown = hasStack ? others : fields;
  const details = Object.keys(shown).length > 0 ? ` ${JSON.stringify(shown)}` : '';
  const text = `${time} | ${level.toUpperCase().padEnd(5)} | ${logger} | ${message}${details}${hasStack ? `\n${stack}` : ''}`;
  return text.replace(/\n(?! {4})/g, '\n    ');
}

/** Logs what an operator has changed, and gives the same words for the answer. */
export function logged({ kernel }: Container, news: string): string {
  kernel.logBook.logger('keelson.shell').info(news);
  return news;
}

export function printLogEntry(output: Output, entry: LogEntry): void {
  printTo(output, formatLogEntry(entry), LEVEL_TONES[entry.level]);
}
