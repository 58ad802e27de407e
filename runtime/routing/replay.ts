// Where a dead letter goes on. It must pass the routes that were put in its way since it failed, such as a mask.
import type { Batch } from '../records/batch.js';
import { isAtVia, remainderOf, type Choice, type Itinerary, type Position } from './itinerary.js';
import type { Plan } from './route.js';

export interface Resumption {
  batch: Batch;
  itinerary: Itinerary;
  choice: Choice | undefined;
}

/** Notes what the plan says of the records as they are by now, so that a replay can tell an edit from their changes. */
export function withKnownRoutes(position: Position, failed: Batch): Position {
  const { choice } = position;
  if (typeof choice?.plan !== 'function') return position;
  const known = partsOf(choice.plan as Plan, failed).flatMap(([, { via }]) => via);
  return { ...position, choice: { ...choice, known } };
}

/** `plan` is today's plan of the dispatcher that sent the records. */
export function resumptionsOf(batch: Batch, position: Position, plan: Plan | undefined): Resumption[] {
  const { route, ahead, choice } = position;
  const asBefore = isAtVia(position) ? { via: [route, ...ahead.via], to: ahead.to } : { via: [], to: [route] };
  const parts = plan ? partsOf(plan, batch) : [];
  if (!choice || parts.length === 0) return [{ batch, itinerary: asBefore, choice }];
  const known = new Set([...choice.itinerary.via, ...(choice.known ?? [])]);
  return parts.map(([part, today]) => {
    const added = today.via.filter((id) => !known.has(id));
    if (added.length === 0) return { batch: part, itinerary: asBefore, choice };
    const via = isAtVia(position) ? remainderOf(today, choice.itinerary, position)!.via : added;
    const followed = { dispatcher: choice.dispatcher, itinerary: { via: today.via, to: choice.itinerary.to } };
    return { batch: part, itinerary: { via, to: asBefore.to }, choice: followed };
  });
}

/** None if the plan cannot read the records, which may be why they failed. */
function partsOf(plan: Plan, batch: Batch): (readonly [Batch, Itinerary])[] {
  try {
    return [...plan(batch)];
  } catch {
    return [];
  }
}
