// The commands that change cfg files: at once with -p, or through a draft as in Karaf.
import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import type { Command, CommandCall, CommandParameter } from '../../container/command.js';
import { isInternal } from '../../routing/route.js';
import { configIdOf } from '../pids.js';
import type { Draft, Session } from '../session.js';
import { didYouMean } from '../lookup.js';
import {
  ConfigView,
  keyParameter,
  pathOf,
  pidParameter,
  refuseMistypedPid,
  saveChanges,
  targetOf,
} from './config-file.js';
import { noSuchFile } from './config.js';
import { inTurn } from './bundle-files.js';

export function configEditCommands(session: Session): Command[] {
  const { container } = session.host;
  const pid = pidParameter(container, '<pid>', 'The name of a file in etc/, without .cfg.');
  const atOnce = [pidParameter(container, '-p, --pid <pid>', 'Changes this file at once, without config:edit.')];
  const value: CommandParameter = {
    usage: '<value>',
    description: 'Quote a value that has blanks, and put -- before the key if the value starts with a hyphen.',
    async complete({ args: [key], options }) {
      const setting = (await targetOf(session, options.pid)).view.settingFor(key);
      if (setting?.type !== 'list of name') return setting?.choices ?? [];
      return container.kernel.router.routes.list().flatMap(({ id }) => (isInternal(id) ? [] : id));
    },
  };
  const openDraft = (): Draft => {
    if (!session.draft) throw new Error('no configuration is being edited: config:edit opens one');
    return session.draft;
  };

  return [
    {
      name: 'config:edit',
      description: 'Opens a draft of a file, new or not. config:update saves it, and config:cancel drops it.',
      arguments: [pid],
      options: [
        { usage: '--force', description: 'Drops the draft that is open.' },
        { usage: '--factory', description: 'With --alias: the PID is that of a file PID-NAME.cfg.' },
        { usage: '--alias <name>', description: 'The NAME in PID-NAME.cfg.' },
      ],
      run({ args, options }) {
        if (session.draft && !options.force) {
          throw new Error(`${session.draft.id} is being edited: end that with config:update or config:cancel`);
        }
        const id = configIdOf(container, options.alias ? `${args[0]}-${options.alias}` : args[0]);
        refuseMistypedPid(container, id);
        session.draft = { id, changes: new Map() };
      },
    },
    {
      name: 'config:property-set',
      description: 'Sets a key. Comments, order and the other lines stay as they are.',
      arguments: [keyParameter(session, 'known'), value],
      options: atOnce,
      run: (call) => change(session, call, () => call.args[1]),
    },
    {
      name: 'config:property-append',
      description: 'Adds text to the end of a value.',
      arguments: [keyParameter(session, 'present'), value],
      options: atOnce,
      run: (call) => change(session, call, (old = '') => old + call.args[1]),
    },
    {
      name: 'config:property-delete',
      description: 'Removes a key.',
      arguments: [keyParameter(session, 'present')],
      options: atOnce,
      run: (call) => change(session, call, () => undefined),
    },
    {
      name: 'config:update',
      description: 'Saves the draft, and waits for its effect. If it is refused, the file stays and the draft is open.',
      async run(call) {
        const { id, changes } = openDraft();
        await saveChanges(container, id, changes, call);
        session.draft = undefined;
      },
    },
    {
      name: 'config:cancel',
      description: 'Drops the draft.',
      run() {
        session.draft = undefined;
      },
    },
    {
      name: 'config:delete',
      description: 'Deletes a file, which stops its component. A backlog stays in its queue.',
      arguments: [pid],
      run: ({ args }) =>
        inTurn(async () => {
          const id = configIdOf(container, args[0]);
          if (!existsSync(pathOf(container, id))) throw noSuchFile(container, id);
          await rm(pathOf(container, id));
          if (session.draft?.id === id) session.draft = undefined;
          await container.deployer.refresh();
        }),
    },
  ];
}

async function change(
  session: Session,
  call: CommandCall,
  revise: (old?: string) => string | undefined,
): Promise<void> {
  const { container } = session.host;
  const { id, draft, view } = await targetOf(session, call.options.pid);
  const present = view.file.entries[view.indexOf(call.args[0])];
  const changes = new Map(draft?.changes);
  const spelling = present?.key ?? call.args[0];
  const key = [...changes.keys()].find((other) => other.toLowerCase() === spelling.toLowerCase()) ?? spelling;
  const value = revise(present?.value);
  const revised = await ConfigView.of(container, id, changes.set(key, value));
  if (value !== undefined && revised.shown[revised.indexOf(key)]?.value === value) session.plainValues++;

  if (value === undefined && !present) {
    const keys = view.shown.map((entry) => entry.key);
    throw new Error(`${key} is not set in ${view.file.label}${didYouMean(key, keys)}`);
  }
  if (draft) session.draft = { id, changes };
  else await saveChanges(container, id, changes, call);
}
