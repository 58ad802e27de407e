import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { afterTest } from './cleanup.ts';
import { until } from './waiting.ts';

export const KEELSON = join(import.meta.dirname, '../../bin/keelson.js');

/** A home with a disk of its own is only whole behind its `launcher`. */
function commandLine(home, ...args): [string, string[]] {
  const [program, ...rest] = [...(home.launcher ?? []), process.execPath, ...args];
  return [program, rest];
}

/** Runs one verb of the real command to its end. */
export function keelson(home, ...args) {
  return new Promise<{ code: number; stdout: string; stderr: string }>((resolve) => {
    const child = execFile(
      ...commandLine(home, KEELSON, args[0], '--home', home.root, ...args.slice(1)),
      { maxBuffer: 2 ** 28 },
      (_, stdout, stderr) => resolve({ code: child.exitCode, stdout, stderr }),
    );
    child.stdin.end();
  });
}

/** `keelson run` in a process of its own, resolved once it is ready. It is killed after the test. */
export async function runKeelson(home, { env = {}, nodeOptions = [], command = KEELSON, args = [] } = {}) {
  const child = spawn(...commandLine(home, ...nodeOptions, command, 'run', '--home', home.root, ...args), {
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const exited = once(child, 'close');
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8').on('data', (text) => (output += text));
  const end = async (signal) => {
    child.kill(signal);
    return (await exited)[0];
  };
  afterTest(() => end('SIGKILL'));
  await until(() => output.includes(' is running in ') || child.exitCode !== null, 'the container to start');
  if (child.exitCode !== null) throw new Error(`the container ended at once:\n${output}`);

  /** Runs a shell line, and throws if it fails. */
  const client = async (line) => {
    const { code, stdout, stderr } = await keelson(home, 'client', line);
    if (code !== 0) throw new Error(`${line} failed: ${stdout}${stderr}`);
    return stdout;
  };
  return {
    pid: child.pid,
    output: () => output,
    client,
    /** Runs a listing command with --json. */
    rows: async (line) =>
      (await client(`${line} --json`))
        .split('\n')
        .filter(Boolean)
        .map((row) => JSON.parse(row)),
    /** Resolves with the exit code. */
    stop: () => end('SIGTERM'),
    exited: async () => (await exited)[0],
    kill: () => end('SIGKILL'),
  };
}
