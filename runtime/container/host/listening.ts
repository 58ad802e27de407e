import type { Context } from '../context.js';
import { LISTENER_KEY } from '../keeper.js';
import { Activation } from '../lifecycle/activation.js';
import { activationOf, keptKey } from './create-context.js';
import type { InputWindow, LastIntake } from './input-window.js';

const LONGEST_FINISH_MS = 30_000;
/**
 * Past this many bytes, an inbox asks its senders to pause.
 * @limit Delivery | What a listener has read and not yet sent on | {bytes} | Its senders are slowed.
 */
const HIGH_WATER_BYTES = 2 ** 20;

/** A socket or the like that pushes what it receives into an inbox. */
export interface Listener {
  /**
   * No version will follow: stop accepting, and push what has already been received, pausing for a full inbox as usual.
   * It has to end soon after the last push, and at once when `cut` is aborted.
   */
  finish(cut: AbortSignal): void | Promise<void>;
  /** Called last, after the acknowledgements. */
  close(): void | Promise<void>;
}

/** What `ctx.listen` gives: the listener, and what arrives at it. */
export interface Listening<Item, Made extends Listener> {
  listener: Made;
  /** What has arrived since the last turn. It ends when the next version takes over, or the listener has finished. */
  arrivals: AsyncIterable<Item[]>;
}

export async function listen<Item, Made extends Listener>(
  ctx: Context,
  key: string,
  create: (inbox: Inbox<Item>) => Made | Promise<Made>,
  window: InputWindow,
  last: LastIntake,
): Promise<Listening<Item, Made>> {
  const activation = activationOf(ctx);
  const { keeper } = activation.kernel;
  const { inbox, listener } = await ctx.keep(LISTENER_KEY + key, () => openListener(create));
  const signal = activation.sourceSignal;
  const fullKey = keptKey(activation, LISTENER_KEY + key);

  async function* arrivals(): AsyncIterable<Item[]> {
    signal.addEventListener('abort', () => inbox.interrupt());
    // Emptying the inbox lets every sender go on, so each reload of a stalled input would add a round to the memory.
    await window.room(signal);
    while (!signal.aborted) {
      if (inbox.isEmpty) await inbox.arrival();
      else yield inbox.take();
    }
    const follows = (holder: object) => holder instanceof Activation && holder.succeeds(activation);
    if (keeper.holdersOf(fullKey).some(follows)) return;
    keeper.detach(fullKey);
    const began = performance.now();
    const state = { finished: false };
    const finishing = (async () => listener.finish(last.cut))().finally(() => {
      state.finished = true;
      inbox.interrupt();
    });
    finishing.catch(() => {});
    while (!state.finished || !inbox.isEmpty) {
      if (inbox.isEmpty) await inbox.arrival();
      else {
        await last.room();
        yield inbox.take();
        activation.hasDrainedMore ||= !last.cut.aborted && performance.now() - began < LONGEST_FINISH_MS;
      }
    }
    await finishing;
  }
  return { listener, arrivals: arrivals() };
}

async function openListener<Item, Made extends Listener>(create: (inbox: Inbox<Item>) => Made | Promise<Made>) {
  const inbox = new Inbox<Item>();
  const listener = await create(inbox);
  return { inbox, listener, close: () => listener.close() };
}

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
