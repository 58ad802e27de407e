import { hostname } from 'node:os';
import { setTimeout as delay } from 'node:timers/promises';
import { Pace, type Admin } from 'keelson/admin';
import type { Overview } from './api.js';
import { pipelineOf } from './pipeline.js';

/** Pages ask once a second. However many there are, they share a look this old. */
const FRESH_MS = 700;
/** After a longer pause the rates would be averages, so they are measured anew. */
const STALE_MS = 5000;
const FIRST_ROUND_MS = 250;

export class Observer {
  private pace: Pace | undefined;
  private latest: { at: number; overview: Promise<Overview> } | undefined;

  constructor(private readonly container: Admin) {}

  overview(): Promise<Overview> {
    const at = performance.now();
    if (!this.latest || at - this.latest.at > FRESH_MS) this.latest = { at, overview: this.look() };
    return this.latest.overview;
  }

  private async look(): Promise<Overview> {
    const { container } = this;
    if (!this.pace || performance.now() - this.pace.time > STALE_MS) {
      this.pace = new Pace(container.routes(true));
      await delay(FIRST_ROUND_MS);
    }
    const before = this.pace;
    const rates = (this.pace = new Pace(container.routes(true))).since(before);
    return {
      version: container.version,
      host: hostname(),
      uptimeMs: Date.now() - container.startedAt.getTime(),
      cpuPercent: rates.cpuPercent,
      memoryBytes: process.memoryUsage.rss(),
      deadLetters: container.deadLetters.records,
      troubles: container.troubles(),
      ...pipelineOf(container, rates),
    };
  }
}
