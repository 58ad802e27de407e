import { Retry } from '../common/passing-failure.js';
import { Deferred } from '../common/promises.js';
import { BatchEditor } from '../records/batch-editor.js';
import type { Batch } from '../records/batch.js';
import type { RecordView } from '../records/record-view.js';
import type { ValueMap } from '../records/value.js';
import { isCancelled, noteCancel } from './collected-file.js';
import type { Failure, Outcome, Progress } from './route.js';
import { Turn, scopes, type Call, type Scope } from './scope.js';
import { coarseClock, isolated, unwatch, watch } from './watchdog/watchdog.js';

export interface RecordCode {
  handle(this: void, record: ValueMap, row: number): unknown;
  /** How many records an async `handle` may work on at once. */
  concurrency: number;
  /** How long one record may take, apart from waiting for its sends. Without it, nothing is watched. */
  deadlineMs?: number;
  /** Aborted when this version is replaced. */
  signal?: AbortSignal;
}

/** Whether a throw means "not now" rather than "not this record". Work that a reload cut short is done again. */
export function asksForRetry(error: unknown, signal: AbortSignal | undefined): boolean {
  return error instanceof Retry || (signal?.aborted === true && error instanceof Error && error.name === 'AbortError');
}

export function overrunError(deadlineMs: number): Error {
  return Object.assign(new Error(`the route passed its deadline of ${deadlineMs} ms`), { name: 'DeadlineError' });
}

/** Code that has blocked the whole container once gets this share of the deadline to do so again. */
const SHARE_AFTER_BLOCKING = 0.1;

type Settled = { view: RecordView; result: unknown } | { error: unknown };

/** What a route has made of a batch so far. It outlives a try, so the next one, by any version, skips what is done. */
class Results {
  readonly editor: BatchEditor;
  readonly failures: Failure[] = [];
  /** The first row that the editor has not got. */
  next = 0;
  /** Only the latest try may add results. */
  latest: Try | undefined;
  /** Rows that finished before an earlier one did. */
  private readonly early = new Map<number, Settled>();

  constructor(readonly batch: Batch) {
    this.editor = new BatchEditor(batch);
  }

  get isComplete(): boolean {
    return this.next === this.batch.length || isCancelled(this.batch, this.next);
  }

  has(row: number): boolean {
    return row < this.next || (this.early.size > 0 && this.early.has(row));
  }

  add(row: number, first: Settled): void {
    if ('error' in first) noteCancel(this.batch, row, first.error);
    if (row !== this.next) return void this.early.set(row, first);
    for (let settled: Settled | undefined = first; settled; settled = this.takeEarly(++this.next)) {
      try {
        if ('error' in settled) throw settled.error;
        this.editor.accept(settled.view, settled.result);
      } catch (error) {
        this.failures.push({ row: this.next, error });
      }
    }
  }

  private takeEarly(row: number): Settled | undefined {
    const settled = this.early.size > 0 ? this.early.get(row) : undefined;
    if (settled) this.early.delete(row);
    return settled;
  }
}

/** One try at one batch. */
class Try extends Deferred<Outcome> {
  /** The next row to begin, and how many are begun and unfinished. */
  cursor: number;
  unfinished = 0;
  /** Why it begins no more rows, and the turn after which records have overtaken one that will be tried again. */
  halt: { error: unknown; order: number } | undefined;
  /** There is none in a pool's thread, or under test. */
  readonly call: Call | undefined;

  constructor(
    readonly results: Results,
    readonly progress: Progress,
    readonly scope: Scope,
  ) {
    super();
    results.latest = this;
    this.cursor = results.next;
    this.call = scope.call;
  }

  /** Whether the lane has stopped waiting for it. */
  get hasEnded(): boolean {
    return this.scope.call !== this.call;
  }

  /** Moves the cursor past the rows that an earlier try has done. */
  hasRowToBegin(): boolean {
    const { results } = this;
    while (results.has(this.cursor)) this.cursor++;
    return !this.halt && this.cursor < results.batch.length && !isCancelled(results.batch, this.cursor);
  }
}

