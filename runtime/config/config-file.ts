import { isUtf8 } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { basename } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { ConfigError, type Diagnostic } from './diagnostic.js';
import { endsInEscape, scanProperties, type Property } from './properties.js';

/**
 * @limit Configuration | A cfg file | {bytes} and {count MAX_CONFIG_KEYS} keys | The file is refused.
 * @limit Configuration | What the placeholders of one value expand to | {bytes} | The file is refused.
 */
export const MAX_CONFIG_BYTES = 1024 * 1024;
const MAX_CONFIG_KEYS = 20_000;
const TOO_LARGE = 'the file is larger than 1 MiB, the limit for a cfg file';

export interface ConfigEntry {
  key: string;
  /** Unescaped, not substituted. */
  value: string;
  line: number;
  /** How the entry was typed, which tells a remark from an escaped `#`, or a quote from an escaped one. */
  source?: Property;
}

export interface ConfigFile {
  /** The file's name without `.cfg`. */
  id: string;
  pid: string;
  instance: string | undefined;
  /** `etc/NAME.cfg`, for messages. */
  label: string;
  entries: readonly ConfigEntry[];
}

export function isConfigFileName(name: string): boolean {
  return /^[^.].*\.cfg$/i.test(name);
}

/** A cfg file's name, without its folder and `.cfg`. */
export function idOfFile(path: string): string {
  return basename(path).replace(/\.cfg$/i, '');
}

/** `syslog.input-edge-1` is the instance `edge-1` of the PID `syslog.input`. */
export function splitConfigId(id: string): { pid: string; instance: string | undefined } {
  const hyphen = id.indexOf('-');
  return hyphen < 0 ? { pid: id, instance: undefined } : { pid: id.slice(0, hyphen), instance: id.slice(hyphen + 1) };
}

/** Stands in for a file that does not exist, so that binding gives the defaults. */
export function emptyConfigFile(pid: string): ConfigFile {
  return parseConfigFile(`${pid}.cfg`, '');
}

export function parseConfigFile(fileName: string, text: string): ConfigFile {
  if (Buffer.byteLength(text) > MAX_CONFIG_BYTES) throw refusal(fileName, TOO_LARGE);
  if (text.includes('\0')) {
    const line = splitLines(text).findIndex((content) => content.includes('\0')) + 1;
    throw refusal(fileName, 'the file holds NUL bytes, as UTF-16 and binary files do; save it as UTF-8', line);
  }

  const label = labelOf(fileName);
  const entries: ConfigEntry[] = [];
  const errors: Diagnostic[] = [];
  for (const source of scanProperties(text)) {
    const line = source.lines[0].number;
    if (entries.push({ key: source.key, value: source.value, line, source }) > MAX_CONFIG_KEYS) {
      throw refusal(fileName, `the file has more than ${MAX_CONFIG_KEYS} keys, the limit for a cfg file`, line);
    }
    const slip = findContinuationSlip(source);
    if (slip) errors.push({ file: label, ...slip });
  }
  if (errors.length > 0) throw new ConfigError(errors);

  const id = idOfFile(fileName);
  const { pid, instance } = splitConfigId(id);
  if (instance === '') throw refusal(fileName, `a name must follow the hyphen, as in ${pid}-main.cfg`);
  return { id, pid, instance, label, entries };
}

export async function readConfigFile(path: string): Promise<ConfigFile> {
  return parseConfigFile(path, await readConfigText(path));
}

/** The file's text, with its BOM if it has one. A failure to read is the `cause` of the ConfigError. */
export async function readConfigText(path: string): Promise<string> {
  const bytes = await readUpToLimit(path).catch((cause: Error) => {
    throw Object.assign(refusal(path, `the file cannot be read: ${cause.message}`), { cause });
  });
  if (bytes.length > MAX_CONFIG_BYTES) throw refusal(path, TOO_LARGE);
  if (isUtf8(bytes)) return bytes.toString();
  const line = splitLines(bytes.toString('latin1')).findIndex((text) => !isUtf8(Buffer.from(text, 'latin1'))) + 1;
  throw refusal(path, 'this line is not UTF-8 (Latin-1 or UTF-16, perhaps); save the file as UTF-8', line);
}

async function readUpToLimit(path: string): Promise<Buffer> {
  // Opening a pipe would wait for a writer.
  if (!(await stat(path)).isFile()) throw new Error('it is not a regular file');
  return buffer(createReadStream(path, { end: MAX_CONFIG_BYTES }));
}

/** A final backslash that joins lines by accident, or fails to by accident. */
function findContinuationSlip({ lines, written }: Property): { line: number; message: string } | undefined {
  if (lines.length > 1 && /[=:\s]"?[a-z]:\\(?!\\)/i.test(lines[0].text.slice(written.key.length, -1))) {
    const message = 'the backslash that ends this path joins the next line to it; remove it, or write the path with /';
    return { line: lines[0].number, message };
  }
  const last = lines[lines.length - 1];
  const trimmed = last.text.trimEnd();
  if (trimmed !== last.text && endsInEscape(trimmed) && /,\s?\\$|[^=:\s]\s\\$/.test(trimmed.slice(-3))) {
    const message = 'blanks follow the backslash, so the value does not continue on the next line; remove them';
    return { line: last.number, message };
  }
  return undefined;
}

function splitLines(text: string): string[] {
  return text.split(/\r\n?|\n/);
}

function labelOf(fileName: string): string {
  return `etc/${basename(fileName)}`;
}

function refusal(fileName: string, message: string, line?: number): ConfigError {
  return new ConfigError([{ file: labelOf(fileName), ...(line === undefined ? {} : { line }), message }]);
}
