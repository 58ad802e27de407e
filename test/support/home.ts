import { mkdirSync, mkdtempSync, realpathSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { rename, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { afterTest } from './cleanup.ts';

const draftOf = (path) => join(dirname(path), `.${basename(path)}.tmp`);

function textOf(content) {
  if (typeof content === 'string' || content instanceof Uint8Array) return content;
  return Object.entries(content)
    .map(([key, value]) => `${key} = ${String(value)}\n`)
    .join('');
}

/** A scratch home that holds `files`, such as `{ 'etc/x.cfg': 'port = 1' }`. It is deleted after the test. */
export function makeHome(files = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'keelson-test-')));
  afterTest(() => rmSync(root, { recursive: true, force: true, maxRetries: 3 }));
  const home = {
    root,
    path: (name) => join(root, name),
    /** Saves by rename. An object becomes `key = value` lines. */
    write(name, content) {
      const path = home.path(name);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(draftOf(path), textOf(content));
      renameSync(draftOf(path), path);
    },
    /** The same into a folder that exists, without holding up this process's traffic if the disk is busy. */
    async writeInBackground(name, content) {
      const path = home.path(name);
      await writeFile(draftOf(path), textOf(content));
      await rename(draftOf(path), path);
    },
    remove: (name) => rmSync(home.path(name), { recursive: true }),
  };
  for (const folder of ['etc', 'deploy']) mkdirSync(home.path(folder));
  for (const [name, content] of Object.entries(files)) home.write(name, content);
  return home;
}

/** The text of a one-file bundle whose `start(ctx)` has this body. `extra` stands before the export. */
export function bundle(name, body, extra = '') {
  return `import { defineBundle, drop, replaceText, Retry, z } from 'keelson';
${extra}
export default defineBundle({ name: '${name}', async start(ctx) { ${body} } });
`;
}
