import { ByteWriter, messageOf, type Batch } from 'keelson';
import type { Parcel } from './delivery.js';
import { LumberjackTransport } from './lumberjack-transport.js';
import { TcpTransport } from './tcp-transport.js';
import type { Target, Transport, TransportOwner } from './transport.js';
import { MAX_DATAGRAM_BYTES, UdpTransport } from './udp-transport.js';

/** `connecting` is the first try, or the one after a drop. `stalled` is connected, but taking nothing. */
export type LinkState = 'connecting' | 'connected' | 'stalled' | 'down';

const TCP_SEND_TIMEOUT_MS = 5000;
const LUMBERJACK_SEND_TIMEOUT_MS = 30_000;
const FIRST_RECONNECT_MS = 50;
/** A connection that ends sooner was most likely refused. */
const SHORT_LIFE_MS = 1000;
const LATENCY_WEIGHT = 0.2;

export interface LinkOwner {
  /** The link's state has changed, or it has more room. */
  onChange(): void;
  onState(link: Link, before: LinkState): void;
  /** These will not be confirmed. */
  takeBack(parcels: Parcel[]): void;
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
  private transport: Transport | undefined;
  private queue: (Parcel & { sentAt: number })[] = [];
  /** Records that others have taken over, though they are still in this connection. */
  private disowned = 0;
  /** Whichever applies: the connect timeout, the send timeout, or the pause before the next connect. */
  private timer: NodeJS.Timeout | undefined;
  private connectedAt = 0;
  private shortLives = 0;
  private closed = false;

  constructor(
    public target: Target,
    private readonly owner: LinkOwner,
  ) {
    this.connect();
  }

  /** The parcel that is being sent does not count, so one large batch never fills the queue. */
  get hasRoom(): boolean {
    return this.queued - (this.queue[0]?.rows.length ?? 0) < this.target.send_queue_size;
  }

  send({ delivery, rows }: Parcel): void {
    const { batch } = delivery;
    const ends = new Uint32Array(rows.length);
    const unfit = this.encode(rows.length === batch.length ? batch : batch.select(rows), ends);
    if (unfit.size > 0) {
      for (const [index, reason] of unfit) delivery.refuse(rows[index], reason);
      if (unfit.size < rows.length) this.send({ delivery, rows: rows.filter((_, index) => !unfit.has(index)) });
      return;
    }
    delivery.begun = true;
    if (this.queued === 0) this.watchProgress();
    this.queue.push({ delivery, rows, sentAt: performance.now() });
    this.queued += rows.length;
    this.target.counters.sent.add(rows.length);
    this.transport!.send(out, ends);
  }

  /** Gives up the send queue, for others to send or to be dropped. */
  surrender(): Parcel[] {
    const { queue } = this;
    this.disowned += this.queued;
    [this.queue, this.queued] = [[], 0];
    return queue;
  }

  reconnect(): void {
    this.transport?.destroy();
    this.state = 'connecting';
    this.connect();
  }

  async close(): Promise<void> {
    const { transport } = this;
    this.closed = true;
    clearTimeout(this.timer);
    this.transport = undefined;
    if (this.state === 'connected' && this.queued === 0) await transport?.close();
    else transport?.destroy();
  }

  onConnected(): void {
    clearTimeout(this.timer);
    this.connectedAt = performance.now();
    this.become('connected', undefined);
  }

  onConfirmed(records: number): void {
    let left = records - Math.min(records, this.disowned);
    this.disowned -= records - left;
    this.queued -= left;
    this.target.counters.acknowledged.add(left);
    while (left > 0) {
      const parcel = this.queue[0];
      const count = Math.min(left, parcel.rows.length);
      left -= count;
      parcel.delivery.settle(count);
      if (count < parcel.rows.length) parcel.rows = parcel.rows.subarray(count);
      else this.noteLatency(performance.now() - this.queue.shift()!.sentAt);
    }
    if (this.queued === 0) clearTimeout(this.timer);
    else this.timer?.refresh();
    if (this.state === 'stalled' && this.disowned === 0) this.become('connected', undefined);
    else this.owner.onChange();
  }

  onClosed(reason: string): void {
    if (this.closed) return;
    const { connect_retry_interval_ms: interval, proto } = this.target;
    const wasUp = this.state === 'connected' || this.state === 'stalled';
    const lasted = wasUp && performance.now() - this.connectedAt > SHORT_LIFE_MS;
    this.shortLives = lasted ? 0 : this.shortLives + Number(wasUp);
    this.transport?.destroy();
    this.transport = undefined;
    // A peer that only closed an idle connection is still there. A UDP port cannot be tested but by losing records.
    const pause = wasUp && proto !== 'udp' ? FIRST_RECONNECT_MS * (2 ** this.shortLives - 1) : interval;
    this.after(Math.min(pause, interval), () => this.connect());
    this.owner.takeBack(this.surrender());
    this.become('down', reason);
  }

  private connect(): void {
    const { proto, connect_timeout_ms: timeout } = this.target;
    this.disowned = 0;
    this.after(timeout, () => this.onClosed(`no connection within ${timeout} ms`));
    if (proto === 'tcp') this.transport = new TcpTransport(this, this.shortLives > 1);
    else this.transport = proto === 'udp' ? new UdpTransport(this) : new LumberjackTransport(this);
  }

  /** A stalled TCP connection stays: to close it would cut a record in two, and a new one would stall as well. */
  private watchProgress(): void {
    const acknowledges = this.target.proto === 'lumberjack';
    const timeout = this.target.send_timeout_ms ?? (acknowledges ? LUMBERJACK_SEND_TIMEOUT_MS : TCP_SEND_TIMEOUT_MS);
    this.after(timeout, () => {
      if (acknowledges) this.onClosed(`no acknowledgement within ${timeout} ms`);
      else this.become('stalled', `the peer has taken nothing for ${timeout} ms`);
    });
  }

  /** Returns the rows that cannot be sent, and why. */
  private encode(batch: Batch, ends: Uint32Array): Map<number, string> {
    const unfit = new Map<number, string>();
    out.clear();
    try {
      this.target.encoder.encode(batch, out, ends, (row, error) => unfit.set(row, error.message));
    } catch (error) {
      ends.forEach((_, row) => unfit.set(row, messageOf(error)));
    }
    if (unfit.size > 0) return unfit;
    const most = this.target.proto === 'udp' ? MAX_DATAGRAM_BYTES : Infinity;
    return rowsOfUnfitLength(ends, this.target.terminator.length + 1, most);
  }

  private noteLatency(milliseconds: number): void {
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

function rowsOfUnfitLength(ends: Uint32Array, least: number, most: number): Map<number, string> {
  const unfit = new Map<number, string>();
  for (let row = 0, start = 0; row < ends.length; start = ends[row++]) {
    const length = ends[row] - start;
    if (length < least) unfit.set(row, 'the record has nothing in the fields that are to be sent');
    else if (length > most) unfit.set(row, `the record has ${length} bytes, and a datagram holds ${most}`);
  }
  return unfit;
}
