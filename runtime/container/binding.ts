import type { z } from 'zod';
import { bindConfig, lookUp } from '../config/bind.js';
import type { ConfigFile } from '../config/config-file.js';
import { describeSettings, maskedEntries } from '../config/describe.js';
import type { Diagnostic } from '../config/diagnostic.js';
import { MASK, maskUrls } from '../config/secrets.js';
import type { Component } from './definition.js';
import { formatNamed, type Kernel } from './kernel.js';

export interface Binding {
  file: ConfigFile;
  schema: z.ZodObject;
  config: Record<string, unknown>;
  warnings: Diagnostic[];
}

/** A component's schema, together with the keys of the formats that this file names. */
export function schemaFor(kernel: Kernel, component: Component, file: ConfigFile): z.ZodObject {
  let { schema } = component;
  for (const key of component.formatKeys ?? []) {
    const chosen =
      lookUp(file, key, { home: kernel.home.root }) ??
      describeSettings(schema).find((known) => known.key === key)?.default;
    const formatSchema = chosen === undefined ? undefined : formatNamed(kernel, chosen)?.schema;
    const added = Object.entries(formatSchema?.shape ?? {}).filter(([name]) => !(name in schema.shape));
    if (added.length > 0) schema = schema.safeExtend(Object.fromEntries(added));
  }
  return schema;
}

/** Throws a ConfigError that names each bad line. */
export function bindComponent(kernel: Kernel, component: Component, file: ConfigFile): Binding {
  const schema = schemaFor(kernel, component, file);
  const options = { home: kernel.home.root };
  const bound = bindConfig(file, schema, options);
  const hide = (secret: string) => kernel.logBook.hide(secret);
  for (const { key, value } of maskedEntries(file, schema)) {
    if (value === MASK) hide(lookUp(file, key, options) ?? '');
    else if (value.includes(MASK)) maskUrls(lookUp(file, key, options) ?? '', hide);
  }
  return { file, schema, ...bound };
}
