import { isAtVia, type Position } from './itinerary.js';

/** The route IDs that have changed with the name of a cfg file. Dead letters and parked batches still hold the old. */
export class Renames {
  /** What stands for a route in the origin of the records that fork to it, where that is not its ID. */
  forkNames: ReadonlyMap<string, string> = new Map();
  /** Today's ID, by each former one. */
  readonly successors = new Map<string, string>();

  forkName(id: string): string {
    return this.forkNames.get(id) ?? id;
  }

  today(id: string): string {
    return this.successors.get(id) ?? id;
  }

  /** Where records go on that stand at a former ID. One that a `via` or `to` names waits for that key to be edited. */
  successorAt(position: Position): string | undefined {
    const isInternal = position.route.includes(':');
    return isInternal || !(position.choice || isAtVia(position)) ? this.successors.get(position.route) : undefined;
  }
}