let turnsBegun = 0;

/** The handler at work on a run of rows, of which only the last can have returned a promise. */
export class RecordTurn extends Turn {
  readonly order = ++turnsBegun;
  readonly firstRow: number;
  view: RecordView | undefined = undefined;
  /** Set when it has returned, or is no longer waited for. */
  isOver = false;
  waitedMs = 0;
  /** In how many goes, with an `await` between them, it has sent. */
  rounds = 0;
  /** How many events it has made of the row that it is on. */
  copies = 0;

  constructor(
    readonly runner: RecordRunner,
    readonly within: Try,
  ) {
    super(within.scope);
    this.firstRow = within.cursor;
  }

  get batch(): Batch {
    return this.within.results.batch;
  }

  get hasOvertaken(): boolean {
    return this.order > (this.within.halt?.order ?? Infinity);
  }

  onBlocked(milliseconds: number): (() => void) | undefined {
    return this.isOver ? undefined : this.runner.onBlocked(this, milliseconds);
  }
}

/** Runs one version of a handler on each record of the batches that it is given, beginning them in order. */
export class RecordRunner {
  /** Called once, when a turn has ended that a send may have waited for. */
  onTurnEnd: (() => void) | undefined;
  private readonly tries = new Set<Try>();
  /** Those that wait for a promise, oldest first. */
  private readonly turns = new Set<RecordTurn>();
  private isScheduled = false;
  private isReporting = false;
  private hasBlocked = false;
  private sliceBegan = 0;

  constructor(private readonly code: RecordCode) {}

  run(batch: Batch, progress: Progress, scope: Scope): Promise<Outcome> {
    const results = progress.saved instanceof Results ? progress.saved : new Results(batch);
    progress.saved = results;
    const attempt = new Try(results, progress, scope);
    for (const earlier of this.tries) {
      if (earlier.halt && (earlier.hasEnded || !earlier.call)) this.forget(earlier);
      else attempt.halt ??= earlier.halt;
    }
    this.tries.add(attempt);
    if (this.code.deadlineMs) watch(this.tick);
    this.schedule();
    return attempt.promise;
  }

  /** The order of the oldest unfinished turn that has yet to send in that round. */
  firstToSend(round: number): number {
    for (const turn of this.turns) if (turn.rounds <= round) return turn.order;
    return Infinity;
  }

  onBlocked(turn: RecordTurn, milliseconds: number): (() => void) | undefined {
    const deadlineMs = (this.code.deadlineMs ?? Infinity) * (this.hasBlocked ? SHARE_AFTER_BLOCKING : 1);
    if (milliseconds < deadlineMs) return undefined;
    return () => {
      this.hasBlocked = true;
      this.settle(turn, { error: overrunError(deadlineMs) });
      // The interruption may have taken the continuations of the other records with it.
      for (const other of [turn, ...this.turns]) this.end(other);
      this.haltFrom(undefined, new Retry('a record was interrupted at its deadline'), 0);
      this.report();
    };
  }

  private schedule(): void {
    if (this.isScheduled) return;
    this.isScheduled = true;
    isolated(() => {
      this.isScheduled = false;
      this.sliceBegan = coarseClock();
      this.beginRows();
      // The report that was due may have come before these rows, if they are the rest of an earlier slice.
      this.report();
    });
    this.report();
  }

  private beginRows(): void {
    for (const attempt of this.tries) {
      this.haltIfReplaced(attempt);
      while (attempt.hasRowToBegin()) {
        if (this.turns.size >= this.code.concurrency) return;
        if (coarseClock() !== this.sliceBegan) return this.schedule();
        const turn = new RecordTurn(this, attempt);
        scopes.run(turn, () => this.runTurn(turn));
      }
    }
  }

