import type { Deployment } from '../../container/load/bundle-catalog.js';
import type { Command, CommandCall } from '../../container/command.js';
import type { Container } from '../../container/container.js';
import { bundleStatus, type BundleStatus } from '../../container/status/status.js';
import { componentsOf } from '../pids.js';
import { countFrom } from '../syntax.js';
import { bundleParameter, chosenBundles, reportBundles } from './bundle-choice.js';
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
            return {
              ...status,
              level: status.shipped ? SHIPPED_LEVEL : DEPLOYED_LEVEL,
              note: noteOn(deployment, status),
            };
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
  if (diagnostics.length === 0) return undefined;
  if (state !== 'Active') return diagnostics[0].split('\n')[0].slice(0, 100);
  if (startFailure) return 'update refused, the previous version runs';
  const refused = components.find((component) => component.startFailure !== undefined);
  if (refused) return `a change to ${refused.config ? `${refused.config}.cfg` : refused.label} was refused`;
  return diagnostics[0].split('\n')[0].slice(0, 100);
}

/** What is wrong and belongs to no bundle, under the ID that Karaf gives to the framework. */
function containerDiagnosis({ kernel }: Container): ReturnType<typeof diagnosisOf>[] {
  const diagnostics = [...kernel.queues.stranded()].map(([name, reason]) => `queue ${name}: ${reason}`);
  return diagnostics.length > 0 ? [{ id: 0, name: 'keelson', state: 'Active', diagnostics, warnings: [] }] : [];
}

function diagnosisOf({ id, name, state, diagnostics, components }: BundleStatus) {
  return { id, name, state, diagnostics, warnings: components.flatMap(({ warnings }) => warnings) };
}

function headersOf({ code, candidate }: Deployment, status: BundleStatus): Record<string, string | undefined> {
  const all = (list: 'routes' | 'provides' | 'uses' | 'commands') =>
    [...new Set(status.components.flatMap((component) => component[list]))].join(', ');
  const loaded = code ?? candidate;
  return {
    'Bundle-Name': status.name,
    'Bundle-Version': status.version,
    'Bundle-Description': status.description,
    'Bundle-Location': status.location,
    'Configuration-PIDs':
      loaded &&
      componentsOf(loaded)
        .map(({ pid }) => pid)
        .join(', '),
    Components: status.components.flatMap(({ config, state }) => (config ? `${config} (${state})` : [])).join(', '),
    Routes: all('routes'),
    'Export-Service': all('provides'),
    'Import-Service': all('uses'),
    Commands: all('commands'),
  };
}
