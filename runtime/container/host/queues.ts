import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { settlesWithin, whenAborted } from '../../common/promises.js';
import { counted } from '../../common/words.js';
import type { Gauge, Meters } from '../../routing/meters.js';
import type { Router } from '../../routing/router.js';
import { scopes } from '../../routing/scope.js';
import { Queue, type StorageLog } from '../../storage/queue.js';
import type { QueueOptions } from '../context.js';
import { fileNameFor } from '../home.js';
import { Registry, type Registration } from '../registry.js';

/** Under the queue's stored name. `shownAs` differs from it once the owner's cfg file has been renamed. */
export type QueueClaim = Registration<{ queue: Queue; options: QueueOptions; shownAs: string }>;

/** A queue, as `queue:list` shows it. */
export interface QueueStatus extends ReturnType<Queue['stats']> {
  /** Left out for a queue whose owner is gone. */
  owner: string | undefined;
  to: string | undefined;
}

const DEFAULT_MAX_BYTES = 2 ** 30;
const LAST_DELIVERIES_MS = 3000;

/** Every queue under `data/queues`. They belong to the container, so a backlog stays when its component goes. */
export class Queues {
  readonly claims = new Registry<QueueClaim['item']>('queue');
  private readonly opening = new Map<string, Promise<Queue>>();
  private readonly opened = new Map<string, Queue>();
  private readonly consumers = new Map<Queue, { to: string; stop: () => Promise<void> }>();
  private readonly stopping = new Set<Promise<void>>();
  private readonly gauges = new Map<string, { queue: Queue; meters: Gauge[] }>();
  private released = false;

  constructor(
    private readonly folder: string,
    private readonly router: Router,
    private readonly meters: Meters,
    private readonly log: StorageLog,
  ) {}

  /** One that cannot be opened is logged here, and fails its owner later. */
  async openStored(): Promise<void> {
    const names = await readdir(this.folder).catch(() => []);
    const open = async (name: string) => this.open(decodeURIComponent(name));
    await Promise.all(names.map((name) => open(name).catch((error: Error) => this.log.error(error.message))));
  }

  open(name: string): Promise<Queue> {
    let opening = this.opening.get(name);
    if (!opening) {
      this.opening.set(name, (opening = scopes.exit(() => this.openNow(name))));
      opening.catch(() => this.opening.delete(name));
    }
    return opening;
  }

  install(claims: readonly QueueClaim[]): void {
    this.claims.install(claims);
    for (const { name, item } of claims) {
      const { mode, maxBytes = DEFAULT_MAX_BYTES, windowBytes, to } = item.options;
      item.queue.configure({ mode, maxBytes, windowBytes });
      if (this.consumers.get(item.queue)?.to !== to) this.consume(name, item.queue, to);
    }
    if (claims.length > 0) this.meter();
  }

  /** Sends what a removed output has left in its queue to the one that takes over, for as long as nobody claims it. */
  adopt(name: string, to: string): void {
    const queue = this.opened.get(name);
    if (queue && !this.claims.get(name) && this.consumers.get(queue)?.to !== to) this.consume(name, queue, to);
  }

  recordsIn(name: string): number {
    return this.opened.get(name)?.stats().records ?? 0;
  }

  /** Whether it holds records, or has stored any and so has marks. */
  isUsed(name: string): boolean {
    return this.recordsIn(name) > 0 || existsSync(join(this.folder, fileNameFor(name)));
  }

  remove(claims: readonly QueueClaim[]): void {
    for (const { item } of this.claims.remove(claims)) void this.stopConsuming(item.queue);
  }

  /** Those in use, and those whose owner is gone but that still hold records. */
  list(): QueueStatus[] {
    return [...this.opened]
      .map(([name, queue]) => ({
        ...queue.stats(),
        name: this.shownName(name),
        owner: this.claims.get(name)?.owner.label,
        to: this.consumers.get(queue)?.to,
      }))
      .filter(({ owner, records }) => owner !== undefined || records > 0);
  }

