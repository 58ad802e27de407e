import { DatabaseSync } from '@photostructure/sqlite';
import { routes } from '../agent/support.ts';
import { openShell } from '../shell/support.ts';
import { until } from '../support/waiting.ts';

export { routes };
export const SERVER_CFG = 'etc/org.talend.eventlogging.server.cfg';
export const AGENT = { 'etc/org.talend.eventlogging.agent.cfg': { agentid: 'agent1' } };

/** A container with a server and a shell. `settings` are keys, or the text of the cfg file. */
export async function startServer(settings = {}, files = {}) {
  const running = await openShell({ [SERVER_CFG]: settings, ...files });
  const events = () => running.admin.service('events');
  const search = async (query = {}) => (await events().search({ limit: 10_000, ...query })).events;
  return {
    ...running,
    events,
    search,
    receive: (records) => running.send('eventlogcollector', records),
    /** Sends through the agent, and waits until all that it has buffered is stored. */
    async throughAgent(records) {
      await running.send('eventloggingagent', records);
      await until(() => running.admin.queues().every((queue) => queue.records === 0), 'empty buffers');
    },
    messages: async (query?) => (await search(query)).map((event) => event.logMessage),
    async configure(changed) {
      running.home.write(SERVER_CFG, typeof settings === 'string' ? changed : { ...settings, ...changed });
      await running.refresh();
    },
    problem: (pattern) => until(() => pattern.test(running.diagnostics()), `a problem like ${pattern}`),
  };
}

export function onSqlite(path, statement) {
  const file = new DatabaseSync(path, { timeout: 10_000 });
  try {
    return file.prepare(statement).all();
  } finally {
    file.close();
  }
}

export const EPOCH = Date.UTC(2026, 0, 1);
export const at = (second) => new Date(EPOCH + 1000 * second).toISOString();

/** Events `m0`, `m1` and so on, a second apart. */
export function numbered(count, more: (index: number) => object = () => ({})) {
  return Array.from({ length: count }, (_, index) => ({
    eventUUID: `uuid-${index}`,
    logMessage: `m${index}`,
    logTimestamp: at(index),
    ...more(index),
  }));
}
