import { Conflict } from '../common/errors.js';
import type { Batch } from '../records/batch.js';
import type { Itinerary } from './itinerary.js';
import type { Lane } from './lane.js';
import { stallOf, statusOf, type RouteStatus } from './route-status.js';
import type { Route } from './route.js';
import type { Owner } from './scope.js';

/** Which route stands behind each ID, where each sends, and how each is doing. */
export class RouteTable {
  private readonly byId = new Map<string, Lane>();
  /** Where each route has been seen to send, beyond what it declared. */
  private readonly seenTargets = new WeakMap<Route, Set<string>>();

  constructor(private readonly newLane: (id: string) => Lane) {}

  /** Makes the lane if there is none. */
  lane(id: string): Lane {
    let lane = this.byId.get(id);
    if (!lane) this.byId.set(id, (lane = this.newLane(id)));
    return lane;
  }

  lanes(): Lane[] {
    return [...this.byId.values()];
  }

  route(id: string): Route | undefined {
    return this.byId.get(id)?.route;
  }

  /** Throws if the routes cannot take the place of those of the `outgoing` owners. */
  checkInstall(routes: readonly Route[], outgoing: (owner: Owner) => boolean): void {
    const incoming = new Map<string, Route>();
    const staying = (id: string) => {
      const route = this.route(id);
      return route && !outgoing(route.owner) ? route : undefined;
    };
    for (const route of routes) {
      const first = incoming.get(route.id) ?? staying(route.id);
      if (first) throw new Conflict(`route ID ${route.id} already belongs to ${first.owner.label}`);
      incoming.set(route.id, route);
    }
    for (const { id } of routes) refuseCycle(id, (from) => this.targetsOf(incoming.get(from) ?? staying(from)));
  }

  /** Notes that a route sends along an itinerary, and throws if that closes a cycle. */
  noteSending(id: string, { via, to }: Itinerary): void {
    const route = this.route(id);
    if (!route) return;
    const seen = this.targetsOf(route);
    const targets = [...via, ...to];
    if (targets.every((target) => seen.has(target))) return;
    refuseCycle(id, (from) => (from === id ? targets : this.targetsOf(this.route(from))));
    this.seenTargets.set(route, new Set([...seen, ...targets]));
  }

  /** From now on senders wait, unless another version has taken over. */
  remove(route: Route): void {
    const lane = this.byId.get(route.id);
    if (lane?.route !== route) return;
    lane.route = undefined;
    lane.wake();
  }

  /** Waits for a removed version to finish. False if it had to be relieved of batches at the deadline. */
  async drain(route: Route, milliseconds: number): Promise<boolean> {
    const finished = (await this.byId.get(route.id)?.drain(route, milliseconds)) ?? true;
    this.forgetUnused();
    return finished;
  }

  /** Makes senders wait at a route, or lets them go on. This lasts across reloads. */
  setStopped(id: string, stopped: boolean): void {
    const lane = this.lane(id);
    lane.stopped = stopped;
    lane.wake();
  }

  /** Shows what leaves or enters a route ID, across reloads. `tap` runs inside delivery: it must be quick and not throw. */
  tap(id: string, tap: (batch: Batch) => void, side: 'exit' | 'entry' = 'exit'): () => void {
    const taps = this.lane(id)[side === 'exit' ? 'taps' : 'entryTaps'];
    taps.add(tap);
    return () => void taps.delete(tap);
  }

  /** Every route that is deployed, waited for, or named by another. */
  list(): RouteStatus[] {
    this.forgetUnused();
    const namedBy = new Map<string, string[]>([...this.byId.keys()].map((id) => [id, []]));
    for (const { id, route } of this.lanes()) {
      for (const target of this.targetsOf(route)) namedBy.set(target, [...(namedBy.get(target) ?? []), id]);
    }
    return [...namedBy].map(([id, senders]) =>
      statusOf(id, this.byId.get(id), senders, this.targetsOf(this.route(id))),
    );
  }

  /** What is to be said of those of the routes that have stalled. */
  stalls(ids: readonly string[]): string[] {
    return ids.flatMap((id) => {
      const stall = stallOf(this.byId.get(id));
      return stall ? `route ${id}: ${stall}` : [];
    });
  }

  /** Whether any route is at work on something that may well finish by itself. */
  get isWorking(): boolean {
    return this.lanes().some((lane) => lane.isWorking);
  }

  get isIdle(): boolean {
    return this.lanes().every((lane) => lane.waiting.length + lane.begun.length === 0);
  }

  /** Changes whenever a route gets on with records that no source will send again. */
  get progress(): number {
    let progress = 0;
    for (const { begun, meters } of this.lanes()) {
      progress += meters.recordsIn.value;
      for (const hop of begun) if (!hop.resends) progress += hop.done;
    }
    return progress;
  }

  private targetsOf(route: Route | undefined): ReadonlySet<string> {
    return (route && this.seenTargets.get(route)) ?? new Set(route?.sendsTo);
  }

  private forgetUnused(): void {
    for (const lane of this.lanes()) {
      if (!lane.isUnused) continue;
      lane.meters.close();
      this.byId.delete(lane.id);
    }
  }
}

/** Throws if records that leave `start` could come back to it. */
export function refuseCycle(start: string, targetsOf: (id: string) => Iterable<string>): void {
  const seen = new Set<string>();
  const visit = (trail: readonly string[]): void => {
    for (const target of targetsOf(trail.at(-1)!)) {
      if (target === start) throw new Conflict(`routes would form a cycle: ${[...trail, start].join(' -> ')}`);
      if (seen.has(target)) continue;
      seen.add(target);
      visit([...trail, target]);
    }
  };
  visit([start]);
}
