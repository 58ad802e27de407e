import type { RouteStatus } from './route-status.js';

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
