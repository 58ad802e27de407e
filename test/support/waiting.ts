import { setTimeout as delay } from 'node:timers/promises';

/** Polls until `check` gives something truthy, and returns that. A throw counts as "not yet", and is reported at the end. */
export async function until(check, what = String(check), timeoutMs = 30_000, longestPauseMs = 50) {
  const deadline = Date.now() + timeoutMs;
  let cause;
  for (let pause = 2; Date.now() < deadline; pause = Math.min(pause * 2, longestPauseMs)) {
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
    await delay(pause);
  }
  throw new Error(`timed out waiting for ${what}`, { cause });
}
