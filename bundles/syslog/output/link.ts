import { ByteWriter, messageOf } from 'keelson';
import type { Parcel } from './delivery.js';
import { LumberjackTransport, MAX_WINDOW_EVENTS } from '../lumberjack/transport.js';
import { RelpTransport } from '../relp/transport.js';
import { Refusals } from './refusals.js';
import { Repeat } from './repeats.js';
import { acknowledges } from './settings.js';
import { TCP_PATIENCE_MS, Tail, type Stretch } from './tail.js';
import { TcpTransport } from './tcp-transport.js';
import type { Ending, Target, Transport, TransportOwner } from './transport.js';
import { MAX_DATAGRAM_BYTES, UdpTransport } from './udp-transport.js';

/** `connecting` is the first try, or the one after a drop. `stalled` is connected, but taking nothing. */
export type LinkState = 'connecting' | 'connected' | 'stalled' | 'down';

const TCP_SEND_TIMEOUT_MS = 5000;
const ACKNOWLEDGEMENT_TIMEOUT_MS = 30_000;
const FIRST_RECONNECT_MS = 50;
/** A connection that ends sooner was most likely refused. */
const SHORT_LIFE_MS = 1000;
const LATENCY_WEIGHT = 0.2;
/** What a peer that has read everything may still have been working on when it closed. */
const UNDIGESTED_MS = 250;
/**
 * Each repeat ages records by a share of `resend.time`, or a peer that breaks off at one would get it for ever.
 * @limit Syslog | Repeats of a record in TCP's tail | {count} | It is not sent again.
 */
const MOST_REPEATS = 10;

export interface LinkOwner {
  /** The link's state has changed, or it has more room. */
  onChange(): void;
  onState(link: Link, before: LinkState): void;
  /** These will not be confirmed. */
  takeBack(parcels: Parcel[]): void;
  /** These were confirmed by the kernel, but the peer may not have them. */
  repeat(stretches: Stretch[], records: number, from: Link): void;
}

const out = new ByteWriter();

/** One destination: its connection, which it keeps making again, and its send queue. It outlives reloads. */
export class Link implements TransportOwner {
  state: LinkState = 'connecting';
  /** Why it is down or stalled. */
  reason: string | undefined;
  /** Records that are sent and not confirmed. */
  queued = 0;
  /** A moving average of the time from sending to confirmation. */
  latencyMs: number | undefined;
  readonly tail = new Tail(this);
  readonly refusals = new Refusals(MAX_WINDOW_EVENTS);
  private transport: Transport | undefined;
  private queue: (Parcel & { sentAt: number })[] = [];
  /** Records that others have taken over, though they are still in this connection. */
  private disowned = 0;
  /** Whichever applies: the connect timeout, the send timeout, or the pause before the next connect. */
  private timer: NodeJS.Timeout | undefined;
  private connectedAt = 0;
  private shortLives = 0;
  private showedLife = false;
  private closed = false;

  constructor(
    public target: Target,
    private readonly owner: LinkOwner,
  ) {
    this.connect();
  }

  /** The parcel that is being sent does not count, so one large batch never fills the queue. */
  get hasRoom(): boolean {
    if (this.refusals.isSearching) return this.queued + this.disowned === 0;
    return this.queued - (this.queue[0]?.rows.length ?? 0) < this.target.send_queue_size;
  }

  /** The most records that one parcel may have. */
  get parcelSize(): number {
    return acknowledges(this.target) ? Math.min(this.refusals.allowance, MAX_WINDOW_EVENTS) : Infinity;
  }

  send(parcel: Parcel): void {
    const { delivery, rows, again } = parcel;
    const ends = new Uint32Array(rows.length);
    const unfit = this.encode(parcel, ends);
    if (unfit.size > 0) {
      for (const [index, reason] of unfit) delivery.refuse(rows[index], reason);
      if (unfit.size < rows.length) this.send({ ...parcel, rows: rows.filter((_, index) => !unfit.has(index)) });
      return;
    }
    delivery.begun = true;
    if (this.queued === 0) this.watchProgress();
    this.queue.push({ delivery, rows, again, sentAt: performance.now() });
    this.queued += rows.length;
    this.tail.setHeldUp(true);
    this.target.counters.sent.add(rows.length);
    if (again) this.target.counters.repeated.add(rows.length);
    this.transport!.send(out, ends);
  }

