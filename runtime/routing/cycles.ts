import { Conflict } from '../common/errors.js';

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
