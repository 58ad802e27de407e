import { settlesWithin } from '../common/promises.js';
import type { InputWindow } from './input-window.js';
import type { Kernel } from './kernel.js';

/** How long a stop waits for a pipeline to move before it sends all that waits to the disk. */
const PATIENCE_MS = 250;
/** What a listener may still bring when nothing can take it off the input's hands. */
const MAX_STUCK_BYTES = 128 * 2 ** 20;
const NEVER = new AbortController().signal;

/** Paces what a finishing listener brings: the kernel can hold gigabytes for senders that a full buffer has held up. */
export class LastIntake {
  private readonly cutting = new AbortController();
  private isStuck = false;

  constructor(
    private readonly kernel: Kernel,
    private readonly window: InputWindow,
  ) {}

  /** Aborted once the memory can take no more. */
  get cut(): AbortSignal {
    return this.cutting.signal;
  }

  async room(): Promise<void> {
    const { window } = this;
    if (window.isFull && !this.isStuck) {
      const room = window.room(NEVER);
      const { parkAll, deadlines } = this.kernel;
      if (await settlesWithin(room, PATIENCE_MS)) return;
      parkAll?.();
      this.isStuck = !parkAll || !(await settlesWithin(room, deadlines.drain / 2));
    }
    if (window.bytes > MAX_STUCK_BYTES) this.cutting.abort();
  }
}
