import type { Command } from '../../container/command.js';
import type { Container } from '../../container/container.js';
import { underlined } from './layout.js';

export function serviceCommands(container: Container): Command[] {
  return [
    {
      name: 'service:list',
      aliases: ['ls'],
      description: 'Lists the services, with who provides and who uses each.',
      arguments: [
        {
          usage: '[name]',
          description: 'Only those with this text in their name.',
          complete: () => container.services().map(({ name }) => name),
        },
      ],
      options: [
        { usage: '-a, --all', description: 'Lists all, as is the default.' },
        { usage: '-n, --names', description: 'Prints only the names.' },
      ],
      lists: true,
      run({ args: [text = ''], options, print, table }) {
        const rows = container
          .services()
          .filter(({ name }) => name.includes(text))
          .sort((a, b) => a.name.localeCompare(b.name));
        if (options.json) return table(rows, {});
        for (const { name, providedBy, usedBy } of rows) {
          const users = usedBy.length > 0 ? ['Used by:', ...usedBy.map((user) => ` ${user}`)] : [];
          print(
            options.names
              ? name
              : [underlined(`[${name}]`), 'Provided by :', ` ${providedBy}`, ...users, ''].join('\n'),
          );
        }
      },
    },
  ];
}
