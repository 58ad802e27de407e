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

/** Exits even if a bundle has left a timer or a socket behind, but not before a pipe has taken the output. */
export async function exitWhenFlushed(patienceMs?: number): Promise<never> {
  await nextTurn();
  const flushed = Promise.all(
    [process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write('', resolve))),
  );
  await (patienceMs === undefined ? flushed : settlesWithin(flushed, patienceMs));
  return exit();
}
