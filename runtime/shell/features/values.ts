// From the words of `feature:install` to the texts of the feature's files.
import { editConfigText } from '../../config/edit.js';
import type { CommandCall } from '../../container/command.js';
import { didYouMean } from '../lookup.js';
import type { Feature, FeatureKey, Files } from './catalog.js';

/** The value itself, or with a `source` the name of the variable or file that holds it. */
export interface GivenValue {
  text: string;
  source?: string | undefined;
}

export type GivenValues = Map<FeatureKey, GivenValue>;

const PAIR = /^([\w.-]+)(?::(env|file))?=(.*)$/s;

/** A word that is not understood is never quoted, since it may be a password that has lost its key. */
export function valuesIn(words: readonly string[], { name, keys }: Feature): GivenValues {
  const values: GivenValues = new Map();
  const names = keys.map(({ key }) => key);
  for (const [index, word] of words.entries()) {
    const [, written = '', source, text = ''] = PAIR.exec(word) ?? [];
    const key = keys.find((known) => known.key === written.toLowerCase());
    if (!key && /^=*$/.test(text))
      throw new Error(`word ${index + 1} after ${name} is not key=value; put a value with blanks in quotes`);
    if (!key)
      throw new Error(`${name} has no key ${written}${didYouMean(written, names) || `; it has ${names.join(', ')}`}`);
    if (values.has(key)) throw new Error(`${key.key} is given twice`);
    if (text === '') throw new Error(`${key.key} has no value after its =`);
    if (source && /[{}]|:-/.test(text)) throw new Error(`${key.key}:${source} takes a name without braces or :-`);
    values.set(key, { text, source });
  }
  return values;
}

/** Adds the required values that are missing. */
export async function askForMissing(feature: Feature, values: GivenValues, call: CommandCall): Promise<void> {
  const given = [...values.keys()].map(({ key }) => key);
  const missing = feature.keys.filter(
    (key) => !values.has(key) && (key.required || given.some((other) => other === key.requiredWith)),
  );
  if (missing.length === 0) return;
  if (!call.ask) {
    const lead = `${feature.name} needs ${missing.map(({ key }) => `${key}=…`).join(' ')}`;
    throw new Error([lead, ...missing.map(({ key, description }) => `  ${key}: ${description}`)].join('\n'));
  }
  for (const key of missing) {
    call.print(key.description, 'faint');
    const answer = await call.ask(`${key.key}: `, { secret: key.secret });
    const text = key.secret ? answer : answer?.trim();
    if (!text) throw new Error(`${feature.name} was not installed, since it needs ${key.key}`);
    values.set(key, { text });
  }
}

/** No value can add a line, start a remark or make a placeholder. */
export function filesWith({ files }: Feature, values: GivenValues): Files {
  const written = ({ text, source }: GivenValue) => (source ? `\${${source}:${text}}` : text.split('${').join('$${'));
  const changesTo = (file: string) =>
    new Map([...values].flatMap(([{ sets }, value]) => (file in sets ? [[sets[file], written(value)] as const] : [])));
  return new Map([...files].map(([file, text]) => [file, editConfigText(text, changesTo(file))]));
}
