// Takes the place of the global in deployed code, so that a forgotten interval cannot keep an old version running.
import { scopes } from '../../routing/scope.js';

export function setInterval(
  callback: (...args: unknown[]) => void,
  milliseconds?: number,
  ...args: unknown[]
): NodeJS.Timeout {
  const signal = scopes.getStore()?.owner.signal;
  const timer = globalThis.setInterval(
    () => (signal?.aborted ? clearInterval(timer) : callback(...args)),
    milliseconds,
  );
  return timer;
}
