import { hostname } from 'node:os';
import { setTimeout as delay } from 'node:timers/promises';
import { Pace, type Admin } from 'keelson/admin';
import type { Overview, PipelineNode } from './api.js';
import { pipelineOf } from './pipeline.js';
import { lostIn, readingsOf } from './readings.js';

/** Pages ask once a second. However many there are, they share a look this old. */
const FRESH_MS = 700;
/** After a longer pause the rates would be averages, so they are measured anew. */
const STALE_MS = 5000;
const FIRST_ROUND_MS = 250;
/** How long a box stays red after it was seen to lose a record. */
const LOSING_MS = 60_000;

export class Observer {
  private pace: Pace | undefined;
  private latest: { at: number; overview: Promise<Overview> } | undefined;
  /** By box: how many records it has lost, and when that was seen to rise. */
  private losses = new Map<string, { count: number; at: number }>();

  constructor(private readonly container: Admin) {}

  overview(): Promise<Overview> {
    const at = performance.now();
    if (!this.latest || at - this.latest.at > FRESH_MS) this.latest = { at, overview: this.look() };
    return this.latest.overview;
  }

  private async look(): Promise<Overview> {
    const { container } = this;
    if (!this.pace || performance.now() - this.pace.time > STALE_MS) {
      this.pace = this.measure().pace;
      await delay(FIRST_ROUND_MS);
    }
    const { pace, readings } = this.measure();
    const rates = pace.since(this.pace);
    this.pace = pace;
    const { nodes, edges } = pipelineOf(container, rates, readings);
    this.markLosing(nodes);
    return {
      version: container.version,
      host: hostname(),
      startedAt: container.startedAt.getTime(),
      uptimeMs: Date.now() - container.startedAt.getTime(),
      cpuPercent: rates.cpuPercent,
      memoryBytes: process.memoryUsage.rss(),
      deadLetters: container.deadLetters.records,
      troubles: withTroublesOf(nodes, container.troubles()),
      nodes,
      edges,
    };
  }

  private measure() {
    const { container } = this;
    const steps = container.routes(true);
    const readings = readingsOf(container.components(), steps, container.meters());
    const pace = new Pace(steps.map(({ id, total }) => ({ id, total: readings.get(id)?.total ?? total })));
    return { pace, readings };
  }

  private markLosing(nodes: PipelineNode[]): void {
    const [now, before] = [performance.now(), this.losses];
    this.losses = new Map();
    for (const node of nodes) {
      const [count, seen] = [lostIn(node.losses), before.get(node.id)];
      if (count === 0) continue;
      const at = seen && count <= seen.count ? seen.at : now;
      this.losses.set(node.id, { count, at });
      if (now - at > LOSING_MS) continue;
      const lost = `records lost: ${node.losses!.map((loss) => `${loss.count} (${loss.reason})`).join(', ')}`;
      Object.assign(node, {
        health: 'failed',
        state: 'Losing',
        reason: [lost, node.reason].filter(Boolean).join('; '),
      });
    }
  }
}

/** A box that is amber or red is always in the list, also for a cause that leaves the container ready. */
function withTroublesOf(nodes: readonly PipelineNode[], known: Overview['troubles']): Overview['troubles'] {
  const troubles = [...known];
  for (const { kind, name, detail, health, state, reason = state.toLowerCase() } of nodes) {
    const subject = kind === 'buffer' ? detail : name;
    const isTold = troubles.some((told) => told.subject === subject || reason.includes(told.reason));
    if (state === 'Losing' || (health !== 'ok' && !isTold))
      troubles.push({ kind, subject, reason, blocking: health === 'failed' });
  }
  return troubles.sort((a, b) => Number(b.blocking) - Number(a.blocking));
}
