import type { z } from 'zod';
import type { ConfigFile } from './config-file.js';
import { Fields } from './fields.js';
import { isSecretKey, MASK, maskUrls, Secrets } from './secrets.js';
import { choicesOf, typeName } from './value-type.js';
import { defaultText } from './values.js';

export interface SettingDescription {
  /** With `*` for the part that the operator chooses. */
  key: string;
  type: string;
  choices?: string[];
  default?: string;
  required: boolean;
  secret: boolean;
  description?: string;
  aliases?: string[];
}

/** Every key of a schema, in the order declared, for completion and reference pages. */
export function describeSettings(schema: z.ZodObject): SettingDescription[] {
  const fields = new Fields(schema);
  return fields.all.map(({ key, spellings, type, optional, defaultValue, description }) => {
    const secret = isSecretKey(key, fields);
    const choices = choicesOf(type);
    const fallback = defaultText(defaultValue);
    return {
      key,
      type: typeName(type),
      ...(choices.length > 0 && { choices }),
      ...(fallback && { default: secret ? MASK : maskUrls(fallback) }),
      required: !optional,
      secret,
      ...(description !== undefined && { description }),
      ...(spellings.length > 1 && { aliases: spellings.slice(1) }),
    };
  });
}

/** A file's entries as they may be shown: as written, with placeholders unresolved and secrets masked. */
export function maskedEntries(file: ConfigFile, schema: z.ZodObject | undefined): { key: string; value: string }[] {
  const secrets = new Secrets(file, new Fields(schema));
  return file.entries.map((entry, index) =>
    secrets.mayContinue(file.entries[index - 1], entry)
      ? { key: MASK, value: '' }
      : { key: entry.key, value: secrets.shown(entry) },
  );
}
