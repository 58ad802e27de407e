// The pages of docs/reference/, as the API and the shipped bundles' schemas, formats, commands and limits give them.
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { bundleVerbs } from '#runtime/cli/bundle-verbs.js';
import { VERBS } from '#runtime/cli/verbs.js';
import { presetPattern, presetSetting } from '#runtime/codec/patterns/presets.js';
import { describeSettings } from '#runtime/config/describe.js';
import { GROK_DATES, GROK_NAMES } from '#runtime/config/grok-names.js';
import { capturesOf, compilePattern } from '#runtime/config/patterns.js';
import { Container } from '#runtime/container/container.js';
import { isInput } from '#runtime/container/host/input.js';
import { loadShipped } from '#runtime/container/load/loader.js';
import { isOutput } from '#runtime/container/host/output.js';
import { FILTERS } from '#runtime/shell/filters.js';
import { componentsOf } from '#runtime/shell/pids.js';
import { Session } from '#runtime/shell/session.js';
import { entryPoints } from './api-reference.js';
import { SUBJECTS, taggedLimits } from './limits-reference.js';

const ROOT = join(import.meta.dirname, '..');
const GENERATED = '<!-- Written by `npm run docs`. Change the descriptions in the code, not here. -->';

/** The text of each page, by its absolute path. */
export async function referencePages() {
  const bundles = loadShipped();
  const page = (blocks) => `${[GENERATED, ...blocks].filter(Boolean).join('\n\n')}\n`;
  return new Map([
    [join(ROOT, 'docs/reference/api.md'), page(apiBlocks(entryPoints()))],
    [join(ROOT, 'docs/reference/configuration.md'), page(configurationBlocks(bundles))],
    [join(ROOT, 'docs/reference/limits.md'), page(limitBlocks(taggedLimits(), bundles.flatMap(componentsOf)))],
    [
      join(ROOT, 'docs/reference/shell.md'),
      page(shellBlocks(await shellCommands(bundles), [...VERBS, ...bundleVerbs()])),
    ],
  ]);
}

function apiBlocks(entries) {
  const link = (specifier) => `[\`${specifier}\`](#${specifier.replace('/', '')})`;
  // The inferred type of a schema says little at great length.
  const shown = (declaration) =>
    declaration && !declaration.includes('z.ZodOptional<') && `\`\`\`ts\n${declaration}\n\`\`\``;
  return [
    '# API reference',
    'All that a bundle can import. [Writing a bundle](../bundles.md) is the guide, and most bundles need only `keelson`.',
    table(
      ['Entry point', 'Holds'],
      entries.map(({ specifier, purpose }) => [link(specifier), purpose]),
    ),
    ...entries.flatMap(({ specifier, exports }) => [
      `## ${specifier}`,
      ...exports.flatMap(({ name, description, declaration }) => [
        `### ${name}`,
        prose(description),
        shown(declaration),
      ]),
    ]),
  ];
}

function configurationBlocks(bundles) {
  const components = bundles.flatMap(componentsOf).sort((a, b) => a.pid.localeCompare(b.pid, 'en'));
  const formats = bundles.flatMap(({ definition }) => definition.formats ?? []);
  const fileOf = ({ pid, instances }) => `${pid}${instances ? '-NAME' : ''}.cfg`;
  const link = (heading) => `[${heading}](#${heading.toLowerCase().replace(/[^\w-]/g, '')})`;
  const kindOf = (component) => (isInput(component) ? 'input' : isOutput(component) ? 'output' : '');
  return [
    '# Configuration reference',
    'Every file that a shipped bundle reads from `etc/`. [Configuration files](../configuration.md) explains the syntax ' +
      'and the types. In a key, `*` stands for a name that you choose.',
    table(
      ['File', 'Kind', 'Purpose'],
      components.map((component) => [link(fileOf(component)), kindOf(component), prose(component.description)]),
    ),
    ...components.flatMap((component) => [
      `## ${fileOf(component)}`,
      prose(component.description),
      settingsTable(component.schema),
      component.formatKeys?.length &&
        `The [format](#formats) in ${component.formatKeys.map(code).join(' or ')} adds its own keys.`,
    ]),
    '## Formats',
    table(
      ['Format', 'Reads', 'Writes'],
      formats.map(({ name, decoder, encoder }) => [code(name), decoder ? 'yes' : 'no', encoder ? 'yes' : 'no']),
    ),
    ...formats.flatMap(({ name, schema }) =>
      schema && settingsTable(schema) ? [`### ${name}`, settingsTable(schema)] : [],
    ),
    ...patternBlocks(),
  ];
}

