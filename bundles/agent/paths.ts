import type { Wiring } from 'keelson';
import { CategorySplit, lookUp, type EventKind } from 'keelson/event';
import type { AgentConfig } from './settings.js';

export const RECEIVER = 'eventloggingagent';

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
