import { randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { settlesWithin } from '../../common/promises.js';
import type { Batch } from '../../records/batch.js';
import { LeftWithSource } from '../../routing/hop.js';
import { startsOf, type Choice } from '../../routing/itinerary.js';
import type { Kernel } from '../kernel.js';

/** What an input keeps its window under. */
export const WINDOW_KEY = 'window';
/** How long a stop waits for a pipeline to move before it sends all that waits to the disk. */
const PATIENCE_MS = 250;
/** What may wait in memory for routes that take nothing. The rest overflows to the disk. */
const MAX_STUCK_BYTES = 128 * 2 ** 20;
/** What may wait for the disk before the listener is paused, and before it is cut because the disk takes nothing. */
const PAUSE_BYTES = 8 * 2 ** 20;
const CUT_BYTES = MAX_STUCK_BYTES + 64 * 2 ** 20;
const NEVER = new AbortController().signal;

/**
 * How much of one input may be on its way and not yet safe.
 * @limit Delivery | What an input has sent on that is not yet safe | {bytes} | The input waits.
 */
export const WINDOW_BYTES = 4 * 2 ** 20;
/** An input that never waits for I/O still lets the rest of the container run this often. */
const LONGEST_TURN_MS = 20;

/** The batches of one input that are not safe yet. It outlives reloads, so acknowledgements stay in order. */
export class InputWindow {
  bytes = 0;
  maxBytes = WINDOW_BYTES;
  /** Gives true once a stop has left a batch with the source, after which nothing is acknowledged. */
  private allSafe = Promise.resolve(false);
  private readonly acks = new Set<Promise<unknown>>();
  private onRoom: (() => void) | undefined;
  private turnBegan = 0;

  get isFull(): boolean {
    return this.bytes >= this.maxBytes;
  }

  /** A failure to send or to acknowledge is left unhandled on purpose: it fails the input. */
  add(sent: Promise<void>, bytes: number, ack: (() => unknown) | undefined): void {
    this.bytes += bytes;
    const left = sent.catch((error: unknown) => {
      if (!(error instanceof LeftWithSource)) throw error;
      return true;
    });
    this.allSafe = Promise.all([this.allSafe, left]).then(([wasLeft, isLeft]) => {
      this.bytes -= bytes;
      if (!this.isFull) this.onRoom?.();
      if (wasLeft || isLeft) return true;
      if (ack) void this.track(ack);
      return false;
    });
  }

  async room(signal: AbortSignal): Promise<void> {
    if (this.isFull && !signal.aborted) {
      await new Promise<void>((resolve) => signal.addEventListener('abort', (this.onRoom = () => resolve())));
      signal.removeEventListener('abort', this.onRoom!);
    } else if (performance.now() - this.turnBegan > LONGEST_TURN_MS) {
      await nextTurn();
      this.turnBegan = performance.now();
    }
  }

  /** Settles when all that was added so far has been acknowledged. */
  async acknowledged(): Promise<void> {
    await this.allSafe;
    await Promise.allSettled(this.acks);
  }

  private async track(ack: () => unknown): Promise<void> {
    const acking = Promise.resolve(ack());
    this.acks.add(acking);
    await acking.finally(() => this.acks.delete(acking));
  }
}

/** Paces what a finishing listener brings: the kernel can hold gigabytes for senders that a full buffer has held up. */
export class LastIntake {
  private readonly cutting = new AbortController();
  private isStuck = false;
  /** The name under which the overflow is parked, once there is one. */
  private overflow: string | undefined;
  private written: Promise<unknown> = Promise.resolve();
  private unwrittenBytes = 0;
  private isDiskStuck = false;

  constructor(
    private readonly kernel: Kernel,
    private readonly window: InputWindow,
  ) {}

  /** Aborted once neither the memory nor the disk can take more. */
  get cut(): AbortSignal {
    return this.cutting.signal;
  }

  /** Whether batches are to go to `park` instead of the routes. It stays true, which keeps them in order. */
  get overflows(): boolean {
    return this.overflow !== undefined;
  }

  async room(): Promise<void> {
    const { window } = this;
    const { parkAll, deadlines } = this.kernel;
    if (window.isFull && !this.isStuck) {
      const room = window.room(NEVER);
      if (await settlesWithin(room, PATIENCE_MS)) return;
      parkAll?.();
      this.isStuck = !parkAll || !(await settlesWithin(room, deadlines.drain / 2));
    }
    if (window.bytes > MAX_STUCK_BYTES) this.overflow ??= randomUUID();
    if (this.unwrittenBytes > PAUSE_BYTES && !this.isDiskStuck)
      this.isDiskStuck = !(await settlesWithin(this.written, deadlines.drain / 2));
    if (window.bytes + this.unwrittenBytes > CUT_BYTES) this.cutting.abort();
  }

  /** Resolves when the batch is safe. */
  park(batch: Batch, choice: Choice, ack: (() => unknown) | undefined): Promise<void> {
    const { byteSize } = batch;
    const starts = startsOf(choice.itinerary, choice);
    const parked = this.kernel.parked.add(batch, starts, { overflow: this.overflow }).finally(() => {
      this.unwrittenBytes -= byteSize;
      this.isDiskStuck = false;
    });
    this.unwrittenBytes += byteSize;
    this.written = parked.catch(() => {});
    this.window.add(parked, 0, ack);
    return parked;
  }

  /** The input has yielded its last. The overflow follows once the rest is safe, or else at the next start. */
  end(): void {
    const { kernel, overflow } = this;
    if (overflow === undefined) return;
    const isStopping = () => kernel.parkAll !== undefined;
    void this.window
      .acknowledged()
      .then(() => kernel.parked.resumeOverflow(overflow, kernel.router, MAX_STUCK_BYTES, isStopping));
  }
}
