import type { Hop } from './hop.js';
import type { Lane } from './lane.js';

/** A route ID, as `route:list` shows it. */
export interface RouteStatus {
  id: string;
  /** `Missing`: named or waited for, but not deployed. */
  state: 'Started' | 'Stopped' | 'Retrying' | 'Stalled' | 'Missing';
  owner: string | undefined;
  problem: string | undefined;
  /** Records since the route ID was first deployed in this run. */
  total: number;
  passed: number;
  dropped: number;
  failed: number;
  /** Records that the route has begun and not passed on. */
  inflight: number;
  /** Records in line, who sent them, and how long the first has been here. */
  waiting: number;
  waitingSenders: string[];
  oldestMs: number | undefined;
  /** The routes that send here, and those that this one sends to. */
  namedBy: string[];
  sendsTo: string[];
}

export function statusOf(
  id: string,
  lane: Lane | undefined,
  namedBy: string[],
  sendsTo: Iterable<string>,
): RouteStatus {
  const { begun = [], waiting = [], meters, route } = lane ?? {};
  const count = (hops: Hop[]) => hops.reduce((sum, hop) => sum + hop.batch.length, 0);
  const oldest = begun.at(0) ?? waiting.at(0);
  return {
    id,
    state: stateOf(lane),
    owner: route?.owner.label,
    problem: route?.owner.problem ?? lane?.problem ?? stallOf(lane),
    total: meters?.recordsIn.value ?? 0,
    passed: meters?.recordsOut.value ?? 0,
    dropped: meters?.dropped.value ?? 0,
    failed: meters?.deadLetters.value ?? 0,
    inflight: count(begun),
    waiting: count(waiting),
    waitingSenders: [...new Set(waiting.map((hop) => hop.sending.sender))],
    oldestMs: oldest && Math.round(performance.now() - oldest.since),
    namedBy,
    sendsTo: [...sendsTo],
  };
}

function stateOf(lane: Lane | undefined): RouteStatus['state'] {
  if (lane?.stopped) return 'Stopped';
  if (!lane?.route) return 'Missing';
  if (lane.problem !== undefined) return 'Retrying';
  return lane.stalledMs ? 'Stalled' : 'Started';
}

export function stallOf(lane: Lane | undefined): string | undefined {
  const milliseconds = lane?.stalledMs;
  return milliseconds ? `it has not finished a batch for ${Math.round(milliseconds / 1000)} s` : undefined;
}

type Counted = Pick<RouteStatus, 'id' | 'total'>;

/** Records a second at each route, and the processor's load, between two moments. */
export interface Rates {
  /** Records a second, by route ID. */
  of(this: void, id: string): number;
  /** Of one core. */
  cpuPercent: number;
}

/** The routes' totals at one moment. Two of these give the rates between them. */
export class Pace {
  readonly time = performance.now();
  private readonly cpu = process.cpuUsage();
  private readonly totals: ReadonlyMap<string, number>;

  constructor(routes: readonly Counted[]) {
    this.totals = new Map(routes.map(({ id, total }) => [id, total]));
  }

  since(before: Pace): Rates {
    const seconds = (this.time - before.time) / 1000;
    const cpuMicros = this.cpu.user + this.cpu.system - before.cpu.user - before.cpu.system;
    return {
      of: (id) => Math.max(Math.round(((this.totals.get(id) ?? 0) - (before.totals.get(id) ?? 0)) / seconds), 0),
      cpuPercent: cpuMicros / 10_000 / seconds,
    };
  }
}
