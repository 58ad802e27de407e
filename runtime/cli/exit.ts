import { setImmediate as nextTurn } from 'node:timers/promises';
import { settlesWithin } from '../storage/promises.js';

/** Exits even if a bundle has left a timer or a socket behind, but not before a pipe has taken the output. */
export async function exitWhenFlushed(patienceMs?: number): Promise<never> {
  await nextTurn();
  const flushed = Promise.all(
    [process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write('', resolve))),
  );
  await (patienceMs === undefined ? flushed : settlesWithin(flushed, patienceMs));
  process.exit();
}
