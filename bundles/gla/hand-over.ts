import { Deferred, whenAborted } from 'keelson/tasks';

/** `put` always takes the item, and resolves when there is room for another. */
export type Producer<Item> = (put: (item: Item) => Promise<void>, signal: AbortSignal) => Promise<void>;

/**
 * A bounded FIFO queue that blocks at both ends. It outlives reloads, so what one consumer leaves is the first that the
 * next one gets.
 */
export class HandOver<Item> {
  private readonly items: Item[] = [];
  private change = new Deferred();
  private lastRun: Promise<unknown> = Promise.resolve();

  constructor(private readonly capacity: number) {}

  /**
   * Runs the producers, once any earlier run is over, and gives their items. It ends only when all of them have ended.
   * A producer's error is thrown after the items before it, and an abort is thrown too, so neither looks like the end.
   */
  async *run(producers: readonly Producer<Item>[], signal: AbortSignal): AsyncGenerator<Item> {
    const [earlier, over] = [this.lastRun, new Deferred()];
    this.lastRun = earlier.then(() => over.promise);
    const stopping = new AbortController();
    const stop = () => {
      stopping.abort();
      this.announce();
    };
    const errors: unknown[] = [];
    let running = producers.length;
    const produce = async (producer: Producer<Item>) => {
      try {
        await producer((item) => this.put(item, stopping.signal), stopping.signal);
      } catch (error) {
        errors.push(error);
        stop();
      }
      running--;
      this.announce();
    };
    let produced: Promise<unknown> = Promise.resolve();
    signal.addEventListener('abort', stop);
    try {
      signal.throwIfAborted();
      await Promise.race([earlier, whenAborted(stopping.signal)]);
      signal.throwIfAborted();
      produced = Promise.all(producers.map(produce));
      for (; running > 0 || this.items.length > 0; signal.throwIfAborted()) {
        if (this.items.length === 0) await this.change.promise;
        else yield this.take();
      }
      if (errors.length > 0) throw errors[0];
    } finally {
      signal.removeEventListener('abort', stop);
      stop();
      await produced;
      over.resolve();
    }
  }

  /** For a consumer that stops in the middle of an item. */
  putBack(item: Item): void {
    this.items.unshift(item);
  }

  private async put(item: Item, signal: AbortSignal): Promise<void> {
    this.items.push(item);
    this.announce();
    while (this.items.length >= this.capacity && !signal.aborted) await this.change.promise;
  }

  private take(): Item {
    this.announce();
    return this.items.shift()!;
  }

  private announce(): void {
    this.change.resolve();
    this.change = new Deferred();
  }
}
