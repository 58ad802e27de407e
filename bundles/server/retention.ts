import { setTimeout as delay } from 'node:timers/promises';
import { Batch, type Context } from 'keelson';
import type { AuditService } from '../audit/service.js';
import { footprint } from './store/database.js';
import type { ServerConfig } from './settings.js';
import type { Store } from './store/store.js';
import { keyOf, parseEvent } from './store/stored-event.js';
import type { RowSummary } from './sweep.js';
import { explainFailure } from './store/target.js';

/** The store is weighed again after this much, since other servers may be deleting too. */
const STEP_BYTES = 64 * 2 ** 20;
/** The last stretch goes half at a time, since a row can free up to twice its estimate. */
const HALVINGS = 8;

export function hasRetention(config: ServerConfig): boolean {
  return config['retention.size'] !== undefined || Object.values(config['retention.age.*']).some(Number.isFinite);
}

export async function runRetention(ctx: Context<ServerConfig>, store: Store, audit: AuditService, signal: AbortSignal) {
  const retention = new Retention(ctx, store, audit, signal);
  let lastFault: string | undefined;
  for (;;) {
    let fault: string | undefined;
    try {
      if (!store.isNewFile) await retention.run();
    } catch (error) {
      signal.throwIfAborted();
      fault = explainFailure(store.target, error);
      if (fault !== lastFault) ctx.log.warn(`retention failed, and will be tried again: ${fault}`);
    }
    lastFault = fault;
    await delay(ctx.config['retention.interval'], undefined, { signal });
  }
}

/** Each rule walks through the rows in the order in which they were stored, and remembers how far it has come. */
class Retention {
  /** By the suffix of its key, as the column `category` would hold it. */
  private readonly ages: Map<string, number>;
  private readonly reached = new Map<string, number>();
  private generation = 0;
  private isOverSize = false;
  private hasDeleted = false;

  constructor(
    private readonly ctx: Context<ServerConfig>,
    private readonly store: Store,
    private readonly audit: AuditService,
    private readonly signal: AbortSignal,
  ) {
    const ages = Object.entries(ctx.config['retention.age.*']);
    this.ages = new Map(ages.map(([suffix, age]) => [keyOf(suffix.toLowerCase()), age]));
  }

  async run(): Promise<void> {
    for (const [suffix, age] of this.ages) if (age < Infinity) await this.deleteOld(suffix, age);
    const maxBytes = this.ctx.config['retention.size'];
    if (maxBytes !== undefined) await this.makeRoom(maxBytes);
    if (!this.hasDeleted) return;
    this.hasDeleted = false;
    void this.store.summarise().catch((error: unknown) => {
      if (!this.signal.aborted)
        this.ctx.log.warn(`summaries were not built: ${explainFailure(this.store.target, error)}`);
    });
  }

  private ruleOf([, , , , category, audit]: RowSummary): string {
    if (audit) return 'audit';
    return category !== 'audit' && this.ages.has(category) ? category : 'default';
  }

  private async deleteOld(suffix: string, age: number): Promise<void> {
    await this.sweep(`retention.age.${suffix}`, (row) => {
      const [stored, now] = [row[3] / 1000, Date.now()];
      // A row that was stored while the clock was far ahead must not shield all later ones.
      if (stored > now + age + 60_000) return 'keep';
      if (stored > now - age) return 'stop';
      return this.ruleOf(row) === suffix ? 'delete' : 'keep';
    });
  }

  private async makeRoom(maxBytes: number): Promise<void> {
    const { config, log } = this.ctx;
    const isSpared = (row: RowSummary) =>
      row[5] ? !config['retention.size.audit'] : this.ages.get(this.ruleOf(row)) === Infinity;
    let halvings = 0;
    for (
      let excess;
      (excess = (await this.store.readInBackground('usedBytes', [], { signal: this.signal })) - maxBytes) > 0;
    ) {
      if (excess <= 2 * STEP_BYTES) halvings++;
      let left = halvings > HALVINGS ? excess : Math.min(excess / 2, STEP_BYTES);
      await this.sweep('retention.size', (row) => {
        if (left <= 0) return 'stop';
        if (isSpared(row)) return 'keep';
        left -= footprint(1, row[2]);
        return 'delete';
      });
      if (left > 0 && !this.isOverSize) log.warn('the store is over retention.size, and holds only events to keep');
      this.isOverSize = left > 0;
      if (left > 0 || halvings > HALVINGS) return;
    }
  }

  private async sweep(key: string, judge: (row: RowSummary) => 'delete' | 'keep' | 'stop'): Promise<void> {
    for (let verdict; verdict !== 'stop';) {
      if (this.generation !== this.store.generation) this.reached.clear();
      this.generation = this.store.generation;
      let reached = this.reached.get(key) ?? 0;
      const rows = await this.store.readInBackground('rowsAfter', [reached], { signal: this.signal });
      if (rows.length === 0) return;
      const expired: RowSummary[] = [];
      for (const row of rows) {
        if ((verdict = judge(row)) === 'stop') break;
        if (verdict === 'delete') expired.push(row);
        reached = row[1];
      }
      if (expired.length > 0) await this.delete(expired, key);
      this.reached.set(key, reached);
    }
  }

  /** The markers for sealed events are committed with the deletion. */
  private async delete(rows: readonly RowSummary[], key: string): Promise<void> {
    const heads = rows.filter((row) => row[5]).map(([time, id, bytes]): [number, number, number] => [time, id, bytes]);
    const sealed = (await this.store.readInBackground('eventsOf', [heads], { signal: this.signal })).map(parseEvent);
    const markers = this.audit.markersFor(Batch.from(sealed), 'retention', key);
    await this.store.commit({ remove: rows.map((row) => row[1]), markers }, this.generation);
    this.hasDeleted = true;
    this.ctx.dropped('retention', rows.length);
  }
}
