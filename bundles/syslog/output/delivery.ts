import type { Batch } from 'keelson';
import { Deferred } from 'keelson/tasks';

/** One batch on its way, in parcels, to one or more destinations. */
export class Delivery {
  readonly done = new Deferred();
  /** Rows that no destination can take, and why. */
  readonly refused: [row: number, reason: string][] = [];
  /** Some of it has been sent, so to send it again would double records. */
  begun = false;
  unsettled: number;

  /** `turn` keeps parcels that come back from a dead destination in order. */
  constructor(
    readonly batch: Batch,
    readonly turn: number,
  ) {
    this.unsettled = batch.length;
  }

  refuse(row: number, reason: string): void {
    this.refused.push([row, reason]);
    this.settle(1);
  }

  /** So many more rows are confirmed, dropped or refused. */
  settle(rows: number): void {
    this.unsettled -= rows;
    if (this.unsettled === 0) this.done.resolve();
  }
}

/** Some rows of a delivery, in ascending order. */
export interface Parcel {
  delivery: Delivery;
  rows: Uint32Array;
  /** They have been sent before. */
  again?: boolean;
}

let counting = new Uint32Array(0);

export function allRows(length: number): Uint32Array {
  if (counting.length < length) counting = Uint32Array.from({ length: 2 * length }, (_, row) => row);
  return counting.subarray(0, length);
}
