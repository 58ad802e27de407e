import { all } from '../common/promises.js';
import type { Batch } from '../records/batch.js';
import type { DeadLetters } from './dead-letters.js';
import { inParts, type Hop, type Sending } from './hop.js';
import { isAtVia, startsOf, type Choice, type Itinerary, type Position } from './itinerary.js';
import type { RouteTable } from './route-table.js';
import { isInternal, type Plan, type Route } from './route.js';

export interface Entrance {
  enter(batch: Batch, positions: readonly Position[], sending: Sending): Promise<void>;
}

/** Finds another way for batches that wait for a route that is not deployed, once a cfg file is edited or renamed. */
export class Corrections {
  /** What stands for a route in the origin of the records that fork to it, where that is not its ID. */
  forkNames: ReadonlyMap<string, string> = new Map();
  /** Today's ID of a route whose cfg file was renamed, by each former one. Stored batches still hold those. */
  private readonly successors = new Map<string, string>();

  constructor(
    private readonly router: Entrance,
    private readonly routes: RouteTable,
    private readonly deadLetters: DeadLetters,
  ) {}

  forkName(id: string): string {
    return this.forkNames.get(id) ?? id;
  }

  /** Today's plan of the dispatcher that made a choice. */
  planOf({ dispatcher }: Choice): Plan | undefined {
    return this.routes.route(this.successors.get(dispatcher) ?? dispatcher)?.plan;
  }

  /** Sends on a batch whose route is missing, if there is a correction for it. */
  apply(hop: Hop): boolean {
    const { batch, position, sending } = hop;
    const [plan, successor] = [this.newPlanAt(position), this.successorAt(position)];
    if (plan) hop.resolve(this.replan(hop, plan));
    else if (successor) hop.resolve(this.router.enter(batch, [{ ...position, route: successor }], sending));
    return plan !== undefined || successor !== undefined;
  }

  onInstall(routes: readonly Route[]): void {
    for (const { id } of routes) this.successors.delete(id);
    this.applyToWaiting();
  }

  /** Makes a deployed route the successor of a former ID. */
  noteRename(former: string, id: string): void {
    this.successors.set(former, id);
    this.applyToWaiting();
  }

  /** Sends the batches that wait for a missing route to another. Resolves with the count of records. */
  async divert(missing: string, route: string): Promise<number> {
    const lane = this.routes.lane(missing);
    // A route that waits for its own send would never come to it.
    const hops = lane.isMissing ? lane.takeIdle(({ sending }) => sending.sender !== route) : [];
    for (const { batch, position, sending, resolve } of hops)
      resolve(this.router.enter(batch, [{ ...position, route }], sending));
    await Promise.all(hops.map(({ promise }) => promise));
    return hops.reduce((count, { batch }) => count + batch.length, 0);
  }

  private applyToWaiting(): void {
    const isCorrected = ({ position }: Hop) => (this.newPlanAt(position) ?? this.successorAt(position)) !== undefined;
    const hops = this.routes.lanes().flatMap((lane) => (lane.isMissing ? lane.takeIdle(isCorrected) : []));
    for (const hop of hops.sort((a, b) => a.since - b.since)) this.apply(hop);
  }

  private newPlanAt({ choice }: Position): Plan | undefined {
    const plan = choice && this.planOf(choice);
    return plan === choice?.plan ? undefined : plan;
  }

  /** Records that a `via` or `to` sent to a former ID wait for that key to be edited. */
  private successorAt(position: Position): string | undefined {
    const { route, choice } = position;
    return isInternal(route) || !(choice || isAtVia(position)) ? this.successors.get(route) : undefined;
  }

  private replan({ batch, position, sending: whole }: Hop, plan: Plan): Promise<void> {
    const original = position.choice!;
    const dispatcher = this.successors.get(original.dispatcher) ?? original.dispatcher;
    let parts: (readonly [Batch, Itinerary])[];
    try {
      parts = [...plan(batch)];
    } catch (error) {
      return this.deadLetters.addAll(batch, error, position);
    }
    const sending = inParts(whole, parts.length);
    return all(
      parts.map(([part, itinerary]) => {
        const remainder = remainderOf(itinerary, original.itinerary, position);
        if (!remainder) return this.router.enter(part, [{ ...position, choice: { ...original, plan } }], sending);
        if (remainder.to.length > 0)
          return this.router.enter(part, startsOf(remainder, { dispatcher, itinerary, plan }), sending);
        const reason = `route ${position.route} is not deployed, and ${sending.sender} no longer sends to it`;
        return this.deadLetters.addAll(part, new Error(reason), position);
      }),
    );
  }
}

/**
 * What remains of `corrected` for records that followed `original` up to a route that is not deployed. They skip the
 * routes that they have passed, and the destinations that have a copy of their own. `undefined`: go on waiting.
 */
export function remainderOf(corrected: Itinerary, original: Itinerary, position: Position): Itinerary | undefined {
  const { route, ahead } = position;
  if (isAtVia(position) || original.to.length === 0) {
    // By name and not by place, since an earlier correction may have skipped any of them.
    const passed = original.via.filter((id) => id !== route && !ahead.via.includes(id));
    const served = original.to.filter((id) => !ahead.to.includes(id));
    return {
      via: corrected.via.filter((id) => !passed.includes(id)),
      to: corrected.to.filter((id) => !served.includes(id)),
    };
  }
  if (corrected.to.includes(route)) return undefined;
  // When several destinations were replaced, the copy of the first stands for them all.
  const first = original.to.find((id) => !corrected.to.includes(id));
  const added = corrected.to.filter((id) => !original.to.includes(id));
  return {
    via: corrected.via.filter((id) => !original.via.includes(id)),
    to: route === first ? added : [],
  };
}
