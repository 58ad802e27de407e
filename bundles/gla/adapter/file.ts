import { readFile, stat } from 'node:fs/promises';
import { isAbsolute, relative } from 'node:path';
import { Charset, charsetSetting } from 'keelson/codec';
import { adapterOf } from './model.js';
import { parseAdapterXml } from './xml.js';
import { AdapterError, type Adapter } from './adapter.js';
import { Engine } from '../engine/engine.js';
import { fileNamePattern } from '../engine/sensor.js';

/** @limit Log adapter | An adapter file | {bytes} | It is refused. */
const MAX_BYTES = 4 * 2 ** 20;

/** Reads an adapter file and checks all of it. What it throws names the file, the line and the cause. */
export async function readAdapter(path: string, home: string): Promise<Adapter> {
  const inHome = relative(home, path);
  const file = inHome.startsWith('..') || isAbsolute(inHome) ? path : inHome;
  const found = await stat(path).catch(() => undefined);
  if (!found?.isFile()) throw new Error(`configFile: there is no file ${path}`);
  if (found.size > MAX_BYTES) throw new Error(`${file}: an adapter file may have at most ${MAX_BYTES / 2 ** 20} MB`);
  return parseAdapter(await readFile(path), file, home);
}

export function parseAdapter(bytes: Buffer, file: string, home: string): Adapter {
  try {
    const adapter = { file, ...adapterOf(parseAdapterXml(decode(bytes)), home) };
    for (const context of adapter.contexts) {
      // Compiling the patterns and rules is what checks them.
      fileNamePattern(context);
      new Engine(context);
    }
    return adapter;
  } catch (error) {
    throw error instanceof AdapterError ? new Error(`${file}:${error.line}: ${error.message}`) : error;
  }
}

/** XML's own rule: a byte order mark, else the declared encoding, else UTF-8. */
function decode(bytes: Buffer): string {
  const opening = bytes.toString('latin1', 0, 200);
  const declared = /^<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)/.exec(opening)?.[1] ?? 'utf-8';
  const name = /^(\xff\xfe|\xfe\xff)/.test(opening) ? 'utf-16' : declared.replace(/^(us-)?ascii$/i, 'utf-8');
  if (!charsetSetting().safeParse(name).success) throw new AdapterError(1, `the encoding ${name} is unknown`);
  const charset = new Charset(name);
  const text = charset.decode(bytes).replace(/^\ufeff/, '');
  if (charset.wasValid(charset.isUtf8 ? bytes : Buffer.from(text))) return text;
  const line = text.slice(0, text.indexOf('\ufffd')).split('\n').length;
  throw new AdapterError(line, `the text is not ${declared}; save it so, or declare its encoding`);
}
