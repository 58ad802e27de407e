import type { Hop } from './hop.js';
import type { Outcome } from './route.js';

/** What tells apart the metrics of one name. */
export type Labels = Readonly<Record<string, string>>;

/** One series of measurements. The shell, the console and the metrics endpoint all read these. */
export abstract class Meter {
  constructor(
    private readonly registry: Set<Meter>,
    readonly name: string,
    readonly help: string,
    readonly labels: Labels,
  ) {
    registry.add(this);
  }

  close(): void {
    this.registry.delete(this);
  }
}

/** A metric that only rises. */
export class Counter extends Meter {
  value = 0;

  add(amount = 1): void {
    this.value += amount;
  }
}

/** A metric that is read when it is asked for. */
export class Gauge extends Meter {
  read: () => number = () => 0;
}

/** A metric that counts durations by their size. */
export class Histogram extends Meter {
  /** Upper bounds, in seconds. */
  static readonly BOUNDS: readonly number[] = [0.0001, 0.0005, 0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5, 30, Infinity];
  /** Observations per bound, not cumulative. */
  readonly counts = Histogram.BOUNDS.map(() => 0);
  sum = 0;

  observe(seconds: number): void {
    let bucket = 0;
    while (seconds > Histogram.BOUNDS[bucket]) bucket++;
    this.counts[bucket]++;
    this.sum += seconds;
  }
}

/** Every meter of a container. Names follow Prometheus' rules, and gain the prefix `keelson_`. */
export class Meters {
  private readonly registry = new Set<Meter>();

  counter(name: string, help: string, labels: Labels): Counter {
    return new Counter(this.registry, fullName(name, labels), help, labels);
  }

  gauge(name: string, help: string, labels: Labels): Gauge {
    return new Gauge(this.registry, fullName(name, labels), help, labels);
  }

  histogram(name: string, help: string, labels: Labels): Histogram {
    return new Histogram(this.registry, fullName(name, labels), help, labels);
  }

  all(): Meter[] {
    return [...this.registry];
  }
}

function fullName(name: string, labels: Labels): string {
  const bad = [name, ...Object.keys(labels)].find((word) => !/^[a-z_]\w*$/i.test(word));
  if (bad !== undefined) throw new Error(`"${bad}" cannot name a metric or a label: use letters, digits and _`);
  return name.startsWith('keelson_') ? name : `keelson_${name}`;
}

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
