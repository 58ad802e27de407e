import type { Command, CommandCall, CommandParameter } from '../../container/command.js';
import type { Container } from '../../container/container.js';
import type { Deployment } from '../../container/load/bundle-catalog.js';
import { bundleStatus, type BundleStatus } from '../../container/status/status.js';
import { rangeOf, testEach } from '../patterns.js';
import { componentsOf } from '../pids.js';
import { didYouMean } from '../lookup.js';
import { countFrom } from '../syntax.js';
import { underlined } from './layout.js';

/** Karaf's start levels, which here only tell the two kinds apart. */
const SHIPPED_LEVEL = 50;
const DEPLOYED_LEVEL = 80;

export function bundleCommands(container: Container): Command[] {
  const { deployer, kernel } = container;
  const changing = (change: (deployment: Deployment) => Promise<void>) => ({
    arguments: [bundleParameter(container, '<bundles...>')],
    async run(call: CommandCall) {
      const chosen = chosenBundles(container, call.args);
      for (const deployment of chosen) await change(deployment);
      reportBundles(container, chosen, call);
    },
  });
  const anyBundles = [bundleParameter(container, '[bundles...]')];

  return [
    {
      name: 'bundle:list',
      aliases: ['list', 'la'],
      description: 'Lists the bundles.',
      arguments: anyBundles,
      options: [
        { usage: '-t, --threshold <level>', description: 'Only from this level up: 50 is shipped, 80 is deployed.' },
        { usage: '-l, --location', description: 'Shows where each lies, instead of its name.' },
        { usage: '-s, --symbolic-name', description: 'Shows its name, as is the default.' },
      ],
      lists: true,
      run({ args, options, print, table }) {
        const threshold = countFrom(options.threshold, '-t', SHIPPED_LEVEL);
        const rows = chosenBundles(container, args)
          .map((deployment) => {
            const status = bundleStatus(kernel, deployment);
            const level = status.shipped ? SHIPPED_LEVEL : DEPLOYED_LEVEL;
            return { ...status, level, note: noteOn(deployment, status) };
          })
          .filter(({ level }) => level >= threshold);
        if (!options.json && options.format) print(`START LEVEL 100 , List Threshold: ${threshold}`);
        table(rows, {
          ID: ({ id }) => id,
          State: ({ state }) => state,
          Lvl: ({ level }) => level,
          Version: ({ version }) => version,
          ...(options.location ? { Location: ({ location }) => location } : { Name: ({ name }) => name }),
          ...(rows.some(({ note }) => note) && { Note: ({ note }) => note && `${note}; see bundle:diag` }),
        });
      },
    },
    {
      name: 'bundle:start',
      aliases: ['start'],
      description: 'Starts bundles that were stopped or have failed.',
      ...changing((deployment) => deployer.setStopped(deployment, false)),
    },
    {
      name: 'bundle:stop',
      aliases: ['stop'],
      description: 'Stops bundles, also across restarts. Whoever sends to their routes waits.',
      ...changing((deployment) => deployer.setStopped(deployment, true)),
    },
    {
      name: 'bundle:restart',
      description: 'Starts bundles anew, without closing a connection or losing a record.',
      ...changing((deployment) => deployer.restart(deployment)),
    },
    {
      name: 'bundle:diag',
      description: 'Tells what is wrong with bundles, and what they wait for.',
      arguments: anyBundles,
      lists: true,
      run({ args, options, print, table }) {
        const rows = chosenBundles(container, args)
          .map((deployment) => diagnosisOf(bundleStatus(kernel, deployment)))
          .filter(({ diagnostics, warnings }) => args.length + diagnostics.length + warnings.length > 0);
        if (args.length === 0) rows.unshift(...containerDiagnosis(container));
        if (options.json) return table(rows, {});
        for (const { id, name, state, diagnostics, warnings } of rows) {
          print(`${underlined(`${name} (${id})`)}\nStatus: ${state}`);
          for (const diagnostic of diagnostics) print(diagnostic, 'bad');
          for (const warning of warnings) print(warning, 'warning');
          print('');
        }
      },
    },
    {
      name: 'bundle:headers',
      aliases: ['bundle:info'],
      description: 'Shows what bundles are, and what they register and use.',
      arguments: anyBundles,
      lists: true,
      run({ args, options, print, table }) {
        for (const deployment of chosenBundles(container, args)) {
          const headers = headersOf(deployment, bundleStatus(kernel, deployment));
          if (options.json) table([headers], {});
          else {
            print(underlined(`${deployment.name} (${deployment.id})`));
            for (const [name, value] of Object.entries(headers)) if (value) print(`${name} = ${value}`);
            print('');
          }
        }
      },
    },
  ];
}

