import { AsyncResource } from 'node:async_hooks';
import type { Batch, Context } from 'keelson';
import { Delivery, allRows, type Parcel } from './delivery.js';
import { Link, type LinkOwner, type LinkState } from './link.js';
import type { Repeat, Repeats } from './repeats.js';
import { acknowledges } from './settings.js';
import { pools } from './status.js';
import type { Stretch } from './tail.js';
import type { Target } from './transport.js';

/** How long a destination that an edit removed may go on confirming what it has. */
const LEAVING_MS = 1000;
/** A burst fills any queue for a moment. Only one that stays full means that the server is too slow. */
const FULL_QUEUE_MS = 250;

/** The live version of the output. */
type Reporter = Pick<Context, 'log' | 'problem' | 'dropped'>;

/** The destinations of one output, and the records that wait for them. It outlives reloads. */
export class Pool implements LinkOwner {
  /** Groups in order of preference. */
  links: Link[] = [];
  private reporter: Reporter | undefined;
  private readonly leaving = new Set<Link>();
  private readonly closing = new Set<Promise<void>>();
  private waiting: Parcel[] = [];
  /** A version that is offered a batch which its predecessor began takes that delivery over. */
  private readonly deliveries = new WeakMap<Batch, Delivery>();
  private turns = 0;
  private nextLink = 0;
  private fullTimer: NodeJS.Timeout | undefined;
  /** Sockets and timers belong to whoever keeps the pool, not to the version that happened to make them. */
  private readonly keeperScope = new AsyncResource('SyslogPool');

  constructor(
    readonly name: string,
    readonly repeats: Repeats,
  ) {
    this.enqueue([...repeats.open]);
  }

  /** A destination keeps its connection unless the way to connect has changed. */
  follow(targets: readonly Target[], reporter: Reporter): void {
    this.reporter = reporter;
    pools.add(this);
    const unclaimed = new Map(this.links.map((link) => [connectionKey(link.target), link]));
    this.keeperScope.runInAsyncScope(() => {
      this.links = targets.map((target) => {
        const link = unclaimed.get(connectionKey(target));
        unclaimed.delete(connectionKey(target));
        return link ? Object.assign(link, { target }) : new Link(target, this);
      });
      for (const link of unclaimed.values()) {
        this.leaving.add(link);
        setTimeout(() => this.dismiss(link), link.queued > 0 ? LEAVING_MS : 0).unref();
      }
      this.onChange();
    });
  }

  deliver(batch: Batch): Delivery {
    let delivery = this.deliveries.get(batch);
    this.deliveries.delete(batch);
    if (delivery) return delivery;
    delivery = new Delivery(batch, this.turns++);
    if (batch.length === 0) delivery.settle(0);
    else this.waiting.push({ delivery, rows: allRows(batch.length) });
    this.keeperScope.runInAsyncScope(() => this.dispatch());
    return delivery;
  }

  /** A version that is ending leaves these unfinished. Those that have begun go on, for its successor to take over. */
  abandon(deliveries: ReadonlySet<Delivery>): void {
    this.waiting = this.waiting.filter(({ delivery }) => delivery.begun || !deliveries.has(delivery));
    for (const delivery of deliveries) if (delivery.begun) this.deliveries.set(delivery.batch, delivery);
  }

  async close(): Promise<void> {
    pools.delete(this);
    clearTimeout(this.fullTimer);
    const { reporter, repeats } = this;
    const links = [...this.links, ...this.leaving];
    [this.links, this.reporter] = [[], undefined];
    this.leaving.clear();
    await Promise.all([...links.map((link) => link.close()), ...this.closing]);
    await repeats.save();
    if (repeats.open.size === 0) return;
    reporter?.log.warn(
      `${repeats.count()} records may not have arrived; they are sent again when this output next starts`,
    );
  }

  repeat(stretches: Stretch[], records: number, { target: { address } }: Link): void {
    this.reporter?.log.warn(`${address} may not have read its last ${records} records, so they are sent again`);
    this.enqueue(this.repeats.add(stretches, address));
  }

  takeBack(parcels: Parcel[]): void {
    if (parcels.length === 0) return;
    this.waiting = [...parcels, ...this.waiting].sort(
      (a, b) => a.delivery.turn - b.delivery.turn || a.rows[0] - b.rows[0],
    );
  }

  onState({ state, reason, target }: Link, before: LinkState): void {
    if (state === 'connected') this.reporter?.log.info(`connected to ${target.address}`);
    else if (this.isUp || before === 'stalled') this.reporter?.log.warn(`${target.address} is ${state}: ${reason}`);
  }

