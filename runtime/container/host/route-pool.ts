import { messageOf } from '../../common/errors.js';
import { Retry } from '../../common/passing-failure.js';
import { decodeBatch, encodeBatch } from '../../records/batch-codec.js';
import type { Batch } from '../../records/batch.js';
import type { Outcome } from '../../routing/route.js';
import { WorkerPool } from '../../workers/pool.js';
import type { BundleCode } from '../load/bundle-code.js';
import { asBuffer } from '../../records/byte-writer.js';

export interface PoolSetup {
  module: string;
  exportName: string;
  config: unknown;
}

export interface PoolTask {
  batch: Uint8Array;
  /** Rows that stopped a worker before, and why. */
  refused: Map<number, string>;
  /** Shared with the worker, which stores here the row that it is on. */
  currentRow: Int32Array;
}

export type PoolResult = { batch: Uint8Array; failures: { row: number; error: Error }[] } | { retry: string };

export const NO_ROW = -1;

/** Runs a route in worker threads, and gives up on a record that passes its deadline or kills its thread. */
export class RoutePool {
  readonly threads: number;
  private readonly deadlineMs: number;
  private readonly pool: WorkerPool<PoolTask, PoolResult>;

  constructor(code: BundleCode, handler: unknown, config: unknown, options: { threads?: number; deadlineMs?: number }) {
    const exportName = Object.keys(code.exports).find((name) => code.exports[name] === handler);
    if (exportName === undefined) {
      throw new Error(
        'a route that runs in a pool must be a named export of its bundle: export function handle(event, config)',
      );
    }
    this.threads = options.threads ?? 1;
    this.deadlineMs = options.deadlineMs ?? 1000;
    const setup: PoolSetup = { module: code.module, exportName, config: structuredClone(config) };
    this.pool = new WorkerPool(new URL('route-worker.js', import.meta.url), { setup, threads: this.threads });
  }

  async run(batch: Batch): Promise<Outcome> {
    const bytes = Buffer.concat(encodeBatch(batch));
    const refused = new Map<number, string>();
    for (;;) {
      const currentRow = new Int32Array(new SharedArrayBuffer(4)).fill(NO_ROW);
      const overdue = this.watch(currentRow);
      let result: PoolResult;
      try {
        result = await this.pool.run({ batch: bytes, refused, currentRow }, overdue.signal);
      } catch (error) {
        const row = overdue.row() ?? Atomics.load(currentRow, 0);
        if (row === NO_ROW || refused.has(row)) throw new Retry(`the pool's worker failed: ${messageOf(error)}`);
        refused.set(
          row,
          overdue.signal.aborted ? `the route passed its deadline of ${this.deadlineMs} ms` : messageOf(error),
        );
        continue;
      } finally {
        overdue.stop();
      }
      if ('retry' in result) throw new Retry(result.retry);
      return { batch: decodeBatch(asBuffer(result.batch)), failures: result.failures };
    }
  }

  close(): Promise<void> {
    return this.pool.close();
  }

  /** Aborts when the worker stays on one row for the whole deadline. */
  private watch(currentRow: Int32Array) {
    const controller = new AbortController();
    let row = NO_ROW;
    let since = 0;
    const timer = setInterval(() => {
      if (controller.signal.aborted) return;
      const now = Atomics.load(currentRow, 0);
      if (now !== row) [row, since] = [now, performance.now()];
      else if (row !== NO_ROW && performance.now() - since >= this.deadlineMs) controller.abort();
    }, this.deadlineMs / 10);
    const { signal } = controller;
    return { signal, row: () => (signal.aborted ? row : undefined), stop: () => clearInterval(timer) };
  }
}
