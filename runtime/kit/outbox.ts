import { Deferred } from '../common/promises.js';
import type { Batch } from '../records/batch.js';
import { ByteWriter } from '../records/byte-writer.js';
import type { RejectRow } from './format.js';

/** Writes the rows one after the other, and notes where each ends. */
export type RowEncoder = (batch: Batch, out: ByteWriter, rowEnds: Uint32Array) => void;

/** One batch, encoded. */
interface Parcel {
  readonly batch: Batch;
  readonly call: { reject: RejectRow };
  readonly bytes: Buffer;
  /** Row `n` lies between the entries `n` and `n + 1`. */
  readonly bounds: Uint32Array;
  readonly done: Deferred;
  /** The rows before this one have been given to a request. */
  taken: number;
  /** The rows before this one were accepted. */
  accepted: number;
  unsettled: number;
}

/** Neighbouring rows of one batch. */
export interface Slice {
  readonly parcel: Parcel;
  readonly from: number;
  readonly to: number;
}

export interface RequestLimits {
  events: number;
  bytes: number;
}

/** The batches that wait to be posted. It cuts large ones and joins small ones, and settles each when all its rows are. */
export class Outbox {
  private waiting: Parcel[] = [];
  private readonly writer = new ByteWriter();
  /** How far a batch got before a failure, so that the next attempt goes on from there. */
  private readonly progress = new WeakMap<Batch, number>();

  constructor(private readonly encode: RowEncoder) {}

  get isEmpty(): boolean {
    return this.waiting.length === 0;
  }

  add(batch: Batch, call: { reject: RejectRow }): Promise<void> {
    const bounds = new Uint32Array(batch.length + 1);
    this.writer.clear();
    this.encode(batch, this.writer, bounds.subarray(1));
    const accepted = this.progress.get(batch) ?? 0;
    this.progress.delete(batch);
    const done = new Deferred();
    const unsettled = batch.length - accepted;
    this.waiting.push({ batch, call, bytes: this.writer.take(), bounds, done, taken: accepted, accepted, unsettled });
    return done.promise;
  }

  /** The rows of the next request: as many as the limits allow, and at least one. */
  take(limits: RequestLimits): Slice[] {
    const slices: Slice[] = [];
    let { events } = limits;
    let bytes = limits.bytes - '['.length;
    for (let parcel; (parcel = this.waiting[0]); this.waiting.shift()) {
      const { bounds, taken: from, batch } = parcel;
      let to = Math.min(batch.length, from + events);
      while (to > from && bounds[to] - bounds[from] > bytes) to--;
      if (to === from && slices.length === 0) to++;
      if (to > from) slices.push({ parcel, from, to });
      parcel.taken = to;
      events -= to - from;
      bytes -= bounds[to] - bounds[from];
      if (to < batch.length) break;
    }
    return slices;
  }

  accept(slices: readonly Slice[]): void {
    for (const { parcel, from, to } of slices) {
      if (from === parcel.accepted) parcel.accepted = to;
      settle(parcel, to - from);
    }
  }

  /** Makes dead letters of these rows. */
  refuse({ parcel, from, to }: Slice, reason: string): void {
    const error = new Error(reason);
    for (let row = from; row < to; row++) parcel.call.reject(row, error);
    settle(parcel, to - from);
  }

  /** Gives these batches back for another attempt, and with them all that wait, which must not overtake. */
  fail(slices: readonly Slice[], error: unknown): void {
    for (const parcel of [...slices.map((slice) => slice.parcel), ...this.waiting]) {
      if (parcel.unsettled > 0) this.progress.set(parcel.batch, parcel.accepted);
      parcel.done.reject(error);
    }
    this.waiting = [];
  }
}

function settle(parcel: Parcel, rows: number): void {
  if ((parcel.unsettled -= rows) === 0) parcel.done.resolve();
}

export function singleRows(slices: readonly Slice[]): Slice[] {
  return slices.flatMap(({ parcel, from, to }) =>
    Array.from({ length: to - from }, (_, index) => ({ parcel, from: from + index, to: from + index + 1 })),
  );
}

export function bytesOf({ parcel: { bytes, bounds }, from, to }: Slice): Buffer {
  return bytes.subarray(bounds[from], bounds[to]);
}
