import type { Command } from '../../container/command.js';
import type { Container } from '../../container/container.js';
import { routeNote, routeRows } from './route-rows.js';

export function routeCommands(container: Container): Command[] {
  return [
    {
      name: 'route:list',
      aliases: ['camel:route-list'],
      description: 'Lists the routes, with who waits for what.',
      options: [{ usage: '-a, --all', description: 'Also lists the steps inside components, whose IDs have a colon.' }],
      lists: true,
      run: ({ options, table }) =>
        table(routeRows(container, options.all === true), {
          Route: ({ id }) => id,
          Status: ({ state }) => state,
          'Total #': ({ total }) => total,
          'Failed #': ({ failed }) => failed,
          'Inflight #': ({ inflight, waiting }) => inflight + waiting,
          Owner: ({ owner }) => owner,
          Note: routeNote,
        }),
    },
  ];
}
