import { setTimeout as delay } from 'node:timers/promises';
import { messageOf } from '../common/errors.js';
import { Backoff, Retry } from '../common/passing-failure.js';
import type { Batch } from '../records/batch.js';
import { decodeFields } from '../records/columns/lazy-column.js';
import { Commits } from './changes.js';
import { Attempt, LeftWithSource, type Hop } from './hop.js';
import { asksForRetry } from './record-route.js';
import { RouteMeters, type Meters } from './meters.js';
import type { Outcome, Route } from './route.js';

export interface LaneHost {
  /** The container is stopping, so what cannot go on now is parked instead of waiting. */
  readonly parking: boolean;
  passOn(hop: Hop, outcome: Outcome): Promise<void>;
  park(hop: Hop): Promise<void>;
  /** Stores a copy of what the route sent and cannot take back, so that it need not wait. The batches stay in line. */
  parkPendingSends(attempt: Attempt): void;
  onProblem(id: string, problem: string | undefined): void;
}

const POLL_MS = 10;
/**
 * A route that takes records one by one has a deadline instead.
 * @limit Delivery | A route's work on a whole batch | {time} | The route shows as `Stalled`, and the container is not
 *   ready.
 */
const STALL_MS = 7000;

/**
 * The line of batches at one route ID. It outlives the versions of the route, which is what makes senders wait for a
 * missing one, and keeps batches in order across a retry or a swap.
 */
export class Lane {
  route: Route | undefined;
  stopped = false;
  /** Why the route asked for another try, until one succeeds. */
  problem: string | undefined;
  readonly meters: RouteMeters;
  readonly taps = new Set<(batch: Batch) => void>();
  readonly entryTaps = new Set<(batch: Batch) => void>();
  /** Not begun yet. */
  waiting: Hop[] = [];
  /** Begun, and not passed on yet: running, finished out of turn, or due for another try. */
  begun: Hop[] = [];
  private readonly running = new Map<Route, number>();
  private load = 0;
  private retryDue = false;
  private pause: AbortController | undefined;
  private readonly backoff = new Backoff();
  private readonly commits = new Commits();
  private pumping = false;

  constructor(
    readonly id: string,
    meters: Meters,
    private readonly host: LaneHost,
  ) {
    this.meters = new RouteMeters(meters, id);
  }

  get isMissing(): boolean {
    return !this.route && !this.stopped;
  }

  get isUnused(): boolean {
    return this.isMissing && this.taps.size + this.entryTaps.size + this.waiting.length + this.begun.length === 0;
  }

  /** Whether the route is at work on something that may well finish by itself. */
  get isWorking(): boolean {
    return this.begun.some(({ attempt }) => attempt && isAtWork(attempt));
  }

  /** For how long the oldest batch has been with the route, if that is too long and nothing explains it. */
  get stalledMs(): number | undefined {
    const attempt = this.begun.find((hop) => hop.attempt)?.attempt;
    if (!attempt || !isAtWork(attempt) || attempt.route.unit === 'records') return undefined;
    const milliseconds = performance.now() - attempt.began;
    return milliseconds > STALL_MS ? milliseconds : undefined;
  }

  enter(hop: Hop): void {
    this.showTaps(hop.batch, this.entryTaps);
    this.waiting.push(hop);
    this.pump();
  }

  /** Goes on now, without sitting out a back-off: the route or the circumstances have changed. */
  wake(): void {
    this.backoff.reset();
    this.pause?.abort();
    this.pump();
  }

  /** Removes and returns the batches that `matches` picks among those that no route is working on. */
  takeIdle(matches: (hop: Hop) => boolean): Hop[] {
    const taken = new Set(
      [...this.begun, ...this.waiting].filter((hop) => !hop.attempt && !hop.outcome && matches(hop)),
    );
    if (taken.size === 0) return [];
    this.begun = this.begun.filter((hop) => !taken.has(hop));
    this.waiting = this.waiting.filter((hop) => !taken.has(hop));
    for (const hop of taken) hop.changes?.rollBack();
    return [...taken];
  }

  returnRecalled(): void {
    const recalled = this.takeIdle((hop) => hop.sending.recall?.aborted === true);
    for (const hop of recalled) hop.reject(new Retry(`taken back from route ${this.id}`));
    if (recalled.length > 0) this.pump();
  }

  /** Waits for an outgoing version to finish its batches, and takes away what it still has at the deadline. */
  async drain(route: Route, milliseconds: number): Promise<boolean> {
    if (route.relay) return true;
    const held = () => this.begun.filter((hop) => hop.attempt?.route === route);
    const deadline = performance.now() + milliseconds;
    while (this.running.has(route) && performance.now() < deadline) await delay(POLL_MS);
    if (!this.running.has(route)) return true;
    for (const attempt of held().map((hop) => hop.attempt!)) {
      if (!attempt.canRecall) this.host.parkPendingSends(attempt);
      attempt.recallSendings();
    }
    // A route that waits for another is not stuck, and to run it again would send its records twice.
    for (let quietPolls = 0; quietPolls < 2;) {
      await delay(POLL_MS);
      for (const hop of held()) this.host.parkPendingSends(hop.attempt!);
      quietPolls = held().some((hop) => hop.attempt?.isSending) ? 0 : quietPolls + 1;
    }
    const stuck = held();
    for (const hop of stuck) this.endAttempt(hop);
    this.retryDue ||= stuck.length > 0;
    this.wake();
    return stuck.length === 0;
  }