  /** Gives up the send queue, for others to send or to be dropped. */
  surrender(): Parcel[] {
    const { queue } = this;
    this.disowned += this.queued;
    [this.queue, this.queued] = [[], 0];
    return queue.map(({ delivery, rows }) => ({ delivery, rows, again: true }));
  }

  /** Hands the send queue and the tail to whoever can send them. */
  handOver(ending: Ending = 'broken'): void {
    const { 'resend.time': most, counters } = this.target;
    const maxAgeMs = { closed: Math.min(UNDIGESTED_MS, most), broken: most, 'timed out': most + TCP_PATIENCE_MS };
    const { stretches, records } = this.tail.take(maxAgeMs[ending]);
    this.owner.takeBack(this.surrender());
    if (records === 0) return;
    counters.doubted.add(records);
    for (const stretch of stretches) stretch.ageMs += most / MOST_REPEATS;
    this.owner.repeat(stretches, records, this);
  }

  reconnect(): void {
    this.transport?.destroy();
    this.tail.take(0);
    this.state = 'connecting';
    this.connect();
  }

  async close(): Promise<void> {
    const { transport } = this;
    this.closed = true;
    clearTimeout(this.timer);
    this.transport = undefined;
    if (!this.isUp) transport?.destroy();
    else if (await transport?.close()) this.tail.take(0);
    this.handOver();
  }

  onConnected(): void {
    clearTimeout(this.timer);
    this.connectedAt = performance.now();
    this.refusals.onConnected();
    this.become('connected', undefined);
  }

  onConfirmed(records: number, written?: Buffer): void {
    let left = records - Math.min(records, this.disowned);
    this.disowned -= records - left;
    this.queued -= left;
    this.target.counters.acknowledged.add(left);
    if (written && left > 0) {
      const { delivery } = this.queue[0];
      this.tail.add(written, records, delivery instanceof Repeat ? delivery.stretch.ageMs : 0);
    }
    while (left > 0) {
      const parcel = this.queue[0];
      const count = Math.min(left, parcel.rows.length);
      left -= count;
      parcel.delivery.settle(count);
      if (count < parcel.rows.length) parcel.rows = parcel.rows.subarray(count);
      else this.noteDelivered(this.queue.shift()!.sentAt);
    }
    this.tail.setHeldUp(this.queued > 0);
    this.showedLife = false;
    if (this.queued + this.disowned === 0) clearTimeout(this.timer);
    else this.timer?.refresh();
    if (this.state === 'stalled' && this.disowned === 0) this.become('connected', undefined);
    else this.owner.onChange();
  }

  onSignOfLife(): void {
    this.showedLife = true;
  }

  onClosed(reason: string, ending?: Ending): void {
    if (this.closed) return;
    const { connect_retry_interval_ms: interval, proto } = this.target;
    const wasUp = this.isUp;
    if (acknowledges(this.target)) this.blameOldest(reason);
    const lasted = wasUp && performance.now() - this.connectedAt > SHORT_LIFE_MS;
    this.shortLives = lasted ? 0 : this.shortLives + Number(wasUp);
    this.transport?.destroy();
    this.transport = undefined;
    // A peer that only closed an idle connection is still there. A UDP port cannot be tested but by losing records.
    const pause = wasUp && proto !== 'udp' ? FIRST_RECONNECT_MS * (2 ** this.shortLives - 1) : interval;
    this.after(Math.min(pause, interval), () => this.connect());
    this.handOver(ending);
    this.become('down', reason);
  }

  private get isUp(): boolean {
    return this.state === 'connected' || this.state === 'stalled';
  }

