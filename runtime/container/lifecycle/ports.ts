// Edits that move a port from one cfg file to another. They are known by the key `port`, which every listener has.
import { isDeepStrictEqual } from 'node:util';
import { isInput } from '../host/input.js';
import type { Slot } from './slot.js';
import type { Wanted } from './wanted.js';

/** For each new input, the running one whose file is gone and had the same port: it has been renamed. */
export function renamesAmong(slots: ReadonlyMap<string, Slot>, wanted: readonly Wanted[]): Map<Wanted, Slot> {
  const renames = new Map<Wanted, Slot>();
  const added = wanted.filter(({ key, component }) => !slots.get(key)?.active && isInput(component));
  for (const [key, slot] of added.length > 0 ? slots : []) {
    const config = slot.active && !slot.crashed ? slot.binding?.config : undefined;
    if (config?.port === undefined || wanted.some((other) => other.key === key)) continue;
    const candidates = added.filter(
      (next) =>
        !renames.has(next) && next.component === slot.wanted.component && slot.settingsOf(next)?.port === config.port,
    );
    const successor = candidates.find((next) => isDeepStrictEqual(slot.settingsOf(next), config)) ?? candidates.at(0);
    if (successor) renames.set(successor, slot);
  }
  return renames;
}

/** Components of which each waits for the port that the next one holds, all the way round. */
export function portCycleAmong(slots: readonly Slot[]): Slot[] {
  const waiting = slots.filter(({ active, startFailure }) => active && startFailure?.isAddressBusy);
  const holderFor = (slot: Slot) => {
    const port = slot.settingsOf(slot.wanted)?.port;
    return waiting.find((other) => other !== slot && port !== undefined && other.binding?.config.port === port);
  };
  for (const first of waiting) {
    const cycle = [first];
    let next = holderFor(first);
    for (; next && !cycle.includes(next); next = holderFor(next)) cycle.push(next);
    if (next === first) return cycle;
  }
  return [];
}
