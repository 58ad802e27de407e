import { setMaxListeners } from 'node:events';
import { messageOf } from '../common/errors.js';
import { Backoff } from '../common/passing-failure.js';
import { Deferred } from '../common/promises.js';
import type { Batch } from '../records/batch.js';
import { Fifo } from './fifo.js';
import { Problem, type StorageLog } from './storage-log.js';

export type Deliver = (batch: Batch, signal: AbortSignal) => Promise<void>;

/**
 * @limit Storage | What a queue is delivering at one time | {bytes}, unless its output sets another size | The rest
 *   waits in the queue.
 */
export const WINDOW_BYTES = 4 * 2 ** 20;

export interface Offer {
  readonly batch: Batch;
  isDelivered: boolean;
}

interface Consumer {
  readonly deliver: Deliver;
  readonly stopping: AbortController;
}

interface Listener<T> {
  /** `wasFirst` means that the queue has moved on. */
  delivered(offer: T, wasFirst: boolean): void;
  /** There may be room for more. */
  changed(): void;
}

/**
 * The front of a queue: the batches that are offered to its consumer at one time. After a rejection or a change of
 * consumer, it lets all that is under way settle and then offers what is left from the start, which keeps the order.
 */
export class DeliveryWindow<T extends Offer> {
  maxBytes = WINDOW_BYTES;
  private readonly failure: Problem;
  /** The first is never delivered. Later ones stay until it is. */
  readonly offers = new Fifo<T>();
  private readonly backoff = new Backoff();
  private bytes = 0;
  /** The index of the next one to offer. */
  private next = 0;
  private inFlight = 0;
  private consumer: Consumer | undefined;
  /** Set while nothing is offered until all that is in flight has settled. */
  private settling: Deferred | undefined;
  /** The consumer that gets a rest before it is offered what it rejected. */
  private resting: Consumer | undefined;

  constructor(
    name: string,
    log: StorageLog,
    private readonly listener: Listener<T>,
  ) {
    this.failure = new Problem((text) => log.warn(`queue ${name}: ${text}. The records stay queued`));
  }

  get first(): T | undefined {
    return this.offers.first;
  }

  get hasRoom(): boolean {
    return this.bytes < this.maxBytes;
  }

  get hasConsumer(): boolean {
    return this.consumer !== undefined;
  }

  get problem(): string | undefined {
    return this.failure.text;
  }

  add(offer: T): void {
    this.offers.push(offer);
    this.bytes += offer.batch.byteSize;
  }

  /** Offers the next batch that waits, and says whether there was one that could be. */
  offerNext(): boolean {
    const consumer = this.consumer;
    if (!consumer || consumer === this.resting || this.settling) return false;
    while (this.offers.at(this.next)?.isDelivered) this.next++;
    const offer = this.offers.at(this.next);
    if (!offer) return false;
    this.next++;
    void this.send(offer, consumer);
    return true;
  }

  /** Returns the function that stops this consumer. */
  consume(deliver: Deliver): () => Promise<void> {
    const consumer = (this.consumer = { deliver, stopping: new AbortController() });
    setMaxListeners(0, consumer.stopping.signal); // Every delivery in the window may listen.
    this.backoff.reset();
    let stopped: Promise<void> | undefined;
    return () => (stopped ??= this.consumer === consumer ? this.stop() : (this.settling?.promise ?? Promise.resolve()));
  }

  /** Resolves when all that was offered has settled. */
  stop(): Promise<void> {
    const consumer = this.consumer;
    this.consumer = undefined;
    this.failure.clear();
    const settled = this.inFlight > 0 ? (this.settling ??= new Deferred()).promise : Promise.resolve();
    consumer?.stopping.abort();
    return settled;
  }

  private async send(offer: T, consumer: Consumer): Promise<void> {
    const { signal } = consumer.stopping;
    this.inFlight++;
    const failure = await attempt(consumer.deliver, offer.batch, signal);
    this.inFlight--;
    if (failure === undefined) this.retire(offer);
    else {
      this.settling ??= new Deferred();
      if (!signal.aborted) {
        this.resting = consumer;
        this.failure.set(`delivery failed (${failure})`);
      }
    }
    if (this.inFlight === 0 && this.settling) this.startOver(this.settling);
    this.listener.changed();
  }

  private retire(offer: T): void {
    offer.isDelivered = true;
    const wasFirst = offer === this.first;
    for (let first; (first = this.first)?.isDelivered; this.next--) {
      this.offers.shift();
      this.bytes -= first.batch.byteSize;
    }
    this.next = Math.max(this.next, 0);
    if (wasFirst && !this.settling) {
      this.backoff.reset();
      this.failure.clear();
    }
    this.listener.delivered(offer, wasFirst);
  }

  private startOver(settling: Deferred): void {
    this.settling = undefined;
    this.next = 0;
    settling.resolve();
    const resting = this.resting;
    if (!resting) return;
    void this.backoff.wait(resting.stopping.signal).then(() => {
      if (this.resting === resting) this.resting = undefined;
      this.listener.changed();
    });
  }
}

/** The reason for which a delivery failed, if it did. Even a throw at once is reported only later. */
async function attempt(deliver: Deliver, batch: Batch, signal: AbortSignal): Promise<string | undefined> {
  try {
    await deliver(batch, signal);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}
