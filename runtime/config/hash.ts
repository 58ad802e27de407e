// Hashes by which the configurations of a fleet are compared.
import { createHash } from 'node:crypto';
import type { z } from 'zod';
import type { ConfigEntry, ConfigFile } from './config-file.js';
import { convert } from './convert.js';
import { ValueError } from './diagnostic.js';
import { Fields } from './fields.js';
import { Secrets } from './secrets.js';
import { asWord, referencedKeys } from './values.js';

/** A metric holds this many exactly. */
const HASH_BYTES = 6;

export function hashOf(parts: readonly string[]): number {
  return createHash('sha256').update(JSON.stringify(parts.toSorted())).digest().readUIntBE(0, HASH_BYTES);
}

/**
 * Of the settings that count, as they may be shown. Secrets are masked first, so no guess can be checked against it.
 * Placeholders stay unresolved, so machines that share a file agree.
 */
export function hashOfSettings(file: ConfigFile, schema: z.ZodObject): number {
  const fields = new Fields(schema);
  const secrets = new Secrets(file, fields);
  const variables = new Set(
    file.entries.flatMap(({ value }) => referencedKeys(value).map((key) => fields.identify(key))),
  );

  const valueOf = (entry: ConfigEntry): unknown => {
    const read = (verbatim: boolean) => secrets.shown(verbatim ? entry : { ...entry, value: asWord(entry) });
    const type = fields.match(entry.key)?.field.type;
    try {
      return type ? convert(type, read, '/home') : read(false);
    } catch (error) {
      // A placeholder or a mask is no number.
      if (error instanceof ValueError) return read(false);
      throw error;
    }
  };

  const counting = new Map(file.entries.map((entry) => [fields.identify(entry.key), entry]));
  const used = [...counting].filter(([id, { key }]) => fields.match(key) || variables.has(id));
  return hashOf(used.map(([id, entry]) => JSON.stringify([id, valueOf(entry)], bigintAsText)));
}

function bigintAsText(_: string, value: unknown): unknown {
  return typeof value === 'bigint' ? String(value) : value;
}
