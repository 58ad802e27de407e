import { join } from 'node:path';
import { messageOf, type Batch, type Context, type QueueHandle } from 'keelson';
import { Checkpoint, fileNameFor } from 'keelson/files';
import { getKey } from 'keelson/records';
import { Backoff } from 'keelson/tasks';
import type { AuditService, ChainHead } from '../audit/service.js';
import { AUDIT_QUEUE, type AgentConfig } from './settings.js';

const FORMAT_VERSION = 1;

/** The head of the chain of each agentid that this agent has had. */
type Heads = Record<string, ChainHead>;

/**
 * Numbers, seals and journals audit events in one commit. The head lives in the queue's state alone, which all versions
 * of the agent share; the sequence file is a second copy, for the day that the journal is lost.
 */
export class AuditJournal {
  private failing = false;

  private constructor(
    private readonly ctx: Context<AgentConfig>,
    private readonly audit: AuditService,
    readonly queue: QueueHandle,
    private readonly file: Checkpoint<ChainHead>,
  ) {}

  static async open(ctx: Context<AgentConfig>, audit: AuditService, to: string): Promise<AuditJournal> {
    const { config } = ctx;
    const queue = await ctx.queue(AUDIT_QUEUE, { mode: 'disk', maxBytes: config['agent.buffer.max'], to });
    const path = join(config.agentsequencedir, `${fileNameFor(config.agentid)}.json`);
    const onDamage = () => ctx.log.warn(`${path} was damaged, so the audit numbers go on from the journal alone`);
    const file = await ctx.keep(path, () => Checkpoint.openOrDiscard<ChainHead>(path, FORMAT_VERSION, onDamage));
    return new AuditJournal(ctx, audit, queue, file);
  }

  /** Resolves when the events are synced and the sequence file has their numbers. */
  async put(events: Batch): Promise<void> {
    let head: ChainHead | undefined;
    await this.queue.put(events, (fresh) => {
      const sealed = this.audit.seal(fresh, this.ctx.config.agentid, this.head);
      head = sealed.head;
      return { batch: sealed.batch, state: { ...this.heads, [this.ctx.config.agentid]: head } };
    });
    // Only after the journal: a number in the file whose event a crash took would be a gap.
    if (head) await this.save(head);
  }

  private get heads(): Heads {
    return (this.queue.state ?? {}) as Heads;
  }

  private get head(): ChainHead | undefined {
    const [journaled, saved] = [getKey(this.heads, this.ctx.config.agentid), this.file.value];
    return saved && saved.last > (journaled?.last ?? 0) ? saved : journaled;
  }

  /** The events are journaled by now, so a failure must not make their sender hand them in again. */
  private async save(head: ChainHead): Promise<void> {
    const { ctx } = this;
    for (const backoff = new Backoff(); ; await backoff.wait(ctx.signal)) {
      try {
        const saved = this.file.value;
        await this.file.save(saved && saved.last > head.last ? saved : head);
        if (this.failing) ctx.problem(undefined);
        this.failing = false;
        return;
      } catch (error) {
        this.failing = true;
        ctx.problem(`audit events wait, because agentsequencedir cannot be written: ${messageOf(error)}`);
        if (ctx.signal.aborted) return;
      }
    }
  }
}