  onChange(): void {
    const { links } = this;
    if (this.isUp) for (const link of links) if (link.state === 'stalled') link.handOver();
    const stuck = links.length > 0 && links.every(({ state }) => state === 'down' || state === 'stalled');
    const reasons = () => links.map(({ target, reason }) => `${target.address}: ${reason}`).join('; ');
    this.reporter?.problem(stuck ? `cannot send to ${reasons()}` : undefined);
    this.dispatch();
  }

  get isUp(): boolean {
    return this.links.some(({ state }) => state === 'connected');
  }

  private enqueue(repeats: readonly Repeat[]): void {
    this.takeBack(repeats.map((delivery) => ({ delivery, rows: allRows(delivery.batch.length), again: true })));
    for (const repeat of repeats) void repeat.done.promise.then(() => this.dropRefused(repeat));
  }

  /** Only a destination of another kind can refuse a repeat, as when it is too long for a datagram. */
  private dropRefused({ refused }: Repeat): void {
    if (refused.length === 0) return;
    this.reporter?.log.warn(`${refused.length} records could not be sent again: ${refused[0][1]}`);
    this.reporter?.dropped('unrepeatable', refused.length);
  }

  private dispatch(): void {
    if (this.waiting.length === 0) return;
    const links = this.activeLinks();
    const isDown = this.links.length > 0 && this.links.every(({ state, target }) => state === 'down' && !target.acked);
    if (isDown) this.drop(this.waiting.splice(0), this.links[0], 'unreachable');
    while (this.waiting.length > 0) {
      const link = this.nextWithRoom(links);
      if (!link) return this.watchFullQueues();
      const next = Math.max(
        this.waiting.findIndex((parcel) => !link.refusals.yieldsTurn(parcel)),
        0,
      );
      const parcel = this.waiting[next];
      const { delivery, rows, again } = parcel;
      const size = Math.min(Math.ceil(delivery.batch.length / links.length), link.parcelSize);
      if (size < rows.length) parcel.rows = rows.subarray(size);
      else if (next === 0) this.waiting.shift();
      else this.waiting.splice(next, 1);
      link.send({ delivery, rows: rows.subarray(0, size), again });
    }
    clearTimeout(this.fullTimer);
    this.fullTimer = undefined;
  }

  /**
   * The connected members of the first group that has any. A group that is on its first try is waited for. With nothing
   * better, the queue of a stalled destination fills.
   */
  private activeLinks(): Link[] {
    const best = this.links.find(({ state }) => state === 'connected' || state === 'connecting');
    if (!best) return this.links.filter(({ state }) => state === 'stalled');
    return this.links.filter(({ state, target }) => state === 'connected' && target.group === best.target.group);
  }

  private nextWithRoom(links: readonly Link[]): Link | undefined {
    for (let tried = 0; tried < links.length; tried++) {
      const link = links[(this.nextLink = (this.nextLink + 1) % links.length)];
      if (link.hasRoom) return link;
    }
    return undefined;
  }

  private watchFullQueues(): void {
    const drops = ({ target, hasRoom }: Link) => target.drop_if_queue_full && !acknowledges(target) && !hasRoom;
    if (this.fullTimer || !this.links.some(drops)) return;
    this.fullTimer = setTimeout(() => {
      this.fullTimer = undefined;
      for (const link of this.links.filter(drops)) {
        const count = this.drop(link.surrender(), link, 'queue-full');
        this.reporter?.log.warn(`dropped ${count} records: the send queue of ${link.target.address} is full`);
        link.reconnect();
      }
      this.onChange();
    }, FULL_QUEUE_MS);
  }

  private drop(parcels: readonly Parcel[], link: Link, reason: string): number {
    let count = 0;
    for (const { delivery, rows } of parcels) {
      count += rows.length;
      delivery.settle(rows.length);
    }
    link.target.counters.dropped.add(count);
    this.reporter?.dropped(reason, count);
    return count;
  }

  private dismiss(link: Link): void {
    if (!this.leaving.delete(link)) return;
    const closed: Promise<void> = link.close().then(() => {
      this.closing.delete(closed);
      this.onChange();
    });
    this.closing.add(closed);
  }
}

function connectionKey(target: Target): string {
  const tls = Object.entries(target).filter(([key]) => key.startsWith('ssl'));
  return JSON.stringify([target.address, target.proto, target.framing, target.compression, tls]);
}
