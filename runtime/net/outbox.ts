import { randomUUID } from 'node:crypto';
import { Deferred } from '../common/promises.js';
import type { BatchCall } from '../container/context.js';
import type { Batch } from '../records/batch.js';
import { ByteWriter } from '../records/byte-writer.js';
import type { RowEncoder, Rows } from './connector.js';

/** What has become of the rows of one batch. It outlives the attempts to write that batch, and reloads. */
class Progress {
  /** 1 for each row that is delivered or refused. */
  readonly settled: Uint8Array;
  readonly refusals = new Map<number, unknown>();
  left: number;
  attempt: { done: Deferred; call: BatchCall } | undefined;

  constructor(rows: number) {
    this.settled = new Uint8Array((this.left = rows));
  }

  refuse(row: number, error: unknown): void {
    if (this.settled[row]) return;
    this.refusals.set(row, error);
    this.settle(row, row + 1);
  }

  settle(from: number, to: number): void {
    this.settled.fill(1, from, to);
    this.left -= to - from;
    this.finishIfDone();
  }

  /** The router forgets what a failed attempt rejected, so only the last attempt tells it. */
  finishIfDone(): void {
    if (this.left > 0 || !this.attempt) return;
    for (const [row, error] of [...this.refusals].sort(([a], [b]) => a - b)) this.attempt.call.reject(row, error);
    this.attempt.done.resolve();
  }
}

/** One batch, as one version of the output has encoded it. */
export interface Encoded {
  readonly version: symbol;
  readonly batch: Batch;
  readonly progress: Progress;
  readonly bytes: Buffer;
  /** Row `n` lies between the entries `n` and `n + 1`. */
  readonly bounds: Uint32Array;
  /** The rows before this one have been put into a request. */
  taken: number;
  /** The requests with rows of this batch that must be sent again. */
  readonly failed: Set<Payload>;
}

/** Neighbouring rows of one batch. */
interface Run {
  readonly of: Encoded;
  readonly from: number;
  to: number;
}

/** The rows of one request. */
export class Payload implements Rows {
  readonly token = randomUUID();
  readonly length: number;
  /** It has failed, and goes again as it is when any of its batches comes back. */
  isDue = false;

  constructor(
    readonly runs: readonly Run[],
    /** Requests leave in the order of this number. */
    readonly turn: number,
    /** Lends the bytes of a body, which come back once the peer has taken it. */
    private readonly bodies: ByteWriter,
  ) {
    this.length = runs.reduce((rows, { from, to }) => rows + to - from, 0);
  }

  joined(before = '', after = ''): Buffer {
    const { bodies } = this;
    bodies.text(before);
    for (const { of, from, to } of this.runs) bodies.append(of.bytes.subarray(of.bounds[from], of.bounds[to]));
    bodies.text(after);
    return bodies.lend();
  }

  list(): Buffer[] {
    const rows: Buffer[] = [];
    this.forEach(({ bytes, bounds }, row) => rows.push(bytes.subarray(bounds[row], bounds[row + 1])));
    return rows;
  }

  /** Another request, with those rows whose index `keeps` picks. */
  filter(keeps: (index: number) => boolean): Payload {
    const runs: Run[] = [];
    this.forEach((of, row, index) => keeps(index) && addRow(runs, of, row));
    return new Payload(runs, this.turn, this.bodies);
  }

  deliver(): void {
    for (const { of, from, to } of this.runs) of.progress.settle(from, to);
  }

  refuse(errorAt: (index: number) => unknown): void {
    this.forEach((of, row, index) => of.progress.refuse(row, errorAt(index)));
  }

  private forEach(visit: (of: Encoded, row: number, index: number) => unknown): void {
    let index = 0;
    for (const { of, from, to } of this.runs) for (let row = from; row < to; row++) visit(of, row, index++);
  }
}

function addRow(runs: Run[], of: Encoded, row: number): void {
  const last = runs.at(-1);
  if (last?.of === of && last.to === row) last.to++;
  else runs.push({ of, from: row, to: row + 1 });
}

/** The batches that were given back unfinished. One batch may have been on its way more than once. */
export type Unfinished = WeakMap<Batch, Encoded[]>;

/** Cuts large batches and joins small ones into requests. No row that is settled is ever put into another. */
export class Outbox {
  private readonly version = Symbol();
  private readonly writer = new ByteWriter();
  private readonly bodies = new ByteWriter();
  /** All whose write is unresolved. */
  private readonly open = new Set<Encoded>();
  private waiting: Encoded[] = [];
  private failed: Payload[] = [];
  private turns = 0;

  constructor(
    private readonly encoder: RowEncoder,
    private readonly unfinished: Unfinished,
  ) {}

  /** Resolves when every row is settled. */
  add(batch: Batch, call: BatchCall): Promise<void> {
    const earlier = this.unfinished.get(batch)?.shift();
    const encoded = earlier?.version === this.version ? earlier : this.encode(batch, earlier?.progress);
    const done = new Deferred();
    encoded.progress.attempt = { done, call };
    encoded.progress.finishIfDone();
    this.open.add(encoded);
    this.waiting.push(encoded);
    this.failed.push(...[...encoded.failed].sort((a, b) => a.turn - b.turn));
    encoded.failed.clear();
    return done.promise.then(() => ByteWriter.giveBack(encoded.bytes)).finally(() => this.open.delete(encoded));
  }

  /** The next request: one that has failed, or as many rows as the limits allow and at least one. */
  take(limits: { rows: number; bytes: number }): Payload | undefined {
    for (let payload; (payload = this.failed.shift());) {
      if (!payload.isDue) continue;
      payload.isDue = false;
      return payload;
    }
    const runs: Run[] = [];
    let { rows, bytes } = limits;
    for (let next; (next = this.waiting[0]); this.waiting.shift()) {
      const { bounds, batch, progress } = next;
      for (; next.taken < batch.length; next.taken++) {
        if (progress.settled[next.taken]) continue;
        // Not quite all the bytes, which leaves one for the bracket of a JSON array.
        const fits = rows-- > 0 && (bytes -= bounds[next.taken + 1] - bounds[next.taken]) > 0;
        if (!fits && runs.length > 0) return new Payload(runs, this.turns++, this.bodies);
        addRow(runs, next, next.taken);
      }
    }
    return runs.length > 0 ? new Payload(runs, this.turns++, this.bodies) : undefined;
  }

  keepForRetry(payload: Payload): void {
    payload.isDue = true;
    for (const { of } of payload.runs) of.failed.add(payload);
  }

  /** Fails every unfinished write, so that none overtakes another. Call it while no request is under way. */
  giveBack(error: unknown): void {
    for (const payload of this.failed) if (payload.isDue) this.keepForRetry(payload);
    for (const encoded of this.open) {
      const { batch, progress } = encoded;
      if (progress.left === 0 || !progress.attempt) continue;
      this.unfinished.set(batch, [...(this.unfinished.get(batch) ?? []), encoded]);
      progress.attempt.done.reject(error);
      progress.attempt = undefined;
    }
    [this.waiting, this.failed] = [[], []];
  }

  private encode(batch: Batch, progress = new Progress(batch.length)): Encoded {
    const bounds = new Uint32Array(batch.length + 1);
    this.writer.clear();
    this.encoder(batch, this.writer, bounds.subarray(1), (row, error) => progress.refuse(row, error));
    // A loan holds the writer's whole buffer, which is too much for a small batch that may wait long.
    const bytes = this.writer.position > this.writer.limit / 4 ? this.writer.lend() : this.writer.take();
    return { version: this.version, batch, progress, bytes, bounds, taken: 0, failed: new Set() };
  }
}
