import { Retry } from '../common/passing-failure.js';
import { BatchEditor } from '../records/batch-editor.js';
import type { Batch } from '../records/batch.js';
import type { RecordView } from '../records/record-view.js';
import type { ValueMap } from '../records/value.js';
import { isCancelled, noteCancel } from './cancel.js';
import type { Failure, Outcome, Progress } from './route.js';
import { inOwnTurn } from './scope.js';

export interface RecordCode {
  handle(this: void, record: ValueMap, row: number): unknown;
  /** How many records an async `handle` may work on at once. */
  concurrency: number;
  /** Aborted when this version is replaced. */
  signal?: AbortSignal;
}

/** Whether a throw means "not now" rather than "not this record". Work that a reload cut short is done again. */
export function asksForRetry(error: unknown, signal: AbortSignal | undefined): boolean {
  return error instanceof Retry || (signal?.aborted === true && error instanceof Error && error.name === 'AbortError');
}

/** Runs code on each record of a batch. A later try, also by another version, skips the records that are done. */
export function runOnRecords(batch: Batch, code: RecordCode, progress: Progress): Outcome | Promise<Outcome> {
  const run = progress.saved instanceof RecordRun ? progress.saved : new RecordRun(batch);
  progress.saved = run;
  return run.resume(code);
}

type Settled = { view: RecordView; result: unknown } | { error: unknown };

class RecordRun {
  private readonly editor: BatchEditor;
  private readonly failures: Failure[] = [];
  /** The first row that the editor has not got. */
  private next = 0;
  /** Rows that finished before an earlier one did. */
  private readonly early = new Map<number, Settled>();
  private tries = 0;

  constructor(private readonly batch: Batch) {
    this.editor = new BatchEditor(batch);
  }

  resume(code: RecordCode): Outcome | Promise<Outcome> {
    this.tries++;
    if (this.early.size > 0) return this.runConcurrently(code);
    const { handle } = code;
    for (; this.next < this.batch.length; this.next++) {
      const view = this.editor.view(this.next);
      try {
        const result = handle(view.record, this.next);
        if (isPromise(result)) return this.runConcurrently(code, { view, result });
        this.editor.accept(view, result);
      } catch (error) {
        if (asksForRetry(error, code.signal)) throw error;
        this.failures.push({ row: this.next, error });
        if (noteCancel(this.batch, this.next, error)) break;
      }
    }
    return this.outcome();
  }

  private async runConcurrently(code: RecordCode, begun?: { view: RecordView; result: unknown }): Promise<Outcome> {
    const thisTry = this.tries;
    const retries: unknown[] = [];
    let cursor = this.next;
    const work = async () => {
      while (cursor < this.batch.length && retries.length === 0 && !isCancelled(this.batch, cursor)) {
        const row = cursor++;
        if (row < this.next || this.early.has(row)) continue;
        const view = row === begun?.view.row ? begun.view : this.editor.view(row);
        let settled: Settled;
        try {
          settled = {
            view,
            result: await (view === begun?.view ? begun.result : inOwnTurn(() => code.handle(view.record, row))),
          };
        } catch (error) {
          if (asksForRetry(error, code.signal)) return void retries.push(error);
          noteCancel(this.batch, row, error);
          settled = { error };
        }
        if (thisTry !== this.tries) return;
        this.early.set(row, settled);
        this.acceptInOrder();
      }
    };
    await Promise.all(Array.from({ length: Math.min(code.concurrency, this.batch.length - cursor) }, work));
    if (retries.length > 0) throw retries[0];
    return this.outcome();
  }

  private acceptInOrder(): void {
    for (let settled; (settled = this.early.get(this.next)); this.early.delete(this.next++)) {
      try {
        if ('error' in settled) throw settled.error;
        this.editor.accept(settled.view, settled.result);
      } catch (error) {
        this.failures.push({ row: this.next, error });
      }
    }
  }

  private outcome(): Outcome {
    return { batch: this.editor.finish(), failures: this.failures };
  }
}

function isPromise(value: unknown): value is PromiseLike<unknown> {
  return typeof value === 'object' && value !== null && typeof (value as PromiseLike<unknown>).then === 'function';
}
