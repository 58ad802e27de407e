import type { Hop } from './hop.js';
import type { Counter, Histogram, Meters } from './meters.js';
import type { Outcome } from './route.js';

/** What is counted at one route ID, across the versions of its route. */
export class RouteMeters {
  readonly recordsIn: Counter;
  readonly recordsOut: Counter;
  readonly dropped: Counter;
  readonly deadLetters: Counter;
  readonly retries: Counter;
  readonly latency: Histogram;

  constructor(meters: Meters, route: string) {
    const counter = (name: string, help: string) => meters.counter(`route_${name}_total`, help, { route });
    this.recordsIn = counter('received_records', 'Records that a route has handled.');
    this.recordsOut = counter('passed_records', 'Records that came out of a route.');
    this.dropped = counter('dropped_records', 'Records that a route chose to drop.');
    this.deadLetters = counter('dead_letters', 'Records that failed at a route.');
    this.retries = counter('retries', 'Batches that a route asked to try again.');
    this.latency = meters.histogram('route_latency_seconds', 'Time from reaching a route to its end, per batch.', {
      route,
    });
  }

  count(hop: Hop, { batch, failures = [] }: Outcome): void {
    this.recordsIn.add(hop.batch.length);
    this.recordsOut.add(batch.length);
    this.deadLetters.add(failures.length);
    this.dropped.add(Math.max(hop.batch.length - failures.length - batch.length, 0));
    this.latency.observe((performance.now() - hop.since) / 1000);
  }

  close(): void {
    for (const meter of [this.recordsIn, this.recordsOut, this.dropped, this.deadLetters, this.retries, this.latency])
      meter.close();
  }
}
