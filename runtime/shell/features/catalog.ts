// The features that ship with Keelson. Each is a folder in features/: files for etc/, and a feature.json.
import { readFileSync, readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { parseConfigFile } from '../../config/config-file.js';
import { didYouMean } from '../lookup.js';

const FOLDER = join(dirname(createRequire(import.meta.url).resolve('keelson/package.json')), 'features');
const MANIFEST = 'feature.json';

const keySchema = z.strictObject({
  description: z.string(),
  required: z.boolean().default(false),
  /** It is required once this other key is given. */
  requiredWith: z.string().optional(),
  secret: z.boolean().default(false),
  /** For each cfg file that gets the value, the key that it has there. */
  sets: z.record(z.string(), z.string()),
});
const manifestSchema = z.strictObject({ description: z.string(), keys: z.record(z.string(), keySchema) });

/** What `feature:install` takes as `key=value`. Its default is what the feature's cfg file says. */
export type FeatureKey = z.output<typeof keySchema> & { key: string; default: string | undefined };

/** Texts by their name in `etc/`. */
export type Files = ReadonlyMap<string, string>;

export interface Feature {
  name: string;
  description: string;
  keys: FeatureKey[];
  files: Files;
}

export function featureNames(): string[] {
  const entries = readdirSync(FOLDER, { withFileTypes: true });
  return entries.flatMap((entry) => (entry.isDirectory() ? entry.name : [])).sort();
}

export function featureNamed(text: string): Feature {
  const name = featureNames().find((known) => known === text.toLowerCase());
  if (!name) throw new Error(`there is no feature ${text}${didYouMean(text, featureNames()) || '; see feature:list'}`);
  const read = (file: string) => readFileSync(join(FOLDER, name, file), 'utf8');
  const names = readdirSync(join(FOLDER, name)).filter((file) => file !== MANIFEST && !file.startsWith('.'));
  const files = new Map(names.sort().map((file) => [file, read(file)]));
  const manifest = manifestSchema.parse(JSON.parse(read(MANIFEST)));
  const keys = Object.entries(manifest.keys).map(([key, declared]) => {
    const [[file, setting]] = Object.entries(declared.sets);
    const entry = parseConfigFile(file, files.get(file)!).entries.find((one) => one.key === setting);
    return { key, ...declared, default: entry?.value };
  });
  return { name, description: manifest.description, keys, files };
}
