import { atMostEvery } from '../../common/throttle.js';

const LOG_INTERVAL_MS = 10_000;
const SHOWN_MS = 600_000;

/** What `ctx.warn` was told. It logs at most one in ten seconds, because a sender can cause any number of them. */
export class Warnings {
  private readonly mayLog = atMostEvery(LOG_INTERVAL_MS);
  private skipped = 0;
  private latest: { message: string; at: number } | undefined;

  /** The latest, unless it is ten minutes old. */
  get recent(): string | undefined {
    const { message, at = -Infinity } = this.latest ?? {};
    return Date.now() - at < SHOWN_MS ? `${message} (at ${new Date(at).toISOString()})` : undefined;
  }

  add(message: string, log: { warn(message: string): void }): void {
    this.latest = { message, at: Date.now() };
    if (!this.mayLog()) {
      this.skipped++;
      return;
    }
    log.warn(this.skipped > 0 ? `${message} (and ${this.skipped} more warnings since the last)` : message);
    this.skipped = 0;
  }
}
