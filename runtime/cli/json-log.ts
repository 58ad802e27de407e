// `keelson run --log json`: every line that the process prints is one JSON object.
import { printRecordsAsJson } from '../common/standard-output.js';
import type { LogBook, LogEntry, LogLevel } from '../container/log-book.js';
import { visible } from '../shell/output.js';

type Line = Pick<LogEntry, 'time' | 'level' | 'logger' | 'message'> & Partial<Pick<LogEntry, 'fields'>>;
type Written = (error?: Error | null) => void;

/** Takes over standard output and standard error, and returns the way to print an entry of the log. */
export function printOnlyJson(logBook: LogBook): (entry: LogEntry) => void {
  const write = process.stdout.write.bind(process.stdout);
  printRecordsAsJson({ write, wrap: (line) => strayLine('stdout', 'info', line) });
  wrapWrites(process.stdout, (text) => strayLine('stdout', 'info', logBook.mask(text)));
  wrapWrites(process.stderr, (text) => strayLine('stderr', 'error', logBook.mask(text)));
  return (entry) => void write(jsonLine(entry));
}

function jsonLine({ time, level, logger, message, fields = {} }: Line): string {
  const line = { time, level, logger, message, ...(Object.keys(fields).length > 0 && { fields }) };
  return `${visible(JSON.stringify(line))}\n`;
}

function strayLine(logger: string, level: LogLevel, message: string): string {
  return jsonLine({ time: new Date().toISOString(), level, logger, message });
}

/**
 * Makes a line of each write: of a bundle's `console.log`, a worker thread, or a warning of Node's. They stay out of the
 * log itself, or a route that prints would feed itself through the agent's log listener.
 */
function wrapWrites(stream: NodeJS.WriteStream, wrap: (text: string) => string): void {
  const write = stream.write.bind(stream);
  stream.write = (chunk: string | Uint8Array, encoding?: BufferEncoding | Written, written?: Written) => {
    const text = (typeof chunk === 'string' ? chunk : Buffer.from(chunk).toString()).replace(/\r?\n$/, '');
    return write(text && wrap(text), typeof encoding === 'function' ? encoding : written);
  };
}
