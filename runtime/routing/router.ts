import { Retry } from '../common/passing-failure.js';
import { all } from '../common/promises.js';
import type { Batch } from '../records/batch.js';
import { hasLazyFields } from '../records/columns/lazy-column.js';
import { withoutCancelled } from './collected-file.js';
import { Corrections } from './corrections.js';
import type { DeadLetters } from './dead-letters.js';
import { Hop, LeftWithSource, inParts, type Attempt, type Sending } from './hop.js';
import { startsOf, type Itinerary, type Position } from './itinerary.js';
import { Lane, type LaneHost } from './lane.js';
import type { Meters } from './meters.js';
import type { ParkedBatches } from './parked-batches.js';
import { RouteTable } from './route-table.js';
import type { Outcome, Plan, Route } from './route.js';

/**
 * Carries batches along their itineraries. A batch is `send` to its first route, `enter`s that route's lane, and comes
 * out at `passOn`, which sends it along what remains. Routes are found by ID at each step, so they can come and go.
 */
export class Router implements LaneHost {
  readonly routes: RouteTable;
  readonly corrections: Corrections;
  parking = false;
  /** In a preview: makes the route for an ID that has none, where a sender would otherwise wait. */
  standIn: ((id: string) => Route) | undefined;
  private isLeaving = false;
  private readonly watchedRecalls = new WeakSet<AbortSignal>();

  constructor(
    meters: Meters,
    private readonly deadLetters: DeadLetters,
    private readonly parked: ParkedBatches,
    readonly onProblem: (id: string, problem: string | undefined) => void,
  ) {
    this.routes = new RouteTable((id) => new Lane(id, meters, this));
    this.corrections = new Corrections(this, this.routes, deadLetters);
  }

  /** Resolves when the records are safe. Batches sent along one itinerary keep the order of the calls. */
  send(batch: Batch, itinerary: Itinerary, sending: Sending, choice = itinerary.choice): Promise<void> {
    return this.enter(batch, startsOf(itinerary, choice), sending);
  }

  /** Puts a batch in line at each of these positions. */
  enter(batch: Batch, positions: readonly Position[], whole: Sending): Promise<void> {
    if (batch.length === 0 || positions.length === 0) return Promise.resolve();
    if (whole.recall?.aborted) return Promise.reject(new Retry(`taken back from route ${positions[0].route}`));
    if (whole.resends && this.isLeaving) return Promise.reject(new LeftWithSource());
    const forks = positions.length > 1;
    const sending = inParts(whole, positions.length);
    if (sending.recall) this.watchRecall(sending.recall);

    const safe: Promise<void>[] = [];
    const mustDecode = hasLazyFields(batch) && (forks || !this.routes.lane(positions[0].route).route?.takesLazy);
    const sound = mustDecode ? this.deadLetters.takeCorrupt(batch, safe) : batch;
    if (sound.length === 0) return all(safe);
    for (const position of positions) {
      const copy = forks ? sound.forked(this.corrections.forkName(position.route)) : sound;
      const hop = new Hop(copy, position, sending);
      const lane = this.routes.lane(position.route);
      if (this.standIn) lane.route ??= this.standIn(lane.id);
      if (!lane.isMissing || !this.corrections.apply(hop)) lane.enter(hop);
      safe.push(hop.promise);
    }
    return all(safe);
  }

  /** A route is done with the batch: what it gave goes on, and what it failed on becomes dead letters. */
  passOn({ batch, position, sending }: Hop, result: Outcome): Promise<void> {
    const { batch: passed, failures = [] } = withoutCancelled(batch, result);
    const { sender, resends } = inParts(sending, failures.length > 0 ? 2 : 1);
    const sent = this.send(passed, position.ahead, { sender, resends }, position.choice);
    return failures.length > 0 ? all([sent, this.deadLetters.add(batch, failures, position)]) : sent;
  }

  /** Sends each part of a batch where a dispatcher's plan says. */
  dispatch(dispatcher: string, plan: Plan, batch: Batch, resends?: Sending['resends']): Promise<void> {
    const parts = [...plan(batch)];
    const sending = inParts({ sender: dispatcher, resends }, parts.length);
    return all(parts.map(([part, itinerary]) => this.send(part, itinerary, sending, { dispatcher, itinerary, plan })));
  }

  /** Switches to these versions all at once, each between two of its batches. */
  install(routes: readonly Route[]): void {
    for (const route of routes) this.routes.lane(route.id).route = route;
    this.corrections.onInstall(routes);
    for (const route of routes) this.routes.lane(route.id).wake();
  }

  /**
   * From now on, batches that their source will send again go no further than the route that has them. That holds for
   * all at once, since one that went on would make those before it look like repeats.
   */
  leaveWithSources(): void {
    this.isLeaving = true;
    for (const lane of this.routes.lanes())
      for (const hop of lane.takeIdle(({ resends }) => resends !== undefined)) hop.reject(new LeftWithSource());
  }

  /** From now on, a batch that would have to wait is stored with its position and counts as safe. */
  startParking(): void {
    this.parking = true;
    for (const lane of this.routes.lanes()) lane.wake();
  }

  park({ batch, position, resends }: Hop): Promise<void> {
    if (!resends) return this.parked.add(withoutCancelled(batch, { batch }).batch, [position]);
    this.leaveWithSources();
    return Promise.reject(new LeftWithSource());
  }

  parkPendingSends(attempt: Attempt): void {
    const sends = attempt.handOverSends();
    if (sends.length === 0) return;
    for (const { begun, waiting } of this.routes.lanes()) {
      for (const hop of [...begun, ...waiting])
        if (hop.sending.recall === attempt.overdue) hop.sending = { ...hop.sending, recall: undefined };
    }
    for (const { batch, itinerary, sent, resolve, reject } of sends)
      this.parked.add(batch, startsOf(itinerary), { until: sent }).then(resolve, reject);
  }

  private watchRecall(recall: AbortSignal): void {
    if (this.watchedRecalls.has(recall)) return;
    this.watchedRecalls.add(recall);
    recall.addEventListener('abort', () => this.routes.lanes().forEach((lane) => lane.returnRecalled()), {
      once: true,
    });
  }
}
