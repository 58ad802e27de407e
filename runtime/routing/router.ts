import { Conflict } from '../common/errors.js';
import { Retry } from '../common/passing-failure.js';
import type { Batch } from '../records/batch.js';
import { hasLazyFields } from '../records/lazy-column.js';
import { withoutCancelled } from './cancel.js';
import { UNDECODABLE, deadLetterLazy, withoutCorrupt } from './corrupt-records.js';
import { refuseCycle } from './cycles.js';
import { Hop, LeftWithSource, type Attempt, type Resends } from './hop.js';
import { remainderOf, startsOf, type Choice, type Itinerary, type Position } from './itinerary.js';
import { Lane, type LaneHost } from './lane.js';
import type { Meters } from './meters.js';
import { Renames } from './renames.js';
import { resumptionsOf, withKnownRoutes } from './replay.js';
import { RouteMeters } from './route-meters.js';
import { stallOf, statusOf, type RouteStatus } from './route-status.js';
import type { Failure, Outcome, Plan, Route } from './route.js';
import type { Owner } from './scope.js';

/** Where records go that cannot go on. Each promise resolves when they are safe there. */
export interface Sidings {
  deadLetter(batch: Batch, failures: readonly Failure[], position: Position): Promise<void>;
  /** With `until`, the batch is still on its way, and this copy goes once it is safe. */
  park(batch: Batch, position: Position, until?: Promise<void>): Promise<void>;
  /** For what an ending input brings beyond what may wait in memory. It stays behind all else that is parked. */
  parkOverflow(name: string, batch: Batch, starts: readonly Position[]): Promise<void>;
  /** Puts an overflow in line, with at most `maxBytes` on their way. */
  resumeOverflow(name: string, router: Router, maxBytes: number, isStopping: () => boolean): Promise<void>;
}

export interface Sending {
  /** Who sends, for the shell. */
  sender: string;
  /** Aborting this rejects the send, if it has one first route and that route is not at work on the batch. */
  recall?: AbortSignal | undefined;
  choice?: Choice | undefined;
  /** Set by a source that keeps the records until they are acknowledged. A stop leaves them there. */
  resends?: Resends | undefined;
}

const DONE = Promise.resolve();

/** Carries batches along their itineraries. Routes are found by ID at each step, so they can come and go. */
export class Router implements LaneHost {
  parking = false;
  readonly renames = new Renames();
  private isLeaving = false;
  private readonly lanes = new Map<string, Lane>();
  /** Where each route has been seen to send, beyond what it declared. */
  private readonly seenTargets = new WeakMap<Route, Set<string>>();
  private readonly watchedRecalls = new WeakSet<AbortSignal>();

  constructor(
    private readonly meters: Meters,
    private readonly sidings: Sidings,
    readonly onProblem: (id: string, problem: string | undefined) => void,
  ) {}

  /** Resolves when the records are safe. Batches sent along one itinerary keep the order of the calls. */
  send(batch: Batch, itinerary: Itinerary, sending: Sending): Promise<void> {
    if (batch.length === 0) return DONE;
    const starts = startsOf(itinerary, sending.choice);
    if (starts.length === 1) return this.enter(batch, starts[0], sending);
    if (starts.length > 1 && hasLazyFields(batch))
      return this.decoded(batch, (rest) => this.send(rest, itinerary, sending));
    const { sender, recall } = sending;
    if (recall?.aborted) return Promise.reject(new Retry(`taken back from routes ${itinerary.to.join(', ')}`));
    const resends = afterSplit(sending.resends);
    return all(
      starts.map((start) => this.enter(batch.forked(this.renames.forkName(start.route)), start, { sender, resends })),
    );
  }

  /** Puts a batch in line at a route, which is how parked batches resume. */
  enter(batch: Batch, position: Position, { sender, recall, resends }: Sending): Promise<void> {
    if (resends && this.isLeaving) return Promise.reject(new LeftWithSource());
    if (recall?.aborted) return Promise.reject(new Retry(`taken back from route ${position.route}`));
    if (recall) this.watchRecall(recall);
    const lane = this.lane(position.route);
    if (!lane.route?.takesLazy && hasLazyFields(batch))
      return this.decoded(batch, (rest) => this.enter(rest, position, { sender, recall, resends }));
    const hop = new Hop(batch, position, sender, recall, resends);
    const { choice } = position;
    // The correction may have come while the batch was at an earlier route, or among the dead letters.
    const plan = choice && lane.isMissing ? this.planOf(choice) : undefined;
    const successor = lane.isMissing ? this.renames.successorAt(position) : undefined;
    if (choice && plan && plan !== choice.plan) this.correct(hop, choice.dispatcher, plan);
    else if (successor) hop.resolve(this.enter(batch, { ...position, route: successor }, { sender, recall, resends }));
    else lane.enter(hop);
    return hop.promise;
  }

