// The commands that show cfg files.
import { existsSync } from 'node:fs';
import { splitConfigId } from '../../config/config-file.js';
import type { Command, CommandCall } from '../../container/command.js';
import type { Container } from '../../container/container.js';
import { matchingWildcard } from '../patterns.js';
import { configIdOf, meantFile, readerOf } from '../pids.js';
import type { Session } from '../session.js';
import { didYouMean } from '../lookup.js';
import { ConfigView, keyParameter, pathOf, pidParameter, targetOf } from './config-file.js';

export function configCommands(session: Session): Command[] {
  const { container } = session.host;
  const pidOption = pidParameter(container, '-p, --pid <pid>', 'Of this file, instead of the one being edited.');
  const anyPid = 'The name of a file in etc/, without .cfg.';
  return [
    {
      name: 'config:list',
      aliases: ['cl'],
      description: 'Lists the cfg files with their settings. Secrets are masked.',
      arguments: [pidParameter(container, '[query]', 'A PID, in which * is any text, or "(service.pid=PID)".')],
      options: [{ usage: '-s, --short', description: 'Prints only the PIDs.' }],
      lists: true,
      run: (call) => list(container, call),
    },
    {
      name: 'config:property-list',
      description: 'Lists the settings of one file.',
      options: [pidOption],
      lists: true,
      async run({ options, print, table }) {
        const { view, draft } = await targetOf(session, options.pid);
        if (view.text === undefined && !draft) throw noSuchFile(container, view.file.id);
        if (options.json || !options.format) table(view.shown, { Key: ({ key }) => key, Value: ({ value }) => value });
        else for (const entry of view.shown) print(lineOf(entry));
      },
    },
    {
      name: 'config:property-get',
      description: 'Prints one setting as the file has it, or else its default.',
      arguments: [keyParameter(session, 'known')],
      options: [pidOption],
      async run({ args: [key], options }) {
        const { id, view } = await targetOf(session, options.pid);
        if (view.text === undefined && !readerOf(container, id)) throw noSuchFile(container, id);
        const value = view.shown[view.indexOf(key)]?.value ?? view.settingFor(key)?.default;
        if (value !== undefined) return value;
        const keys = view.settingFor(key) ? [] : [...view.shown, ...view.settings].map((known) => known.key);
        throw new Error(`${key} is not set in ${view.file.label}${didYouMean(key, keys)}`);
      },
    },
    {
      name: 'config:meta',
      description: 'Lists the keys that a file may have.',
      arguments: [pidParameter(container, '[pid]', anyPid)],
      options: [pidOption],
      lists: true,
      async run({ args, options, table }) {
        const { id, view } = await targetOf(session, args[0] ?? options.pid);
        const known = [id, `${id}-NAME`, `${id}NAME`].find((other) => readerOf(container, other));
        if (known === undefined) throw new Error(`no bundle reads etc/${id}.cfg${meantFile(container, id)}`);
        table((known === id ? view : await ConfigView.of(container, known)).settings, {
          Key: ({ key }) => key,
          Type: ({ type, choices }) => choices?.join('|') ?? type,
          Default: (setting) => (setting.required ? '(required)' : setting.default),
          Description: ({ description }) => description,
        });
      },
    },
    {
      name: 'config:exists',
      description: 'Prints true if the file exists, and false if not.',
      arguments: [pidParameter(container, '<pid>', anyPid)],
      run: ({ args: [pid] }) => String(existsSync(pathOf(container, configIdOf(container, pid)))),
    },
  ];
}

export function noSuchFile(container: Container, id: string): Error {
  const ids = container.deployer.configs.all().map((entry) => entry.id);
  return new Error(`there is no etc/${id}.cfg${didYouMean(id, ids)}`);
}

function list(container: Container, { args: [query = '*'], options, print, table }: CommandCall): void {
  const [, property, value = query] = /^\(service\.(pid|factoryPid)=(.*)\)$/i.exec(query) ?? [];
  const wanted = value.replace('~', '-').toLowerCase();
  const all = container.configs().map(({ id, bundle, entries, startFailure }) => ({
    pid: id,
    factoryPid: readerOf(container, id)?.component.instances ? splitConfigId(id).pid : undefined,
    file: `etc/${id}.cfg`,
    bundle,
    properties: Object.fromEntries(entries.map(({ key, value }) => [key, value])),
    startFailure,
  }));
  const byPid =
    property?.toLowerCase() === 'factorypid' ? [] : matchingWildcard(wanted, all, ({ pid }) => pid.toLowerCase());
  const byFactory =
    property?.toLowerCase() === 'pid'
      ? []
      : matchingWildcard(wanted, all, ({ factoryPid = '' }) => factoryPid.toLowerCase());
  const rows = all.filter((row) => byPid.includes(row) || byFactory.includes(row));
  if (options.json) return table(rows, {});
  for (const { pid, factoryPid, bundle, properties, startFailure } of rows) {
    if (options.short) {
      print(pid);
      continue;
    }
    print(`${'-'.repeat(64)}\nPid:            ${pid}`);
    if (factoryPid) print(`FactoryPid:     ${factoryPid}`);
    print(`BundleLocation: ${bundle ?? '(no running bundle reads this file)'}`);
    if (startFailure) print(`Not in effect:  ${startFailure}`, 'bad');
    print('Properties:');
    for (const key of Object.keys(properties).sort()) print(lineOf({ key, value: properties[key] }));
  }
}

function lineOf({ key, value }: { key: string; value: string }): string {
  return `   ${key} = ${value}`.replaceAll('\n', '\\n');
}
