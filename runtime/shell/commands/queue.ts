import { counted } from '../../common/words.js';
import type { Command } from '../../container/command.js';
import type { Container } from '../../container/container.js';
import type { QueueStatus } from '../../container/host/queues.js';
import { durationText, sizeText } from './layout.js';
import { explainingDelay, refuseUndeployed, routeParameter } from './route.js';

export function queueCommands(container: Container): Command[] {
  const { queues } = container.kernel;
  return [
    {
      name: 'queue:list',
      description: 'Lists the queues, also those whose owner is gone but that still hold records.',
      lists: true,
      run: ({ table }) =>
        table(
          queues.list().sort((a, b) => a.name.localeCompare(b.name)),
          {
            Queue: ({ name }) => name,
            Mode: ({ mode }) => mode,
            Records: ({ records }) => records,
            Size: ({ bytes }) => sizeText(bytes),
            Limit: ({ maxBytes }) => sizeText(maxBytes),
            Oldest: ({ oldest }) => (oldest === undefined ? undefined : durationText(Date.now() - oldest)),
            Owner: ({ owner }) => owner,
            Note: noteOn,
          },
        ),
    },
    {
      name: 'queue:drain',
      description: 'Sends the backlog of a queue whose owner is gone to a route. After Ctrl-C the rest stays.',
      arguments: [
        {
          usage: '<queue>',
          description: "The queue's name.",
          complete: () => queues.list().flatMap(({ name, owner }) => (owner ? [] : name)),
        },
        routeParameter(container, '<route>', 'The route that gets the records.'),
      ],
      async run(call) {
        const [name, route] = call.args;
        refuseUndeployed(container, route);
        const count = await explainingDelay(container, queues.drain(name, route, call.signal), call);
        return `Sent ${counted(count, 'record')} from queue ${name} to ${route}`;
      },
    },
  ];
}

function noteOn({ owner, to, problem, damagedBytes }: QueueStatus): string {
  return [
    owner === undefined && (to === undefined ? 'its owner is gone; see queue:drain' : `draining to ${to}`),
    problem,
    damagedBytes > 0 && `${sizeText(damagedBytes)} damaged and set aside`,
  ]
    .filter(Boolean)
    .join('; ');
}
