// Follows a page of the manual as its reader would.
import { execFile } from 'node:child_process';
import { existsSync, readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { afterTest } from './cleanup.ts';
import { makeHome } from './home.ts';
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
 * PATH. Ports become free ones, and every host is this machine. `first` are commands to run before the page's own.
 */
export async function follow(page, { path, first = [] }) {
  const folder = makeHome();
  let cwd = folder.root;
  const ports = { 8040: await freePort() };
  const localised = (text) =>
    text
      .replace(/\b\d{4}\b/g, (number) => ports[number] ?? number)
      .replaceAll('logs.example.com', 'localhost')
      .replace(/\b0\.0\.0\.0\b/g, '127.0.0.1');

  const run = (command) =>
    new Promise<{ failed: boolean; output: string; cwd: string }>((resolve) => {
      const env = { ...process.env, PATH: [...path, process.env.PATH].join(':'), NODE_OPTIONS: '' };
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

  for (const command of first) await type(command);
  let commands = 0;
  for (const { language, text, file } of blocksOf(page)) {
    if (file) folder.write(relative(folder.root, join(cwd, file)), localised(text));
    if (language !== 'console') continue;
    for (const step of text.split(/^\$ /m).slice(1)) {
      const [command, ...expected] = step.trimEnd().split(/(?<!\\)\n/);
      await type(command, expected);
      commands++;
    }
  }
  if (commands === 0) throw new Error(`${page} has no commands`);
}

/** The socket is there only as long as the process that the lock names. */
function endContainer(home) {
  const lock = join(home, 'data/keelson.pid');
  if (existsSync(join(dirname(lock), 'keelson.sock'))) process.kill(Number(readFileSync(lock, 'utf8')), 'SIGKILL');
}
