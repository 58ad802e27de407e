import { atMostEvery } from 'keelson/tasks';

const INTERVAL_MS = 10_000;

/** Logs at most one warning in ten seconds, because a sender can cause any number of them. */
export class Warnings {
  log: { warn(message: string): void } | undefined;
  private readonly mayWarn = atMostEvery(INTERVAL_MS);
  private skipped = 0;

  warn(message: string): void {
    if (!this.mayWarn()) {
      this.skipped++;
      return;
    }
    this.log?.warn(this.skipped > 0 ? `${message} (and ${this.skipped} more warnings since the last)` : message);
    this.skipped = 0;
  }
}
