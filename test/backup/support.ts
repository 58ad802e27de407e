import { existsSync, readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { makeHome } from '../support/home.ts';
import { keelson } from '../support/keelson.ts';

export const AGENT = 'etc/org.talend.eventlogging.agent.cfg';
export const SERVER = 'etc/org.talend.eventlogging.server.cfg';

/** Runs a verb that must succeed, and gives what it printed. */
export async function succeed(home, ...args) {
  const { code, stdout, stderr } = await keelson(home, ...args);
  expect(code, stdout + stderr).to.equal(0);
  return stdout;
}

/** Runs a verb that must fail, and gives its message. */
export async function refusal(home, ...args) {
  const { code, stdout, stderr } = await keelson(home, ...args);
  expect(code, stdout + stderr).to.equal(1);
  return stderr;
}

/** An empty folder. */
export function makeFolder() {
  const folder = makeHome();
  for (const name of ['etc', 'deploy']) folder.remove(name);
  return folder;
}

export async function backUp(home) {
  const archive = makeFolder().path('home.tar.gz');
  return { archive, printed: await succeed(home, 'backup', archive) };
}

export async function restored(archive) {
  const home = makeFolder();
  return { ...home, printed: await succeed(home, 'restore', archive) };
}

export async function post(port, events) {
  const response = await fetch(`http://127.0.0.1:${port}/`, { method: 'POST', body: JSON.stringify(events) });
  expect(response.status, await response.text()).to.equal(200);
}

/** Every path below a folder, with the text of each file. */
export function contentsOf(root) {
  if (!existsSync(root)) return undefined;
  const entries = readdirSync(root, { recursive: true, withFileTypes: true }).map((entry) => {
    const path = join(entry.parentPath, entry.name);
    return [path.slice(root.length + 1), entry.isFile() ? readFileSync(path, 'latin1') : null];
  });
  return Object.fromEntries(entries);
}
