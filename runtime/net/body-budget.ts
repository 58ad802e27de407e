/** What the bodies may hold together until they are answered. */
const BUDGET_BYTES = 8 * 2 ** 20;

/** While others wait for room, a sender must bring this much in each such period. */
const LEAST_PROGRESS = { bytes: 16 * 2 ** 10, milliseconds: 2000 };

/**
 * Bounds the memory of many senders. Bytes count as they arrive, so announcing a large body reserves nothing. Once the
 * budget is spent, one request may go on, or half-read bodies would wait for each other for ever.
 */
export class BodyBudget {
  /** In the order of arrival. */
  private readonly holdings = new Map<object, number>();
  private readonly waiting = new Map<object, () => void>();
  /** The bodies that are still coming: what ends each, and what it held at the last look. */
  private readonly unfinished = new Map<object, { giveUp(): void; held?: number }>();
  private watch: NodeJS.Timeout | undefined;
  private used = 0;
  private overdrawn: object | undefined;
  private isNewestsTurn = false;

  charge(holder: object, bytes: number): void {
    this.holdings.set(holder, (this.holdings.get(holder) ?? 0) + bytes);
    this.used += bytes;
  }

  mayRead(holder: object): boolean {
    return this.used < BUDGET_BYTES || (this.overdrawn ??= holder) === holder;
  }

  onRoom(holder: object, resume: () => void): void {
    this.charge(holder, 0);
    this.waiting.set(holder, resume);
    this.watch ??= setInterval(() => this.endStalled(), LEAST_PROGRESS.milliseconds).unref();
  }

  /** From now until `finish`, `giveUp` is called if the sender holds the others up. */
  begin(holder: object, giveUp: () => void): void {
    this.unfinished.set(holder, { giveUp });
  }

  finish(holder: object): void {
    this.unfinished.delete(holder);
  }

  release(holder: object): void {
    if (!this.holdings.has(holder)) return;
    this.used -= this.holdings.get(holder)!;
    this.holdings.delete(holder);
    this.waiting.delete(holder);
    this.finish(holder);
    if (this.overdrawn === holder) this.overdrawn = undefined;
    for (const waiter of this.holdings.keys()) {
      if (this.used >= BUDGET_BYTES || this.waiting.size === 0) break;
      if (this.waiting.has(waiter)) this.wake(waiter);
    }
    if (this.overdrawn || this.waiting.size === 0) return;
    // By turns the oldest, so that none starves, and the newest, who need not outwait a crowd of stalled senders.
    const waiters = [...this.holdings.keys()].filter((waiter) => this.waiting.has(waiter));
    this.isNewestsTurn = !this.isNewestsTurn;
    this.overdrawn = waiters.at(this.isNewestsTurn ? -1 : 0)!;
    this.wake(this.overdrawn);
  }

  private wake(waiter: object): void {
    const resume = this.waiting.get(waiter)!;
    this.waiting.delete(waiter);
    delete this.unfinished.get(waiter)?.held;
    resume();
  }

  private endStalled(): void {
    const isCrowded = this.waiting.size > 0;
    for (const [holder, body] of this.unfinished) {
      // A body that was made to wait has not had its time.
      const held = isCrowded && !this.waiting.has(holder) ? this.holdings.get(holder) : undefined;
      if (held !== undefined && body.held !== undefined && held - body.held < LEAST_PROGRESS.bytes) body.giveUp();
      body.held = held;
    }
    if (isCrowded) return;
    clearInterval(this.watch);
    this.watch = undefined;
  }
}
