// A cfg text from someone who may not read the machine's files or environment, such as a user of the console.
import type { ConfigEntry, ConfigFile } from '../../config/config-file.js';
import { Fields } from '../../config/fields.js';
import { asWord } from '../../config/values.js';
import type { Container } from '../container.js';

const TABLE_IN_ETC = /^etc(\/\w[\w.-]*)+\.(csv|tsv|mmdb)$/i;
/** Unlike one that names a key or nests another, such a placeholder cannot be steered from a changed line. */
const FIXED_PLACEHOLDER = /\$\{(env|file):[^${}]*\}/g;

/** A line that is as the saved file is shown stands for the saved line, with its secret. Any other is checked. */
export function confine(container: Container, typed: ConfigFile): ConfigFile {
  const { bundles, configs } = container.deployer;
  const saved = configs.all().find(({ id }) => id === typed.id)?.content;
  const shown = container.configs().find(({ id }) => id === typed.id)?.entries ?? [];
  const savedEntries = saved instanceof Error ? [] : (saved?.entries ?? []);
  const schemas = bundles
    .loaded()
    .flatMap(({ definition: { components = [], formats = [] } }) => [
      ...components.filter(({ pid }) => pid === typed.pid.toLowerCase()),
      ...formats,
    ])
    .map(({ schema }) => new Fields(schema));

  const faultOf = (entry: ConfigEntry) => {
    const { key, value } = entry;
    const fields = schemas.flatMap((fields) => fields.match(key)?.field ?? []);
    if ([value, asWord(entry)].some((text) => text.includes('${')))
      return 'no new ${…} is substituted here; write the value';
    if (fields.some((field) => field.key === 'pattern.timeout'))
      return 'a longer deadline could hold up the live routes; leave it as it is';
    if (fields.some(({ type }) => type.kind === 'path') && !TABLE_IN_ETC.test(value.trim()))
      return 'a new file must be a .csv, .tsv or .mmdb under etc/, such as etc/hosts.csv';
    return undefined;
  };
  const entries = typed.entries.map((entry) => {
    const same = savedEntries[shown.findLastIndex(({ key, value }) => key === entry.key && value === entry.value)];
    if (same && !same.value.replace(FIXED_PLACEHOLDER, '').includes('${')) return { ...same, line: entry.line };
    const fault = faultOf(entry);
    if (fault)
      throw new Error(`${typed.label}:${entry.line}: ${entry.key}: ${fault}, or use route:preview in the shell`);
    return entry;
  });
  return { ...typed, entries };
}
