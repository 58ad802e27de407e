import { randomUUID } from 'node:crypto';
import { settlesWithin } from '../../common/promises.js';
import type { Batch } from '../../records/batch.js';
import { startsOf, type Choice } from '../../routing/itinerary.js';
import type { InputWindow } from './input-window.js';
import type { Kernel } from '../kernel.js';

/** How long a stop waits for a pipeline to move before it sends all that waits to the disk. */
const PATIENCE_MS = 250;
/** What may wait in memory for routes that take nothing. The rest overflows to the disk. */
const MAX_STUCK_BYTES = 128 * 2 ** 20;
/** What may wait for the disk before the listener is paused, and before it is cut because the disk takes nothing. */
const PAUSE_BYTES = 8 * 2 ** 20;
const CUT_BYTES = MAX_STUCK_BYTES + 64 * 2 ** 20;
const NEVER = new AbortController().signal;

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

  park(batch: Batch, choice: Choice, ack: (() => unknown) | undefined): void {
    const { byteSize } = batch;
    const starts = startsOf(choice.itinerary, choice);
    const parked = this.kernel.parked.add(batch, starts, { overflow: this.overflow }).finally(() => {
      this.unwrittenBytes -= byteSize;
      this.isDiskStuck = false;
    });
    this.unwrittenBytes += byteSize;
    this.written = parked.catch(() => {});
    this.window.add(parked, 0, ack);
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