  /** Lets dead letters go on from where they failed, after the routes in `first`. */
  replay(batch: Batch, position: Position, reason: string, first: readonly string[], sending: Sending): Promise<void> {
    if (position.route === UNDECODABLE.route) return this.refuse(batch, UNDECODABLE, new Error(reason));
    const plan = position.choice && this.planOf(position.choice);
    const parts = resumptionsOf(batch, position, plan);
    // To take back only some of the parts would double the others.
    const recall = parts.length === 1 ? sending.recall : undefined;
    return all(
      parts.map(({ batch: part, itinerary: { via, to }, choice }) => {
        const itinerary = { via: [...first.filter((id) => !via.includes(id)), ...via], to };
        return this.send(part, itinerary, { ...sending, recall, choice });
      }),
    );
  }

  /** Sends the batches that wait for a route that is not deployed to another. Resolves with the count of records. */
  async divert(missing: string, route: string): Promise<number> {
    const lane = this.lanes.get(missing);
    // A route that waits for its own send would never come to it.
    const hops = lane?.isMissing ? lane.takeIdle(({ sender }) => sender !== route) : [];
    for (const { batch, position, sender, recall, resends, resolve } of hops)
      resolve(this.enter(batch, { ...position, route }, { sender, recall, resends }));
    await Promise.all(hops.map(({ promise }) => promise));
    return hops.reduce((count, { batch }) => count + batch.length, 0);
  }

  /** Makes a deployed route the successor of a former ID, also for the batches that wait. */
  noteRename(former: string, id: string): void {
    this.renames.successors.set(former, id);
    const plan = this.lanes.get(id)?.route?.plan;
    if (plan) this.replan(id, plan);
    const lane = this.lanes.get(former);
    const follows = ({ position }: Hop) => this.renames.successorAt(position) !== undefined;
    for (const { batch, position, sender, recall, resends, resolve } of lane?.isMissing ? lane.takeIdle(follows) : [])
      resolve(this.enter(batch, { ...position, route: id }, { sender, recall, resends }));
  }

  /** Sends each part of a batch where a dispatcher's plan says. */
  dispatch(dispatcher: string, plan: Plan, batch: Batch, whole?: Resends): Promise<void> {
    const parts = [...plan(batch)];
    const resends = parts.length === 1 ? whole : afterSplit(whole);
    return all(
      parts.map(([part, itinerary]) =>
        this.send(part, itinerary, { sender: dispatcher, resends, choice: { dispatcher, itinerary, plan } }),
      ),
    );
  }

  /** Notes that a route sends along an itinerary, and throws if that closes a cycle. */
  noteSending(id: string, { via, to }: Itinerary): void {
    const route = this.lanes.get(id)?.route;
    if (!route) return;
    const seen = this.seenTargets.get(route) ?? new Set(route.sendsTo);
    const targets = [...via, ...to];
    if (targets.every((target) => seen.has(target))) return;
    refuseCycle(id, (from) => (from === id ? targets : this.targetsOf(this.lanes.get(from)?.route)));
    this.seenTargets.set(route, new Set([...seen, ...targets]));
  }

  /** Throws if the routes cannot take the place of those of the `outgoing` owners. */
  checkInstall(routes: readonly Route[], outgoing: (owner: Owner) => boolean): void {
    const incoming = new Map<string, Route>();
    const staying = (id: string) => {
      const route = this.lanes.get(id)?.route;
      return route && !outgoing(route.owner) ? route : undefined;
    };
    for (const route of routes) {
      const first = incoming.get(route.id) ?? staying(route.id);
      if (first) throw new Conflict(`route ID ${route.id} already belongs to ${first.owner.label}`);
      incoming.set(route.id, route);
    }
    for (const { id } of routes) refuseCycle(id, (from) => this.targetsOf(incoming.get(from) ?? staying(from)));
  }

