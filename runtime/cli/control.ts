import { settlesWithin } from '../common/promises.js';
import type { Home } from '../container/home.js';
import { ShellClient } from '../shell/client.js';

const ANSWER_WITHIN_MS = 10_000;

/** As `ShellClient.connect`, but it does not wait for ever on a container whose thread is stuck. */
export async function reach(home: Home): Promise<ShellClient | undefined> {
  const connecting = ShellClient.connect(home);
  if (await settlesWithin(connecting, ANSWER_WITHIN_MS)) return connecting;
  throw new Error(`the container in ${home.root} does not answer; data/keelson.pid names its process`);
}

export async function status(home: Home): Promise<number> {
  const greeting = (await reach(home))?.greeting;
  if (!greeting) {
    console.log(`Not Running in ${home.root}`);
    return 3;
  }
  const { state, version, pid, startedAt } = greeting;
  const word = state === 'running' ? 'Running' : state === 'starting' ? 'Starting' : 'Stopping';
  console.log(`${word} in ${home.root} (Keelson ${version}, process ${pid}, since ${startedAt})`);
  return state === 'running' ? 0 : 1;
}

/** Stopping what does not run succeeds, as init scripts expect. */
export async function stop(home: Home): Promise<number> {
  const client = await reach(home);
  await client?.stopContainer();
  console.log(client ? `Stopped in ${home.root}` : `Not Running in ${home.root}`);
  return 0;
}
