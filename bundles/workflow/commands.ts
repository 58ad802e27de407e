import type { Command, CommandParameter } from 'keelson';
import { agentsOf, type AgentStatus } from './running.js';

type Kind = AgentStatus['kind'];

export function workflowCommands(home: string): Command[] {
  const named = <Of extends Kind>(kind: Of, name: string) => {
    const agents = agentsOf(home, kind);
    const agent = agents.get(name) ?? agents.get(name.replace(`workflow.${kind}-`, ''));
    if (agent) return agent;
    const others = agents.size > 0 ? `; there is ${[...agents.keys()].join(', ')}` : '';
    throw new Error(`no ${kind} agent ${name} is running${others}`);
  };
  const nameOf = (kind: Kind): CommandParameter => ({
    usage: '<name>',
    description: `The NAME of workflow.${kind}-NAME.cfg`,
    complete: () => agentsOf(home, kind).keys(),
  });
  return [
    {
      name: 'workflow:list',
      description: 'Lists the collection and forwarding agents, with their counts and progress',
      lists: true,
      showsSettings: true,
      run({ table }) {
        const agents = [...agentsOf(home, 'collection').values(), ...agentsOf(home, 'forwarding').values()];
        table(
          agents.map((agent) => agent.status()),
          {
            Name: (row) => row.name,
            Kind: (row) => row.kind,
            State: (row) => row.state,
            Files: (row) => row.files,
            Cancelled: (row) => row.cancelled,
            Records: (row) => row.records,
            Waiting: (row) => row.waiting,
            'Current file': progressOf,
            Problem: (row) => row.problem,
          },
        );
      },
    },
    {
      name: 'workflow:start',
      description: 'Starts a workflow that is stopped, aborted or finished, or makes it look for files now',
      arguments: [nameOf('collection')],
      run: ({ args }) => named('collection', args[0]).start(),
    },
    {
      name: 'workflow:stop',
      description: 'Stops a workflow until workflow:start, which goes on at the same record',
      arguments: [nameOf('collection')],
      run: ({ args }) => named('collection', args[0]).stop(),
    },
    {
      name: 'workflow:recollect',
      description: 'Collects the latest file of a name again, from its first record',
      arguments: [
        nameOf('collection'),
        { usage: '<file>', description: 'Its name in the directory, or among the done or failed files' },
      ],
      options: [{ usage: '--after <records>', description: 'Leaves out so many records at its start' }],
      async run({ args, options: { after = '0' } }) {
        if (!/^\d{1,15}$/.test(String(after))) throw new Error(`--after takes a number of records, not ${after}`);
        const agent = named('collection', args[0]);
        const from = await agent.recollect(args[1], Number(after));
        const when = ['stopped', 'aborted'].includes(agent.status().state) ? ', after workflow:start' : '';
        return `${from} will be collected again, from record ${Number(after) + 1}${when}`;
      },
    },
    {
      name: 'workflow:close',
      description: 'Closes the open files of a forwarding agent, and waits until they are in place',
      arguments: [nameOf('forwarding')],
      run: ({ args }) => named('forwarding', args[0]).closeFiles(),
    },
  ];
}

function progressOf({ file = '', bytes, bytesDone }: AgentStatus): string {
  if (bytesDone === undefined) return file;
  return `${file} ${bytes ? `${Math.floor((100 * bytesDone) / bytes)}%` : `(${bytesDone} bytes)`}`.trim();
}
