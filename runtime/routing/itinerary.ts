/** The routes still ahead of some records. */
export interface Itinerary {
  /** Applied in order, each to the result of the one before. */
  readonly via: readonly string[];
  /** Each of these then gets every record. */
  readonly to: readonly string[];
}

/** A route ID, several that each get every record, or a whole itinerary. */
export type Destination = string | readonly string[] | Partial<Itinerary>;

export const ARRIVED: Itinerary = { via: [], to: [] };

export function toItinerary(destination: Destination): Itinerary {
  if (typeof destination === 'string') return { via: [], to: [destination] };
  if (isList(destination)) return { via: [], to: destination };
  return { via: destination.via ?? [], to: destination.to ?? [] };
}

function isList(destination: Destination): destination is readonly string[] {
  return Array.isArray(destination);
}

/** Which dispatcher chose an itinerary, so that its next version can correct the choice. */
export interface Choice {
  readonly dispatcher: string;
  readonly itinerary: Itinerary;
  /** The version of its plan that last looked at these records. As a function, it is left out of what is stored. */
  readonly plan?: unknown;
  /** In a dead letter: the `via` routes that the plan would have named for the record as it failed. */
  readonly known?: readonly string[];
}

/** Where some records stand: about to enter `route`. Dead letters and parked batches store this. */
export interface Position {
  readonly route: string;
  readonly ahead: Itinerary;
  readonly choice?: Choice;
}

/** Where records begin an itinerary: at its first `via`, or else at each of its `to`. */
export function startsOf({ via, to }: Itinerary, choice?: Choice): Position[] {
  if (via.length > 0) return [{ route: via[0], ahead: { via: via.slice(1), to }, choice }];
  return to.map((route) => ({ route, ahead: ARRIVED, choice }));
}

/** Whether the route is one of a `via`, rather than a destination. */
export function isAtVia({ ahead }: Position): boolean {
  return ahead.to.length > 0 || ahead.via.length > 0;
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
