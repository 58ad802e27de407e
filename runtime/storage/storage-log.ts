import { atMostEvery } from '../common/throttle.js';

/** Where storage reports what an operator should know. A pino logger fits. */
export interface StorageLog {
  warn(message: string): void;
  error(message: string): void;
}

/** A full disk may come and go many times a second. */
const REPEAT_AFTER_MS = 60_000;

/** Holds what is wrong at present, and logs it without flooding the log. */
export class Problem {
  text: string | undefined;
  private readonly mayReport = atMostEvery(REPEAT_AFTER_MS);

  constructor(private readonly report: (message: string) => void) {}

  set(text: string): void {
    this.text = text;
    if (this.mayReport()) this.report(text);
  }

  clear(): void {
    this.text = undefined;
  }
}