  /** Switches to these versions all at once, each between two of its batches. */
  install(routes: readonly Route[]): void {
    for (const route of routes) this.lane(route.id).route = route;
    for (const { id } of routes) this.renames.successors.delete(id);
    for (const { id, plan } of routes) if (plan) this.replan(id, plan);
    for (const route of routes) this.lane(route.id).wake();
  }

  /** From now on senders wait, unless another version has taken over. */
  remove(route: Route): void {
    const lane = this.lanes.get(route.id);
    if (lane?.route !== route) return;
    lane.route = undefined;
    lane.wake();
  }

  /** Waits for a removed version to finish. False if it had to be relieved of batches at the deadline. */
  async drain(route: Route, milliseconds: number): Promise<boolean> {
    const finished = (await this.lanes.get(route.id)?.drain(route, milliseconds)) ?? true;
    this.forgetUnused();
    return finished;
  }

  /** Makes senders wait at a route, or lets them go on. This lasts across reloads. */
  setStopped(id: string, stopped: boolean): void {
    const lane = this.lane(id);
    lane.stopped = stopped;
    lane.wake();
  }

  /** Shows what comes out of a route ID, across reloads. `tap` runs inside delivery: it must be quick and not throw. */
  tap(id: string, tap: (batch: Batch) => void): () => void {
    const { taps } = this.lane(id);
    taps.add(tap);
    return () => void taps.delete(tap);
  }

  /** Every route that is deployed, waited for, or named by another. */
  list(): RouteStatus[] {
    this.forgetUnused();
    const namedBy = new Map<string, string[]>([...this.lanes.keys()].map((id) => [id, []]));
    for (const { id, route } of this.lanes.values()) {
      for (const target of this.targetsOf(route)) namedBy.set(target, [...(namedBy.get(target) ?? []), id]);
    }
    return [...namedBy].map(([id, senders]) => {
      const lane = this.lanes.get(id);
      return statusOf(id, lane, senders, this.targetsOf(lane?.route));
    });
  }

  /** What is to be said of those of the routes that have stalled. */
  stalls(ids: readonly string[]): string[] {
    return ids.flatMap((id) => {
      const stall = stallOf(this.lanes.get(id));
      return stall ? `route ${id}: ${stall}` : [];
    });
  }

  /** Whether any route is at work on something that may well finish by itself. */
  get isWorking(): boolean {
    return [...this.lanes.values()].some((lane) => lane.isWorking);
  }

  get isIdle(): boolean {
    return [...this.lanes.values()].every((lane) => lane.waiting.length + lane.begun.length === 0);
  }

  /** Changes whenever a route gets on with records that no source will send again. */
  get progress(): number {
    let progress = 0;
    for (const { begun, meters } of this.lanes.values()) {
      progress += meters.recordsIn.value;
      for (const hop of begun) if (!hop.resends) progress += hop.done;
    }
    return progress;
  }

  /**
   * From now on, batches that their source will send again go no further than the route that has them. That holds for
   * all at once, since one that went on would make those before it look like repeats.
   */
  leaveWithSources(): void {
    this.isLeaving = true;
    for (const lane of this.lanes.values())
      for (const hop of lane.takeIdle(({ resends }) => resends !== undefined)) hop.reject(new LeftWithSource());
  }

  /** From now on, a batch that would have to wait is stored with its position and counts as safe. */
  startParking(): void {
    this.parking = true;
    for (const lane of this.lanes.values()) lane.wake();
  }

  passOn({ batch, position, sender, resends }: Hop, result: Outcome): Promise<void> {
    const outcome = withoutCancelled(batch, result);
    const sent = this.send(outcome.batch, position.ahead, {
      sender,
      resends: outcome.failures?.length ? afterSplit(resends) : resends,
      choice: position.choice,
    });
    return outcome.failures?.length ? all([sent, this.deadLetter(batch, outcome.failures, position)]) : sent;
  }

  park({ batch, position, resends }: Hop): Promise<void> {
    if (resends) {
      this.leaveWithSources();
      return Promise.reject(new LeftWithSource());
    }
    const rest = withoutCancelled(batch, { batch }).batch;
    return this.decoded(rest, (sound) => this.sidings.park(sound, position));
  }

