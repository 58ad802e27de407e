// The boxes of the pipeline's graph.
import { routeNote, type QueueStatus, type Rates, type RouteStatus } from 'keelson/admin';
import type { PipelineNode } from './api.js';
import type { Reading } from './readings.js';

/** Records that have been in one place this long are held up, even if nothing reports a problem. */
const PATIENCE_MS = 10_000;
const HEALTH = {
  Started: 'ok',
  Stopped: 'waiting',
  Retrying: 'waiting',
  Stalled: 'failed',
  Missing: 'failed',
} as const;

export const shortName = (name: string) => name.replace('org.talend.eventlogging.', '');

/** `step` is where the counting happens, if not at the route itself: an output's comes after its buffer. */
export function routeNode(route: RouteStatus, rates: Rates, step = route): PipelineNode {
  const { id, state, owner = 'not deployed' } = route;
  const isTroubled = state === 'Started' && route.problem !== undefined;
  const isSlow = state === 'Started' && (step.oldestMs ?? 0) > PATIENCE_MS;
  const held = state === 'Stopped' ? route : step;
  return {
    id,
    kind: 'route',
    name: id,
    detail: shortName(owner),
    health: isTroubled || isSlow ? 'waiting' : HEALTH[state],
    state: isTroubled ? 'Troubled' : isSlow ? 'Held up' : state,
    reason: routeNote(route) || (state === 'Stopped' ? 'stopped by route:stop' : undefined),
    tap: step.id,
    counts: { rate: rates.of(step.id), total: step.total, dropped: route.dropped, failed: route.failed },
    backlog: held.waiting + held.inflight,
    oldestMs: held.oldestMs,
  };
}

/** An input or output, with what its meters add. */
export function withReading(node: PipelineNode, { total, losses, destinations }: Reading, rate: number): PipelineNode {
  const read = { ...node, losses, counts: node.counts && { ...node.counts, rate, total } };
  const away = destinations.filter(({ isConnected }) => !isConnected).map(({ address }) => address);
  if (away.length === 0 || node.health !== 'ok') return read;
  const state = `${away.length} of ${destinations.length} down`;
  return { ...read, health: 'waiting', state, reason: `not connected to ${away.join(', ')}` };
}

/** One box for all the queues of an owner. */
export function bufferNode(id: string, detail: string, queues: readonly QueueStatus[]): PipelineNode {
  const since = Math.min(...queues.map(({ oldest }) => oldest ?? Infinity));
  const oldestMs = since === Infinity ? undefined : Date.now() - since;
  const isOrphan = queues.some(({ owner, to }) => owner === undefined && to === undefined);
  const problem = queues.find((queue) => queue.problem !== undefined)?.problem;
  const isSlow = (oldestMs ?? 0) > PATIENCE_MS;
  return {
    id,
    kind: 'buffer',
    name: 'buffer',
    detail,
    health: problem ? 'failed' : isOrphan || isSlow ? 'waiting' : 'ok',
    state: problem ? 'Blocked' : isOrphan ? 'No owner' : isSlow ? 'Holding' : 'Started',
    reason: problem ?? (isOrphan ? 'its owner is gone; see queue:drain' : undefined),
    backlog: queues.reduce((sum, { records }) => sum + records, 0),
    oldestMs,
    queues: queues.map(({ name, mode, records, bytes, maxBytes }) => ({ name, mode, records, bytes, maxBytes })),
  };
}