  /** What to tell of each backlog that nothing delivers, by its queue. */
  stranded(): Map<string, string> {
    const left = this.list().filter(({ owner, to }) => owner === undefined && to === undefined);
    const remedy = (name: string) => `bring its cfg file back, or run queue:drain ${name} ROUTE`;
    return new Map(
      left.map(({ name, records }) => [
        name,
        `it holds ${counted(records, 'record')}, and its owner is gone; ${remedy(name)}`,
      ]),
    );
  }

  /** Sends the backlog of a queue whose owner is gone to a route, and tells how many records went. */
  async drain(name: string, to: string, signal: AbortSignal): Promise<number> {
    const queue = this.opened.get(name);
    const owner = this.claims.get(name)?.owner.label;
    if (!queue) throw new Error(`there is no queue ${name}`);
    if (owner) throw new Error(`queue ${name} belongs to ${owner}; only a queue whose owner is gone can be drained`);
    if (this.consumers.has(queue)) throw new Error(`queue ${name} is being drained already`);
    const before = queue.stats().records;
    this.consume(name, queue, to);
    await Promise.race([queue.onEmpty(), whenAborted(signal)]);
    if (!this.claims.get(name)) await this.stopConsuming(queue);
    return before - queue.stats().records;
  }

  /** The container is stopping: deliver no more, and journal what is in memory. */
  release(): void {
    this.released = true;
    for (const queue of this.opened.values()) {
      void this.stopConsuming(queue);
      queue.release();
    }
  }

  async close(): Promise<void> {
    // A delivery may wait for another queue's full disk, which only closing that queue ends.
    await settlesWithin(Promise.all(this.stopping), LAST_DELIVERIES_MS);
    await Promise.all([...this.opened.values()].map((queue) => queue.close()));
  }

  private async openNow(name: string): Promise<Queue> {
    const queue = await Queue.open(join(this.folder, fileNameFor(name)), { name, log: this.log });
    this.opened.set(name, queue);
    this.meter();
    return queue;
  }

  /** The name that its owner asks for, unless that is the only name of a backlog whose owner is gone. */
  private shownName(name: string): string {
    const asked = this.claims.get(name)?.item.shownAs ?? name;
    return asked === name || (!this.claims.get(asked) && this.recordsIn(asked) > 0) ? name : asked;
  }

  /** Keeps one set of gauges for each name that is shown. */
  private meter(): void {
    const shown = new Map(this.opened);
    const renamed = [...this.opened].filter(([name]) => this.shownName(name) !== name);
    for (const [name] of renamed) shown.delete(name);
    for (const [name, queue] of renamed) shown.set(this.shownName(name), queue);
    for (const [name, { queue, meters }] of this.gauges) {
      if (shown.get(name) === queue) continue;
      for (const meter of meters) meter.close();
      this.gauges.delete(name);
    }
    for (const [name, queue] of shown) {
      if (this.gauges.has(name)) continue;
      const gauge = (metric: string, help: string, read: () => number) =>
        Object.assign(this.meters.gauge(metric, help, { queue: name }), { read });
      const meters = [
        gauge('queue_records', 'Records in a queue.', () => queue.stats().records),
        gauge('queue_bytes', 'Bytes that a queue retains.', () => queue.stats().bytes),
        gauge('queue_age_seconds', 'Age of the oldest record in a queue.', () => {
          const now = Date.now();
          return (now - (queue.stats().oldest ?? now)) / 1000;
        }),
      ];
      this.gauges.set(name, { queue, meters });
    }
  }

  private consume(name: string, queue: Queue, to: string): void {
    void this.stopConsuming(queue);
    if (this.released) return;
    const itinerary = { via: [], to: [to] };
    const sender = `queue ${name}`;
    const stop = queue.consume((batch, recall) => this.router.send(batch, itinerary, { sender, recall }));
    this.consumers.set(queue, { to, stop });
  }

  private async stopConsuming(queue: Queue): Promise<void> {
    const stopped = this.consumers.get(queue)?.stop();
    if (!stopped) return;
    this.consumers.delete(queue);
    this.stopping.add(stopped);
    await stopped;
    this.stopping.delete(stopped);
  }
}
