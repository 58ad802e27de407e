import { readFile, stat } from 'node:fs/promises';
import { codeOf, messageOf } from 'keelson';
import { Charset } from 'keelson/codec';

/** @limit Formats | A JSON Schema or an Ultra file | {bytes} | It is refused. */
const MAX_DEFINITION_BYTES = 4 * 2 ** 20;

/** The text of a schema or of Ultra definitions, with LF line ends. */
export async function readDefinition(path: string): Promise<string> {
  try {
    if ((await stat(path)).size > MAX_DEFINITION_BYTES) throw new Error('the file is larger than 4 MiB');
    const bytes = await readFile(path);
    if (new Charset().objectionTo(bytes)) throw new Error('the file must be saved as UTF-8 text');
    return new TextDecoder().decode(bytes).replace(/\r\n?/g, '\n');
  } catch (error) {
    const isMissing = codeOf(error) === 'ENOENT';
    throw new Error(`${path}: ${isMissing ? 'there is no such file' : messageOf(error)}`);
  }
}
