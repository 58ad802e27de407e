import { setImmediate as nextTurn } from 'node:timers/promises';
import { LeftWithSource } from '../../routing/hop.js';

/** What an input keeps its window under. */
export const WINDOW_KEY = 'window';

/** How much of one input may be on its way and not yet safe. */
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
