// What clients of any protocol share.
import { hash } from 'node:crypto';
import { Retry } from '../common/passing-failure.js';

/** Long enough for a healthy peer to answer what is under way, so that a reload sends nothing twice. */
const GRACE_MS = 1500;

/** A key for `ctx.keep` that changes whenever these settings do, and shows no secret of theirs. */
export function fingerprint(...settings: unknown[]): string {
  return hash('sha256', JSON.stringify(settings), 'hex').slice(0, 16);
}

/**
 * Returns a function that waits for a peer's answer, but throws `Retry` soon after `signal` is aborted: a stop must not
 * wait for a dead peer.
 */
export function untilStopped(signal: AbortSignal): <Answer>(answer: Promise<Answer>) => Promise<Answer> {
  const waiting = new Set<(error: Error) => void>();
  let overdue = false;
  const giveUp = () => {
    overdue = true;
    for (const reject of waiting) reject(new Retry('stopped while waiting for an answer'));
  };
  signal.addEventListener('abort', () => setTimeout(giveUp, GRACE_MS).unref(), { once: true });
  return (answer) =>
    new Promise((resolve, reject) => {
      waiting.add(reject);
      void answer.then(resolve, reject).finally(() => waiting.delete(reject));
      if (overdue) giveUp();
    });
}