  private pump(): void {
    if (this.pumping) return;
    this.pumping = true;
    try {
      do this.passOnFinished();
      while (this.beginNext());
    } finally {
      this.pumping = false;
    }
  }

  private passOnFinished(): void {
    for (let outcome; (outcome = this.begun[0]?.outcome);) {
      const hop = this.begun.shift()!;
      const safe = this.host.passOn(hop, outcome);
      hop.resolve(hop.changes ? this.commits.after(safe, hop.changes, hop.batch, hop.position) : safe);
    }
  }

  private beginNext(): boolean {
    const route = this.stopped ? undefined : this.route;
    if (this.host.parking && (!route || this.retryDue)) return this.parkIdle();
    if (!route || this.pause) return false;
    for (const version of this.running.keys()) if (version !== route && !version.relay) return false;
    if (this.retryDue) return this.beginRetry(route);
    const hop = this.waiting[0];
    if (!hop || (this.load > 0 && this.load + weigh(route, hop) > route.window)) return false;
    this.begun.push(this.waiting.shift()!);
    if (route.relay) this.showTaps(hop.batch);
    this.begin(route, hop);
    return true;
  }

  /** After a failure batches go one at a time, so that none overtakes another that fails again. */
  private beginRetry(route: Route): boolean {
    if (this.load > 0) return false;
    const hop = this.begun.find(({ attempt, outcome }) => !attempt && !outcome);
    if (hop) this.begin(route, hop);
    else this.retryDue = false;
    return true;
  }

  private parkIdle(): boolean {
    if (this.load > 0) return false;
    this.returnRecalled();
    const idle = this.takeIdle(() => true);
    for (const hop of idle) hop.resolve(this.host.park(hop));
    return idle.length > 0 || this.begun[0]?.outcome !== undefined;
  }

  private begin(route: Route, hop: Hop): void {
    hop.undoUnfinished(route);
    const attempt = (hop.attempt = new Attempt(route, hop.done));
    this.load += weigh(route, hop);
    this.running.set(route, (this.running.get(route) ?? 0) + 1);
    const succeed = (outcome: Outcome) => hop.attempt === attempt && this.finish(hop, route, outcome);
    const fail = (error: unknown) => hop.attempt === attempt && this.fail(hop, route, error);
    try {
      const result = attempt.run(hop);
      if (result instanceof Promise) result.then(succeed, fail);
      else succeed(result);
    } catch (error) {
      fail(error);
    }
  }

  private finish(hop: Hop, route: Route, outcome: Outcome): void {
    this.endAttempt(hop);
    hop.outcome = outcome;
    if (hop.changes && outcome.failures?.length) {
      const failed = new Set(outcome.failures.map(({ row }) => row));
      hop.changes.undo((row) => failed.has(row) || failed.size === hop.batch.length);
    }
    this.meters.count(hop, outcome);
    if (!route.relay) this.showTaps(outcome.batch);
    if (this.problem !== undefined && !this.pause) {
      this.backoff.reset();
      this.host.onProblem(this.id, (this.problem = undefined));
    }
    this.pump();
  }

  private fail(hop: Hop, route: Route, error: unknown): void {
    if (!asksForRetry(error, route.owner.signal)) {
      const failures = Array.from({ length: hop.batch.length }, (_, row) => ({ row, error }));
      return this.finish(hop, route, { batch: hop.batch.select([]), failures });
    }
    // A left batch says nothing of those behind it.
    if (error instanceof LeftWithSource) return this.leave(hop, error);
    if (hop.done > hop.attempt!.doneBefore) this.backoff.reset();
    this.endAttempt(hop);
    hop.undoUnfinished(route);
    this.retryDue = true;
    if (route === this.route && !this.host.parking) this.backOff(messageOf(error));
    if (hop.sending.recall?.aborted) this.returnRecalled();
    this.pump();
  }

  private leave(hop: Hop, error: LeftWithSource): void {
    this.endAttempt(hop);
    this.takeIdle((other) => other === hop);
    hop.reject(error);
    this.pump();
  }

  private backOff(problem: string): void {
    this.meters.retries.add();
    if (this.problem === undefined) this.host.onProblem(this.id, problem);
    this.problem = problem;
    if (this.pause) return;
    this.pause = new AbortController();
    void this.backoff.wait(this.pause.signal).then(() => {
      this.pause = undefined;
      this.pump();
    });
  }

  private endAttempt(hop: Hop): void {
    const attempt = hop.attempt!;
    const { route } = attempt;
    attempt.end();
    hop.attempt = undefined;
    this.load -= weigh(route, hop);
    const left = this.running.get(route)! - 1;
    if (left > 0) this.running.set(route, left);
    else this.running.delete(route);
  }

  private showTaps(batch: Batch, taps = this.taps): void {
    if (batch.length > 0) for (const tap of taps) tap(decodeFields(batch).batch);
  }
}

function isAtWork({ route, isSending }: Attempt): boolean {
  return !route.relay && !isSending && !route.owner.problem;
}

function weigh(route: Route, hop: Hop): number {
  if (route.relay) return 0;
  return route.unit === 'records' ? hop.batch.length : 1;
}