function patternBlocks() {
  const fieldsOf = (pattern) => {
    const types = new Map(capturesOf(pattern).map(({ field, type }) => [field, type]));
    return [...types].map(([field, type]) => code(field) + (type && type !== 'string' ? ` (${type})` : '')).join(', ');
  };
  const names = Object.keys(GROK_NAMES).map((name) => [name, fieldsOf(compilePattern(`%{${name}}`))]);
  const presets = presetSetting().unwrap().options;
  return [
    '## Grok names',
    `A [pattern](../patterns.md) may use ${names.map(([name]) => code(name)).join(', ')}.`,
    `These are whole times, and need no \`time.format\`: ${Object.keys(GROK_DATES).map(code).join(', ')}.`,
    table(
      ['Name', 'Fields that it fills by itself'],
      names.filter(([, fields]) => fields).map(([name, fields]) => [code(name), fields]),
    ),
    '## Presets',
    table(
      ['Preset', 'Fields that a line may give'],
      presets.map((name) => [code(name), fieldsOf(presetPattern(name))]),
    ),
  ];
}

function limitBlocks(limits, components) {
  const rowsOf = (subject) =>
    limits.filter((limit) => limit.subject === subject).map(({ what, figure, beyond }) => [what, figure, beyond]);
  return [
    '# Limits',
    'These limits are fixed. Those that you can change, or that bound one key, are [with their key](configuration.md).',
    ...Object.entries(SUBJECTS).flatMap(([subject, page]) => [
      `## ${subject}`,
      `The manual explains this in [${page}.md](../${page}.md).`,
      table(['What', 'Limit', 'Past it'], rowsOf(subject)),
    ]),
    ...components.flatMap(({ pid, limits: own }) =>
      own ? [`## ${pid}.cfg`, table(['What', 'Limit'], Object.entries(own))] : [],
    ),
  ];
}

function settingsTable(schema) {
  const rows = describeSettings(schema).map((setting) => [
    [setting.key, ...(setting.aliases ?? [])].map(code).join(' or '),
    setting.type === 'choice' ? setting.choices.map(code).join(', ') : setting.type,
    defaultOf(setting),
    prose(setting.description),
  ]);
  return table(['Key', 'Type', 'Default', 'Meaning'], rows);
}

function shellBlocks(commands, verbs) {
  const scopes = [...new Set(commands.map(({ name }) => name.split(':')[0]))];
  const inScope = (scope) => commands.filter(({ name }) => name.startsWith(`${scope}:`));
  return [
    '# Command reference',
    'Every command of [the shell](../shell.md), and every verb of [the keelson command](../commands.md). All take ' +
      '`--help`. A listing also takes `--json` and `--no-format`.',
    ...scopes.flatMap((scope) => [`## ${scope}`, ...inScope(scope).flatMap((command) => commandBlocks(command))]),
    '## Filters',
    'These stand after a `|`.',
    ...FILTERS.flatMap((filter) => commandBlocks(filter)),
    '## Verbs',
    'Each takes `--home DIR`.',
    ...verbs.flatMap((verb) => commandBlocks(verb, 'keelson ')),
  ];
}

function commandBlocks({ name, description, aliases = [], arguments: args = [], options = [], lists }, prefix = '') {
  const remarks = [lists && 'A listing.', aliases.length > 0 && `Also: ${aliases.map(code).join(', ')}.`];
  return [
    `### \`${[prefix + name, ...args.map(({ usage }) => usage)].join(' ')}\``,
    [prose(description), ...remarks].filter(Boolean).join(' '),
    [...args, ...options].map((parameter) => `- \`${parameter.usage}\`: ${prose(parameter.description)}`).join('\n'),
  ];
}

/** Bundles register commands as they start, so this runs the shipped home without what listens, reads or sends. */
async function shellCommands(bundles) {
  const home = mkdtempSync(join(tmpdir(), 'keelson-docs-'));
  mkdirSync(join(home, 'etc'));
  for (const component of bundles.flatMap(componentsOf)) {
    const file = `etc/${component.pid}.cfg`;
    const staysInside = !isInput(component) && !isOutput(component) && !('port' in component.schema.shape);
    if (staysInside && existsSync(join(ROOT, file))) copyFileSync(join(ROOT, file), join(home, file));
  }
  const container = await Container.open(home);
  try {
    await container.start();
    const troubles = container.bundles().flatMap(({ state, diagnostics }) => (state === 'Active' ? [] : diagnostics));
    if (troubles.length > 0) throw new Error(`commands would be missing from the reference:\n${troubles.join('\n')}`);
    const commands = new Session({ container, started: Promise.resolve(), shutDown() {} }).commands();
    return commands.sort((a, b) => a.name.localeCompare(b.name, 'en'));
  } finally {
    await container.stop();
    rmSync(home, { recursive: true, force: true });
  }
}

function table(headings, rows) {
  const line = (cells) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return rows.length === 0 ? '' : [headings, headings.map(() => '---'), ...rows].map(line).join('\n');
}

function code(text) {
  return `\`${JSON.stringify(text)
    .slice(1, -1)
    .replace(/\\(["\\])/g, '$1')}\``;
}

/** A description is plain text, apart from what it puts in backticks. */
function prose(text = '') {
  return text.replace(/`[^`]*`|[\\*<$]/g, (found) => (found.length > 1 ? found : `\\${found}`));
}

/** A default that the description puts into words depends on the machine, such as the host name. */
function defaultOf(setting) {
  if (setting.required) return 'required';
  return setting.default === undefined || setting.description?.includes('Default: ') ? '' : code(setting.default);
}
