import { blocksOf } from '../support/manual.ts';
import { until } from '../support/waiting.ts';

export const STORE = { 'etc/org.talend.eventlogging.agent.cfg': '', 'etc/org.talend.eventlogging.server.cfg': '' };

/** The cfg files of a page that `changes` names, for `makeHome`. Each gets those keys, such as a test's own addresses. */
export function examples(page, changes: Record<string, object>) {
  const blocks = blocksOf(`docs/${page}.md`);
  return Object.fromEntries(
    Object.entries(changes).map(([name, keys]) => {
      const { file, text } = blocks.find((block) => block.file === `etc/${name}.cfg`);
      const kept = text.split('\n').filter((line) => !(line.split(' = ')[0] in keys));
      return [file, [...kept, ...Object.entries(keys).map(([key, value]) => `${key} = ${value}`)].join('\n')];
    }),
  );
}

/** The stored events, once there are any. */
export const stored = (running) =>
  until(async () => {
    const events = await running.rows('event:search');
    return events.length > 0 && events;
  });
