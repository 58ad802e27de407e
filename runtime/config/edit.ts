import { randomBytes } from 'node:crypto';
import { mkdir, open, readlink, realpath, rename, rm, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { oneAtATime } from '../common/promises.js';
import { parseConfigFile, readConfigText } from './config-file.js';
import { endsInEscape, escapeKey, escapeValue, scanProperties, type Property } from './properties.js';
import { looksSecret } from './secrets.js';
import { syncFolder, unlessMissing } from '../storage/files.js';

/** New values by key, in any letter case. `undefined` deletes the key. */
export type ConfigChanges = ReadonlyMap<string, string | undefined>;

/** Changes the named keys and no other byte. New keys go to the end. */
export function editConfigText(text: string, changes: ConfigChanges): string {
  if (changes.has('')) throw new Error('A key cannot be empty');
  const wanted = new Map([...changes].map(([key, value]) => [key.toLowerCase(), { key, value }]));
  const affected = [...scanProperties(text)].filter(({ key }) => wanted.has(key.toLowerCase()));
  const last = new Map(affected.map((property) => [property.key.toLowerCase(), property]));

  let result = '';
  let position = 0;
  for (const property of affected) {
    const id = property.key.toLowerCase();
    const { value } = wanted.get(id)!;
    const { start } = property.lines[0];
    const { end } = property.lines.at(-1)!;
    if (value === undefined) {
      result += text.slice(position, start).replace(/(?<![ \t])[ \t]+$/, '');
      position = end + lineEndAt(text, end).length;
    } else if (last.get(id) === property && value !== property.value) {
      result += text.slice(position, start) + rewrite(property, value);
      position = end;
    }
  }
  result += text.slice(position);

  const added = [...wanted].flatMap(([id, { key, value }]) =>
    value === undefined || last.has(id) ? [] : [`${escapeKey(key)} = ${escapeValue(value)}`.trimEnd()],
  );
  return added.length === 0 ? result : append(result, added, /\r\n?|\n/.exec(text)?.[0] ?? '\n');
}

function lineEndAt(text: string, position: number): string {
  return /^(?:\r\n?|\n)?/.exec(text.slice(position, position + 2))![0];
}

const isPlain = (value: string) => /^[\w.:/-]+(, ?[\w.:/-]+)*$/.test(value);

function rewrite({ key, written, remark }: Property, value: string): string {
  // Without a schema, `# …` is known to be a remark only beside plain words. Elsewhere it may be part of the old value.
  const keepsRemark =
    remark && /^\s+#\s/.test(remark.text) && !looksSecret(key) && [remark.valueBefore, value].every(isPlain);
  const isBare = written.value === '' && written.separator.trim() === '';
  const separator = isBare ? ' = ' : written.separator;
  return written.key + separator + escapeValue(value) + (keepsRemark ? remark.text : '');
}

function append(text: string, lines: string[], lineEnd: string): string {
  let result = /^\uFEFF?$/.test(text) || /[\r\n]/.test(text.at(-1)!) ? text : text + lineEnd;
  // A final backslash would join the first new line to the last value; an empty line ends that value.
  const lastLine = [...scanProperties(result)].at(-1)?.lines.at(-1);
  if (lastLine && endsInEscape(lastLine.text)) result += result.endsWith('\r') ? '\r' : lineEnd;
  return result + lines.map((line) => line + lineEnd).join('');
}

/** Edits wait for one another. They are rare, and two paths may lead to one file. */
const inTurn = oneAtATime();

/** Edits a file, or creates it. A reader sees the old text or the new, also after a crash. */
export function editConfigFile(path: string, changes: ConfigChanges): Promise<void> {
  return inTurn(async () => {
    const target = await followLinks(resolve(path));
    while (!(await tryEdit(target, changes)));
  });
}

/** Returns false if another program saved the file meanwhile, so that the edit must start again from its text. */
async function tryEdit(path: string, changes: ConfigChanges): Promise<boolean> {
  const before = await unlessMissing(stat(path));
  const text = before ? await readConfigText(path) : '';
  const edited = editConfigText(text, changes);
  if (before && edited === text) return true;
  parseConfigFile(path, edited); // Never write what could not be read back.

  await mkdir(dirname(path), { recursive: true });
  const temporary = join(dirname(path), `.edit-${randomBytes(6).toString('hex')}.tmp`);
  try {
    const file = await open(temporary, 'wx', 0o600);
    try {
      await file.writeFile(edited);
      // Only root may give a file away; anyone else becomes its owner, as with any editor that saves by rename.
      if (before) await file.chown(before.uid, before.gid).catch(() => {});
      if (before) await file.chmod(before.mode & 0o7777);
      await file.sync();
    } finally {
      await file.close();
    }
    const now = await unlessMissing(stat(path));
    if (now?.ctimeMs !== before?.ctimeMs || now?.ino !== before?.ino || now?.size !== before?.size) return false;
    await rename(temporary, path);
  } finally {
    await rm(temporary, { force: true });
  }
  await syncFolder(dirname(path));
  return true;
}

/** Like realpath, but the file at the end need not exist yet. */
async function followLinks(path: string): Promise<string> {
  const real = await unlessMissing(realpath(path));
  if (real !== undefined) return real;
  const folder = (await unlessMissing(realpath(dirname(path)))) ?? dirname(path);
  const link = await unlessMissing(readlink(path));
  return link === undefined ? join(folder, basename(path)) : followLinks(resolve(folder, link));
}
