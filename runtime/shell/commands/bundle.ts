import type { Command } from '../../container/command.js';
import type { Container } from '../../container/container.js';

export function bundleCommands(container: Container): Command[] {
  return [
    {
      name: 'bundle:list',
      description: 'Lists the bundles.',
      lists: true,
      run: ({ table }) =>
        table(container.bundles(), {
          ID: ({ id }) => id,
          State: ({ state }) => state,
          Version: ({ version }) => version,
          Name: ({ name }) => name,
        }),
    },
  ];
}
