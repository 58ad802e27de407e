import { setTimeout as delay } from 'node:timers/promises';
import { settlesWithin } from '../../common/promises.js';
import type { CommandCall } from '../../container/command.js';
import type { Container } from '../../container/container.js';
import { routeNote, routeRows } from '../../container/status/route-rows.js';

const PATIENCE_MS = 2000;

/** Resolves with false if the signal ends the wait. */
export function pause(milliseconds: number, signal: AbortSignal): Promise<boolean> {
  return delay(milliseconds, true, { signal }).catch(() => false);
}

/** Awaits a delivery, and tells the operator which routes hold records up if it takes long. */
export async function explainingDelay<Result>(
  container: Container,
  work: Promise<Result>,
  call: CommandCall,
): Promise<Result> {
  if (!(await settlesWithin(work, PATIENCE_MS))) {
    for (const route of routeRows(container, false)) {
      const holdsUp = route.state !== 'Started' && route.waiting + route.inflight > 0;
      if (holdsUp) call.print(`Route ${route.id} is ${route.state}: ${routeNote(route)}`, 'warning');
    }
  }
  return work;
}
