import { pause } from '../../common/promises.js';
import { counted } from '../../common/words.js';
import type { Command } from '../../container/command.js';
import type { Container } from '../../container/container.js';
import { routeNote, routeRows } from '../../container/status/route-rows.js';
import { Pace } from '../../routing/route-status.js';
import { countFrom } from '../syntax.js';
import { durationText, sizeText } from './layout.js';

const LINES_AROUND_TABLE = 6;

export function topCommand(container: Container): Command {
  const listRoutes = () => [
    ...routeRows(container, true).filter(({ id }) => id.startsWith('input:')),
    ...routeRows(container, false).filter(({ id }) => !id.startsWith('input:')),
  ];
  return {
    name: 'route:top',
    aliases: ['top'],
    description: 'Shows the records a second at each input and route, with backlog, CPU and memory.',
    options: [
      { usage: '-n, --count <n>', description: 'Ends after n rounds. Default: never on a terminal, otherwise 1.' },
      { usage: '-d, --delay <seconds>', description: 'The length of a round. Default: 1.' },
    ],
    lists: true,
    async run({ options, print, table, drained, screen, signal }) {
      const rounds = countFrom(options.count, '-n', screen ? Infinity : 1);
      const delay = Number(options.delay ?? 1);
      if (!(delay >= 0.1 && delay <= 86_400)) throw new Error('-d must be from 0.1 to 86400 seconds');
      const live = options.json ? undefined : screen;
      let before = new Pace(listRoutes());
      for (let round = 0; round < rounds && (await pause(delay * 1000, signal)); round++) {
        const routes = listRoutes();
        const now = new Pace(routes);
        const rates = now.since(before);
        const backlogs = new Map<string | undefined, number>();
        for (const { to, records } of container.kernel.queues.list()) {
          const id = to?.split(':')[0];
          backlogs.set(id, (backlogs.get(id) ?? 0) + records);
        }
        const rows = routes
          .map((route) => ({
            ...route,
            rate: rates.of(route.id),
            queued: backlogs.get(route.id) ?? 0,
          }))
          .sort((a, b) => b.rate - a.rate);
        live?.clear();
        if (!options.json && options.format) print(summaryOf(container, rates.cpuPercent), 'strong');
        table(rows.slice(0, live && Math.max(live.rows - LINES_AROUND_TABLE, 1)), {
          Route: ({ id }) => id,
          Status: ({ state }) => state,
          'Rate /s': ({ rate }) => rate,
          'Total #': ({ total }) => total,
          'Failed #': ({ failed }) => failed,
          'Inflight #': ({ inflight, waiting }) => inflight + waiting,
          'Queued #': ({ queued }) => queued,
          ...(rows.some(routeNote) && { Note: routeNote }),
        });
        await drained();
        before = now;
      }
    },
  };
}

function summaryOf({ startedAt, kernel }: Container, cpuPercent: number): string {
  const queuedBytes = kernel.queues.list().reduce((sum, { bytes }) => sum + bytes, 0);
  return [
    `up ${durationText(Date.now() - startedAt.getTime())}`,
    `CPU ${Math.round(cpuPercent)}%`,
    `memory ${sizeText(process.memoryUsage.rss())}`,
    `queues ${sizeText(queuedBytes)}`,
    counted(kernel.deadLetters.store.records, 'dead letter'),
  ].join(', ');
}
