import type { Batch, Context, Itinerary } from 'keelson';
import type { AuditHead } from 'keelson/audit';
import type { CategoryTable } from 'keelson/event';

/**
 * The service `audit`: this container's signing key, and all that is signed with it.
 *
 * A seal is ASCII text in `signedLogMessage`. It covers every other field of the event except `serverTimestamp`, so
 * whatever carries or stores a sealed event gives those back with the same values; seal.ts has the canonical form.
 * A marker is ASCII text too. It travels as an event of its own, and is stored apart from the events.
 */
export interface AuditService {
  /** This container's public key as a key file. */
  keyFile(): string;
  /** Notes that this container seals events as that agent, for `keyFile`. */
  actAs(agentId: string): Promise<void>;

  /** Numbers and seals well-shaped audit events, going on from `head`. Without one it starts a chain. */
  seal(batch: Batch, agentId: string, head: ChainHead | undefined): { batch: Batch; head: ChainHead };
  /** Takes out the events and markers whose signature holds, unless another key claims to be this agent. */
  separateSealed(batch: Batch, agentId: string): { plain: Batch; sealed: Batch | undefined };

  /**
   * Declares the route `id`, and steps named `id-…`, in the caller's context. It applies the users' routes to each
   * event and sends the result to `to`. The audit flag stays as it was, a sealed event that a route changed is signed
   * again, and for one that does not come out a marker goes to `to`. Markers pass no user's route.
   */
  guard(ctx: Context, id: string, options: GuardOptions): void;

  /** Takes the markers out of a batch. A store keeps each distinct text once, and never deletes one. */
  separateMarkers(batch: Batch): { events: Batch; markers: string[] };
  /**
   * Markers which say that this container leaves these events out. Store them before the events are acknowledged or
   * deleted. Rows without a seal that holds get none, so a whole batch can be passed. A marker for an event that is
   * stored after all is ignored.
   */
  markersFor(events: Batch, reason: MarkerReason, detail: string): string[];
  /** The last of each run of consecutive events, if its seal holds. */
  headsOf(events: Batch): AuditHead[];
}

/**
 * - `duplicate`: the store has that eventUUID already, with another `signedLogMessage`.
 * - `retention`: it is deleted for its age, or to make room.
 * - `dropped`: a route dropped it or made it a dead letter, or a setting keeps it from the store.
 */
export type MarkerReason = 'duplicate' | 'retention' | 'dropped';

export interface GuardOptions {
  routes: CategoryTable<Itinerary['via']>;
  to: string;
}

/** Where an agent's chain ends. */
export type ChainHead = {
  /** Random, and new whenever an agent starts from 1. */
  chain: string;
  last: number;
  hash: string;
};
