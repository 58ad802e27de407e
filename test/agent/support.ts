import { bundle, makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { until } from '../support/waiting.ts';

export const AGENT_CFG = 'etc/org.talend.eventlogging.agent.cfg';

/** The file of a bundle with these routes, each given as the text of its function. */
export function routes(handlers, name = 'routes') {
  const declared = Object.entries(handlers).map(([id, handler]) => `ctx.route('${id}', ${String(handler)});`);
  return { [`deploy/${name}.ts`]: bundle(name, declared.join('\n')) };
}

export function agentHome(settings = {}, files = {}) {
  return makeHome({ [AGENT_CFG]: typeof settings === 'string' ? settings : withDefaults(settings), ...files });
}

function withDefaults(settings) {
  return { agentid: 'agent1', 'agent.sender.destination.default': 'out', ...settings };
}

/** A container with an agent. Unless `collects` is false, what reaches the route `out` is added to `events`. */
export async function startAgent(home, { collects = true } = {}) {
  const running = await startContainer(home);
  const events = collects ? running.collect('out') : [];
  return {
    ...running,
    home,
    events,
    receive: (records) => running.send('eventloggingagent', records),
    async configure(settings) {
      home.write(AGENT_CFG, withDefaults(settings));
      await running.refresh();
    },
    arrived: (count) => until(() => events.length >= count && events, `${count} events`),
    queue: (name) => running.admin.queues().find((queue) => queue.name === name),
    audit: () => running.admin.service('audit'),
  };
}

export function auditEvents(count, more = {}) {
  return Array.from({ length: count }, (_, index) => ({ logMessage: `event ${index + 1}`, audit: true, ...more }));
}

export const pluck = (events, field) => events.map((event) => event[field]);
export const upTo = (last) => Array.from({ length: last }, (_, index) => index + 1);
