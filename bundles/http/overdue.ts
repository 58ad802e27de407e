import { hash } from 'node:crypto';
import { HttpError } from 'keelson';
import { settlesWithin } from 'keelson/tasks';

/**
 * @limit OpenTelemetry | Bodies that were taken but got a 503, whose repeats are recognised | the last {count}, until a
 *   stop | A repeat is taken again.
 */
const MOST_REMEMBERED = 4096;

const digestOf = (body: Buffer) => hash('sha256', body, 'base64');
const busy = () => HttpError.tryAgain('the pipeline is busy');

/**
 * Answers senders that give up after a few seconds and then repeat their request. Records cannot be called back once
 * they are on their way, so the repeat of a body waits for the records of its first arrival and adds none.
 */
export class OverdueRequests {
  /** Those that got a 503 although their records were taken. */
  private readonly remembered: { digest: string; safe: Promise<unknown> }[] = [];
  /** Nothing new is taken while there is one of these, since they no longer count as waiting bodies. */
  private readonly unsafe = new Set<Promise<unknown>>();

  /** Resolves when the records of `body` are safe, or throws a 503 after `patienceMs`. */
  async submit(body: Buffer, patienceMs: number, submit: () => Promise<unknown>): Promise<unknown> {
    const digest = this.remembered.length > 0 ? digestOf(body) : undefined;
    const index = this.remembered.findIndex((earlier) => earlier.digest === digest);
    if (index < 0 && this.unsafe.size > 0) throw busy();
    const safe = index < 0 ? submit() : this.remembered.splice(index, 1)[0].safe;
    if (await settlesWithin(safe, patienceMs)) return safe;

    if (this.remembered.push({ digest: digest ?? digestOf(body), safe }) > MOST_REMEMBERED) this.remembered.shift();
    if (!this.unsafe.has(safe)) {
      const forget = () => this.unsafe.delete(safe);
      this.unsafe.add(safe);
      safe.then(forget, forget);
    }
    throw busy();
  }
}
