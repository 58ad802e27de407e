import type { Command } from '../../container/command.js';
import type { Container } from '../../container/container.js';
import { isInternal } from '../../routing/route.js';
import { counted } from '../output.js';
import { countFrom } from '../syntax.js';
import { durationText, sizeText } from './layout.js';
import { routeNote, routeRows } from './route-rows.js';
import { pause } from './waiting.js';

const LINES_AROUND_TABLE = 6;

export function topCommand(container: Container): Command {
  const sample = () => ({
    time: performance.now(),
    cpu: process.cpuUsage(),
    routes: [
      ...routeRows(container, true).filter(({ id }) => id.startsWith('input:')),
      ...routeRows(container, false).filter(({ id }) => !isInternal(id) || !id.startsWith('input:')),
    ],
  });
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
      let before = sample();
      for (let round = 0; round < rounds && (await pause(delay * 1000, signal)); round++) {
        const now = sample();
        const seconds = (now.time - before.time) / 1000;
        const totals = new Map(before.routes.map(({ id, total }) => [id, total]));
        const backlogs = new Map<string | undefined, number>();
        for (const { to, records } of container.kernel.queues.list()) {
          const id = to?.split(':')[0];
          backlogs.set(id, (backlogs.get(id) ?? 0) + records);
        }
        const rows = now.routes
          .map((route) => ({
            ...route,
            rate: Math.max(Math.round((route.total - (totals.get(route.id) ?? 0)) / seconds), 0),
            queued: backlogs.get(route.id) ?? 0,
          }))
          .sort((a, b) => b.rate - a.rate);
        const cpu = (now.cpu.user + now.cpu.system - before.cpu.user - before.cpu.system) / 10_000 / seconds;
        live?.clear();
        if (!options.json && options.format) print(summaryOf(container, cpu), 'strong');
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

function summaryOf({ startedAt, kernel, sidings }: Container, cpuPercent: number): string {
  const queuedBytes = kernel.queues.list().reduce((sum, { bytes }) => sum + bytes, 0);
  return [
    `up ${durationText(Date.now() - startedAt.getTime())}`,
    `CPU ${Math.round(cpuPercent)}%`,
    `memory ${sizeText(process.memoryUsage.rss())}`,
    `queues ${sizeText(queuedBytes)}`,
    counted(sidings.deadLetters.records, 'dead letter'),
  ].join(', ');
}
