// What the routes' own totals do not tell: what inputs took in, what was lost, and which destinations are away.
import { Counter, Gauge, type Meter, type RouteStatus, type WiredComponent } from 'keelson/admin';
import type { Loss } from './api.js';

export interface Reading {
  /** What an input has taken in, or an output has delivered. */
  total: number;
  losses: Loss[];
  destinations: { address: string; isConnected: boolean }[];
}

/** The reasons for which a cfg file asks to leave records out. Any other is a loss. */
const CHOSEN = /^(when|empty|skipped by the adapter)$|\./;

/** The route that stands for an input or an output. */
export function routeIdOf({ role, status, wiring }: WiredComponent): string | undefined {
  return role === 'input' ? `input:${status.id}` : role === 'output' ? wiring.routes?.[0] : undefined;
}

export const lostIn = (losses: readonly Loss[] = []) => losses.reduce((sum, { count }) => sum + count, 0);

/** For each input and output, by its route ID. */
export function readingsOf(
  components: readonly WiredComponent[],
  steps: readonly RouteStatus[],
  meters: readonly Meter[],
): Map<string, Reading> {
  const readings = new Map<string, Reading>();
  for (const component of components) {
    const id = routeIdOf(component);
    if (id === undefined) continue;
    const own = meters.filter(({ labels }) => labels.component === component.status.id);
    const counters = (name: string) => own.filter((meter): meter is Counter => meter.name === `keelson_${name}_total`);
    const losses = counters('dropped_records')
      .filter(({ labels, value }) => value > 0 && !CHOSEN.test(labels.reason))
      .map(({ labels, value }) => ({ reason: labels.reason, count: value }));
    const destinations = own
      .filter((meter) => meter instanceof Gauge)
      .filter(({ name, labels }) => name.endsWith('_connected') && 'destination' in labels)
      .map((gauge) => ({ address: gauge.labels.destination, isConnected: gauge.read() > 0 }));
    // An input's route counts a record only once every branch has it, and an output's also counts those that it lost.
    const [route, written] = [id, `${id}:write`].map((wanted) => steps.find((step) => step.id === wanted));
    const total = written
      ? Math.max(written.total - written.failed - lostIn(losses), 0)
      : Math.max(counters('input_records')[0]?.value ?? 0, route?.total ?? 0);
    readings.set(id, { total, losses, destinations });
  }
  return readings;
}
