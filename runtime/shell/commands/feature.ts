// Karaf's features: named sets of cfg files that are installed and removed together.
import { maskUrls } from '../../config/secrets.js';
import type { Command, CommandCall, LineSoFar } from '../../container/command.js';
import type { Container } from '../../container/container.js';
import { featureNamed, featureNames, type Feature, type FeatureKey } from '../features/catalog.js';
import { install, refuseTakenNames } from '../features/install.js';
import { slotOfFile } from '../features/parts.js';
import { installedFiles, installedNames } from '../features/receipt.js';
import { uninstall } from '../features/uninstall.js';
import { askForMissing, filesWith, valuesIn, type GivenValues } from '../features/values.js';
import type { Session } from '../session.js';
import { inTurn } from './bundle-files.js';
import { logged } from '../log-line.js';

export function featureCommands(session: Session): Command[] {
  const { container } = session.host;
  const { home, logBook } = container.kernel;
  const feature = { usage: '<name>', description: "The feature's name.", complete: featureNames };
  return [
    {
      name: 'feature:list',
      description: 'Lists the features, which are ready sets of cfg files.',
      options: [{ usage: '-i, --installed', description: 'Only those that are installed.' }],
      lists: true,
      async run({ options, table }) {
        const rows = await Promise.all(featureNames().map((name) => rowOf(container, featureNamed(name))));
        table(
          rows.filter(({ installed }) => installed || !options.installed),
          { Name: ({ name }) => name, State: ({ state }) => state, Description: ({ description }) => description },
        );
      },
    },
    {
      name: 'feature:info',
      description: "Shows a feature's files and keys.",
      arguments: [feature],
      run: (call) => describe(container, featureNamed(call.args[0]), call),
    },
    {
      name: 'feature:install',
      description: "Checks a feature's files, puts them into etc/, and waits until they run. A failure undoes it all.",
      arguments: [
        feature,
        {
          usage: '[values...]',
          description: 'key=value, or key:env=VARIABLE or key:file=PATH for a value that is to stay out of etc/.',
          complete: ({ args }: LineSoFar) => featureNamed(args[0]).keys.map(({ key }) => `${key}=`),
        },
      ],
      async run(call) {
        const [name, ...words] = call.args;
        const chosen = featureNamed(name);
        const values = valuesIn(words, chosen);
        if (secretsIn(values).length === 0) session.plainValues++;
        await session.host.started;
        await refuseTakenNames(container, chosen.name, chosen.files);
        await askForMissing(chosen, values, call);
        for (const secret of secretsIn(values)) logBook.hide(secret);
        const warnings = await inTurn(() => install(container, chosen.name, filesWith(chosen, values), call.signal));
        for (const file of chosen.files.keys()) call.print(`Wrote etc/${file}`, 'faint');
        for (const warning of [...warnings, ...placeholdersIn(values)]) call.print(logBook.mask(warning), 'warning');
        return logged(container, `Feature ${chosen.name} is installed`);
      },
    },
    {
      name: 'feature:uninstall',
      description:
        "Removes a feature's files. One that was edited is kept under another name, and a backlog is reported.",
      arguments: [{ ...feature, complete: () => installedNames(home) }],
      async run(call) {
        // One that an earlier release has installed need not be in this one.
        const name =
          (await installedNames(home)).find((one) => one === call.args[0]) ?? featureNamed(call.args[0]).name;
        await session.host.started;
        await inTurn(() => uninstall(container, name, call));
        return logged(container, `Feature ${name} is uninstalled`);
      },
    },
  ];
}

/** An installed feature is `Started`, as in Karaf, while all its files are there and all its components run. */
async function rowOf(container: Container, { name, description, keys, files }: Feature) {
  const present = await installedFiles(container.kernel.home, name);
  const works = present?.every(
    (file) => file.state !== 'missing' && (!file.name.endsWith('.cfg') || slotOfFile(container, file.name)?.active),
  );
  return {
    name,
    installed: present !== undefined,
    state: !present ? 'Uninstalled' : works ? 'Started' : 'Incomplete',
    description,
    files: present ?? [...files.keys()].map((file) => ({ name: file, state: undefined })),
    keys,
  };
}

async function describe(container: Container, feature: Feature, { print, table }: CommandCall): Promise<void> {
  const { name, state, description, files } = await rowOf(container, feature);
  print(`${name} (${state})\n${description}\n`);
  for (const file of files) print(`etc/${file.name}${file.state ? ` (${file.state})` : ''}`);
  print('');
  const defaultOf = (key: FeatureKey) =>
    key.required ? 'required' : key.requiredWith ? `required with ${key.requiredWith}` : key.default;
  table(feature.keys, { Key: ({ key }) => key, Default: defaultOf, Meaning: (key) => key.description });
}

function secretsIn(values: GivenValues): string[] {
  const secrets: string[] = [];
  for (const [key, { text, source }] of values) {
    if (source) continue;
    if (key.secret) secrets.push(text);
    else maskUrls(text, { onSecret: (secret) => secrets.push(secret) });
  }
  return secrets;
}

/** In a cfg file, or with config:property-set, these would have been placeholders. */
function placeholdersIn(values: GivenValues): string[] {
  return [...values].flatMap(([{ key }, { text }]) => {
    const source = /^\$\{(env|file):/.exec(text)?.[1];
    return source ? `The value of ${key} is taken as text. For a placeholder, give ${key}:${source}=… instead` : [];
  });
}