  /** Goes on until the handler returns a promise, or other work is due its share of the thread. */
  private runTurn(turn: RecordTurn): void {
    const { handle } = this.code;
    const attempt = turn.within;
    const { editor, batch } = attempt.results;
    const positions = batch.origin?.positions;
    do {
      const view = (turn.view = editor.view((turn.row = attempt.cursor++)));
      turn.copies = 0;
      try {
        const result = handle(view.record, view.row);
        if (isPromise(result)) return this.await(turn, view, result);
        attempt.results.add(view.row, { view, result });
      } catch (error) {
        this.settle(turn, { error });
      }
      // Rows that came of one record stay together, so that what they send is the same on a replay.
    } while (
      attempt.hasRowToBegin() &&
      (coarseClock() === this.sliceBegan || (positions && positions[turn.row] === positions[attempt.cursor]))
    );
    turn.isOver = true;
  }

  private await(turn: RecordTurn, view: RecordView, promise: PromiseLike<unknown>): void {
    const finish = (settled: Settled) => {
      if (turn.isOver) return;
      this.settle(turn, settled);
      this.end(turn);
      this.beginRows();
      if (turn.within.unfinished === 0) this.report();
    };
    this.turns.add(turn);
    turn.within.unfinished++;
    Promise.resolve(promise).then(
      (result) => finish({ view, result }),
      (error: unknown) => finish({ error }),
    );
  }

  private settle({ within, row, order }: RecordTurn, settled: Settled): void {
    if ('error' in settled && within.results.latest === within) within.progress.changes?.undo((other) => other === row);
    if ('error' in settled && asksForRetry(settled.error, this.code.signal))
      this.haltFrom(within, settled.error, order);
    else if (within.results.latest === within) within.results.add(row, settled);
  }

  private end(turn: RecordTurn): void {
    turn.isOver = true;
    if (this.turns.delete(turn)) turn.within.unfinished--;
    this.onTurnEnd?.();
  }

  private haltIfReplaced(attempt: Try): void {
    if (!attempt.halt && (attempt.hasEnded || attempt.call?.overdue.aborted))
      this.haltFrom(attempt, new Retry('the route has been replaced'), turnsBegun);
  }

  /** Records behind one that is to be tried again wait for it. */
  private haltFrom(first: Try | undefined, error: unknown, order: number): void {
    let isBehind = first === undefined;
    for (const attempt of this.tries) {
      isBehind ||= attempt === first;
      if (isBehind && order < (attempt.halt?.order ?? Infinity)) attempt.halt = { error, order };
    }
    this.onTurnEnd?.();
  }

  /** Hands finished batches back, away from the microtasks of the handler. */
  private report(): void {
    if (this.isReporting) return;
    this.isReporting = true;
    setImmediate(() => {
      this.isReporting = false;
      for (const attempt of this.tries) {
        const { results, progress } = attempt;
        progress.done = results.next;
        if (attempt.unfinished > 0 || results.latest !== attempt) continue;
        if (results.isComplete) attempt.resolve({ batch: results.editor.finish(), failures: results.failures });
        else if (attempt.halt) attempt.reject(attempt.halt.error);
        // One that has halted stays until its call ends, to halt those that join meanwhile.
        if (results.isComplete) this.forget(attempt);
      }
    });
  }

  private forget(attempt: Try): void {
    this.tries.delete(attempt);
    if (attempt.unfinished > 0) for (const turn of this.turns) if (turn.within === attempt) this.end(turn);
    if (this.tries.size === 0) unwatch(this.tick);
  }

  private readonly tick = (elapsedMs: number): void => {
    const deadlineMs = this.code.deadlineMs!;
    for (const turn of this.turns) {
      if (turn.unsafeSends > 0 || (turn.waitedMs += elapsedMs) < deadlineMs) continue;
      this.settle(turn, { error: overrunError(deadlineMs) });
      this.end(turn);
    }
    for (const attempt of this.tries) {
      this.haltIfReplaced(attempt);
      if (attempt.hasEnded) this.forget(attempt);
    }
    this.schedule();
  };
}

function isPromise(value: unknown): value is PromiseLike<unknown> {
  return typeof value === 'object' && value !== null && typeof (value as PromiseLike<unknown>).then === 'function';
}
