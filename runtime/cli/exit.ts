import { constants } from 'node:os';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { settlesWithin } from '../common/promises.js';

/** The real one, which `refuseExit` leaves to us. */
export const exit = process.exit.bind(process);

/** Makes `process.exit` a fault of the bundle that calls it, instead of the end of all that is in memory. */
export function refuseExit(): void {
  process.exit = () => {
    throw new Error('a bundle cannot call process.exit; keelson stop ends the container');
  };
}

/** Runs `undo` however the verb ends, short of `kill -9`. */
export function undoAtExit(undo: () => void): void {
  process.on('exit', undo);
  for (const signal of ['SIGHUP', 'SIGINT', 'SIGTERM'] as const)
    process.on(signal, () => exit(128 + constants.signals[signal]));
}

/** Exits even if a bundle has left a timer or a socket behind, but not before a pipe has taken the output. */
export async function exitWhenFlushed(patienceMs?: number): Promise<never> {
  await nextTurn();
  const flushed = Promise.all(
    [process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write('', resolve))),
  );
  await (patienceMs === undefined ? flushed : settlesWithin(flushed, patienceMs));
  return exit();
}