/** What the state alone does not tell. */
function noteOn({ startFailure }: Deployment, { state, components, diagnostics }: BundleStatus): string | undefined {
  const first = diagnostics.at(0)?.split('\n')[0].slice(0, 100);
  if (first === undefined || state !== 'Active') return first;
  if (startFailure) return 'update refused, the previous version runs';
  const refused = components.find((component) => component.startFailure !== undefined);
  return refused ? `a change to ${refused.config ? `${refused.config}.cfg` : refused.label} was refused` : first;
}

/** What is wrong and belongs to no bundle, under the ID that Karaf gives to the framework. */
function containerDiagnosis({ kernel }: Container): ReturnType<typeof diagnosisOf>[] {
  const diagnostics = [...kernel.queues.stranded()].map(([name, reason]) => `queue ${name}: ${reason}`);
  return diagnostics.length > 0 ? [{ id: 0, name: 'keelson', state: 'Active', diagnostics, warnings: [] }] : [];
}

function diagnosisOf({ id, name, state, diagnostics, components }: BundleStatus) {
  return { id, name, state, diagnostics, warnings: components.flatMap(({ warnings }) => warnings) };
}

function headersOf({ loaded }: Deployment, status: BundleStatus): Record<string, string | undefined> {
  const pids = loaded && componentsOf(loaded).map(({ pid }) => pid);
  const all = (list: 'routes' | 'provides' | 'uses' | 'commands') =>
    [...new Set(status.components.flatMap((component) => component[list]))].join(', ');
  return {
    'Bundle-Name': status.name,
    'Bundle-Version': status.version,
    'Bundle-Description': status.description,
    'Bundle-Location': status.location,
    'Configuration-PIDs': pids?.join(', '),
    Components: status.components.flatMap(({ config, state }) => (config ? `${config} (${state})` : [])).join(', '),
    Routes: all('routes'),
    'Export-Service': all('provides'),
    'Import-Service': all('uses'),
    Commands: all('commands'),
  };
}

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

export function bundleParameter(container: Container, usage: string): CommandParameter {
  return {
    usage,
    description: 'An ID, a range such as 12-15, a name, a file in deploy/, or a regular expression for a whole name.',
    complete: () => container.bundles().map(({ name }) => name),
  };
}

/** All of them if none is named. Throws if a word picks none. */
export function chosenBundles(container: Container, words: readonly string[]): Deployment[] {
  const all = container.deployer.bundles.all().sort((a, b) => a.id - b.id);
  const choose = (word: string) => {
    const chosen = bundlesFor(container, word, all);
    if (chosen.length > 0) return chosen;
    const names = all.map(({ name }) => name);
    throw new Error(`there is no bundle ${word}${didYouMean(word, names)}`);
  };
  return words.length === 0 ? all : [...new Set(words.flatMap(choose))];
}

function bundlesFor(container: Container, word: string, all: readonly Deployment[]): Deployment[] {
  const range = rangeOf(word);
  if (range) return all.filter(({ id }) => id >= range.first && id <= range.last);
  const named = all.filter((deployment) => {
    const { name, version, location } = bundleStatus(container.kernel, deployment);
    return [name, `${name}/${version}`].includes(word) || [word, `deploy/${word}`].includes(location);
  });
  const deployed = named.filter(({ isShipped }) => !isShipped);
  if (named.length > 0) return deployed.length > 0 ? deployed : named;
  const names = all.map(({ name }) => name);
  const fits = testEach(new RegExp(`^(?:${word})$`), names);
  return all.filter((_, index) => fits[index]);
}

/** Says what has become of bundles after a change, and throws if one has failed or has refused it. */
export function reportBundles(container: Container, deployments: readonly Deployment[], { print }: CommandCall): void {
  const failures: string[] = [];
  for (const deployment of deployments) {
    const { id, name, state, diagnostics } = bundleStatus(container.kernel, deployment);
    const report = [`Bundle ${name} (${id}) is in the state ${state}`, ...diagnostics].join('\n  ');
    if (state === 'Failure' || (state === 'Active' && deployment.startFailure)) failures.push(report);
    else print(report, diagnostics.length > 0 ? 'warning' : undefined);
  }
  if (failures.length > 0) throw new Error(failures.join('\n'));
}
