import { randomUUID } from 'node:crypto';
import { Batch, type InputContext } from 'keelson';
import { Deferred } from 'keelson/tasks';

interface Numbered {
  sequence: number;
}

interface Followable<Entry> {
  latest(): Entry[];
  follow(follower: (entry: Entry) => void): () => void;
}

/** How much may wait while the agent takes nothing. Whoever logs cannot be slowed, so the rest is dropped. */
const MAX_WAITING_ENTRIES = 10_000;
const MAX_WAITING_CHARACTERS = 16 * 2 ** 20;

/** How far each history has been handed on. This outlives a listener that is turned off and on again. */
const progress = new WeakMap<object, { generation: string; sequence: number }>();

/** Gathers the entries of one of the container's histories, starting with those that came before it. */
export class HistoryFollower<Entry extends Numbered> {
  private waiting: Entry[] = [];
  private characters = 0;
  private overflowed = 0;
  private arrival: Deferred | undefined;
  private readonly progress: { generation: string; sequence: number };
  readonly close: () => void;

  /** `admits` runs inside the code that adds a new entry. */
  constructor(history: Followable<Entry>, admits: (entry: Entry) => boolean = () => true) {
    this.progress = progress.get(history) ?? { generation: randomUUID(), sequence: 0 };
    progress.set(history, this.progress);
    for (const entry of history.latest()) if (entry.sequence > this.progress.sequence) this.add(entry);
    this.close = history.follow((entry) => admits(entry) && this.add(entry));
  }

  /** Yields until the input ends, and then what is still there. `toEvent` gives nothing for an entry to pass over. */
  async *batches(ctx: InputContext, toEvent: (entry: Entry) => object | undefined): AsyncIterable<Batch> {
    ctx.signal.addEventListener('abort', () => this.arrival?.resolve());
    for (let isLast = false; !isLast;) {
      if (this.waiting.length === 0 && !ctx.signal.aborted) await (this.arrival = new Deferred()).promise;
      isLast = ctx.signal.aborted;
      ctx.dropped('listener full', this.overflowed);
      const entries = this.waiting;
      [this.waiting, this.characters, this.overflowed] = [[], 0, 0];
      this.progress.sequence = entries.at(-1)?.sequence ?? this.progress.sequence;
      const events = entries.map(toEvent);
      const positions = Float64Array.from(entries.flatMap(({ sequence }, index) => (events[index] ? sequence : [])));
      const origin = { source: ctx.id, generation: this.progress.generation, path: '', positions };
      if (positions.length > 0) yield Batch.from(events.filter((event) => event !== undefined)).withOrigin(origin);
    }
  }

  private add(entry: Entry): void {
    if (this.waiting.length === MAX_WAITING_ENTRIES || this.characters > MAX_WAITING_CHARACTERS) {
      this.overflowed++;
      return;
    }
    this.waiting.push(entry);
    this.characters += JSON.stringify(entry).length;
    this.arrival?.resolve();
  }
}
