import { join } from 'node:path';
import { messageOf, tlsKeys, type Batch, type Context, type Plan, type QueueHandle } from 'keelson';
import type { Admin } from 'keelson/admin';
import { CategorySplit } from 'keelson/event';
import { Checkpoint } from 'keelson/files';
import { getKey } from 'keelson/records';
import { Backoff } from 'keelson/tasks';
import type { ActiveMq } from '../activemq/service.js';
import type { AuditService, ChainHead } from '../audit/service.js';
import { AUDIT_QUEUE, MEMORY_QUEUE, choicesOf, hasBroker, sequenceFileOf, type AgentConfig } from './settings.js';

/** Takes enriched events. */
export const BUFFER = 'agent:buffer';
/** Takes events that another agent has sealed. */
export const BUFFER_SEALED = 'agent:journal-sealed';
const FORMAT_VERSION = 1;

const MEMORY = 'agent:memory';
const JMS = 'agent:jms';
const JOURNAL = 'agent:journal';
const JOURNALED = 'agent:journaled';
const BROKER = 'agent:broker';

/** Declares the buffers, which hand their events to the route `next`. */
export async function declareBuffers(ctx: Context<AgentConfig>, audit: AuditService, next: string): Promise<void> {
  const maxBytes = ctx.config['agent.buffer.max'];
  const memory = await ctx.queue(MEMORY_QUEUE, { mode: 'memory', maxBytes, to: next });
  const journal = await AuditJournal.open(ctx, audit, JOURNALED);
  const jms = await openJmsBuffer(ctx, next);
  const { buffer } = choicesOf(ctx.config);

  const entering = new CategorySplit([buffer.table], (kind) =>
    kind.audit ? JOURNAL : buffer.of(kind) === 'jms' ? JMS : MEMORY,
  );
  // The journal is a better buffer than memory, so only jms is a further step.
  const journaled = new CategorySplit([buffer.table], (kind) => (buffer.of(kind) === 'jms' ? JMS : next));
  ctx.dispatch(BUFFER, planOf(entering), { sendsTo: [JOURNAL, JMS, MEMORY] });
  ctx.dispatch(JOURNALED, planOf(journaled), { sendsTo: [JMS, next] });
  ctx.batchRoute(MEMORY, (batch) => memory.put(batch), { relay: true });
  ctx.batchRoute(JMS, (batch) => jms.put(batch), { relay: true });
  ctx.batchRoute(JOURNAL, (batch) => journal.put(batch), { relay: true });
  ctx.batchRoute(BUFFER_SEALED, (batch) => journal.queue.put(batch), { relay: true });
}

function planOf(split: CategorySplit<string>): Plan {
  return (batch) => split.split(batch).map(([events, route]) => [events, { via: [], to: [route] }]);
}

/** Before a broker stands a memory queue of the same name, which goes to disk while the broker is away. */
async function openJmsBuffer(ctx: Context<AgentConfig>, next: string) {
  const { config } = ctx;
  const name = config['agent.buffer.jms.queue'];
  const maxBytes = config['agent.buffer.max'];
  for (const earlier of await earlierQueues(ctx, name)) await ctx.queue(earlier, { mode: 'disk', maxBytes, to: next });
  if (!hasBroker(config)) {
    // For batches that were on their way to a broker when the URL changed.
    ctx.dispatch(BROKER, (batch) => [[batch, { via: [], to: [next] }]], { sendsTo: [next] });
    return ctx.queue(name, { mode: 'disk', maxBytes, to: next });
  }
  const activeMq = ctx.use<ActiveMq>('activemq');
  const queue = {
    url: config['agent.buffer.jms.url'],
    queue: name,
    username: config['agent.buffer.jms.username'],
    password: config['agent.buffer.jms.password'],
    tls: Object.fromEntries(Object.entries(config).filter(([key]) => key in tlsKeys.client)),
  };
  const producer = await activeMq.producer(ctx, queue);
  ctx.batchRoute(BROKER, producer.send, { window: producer.window });
  await activeMq.consume(ctx, queue, (batch) => ctx.send(next, batch));
  return ctx.queue(name, { mode: 'memory', maxBytes, to: BROKER });
}

/** The names that the jms buffer had before, as long as they may hold events. A new name strands no backlog. */
async function earlierQueues(ctx: Context<AgentConfig>, name: string): Promise<string[]> {
  const path = join(ctx.dataFolder, 'jms-queues.json');
  const names = await ctx.keep(path, () => Checkpoint.openOrDiscard<string[]>(path, 1));
  const queues = ctx.use<Admin>('keelson.container').queues();
  const self = queues.find((queue) => queue.name === AUDIT_QUEUE)?.owner;
  const isInUse = (earlier: string) =>
    queues.some((queue) => queue.name === earlier && (queue.owner === undefined || queue.owner === self));
  const earlier = (names.value ?? []).filter((other) => other !== name && isInUse(other));
  if (!names.value?.includes(name)) await names.save([...earlier, name]);
  return earlier;
}

/** The head of the chain of each agentid that this agent has had. */
type Heads = Record<string, ChainHead>;

/**
 * Numbers, seals and journals audit events in one commit. The head lives in the queue's state alone, which all versions
 * of the agent share; the sequence file is a second copy, for the day that the journal is lost.
 */
class AuditJournal {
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
    const path = join(config.agentsequencedir, sequenceFileOf(config));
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
