/** Past this many bytes, an inbox asks its senders to pause. */
const HIGH_WATER_BYTES = 2 ** 20;

/**
 * Between a listener, which outlives reloads, and whichever version of its input is reading. The listener pushes raw
 * items and holds no code of any version.
 */
export class Inbox<Item> {
  private items: Item[] = [];
  private bytes = 0;
  private wake: (() => void) | undefined;
  private roomWaiters: (() => void)[] = [];

  get isEmpty(): boolean {
    return this.items.length === 0;
  }

  get isFull(): boolean {
    return this.bytes >= HIGH_WATER_BYTES;
  }

  /** Always takes the item. False asks the sender to pause until `onRoom`. */
  push(item: Item, bytes: number): boolean {
    this.items.push(item);
    this.bytes += bytes;
    // Waking after the I/O phase gathers what all sockets brought in this turn of the event loop.
    if (this.wake) setImmediate(this.wake);
    this.wake = undefined;
    return !this.isFull;
  }

  /** Calls back once, when the reader has emptied the inbox. */
  onRoom(resume: () => void): void {
    this.roomWaiters.push(resume);
  }

  /** For the reader: everything so far, in order. */
  take(): Item[] {
    const { items, roomWaiters } = this;
    [this.items, this.bytes, this.roomWaiters] = [[], 0, []];
    for (const resume of roomWaiters) resume();
    return items;
  }

  /** For the reader: resolves after the next `push` or `interrupt`. */
  arrival(): Promise<void> {
    return new Promise((resolve) => (this.wake = resolve));
  }

  interrupt(): void {
    this.wake?.();
    this.wake = undefined;
  }
}
