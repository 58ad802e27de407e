// The commands about the container as a whole, and about the shell itself.
import type { Command, CommandCall } from '../../container/command.js';
import { FILTERS } from '../filters.js';
import { HistoryFile } from '../history.js';
import { findCommand } from '../lookup.js';
import type { Session } from '../session.js';
import { helpFor, type Syntax } from '../syntax.js';

export function shellCommands(session: Session): Command[] {
  const { container, shutDown } = session.host;
  return [
    {
      name: 'system:shutdown',
      aliases: ['halt'],
      description: 'Stops the container cleanly.',
      options: [{ usage: '-f, --force', description: 'Does not ask first, as is the default.' }],
      run() {
        session.leaving = true;
        shutDown();
      },
    },
    { name: 'system:version', description: "Prints Keelson's version.", run: () => container.version },
    {
      name: 'shell:help',
      aliases: ['help', 'man'],
      description: 'Lists the commands, or explains one.',
      arguments: [
        {
          usage: '[command]',
          description: 'A command, or a scope such as bundle.',
          complete: () => [...session.commands(), ...FILTERS].map(({ name }) => name),
        },
      ],
      lists: true,
      run: (call) => help(session.commands(), call),
    },
    {
      name: 'shell:history',
      description: 'Lists the lines that were typed at a terminal, apart from those that hold a secret.',
      run({ print }) {
        const lines = new HistoryFile(container.kernel.home).load().reverse();
        lines.forEach((line, index) => print(`${String(index + 1).padStart(5)}  ${line}`));
      },
    },
    {
      name: 'shell:echo',
      description: 'Prints its words.',
      arguments: [{ usage: '[words...]', description: 'What to print.' }],
      run: ({ args }) => args.join(' '),
    },
    {
      name: 'shell:clear',
      aliases: ['clear'],
      description: 'Clears the screen.',
      run: ({ screen }) => screen?.clear(),
    },
    {
      name: 'shell:logout',
      aliases: ['exit', 'quit'],
      description: 'Leaves the shell, as Ctrl-D does. In keelson run, that stops the container.',
      run() {
        session.leaving = true;
      },
    },
  ];
}

function help(commands: readonly Syntax[], { args: [topic], options, print, table }: CommandCall): string | void {
  const inScope = commands.filter(({ name }) => topic === undefined || name.startsWith(`${topic.replace(/:$/, '')}:`));
  if (inScope.length === 0) return helpFor(findCommand(topic, [...commands, ...FILTERS], []));
  const rows = inScope
    .map(({ name, description, aliases = [] }) => ({ name, description, aliases }))
    .sort((a, b) => a.name.localeCompare(b.name));
  table(rows, { Command: ({ name }) => name, Description: ({ description }) => description.replace(/\. .*/, '.') });
  if (topic !== undefined || options.json || !options.format) return;
  print(
    `\nAfter a |: ${FILTERS.map(({ name }) => name).join(', ')}. COMMAND --help shows a command's options.`,
    'faint',
  );
}