  private blameOldest(reason: string): void {
    const [oldest] = this.queue;
    if (!oldest || this.disowned > 0 || !this.refusals.onFailure(oldest)) return;
    this.queue.shift();
    this.queued--;
    this.shortLives = 0;
    oldest.delivery.refuse(oldest.rows[0], `${this.target.address} takes other records, but not this one: ${reason}`);
  }

  private connect(): void {
    const { proto, connect_timeout_ms: timeout } = this.target;
    this.disowned = 0;
    this.after(timeout, () =>
      this.onClosed(`no ${proto === 'relp' ? 'RELP session' : 'connection'} within ${timeout} ms`),
    );
    if (proto === 'tcp') this.transport = new TcpTransport(this, this.shortLives > 1);
    else if (proto === 'relp') this.transport = new RelpTransport(this);
    else this.transport = proto === 'udp' ? new UdpTransport(this) : new LumberjackTransport(this);
  }

  /**
   * A stalled connection stays, since a new one would stall as well, and over TCP to close it would cut a record in two.
   * A Lumberjack server that does not even send keep-alives is taken for dead.
   */
  private watchProgress(): void {
    const isAnswered = acknowledges(this.target);
    const sendsKeepAlives = this.target.proto === 'lumberjack';
    const timeout = this.target.send_timeout_ms ?? (isAnswered ? ACKNOWLEDGEMENT_TIMEOUT_MS : TCP_SEND_TIMEOUT_MS);
    this.showedLife = false;
    this.after(timeout, () => {
      if (sendsKeepAlives && !this.showedLife) return this.onClosed(`no acknowledgement within ${timeout} ms`);
      if (sendsKeepAlives) this.watchProgress();
      this.become('stalled', `the peer has ${isAnswered ? 'acknowledged' : 'taken'} nothing for ${timeout} ms`);
    });
  }

  /** Returns the rows that cannot be sent, and why. */
  private encode({ delivery, rows }: Parcel, ends: Uint32Array): Map<number, string> {
    const { batch } = delivery;
    const unfit = new Map<number, string>();
    const reject = (row: number, error: Error) => unfit.set(row, error.message);
    out.clear();
    try {
      if (delivery instanceof Repeat) delivery.encode(rows, this.target, out, ends);
      else this.target.encoder.encode(rows.length === batch.length ? batch : batch.select(rows), out, ends, reject);
    } catch (error) {
      ends.forEach((_, row) => unfit.set(row, messageOf(error)));
    }
    if (unfit.size > 0) return unfit;
    return rowsOfUnfitLength(ends, this.target);
  }

  private noteDelivered(sentAt: number): void {
    const milliseconds = performance.now() - sentAt;
    if (acknowledges(this.target)) this.shortLives = 0;
    this.refusals.onWindowAcknowledged();
    this.latencyMs ??= milliseconds;
    this.latencyMs += LATENCY_WEIGHT * (milliseconds - this.latencyMs);
  }

  private after(milliseconds: number, act: () => void): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(act, milliseconds);
  }

  private become(state: LinkState, reason: string | undefined): void {
    const before = this.state;
    [this.state, this.reason] = [state, reason];
    if (state !== before) this.owner.onState(this, before);
    this.owner.onChange();
  }
}

function rowsOfUnfitLength(ends: Uint32Array, target: Target): Map<number, string> {
  const least = target.terminator.length + 1;
  const most = target.proto === 'udp' ? MAX_DATAGRAM_BYTES : target.proto === 'relp' ? target['max.message'] : Infinity;
  const limit = target.proto === 'udp' ? 'a datagram holds' : 'max.message is';
  const unfit = new Map<number, string>();
  for (let row = 0, start = 0; row < ends.length; start = ends[row++]) {
    const length = ends[row] - start;
    if (length < least) unfit.set(row, 'the record has nothing in the fields that are to be sent');
    else if (length > most) unfit.set(row, `the record has ${length} bytes, and ${limit} ${most}`);
  }
  return unfit;
}