  takeOverErrands(attempt: Attempt): void {
    const errands = attempt.handOverErrands();
    if (errands.length === 0) return;
    for (const { begun, waiting } of this.lanes.values()) {
      for (const hop of [...begun, ...waiting]) if (hop.recall === attempt.overdue) hop.recall = undefined;
    }
    for (const { batch, itinerary, sent, resolve, reject } of errands) {
      all(startsOf(itinerary).map((start) => this.sidings.park(batch, start, sent))).then(resolve, reject);
    }
  }

  private planOf({ dispatcher }: Choice): Plan | undefined {
    return this.lanes.get(this.renames.today(dispatcher))?.route?.plan;
  }

  /** A corrected `via` or `to` also applies to the batches that wait for the route that was named by mistake. */
  private replan(dispatcher: string, plan: Plan): void {
    const missing = [...this.lanes.values()].filter((lane) => lane.isMissing);
    const isChosen = ({ position: { choice } }: Hop) =>
      !!choice && this.renames.today(choice.dispatcher) === dispatcher;
    const hops = missing.flatMap((lane) => lane.takeIdle(isChosen));
    for (const hop of hops.sort((a, b) => a.since - b.since)) this.correct(hop, dispatcher, plan);
  }

  private correct(hop: Hop, dispatcher: string, plan: Plan): void {
    try {
      const parts = [...plan(hop.batch)];
      // To take back only some of the parts would double the others.
      const sending = {
        sender: hop.sender,
        recall: parts.length === 1 ? hop.recall : undefined,
        resends: parts.length === 1 ? hop.resends : afterSplit(hop.resends),
      };
      const redirect = ([part, itinerary]: readonly [Batch, Itinerary]) =>
        this.redirect(part, hop.position, { dispatcher, itinerary, plan }, sending);
      hop.resolve(all(parts.map(redirect)));
    } catch (error) {
      hop.resolve(this.refuse(hop.batch, hop.position, error));
    }
  }

  private redirect(part: Batch, position: Position, choice: Choice, sending: Sending): Promise<void> {
    const original = position.choice!;
    const remainder = remainderOf(choice.itinerary, original.itinerary, position);
    if (!remainder) return this.enter(part, { ...position, choice: { ...original, plan: choice.plan } }, sending);
    if (remainder.to.length > 0) return this.send(part, remainder, { ...sending, choice });
    return this.refuse(
      part,
      position,
      new Error(`route ${position.route} is not deployed, and ${sending.sender} no longer sends to it`),
    );
  }

  private refuse(batch: Batch, position: Position, error: unknown): Promise<void> {
    return this.deadLetter(
      batch,
      Array.from({ length: batch.length }, (_, row) => ({ row, error })),
      position,
    );
  }

  private deadLetter(batch: Batch, failures: readonly Failure[], position: Position): Promise<void> {
    const failed = batch.select(failures.map(({ row }) => row));
    return deadLetterLazy(batch, failures, withKnownRoutes(position, failed), this.sidings);
  }

  private decoded(batch: Batch, goOn: (sound: Batch) => Promise<void>): Promise<void> {
    const [sound, setAside] = withoutCorrupt(batch, this.sidings);
    return sound.length === 0 ? setAside : all([goOn(sound), setAside]);
  }

  private targetsOf(route: Route | undefined): Iterable<string> {
    return route ? (this.seenTargets.get(route) ?? new Set(route.sendsTo)) : [];
  }

  private watchRecall(recall: AbortSignal): void {
    if (this.watchedRecalls.has(recall)) return;
    this.watchedRecalls.add(recall);
    recall.addEventListener('abort', () => this.lanes.forEach((lane) => lane.returnRecalled()), { once: true });
  }

  private lane(id: string): Lane {
    let lane = this.lanes.get(id);
    if (!lane) this.lanes.set(id, (lane = new Lane(id, new RouteMeters(this.meters, id), this)));
    return lane;
  }

  private forgetUnused(): void {
    for (const lane of this.lanes.values()) {
      if (!lane.isUnused) continue;
      lane.meters.close();
      this.lanes.delete(lane.id);
    }
  }
}

/** Once a part of a batch has gone its own way, only origins keep the source from doubling that part. */
function afterSplit(resends: Resends | undefined): Resends | undefined {
  return resends === 'anew' ? undefined : resends;
}

function all(sendings: Promise<void>[]): Promise<void> {
  return sendings.length === 1 ? sendings[0] : Promise.all(sendings).then(() => {});
}
