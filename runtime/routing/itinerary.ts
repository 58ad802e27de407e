/** The routes still ahead of some records. */
export interface Itinerary {
  /** Applied in order, each to the result of the one before. */
  readonly via: readonly string[];
  /** Each of these then gets every record. */
  readonly to: readonly string[];
  /** In what a batch route finds `ahead`: who chose it. */
  readonly choice?: Choice | undefined;
}

/** A route ID, several that each get every record, or a whole itinerary. */
export type Destination = string | readonly string[] | Partial<Itinerary>;

export const ARRIVED: Itinerary = { via: [], to: [] };

export function toItinerary(destination: Destination): Itinerary {
  if (typeof destination === 'string') return { via: [], to: [destination] };
  if (isList(destination)) return { via: [], to: destination };
  return {
    via: destination.via ?? [],
    to: destination.to ?? [],
    ...(destination.choice && { choice: destination.choice }),
  };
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
