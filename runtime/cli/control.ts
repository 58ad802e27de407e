import { existsSync, readFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { settlesWithin } from '../common/promises.js';
import { lockHolderOf, type Home } from '../container/home.js';
import { HungUp, ShellClient } from '../shell/client.js';

const ANSWER_WITHIN_MS = 10_000;
/** A container that starts or ends holds its lock for a moment without a control socket. */
const SILENT_FOR_MS = 1000;
const POLL_MS = 50;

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
    const answer = await knock(home);
    if (answer instanceof ShellClient) return answer;
    const pid = lockHolderOf(home);
    if (pid === undefined) return undefined;
    if (performance.now() > end) throw new Unreachable(home, pid, answer instanceof HungUp);
  }
}

/** One try, which does not wait for ever on a container whose thread is stuck. */
export async function knock(home: Home): Promise<ShellClient | HungUp | undefined> {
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
  return 0;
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
