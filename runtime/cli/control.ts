import { spawn } from 'node:child_process';
import { existsSync, mkdirSync, openSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { settlesWithin } from '../common/promises.js';
import { lockHolderOf, requireFolder, type Home } from '../container/home.js';
import type { LogEntry } from '../container/log-book.js';
import { HungUp, ShellClient } from '../shell/client.js';
import { outputTo, printTo } from '../shell/output.js';
import { printNotices, printStartNews } from './banner.js';
import { logPathOf } from './log-file.js';

const ANSWER_WITHIN_MS = 10_000;
/** A container that starts or ends holds its lock for a moment without a control socket. */
const SILENT_FOR_MS = 1000;
const POLL_MS = 25;

/** A container that holds the home's lock, and cannot be talked to. */
class Unreachable extends Error {
  constructor(
    home: Home,
    readonly pid: number,
    readonly hangsUp: boolean,
  ) {
    const cause = hangsUp
      ? 'closes every new connection, so it is probably out of file descriptors; see data/log/keelson.log'
      : 'has no control socket: it is still opening data/, or data/keelson.sock was deleted';
    super(`the container in ${home.root} (process ${pid}) ${cause}`);
  }
}

/** `undefined` only if no container runs in the home. */
export async function reach(home: Home): Promise<ShellClient | undefined> {
  for (const end = performance.now() + SILENT_FOR_MS; ; await delay(POLL_MS)) {
    const answer = await tryConnect(home);
    if (answer instanceof ShellClient) return answer;
    const pid = lockHolderOf(home);
    if (pid === undefined) return undefined;
    if (performance.now() > end) throw new Unreachable(home, pid, answer instanceof HungUp);
  }
}

/** One try, which does not wait for ever on a container whose thread is stuck. */
async function tryConnect(home: Home): Promise<ShellClient | HungUp | undefined> {
  const connecting = ShellClient.connect(home).catch(caught(HungUp));
  if (await settlesWithin(connecting, ANSWER_WITHIN_MS)) return connecting;
  throw new Error(`the container in ${home.root} does not answer; data/keelson.pid names its process`);
}

export async function status(home: Home): Promise<number> {
  const found = await reach(home).catch(caught(Unreachable));
  if (!found) {
    console.log(`Not Running in ${home.root}`);
    return 3;
  }
  if (found instanceof Unreachable) {
    console.log(`${found.hangsUp ? 'Running' : 'Not Answering'}: ${found.message}`);
    return found.hangsUp ? 0 : 1;
  }
  const { state, version, pid, startedAt } = found.greeting;
  const word = state === 'running' ? 'Running' : state === 'starting' ? 'Starting' : 'Stopping';
  console.log(`${word} in ${home.root} (Keelson ${version}, process ${pid}, since ${startedAt})`);
  return state === 'running' ? 0 : 1;
}

/** Stopping what does not run succeeds, as init scripts expect. */
export async function stop(home: Home): Promise<number> {
  const found = await reach(home).catch(caught(Unreachable));
  await (found instanceof Unreachable ? stopBySignal(home, found) : found?.stopContainer());
  console.log(found ? `Stopped in ${home.root}` : `Not Running in ${home.root}`);
  return found instanceof ShellClient && found.lostRecords > 0 ? 1 : 0;
}

async function stopBySignal(home: Home, unreachable: Unreachable): Promise<void> {
  const { pid, message } = unreachable;
  // The number may come from another PID namespace, such as Docker's, and mean some other process here.
  const commandLine = `/proc/${pid}/cmdline`;
  if (existsSync(commandLine) && !readFileSync(commandLine, 'utf8').split('\0').includes('run')) throw unreachable;
  console.error(`Sending SIGTERM, since ${message}`);
  process.kill(pid, 'SIGTERM');
  while (lockHolderOf(home) === pid) await delay(POLL_MS);
}

/** For `catch`: makes that kind of error a result. */
function caught<Kind extends Error>(kind: new (...args: never[]) => Kind): (error: unknown) => Kind {
  return (error) => {
    if (error instanceof kind) return error;
    throw error;
  };
}

export async function start(home: Home): Promise<number> {
  requireFolder(home);
  const other = (await reach(home))?.greeting;
  if (other) throw new Error(`a container is already running in ${home.root} (process ${other.pid})`);

  // What Node itself says as it dies, such as that the memory ran out, cannot go through the log.
  const stderrPath = join(dirname(logPathOf(home)), 'stderr.log');
  mkdirSync(dirname(stderrPath), { recursive: true, mode: 0o700 });
  const child = spawn(process.execPath, [...process.execArgv, process.argv[1], 'run', '--home', home.root], {
    detached: true,
    stdio: ['ignore', 'ignore', openSync(stderrPath, 'w', 0o600)],
  });
  while (child.exitCode === null && child.signalCode === null) {
    const answer = await tryConnect(home);
    const client = answer instanceof ShellClient ? answer : undefined;
    if (client?.greeting.state === 'running' && client.greeting.pid === child.pid) {
      const output = outputTo(process.stdout);
      const log = (await client.capture('log:display --json')).split('\n').filter(Boolean);
      printTo(output, `Keelson ${client.greeting.version} is running in ${home.root} (process ${child.pid})`);
      const entries = log.map((line) => JSON.parse(line) as LogEntry);
      printStartNews(output, entries);
      printNotices(output, client.greeting.notices);
      return 0;
    }
    client?.close();
    await delay(POLL_MS);
  }
  const reason = readFileSync(stderrPath, 'utf8')
    .trim()
    .replace(/^keelson: /, '');
  throw new Error(reason || `the container ended while it started; see ${logPathOf(home)}`);
}
