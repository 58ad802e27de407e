// Follows a page of the manual as its reader would.
import { execFile } from 'node:child_process';
import { existsSync, readFileSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { afterTest } from './cleanup.ts';
import { makeHome } from './home.ts';
import { KEELSON } from './keelson.ts';
import { freePort } from './network.ts';
import { until } from './waiting.ts';

export const ROOT = join(import.meta.dirname, '../..');

export const PAGES = [
  'README.md',
  ...readdirSync(join(ROOT, 'docs'), { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];

const SHIPPED_PORTS = ['5514', '5580', '8181'];
/** Commands that only look. The reader would run them again if what they show had not happened yet. */
const LOOKS = /^(cat|ls|(keelson|node bin\/keelson.js) client (event:search|\w+:(list|diag|display|verify)))\b/;

/** The fenced blocks of a page. One whose first line is a comment with a path has that as its `file`. */
export function blocksOf(page) {
  return [...readFileSync(join(ROOT, page), 'utf8').matchAll(/^```(\w*)\n(.*?)^```$/gms)].map(([, language, text]) => ({
    language,
    text,
    file: /^(?:#|\/\/) ((?:etc|deploy)\/[\w./-]*\w)/.exec(text)?.[1],
  }));
}

/** The lines that a command is shown to print must be among its output, in which `…` is any text. */
function shows(output, expected) {
  const patternOf = (line) => line.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&').replace(/ ?… ?/g, '.*');
  return expected.every((line) => new RegExp(`^${patternOf(line)}$`, 'm').test(output));
}

/**
 * Saves the page's files and runs its `console` blocks in an empty folder, with the folders of `path` in front of the
 * PATH. `first` are commands to run before the page's own. The shipped ports, 8040 and those in `ports` become free
 * ones, and logs.example.com is this machine.
 *
 * Files below the page's last command never run, so they may name other machines. With `check`, they are saved once the
 * container has stopped, and `keelson check` must accept each version of each file.
 */
export async function follow(page, { path, first = [], ports: ownPorts = [], check = false }) {
  const folder = makeHome();
  let cwd = folder.root;
  const ports = {};
  for (const port of [8040, ...ownPorts]) ports[port] = await freePort();
  const variables = {};
  const localised = (text) =>
    text
      .replace(/\b\d{4}\b/g, (number) => ports[number] ?? number)
      .replaceAll('logs.example.com', 'localhost')
      .replace(/\b0\.0\.0\.0\b/g, '127.0.0.1');

  const run = (command) =>
    new Promise<{ failed: boolean; output: string; cwd: string }>((resolve) => {
      const env = { ...process.env, ...variables, PATH: [...path, process.env.PATH].join(':'), NODE_OPTIONS: '' };
      execFile('bash', ['-ec', `exec 3>&2 2>&1\n${command}\npwd >&3`], { cwd, env }, (error, output, next) =>
        resolve({ failed: Boolean(error), output, cwd: next.trim() }),
      );
    });

  async function moveToFreePorts(home) {
    afterTest(() => endContainer(home));
    for (const port of SHIPPED_PORTS) ports[port] = await freePort();
    for (const name of readdirSync(join(home, 'etc')).filter((entry) => entry.endsWith('.cfg'))) {
      writeFileSync(join(home, 'etc', name), localised(readFileSync(join(home, 'etc', name), 'utf8')));
    }
  }

  async function type(command, expected = []) {
    const attempt = async () => {
      const result = await run(localised(command));
      if (result.failed || !shows(result.output, expected.map(localised))) {
        throw new Error(`${page}: $ ${command}\n${result.output}\nwhere the page has:\n${expected.join('\n')}`);
      }
      return result;
    };
    ({ cwd } = await (LOOKS.test(command) ? until(attempt, command, 30_000, 200) : attempt()));
    if (command.endsWith('keelson init')) await moveToFreePorts(cwd);
  }

  const saved = new Set();
  function save({ file, text }) {
    folder.write(relative(folder.root, join(cwd, file)), localised(text));
    saved.add(file);
  }

  const blocks = blocksOf(page);
  const end = blocks.findLastIndex(({ language }) => language === 'console') + 1;
  if (end === 0) throw new Error(`${page} has no commands`);
  for (const command of first) await type(command);
  for (const block of blocks.slice(0, end)) {
    if (block.file) save(block);
    if (block.language !== 'console') continue;
    for (const step of block.text.split(/^\$ /m).slice(1)) {
      const [command, ...expected] = step.trimEnd().split(/(?<!\\)\n/);
      await type(command, expected);
    }
  }
  if (!check) return;

  for (const [, name] of blocks.flatMap(({ text }) => [...text.matchAll(/\$\{env:(\w+)\}/g)])) {
    variables[name] = 'a-value-that-the-reader-supplies';
  }
  await type('keelson stop');
  for (const block of blocks.slice(end).filter(({ file }) => file)) {
    if (saved.has(block.file)) await type('keelson check');
    save(block);
  }
  await type('keelson check');
}

/** Follows a page with this checkout's command, from a new home unless `first` says otherwise, and checks its files. */
export function followInCheckout(page, options = {}) {
  const programs = makeHome();
  symlinkSync(KEELSON, programs.path('keelson'));
  const path = [programs.root, dirname(process.execPath)];
  return follow(page, { path, first: ['keelson init'], check: true, ...options });
}

/** The socket is there only as long as the process that the lock names. */
function endContainer(home) {
  const lock = join(home, 'data/keelson.pid');
  if (existsSync(join(dirname(lock), 'keelson.sock'))) process.kill(Number(readFileSync(lock, 'utf8')), 'SIGKILL');
}
