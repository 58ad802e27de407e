import { hostname } from 'node:os';
import { setting, tlsKeys, z, type Storage, type Wiring } from 'keelson';
import { CategorySplit, lookUp, type EventKind } from 'keelson/event';
import { fileNameFor } from 'keelson/files';

export const MEMORY_QUEUE = 'agent.memory';
/** Its name is no setting, so no edit can part a chain from its head. */
export const AUDIT_QUEUE = 'agent.audit';
export const RECEIVER = 'eventloggingagent';

const BY_CATEGORY = 'The suffix is a category, audit or default.';

export const agentSchema = z
  .object({
    agentid: setting
      .alias(setting.name().max(255), 'agent.id')
      .default(() => hostname())
      .describe('Names this agent in its events, and must be unique among agents. Default: the host name.'),
    agentsequencedir: setting
      .path()
      .default('data/audit-sequence')
      .describe('Where the last audit number is kept, besides the journal.'),
    'agent.receiver.custom.routeid.*': setting.family(
      setting.routes(),
      `Routes that run before enrichment. ${BY_CATEGORY}`,
    ),
    'event.correlationid.map.attribute': setting
      .alias(setting.name(), 'event.map.correlationid')
      .default('CorrelationID')
      .describe('The entry of customInfo that fills an empty correlationId.'),
    'event.subject.map.attribute': setting
      .alias(setting.name(), 'event.map.subject')
      .default('Subject')
      .describe('The entry of customInfo that fills an empty subject.'),
    'event.add.logSource.*': setting.family(z.string(), 'Sets that entry of logSource in every event.'),
    'event.add.customInfo.*': setting.family(z.string(), 'Sets that entry of customInfo in every event.'),
    'event.remove.logSource.*': setting.family(removal(), 'Removes that entry of logSource. It needs no value.'),
    'event.remove.customInfo.*': setting.family(removal(), 'Removes that entry of customInfo. It needs no value.'),
    'agent.receiver.buffer.*': setting.family(
      z.enum(['memory', 'jms']),
      `The buffer; memory unless set. ${BY_CATEGORY}`,
    ),
    'agent.buffer.max': setting.bytes().prefault('1GB').describe('Past this, a buffer slows its senders.'),
    'agent.buffer.jms.url': setting
      .url()
      .default('vm://eventloggingbroker')
      .describe('vm:// is the embedded journal; tcp://, stomp:// and ssl:// reach an ActiveMQ broker over STOMP.'),
    'agent.buffer.jms.queue': setting
      .name()
      .refine(
        (name) => ![MEMORY_QUEUE, AUDIT_QUEUE].includes(name),
        "that is the name of another of the agent's queues",
      )
      .default('event.logging.${agentid}.cache')
      .describe('The name of the jms buffer.'),
    'agent.buffer.jms.username': z.string().optional().describe('For a broker. The embedded journal needs none.'),
    'agent.buffer.jms.password': setting.secret().optional().describe('For a broker.'),
    ...tlsKeys.client,
    'agent.processing.custom.routeid.*': setting.family(
      setting.routes(),
      `Routes that run after the buffer. ${BY_CATEGORY}`,
    ),
    'agent.processing.signing.*': setting.family(z.boolean(), 'Audit events are always signed, and no others are.'),
    'agent.sender.destination.*': setting.family(
      setting.routes().min(1, 'name at least one route'),
      `Routes that each get every event; eventlogcollector unless set. ${BY_CATEGORY}`,
    ),
  })
  .superRefine((config, context) => {
    for (const [suffix, signs] of Object.entries(config['agent.processing.signing.*'])) {
      if (signs === (suffix.toLowerCase() === 'audit')) continue;
      const message = signs
        ? 'only audit events are signed. Set audit = true on their input, or the flag in a receiver route'
        : 'audit events are always signed';
      context.addIssue({ code: 'custom', path: ['agent.processing.signing.*', suffix], message });
    }
  });

export type AgentConfig = z.output<typeof agentSchema>;

function removal() {
  return z.string().regex(/^(true)?$/i, 'this key takes no value. Delete the line to keep the entry');
}

/** What the settings say about one kind of event, stage by stage. */
export function choicesOf(config: AgentConfig) {
  const choice = <Entry>(table: Record<string, Entry>, fallback: Entry) => ({
    table,
    of: (kind: EventKind) => lookUp(table, kind) ?? fallback,
  });
  return {
    receiving: choice(config['agent.receiver.custom.routeid.*'], []),
    buffer: choice(config['agent.receiver.buffer.*'], 'memory'),
    processing: choice(config['agent.processing.custom.routeid.*'], []),
    destination: choice(config['agent.sender.destination.*'], ['eventlogcollector']),
  };
}

/** The whole path of each kind of event, as long as no route changes its category. */
export function agentWiring(config: AgentConfig): Wiring {
  const choices = choicesOf(config);
  const { receiving, buffer, processing, destination } = choices;
  const { ways } = new CategorySplit(
    Object.values(choices).map(({ table }) => table),
    (kind) => {
      const isJms = buffer.of(kind) === 'jms';
      const buffers = [kind.audit && 'sealed and journaled', isJms && `jms buffer ${config['agent.buffer.jms.queue']}`];
      const held = buffers.filter(Boolean).join(', then ') || 'memory buffer';
      const late = processing.of(kind);
      return {
        via: [...receiving.of(kind), ...late],
        to: destination.of(kind),
        held: late.length > 0 ? `${held} before ${late[0]}` : held,
      };
    },
  );
  return {
    routes: [RECEIVER],
    paths: ways.map(({ label, choice: { via, to, held } }) => ({ from: RECEIVER, via, to, note: `${label}; ${held}` })),
  };
}

/** In `agentsequencedir`. */
export function sequenceFileOf(config: AgentConfig): string {
  return `${fileNameFor(config.agentid)}.json`;
}

export function hasBroker(config: AgentConfig): boolean {
  return !/^vm:/i.test(config['agent.buffer.jms.url']);
}

export function agentStorage(config: AgentConfig): Storage[] {
  const sequence = { key: 'agentsequencedir', path: config.agentsequencedir, files: [sequenceFileOf(config)] };
  const buffer = { service: `the queue ${config['agent.buffer.jms.queue']} at its ActiveMQ broker` };
  return hasBroker(config) ? [sequence, buffer] : [sequence];
}
