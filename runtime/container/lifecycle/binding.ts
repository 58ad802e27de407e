import type { z } from 'zod';
import { withKeysOf } from '../../codec/format.js';
import { bindConfig, lookUp } from '../../config/bind.js';
import type { ConfigFile } from '../../config/config-file.js';
import { describeSettings } from '../../config/describe.js';
import type { Diagnostic } from '../../config/diagnostic.js';
import type { Component } from '../definition.js';
import { formatNamed, type Kernel } from '../kernel.js';

export interface Binding {
  file: ConfigFile;
  schema: z.ZodObject;
  config: Record<string, unknown>;
  /** What the schema made `config` of. Unlike that, it is plain data. */
  input: unknown;
  warnings: Diagnostic[];
}

/** A component's schema, together with the keys of the formats that this file names. */
function schemaFor(kernel: Kernel, component: Component, file: ConfigFile): z.ZodObject {
  let { schema } = component;
  for (const key of component.formatKeys ?? []) {
    const chosen =
      lookUp(file, key, { home: kernel.home.root }, schema) ??
      describeSettings(schema).find((known) => known.key === key)?.default;
    if (chosen !== undefined) schema = withKeysOf(schema, formatNamed(kernel, chosen));
  }
  return schema;
}

/** For showing a file, also one in which the key that names the format is wrong. */
export function schemaToShow(kernel: Kernel, component: Component, file: ConfigFile): z.ZodObject {
  try {
    return schemaFor(kernel, component, file);
  } catch {
    return component.schema;
  }
}

/** Throws a ConfigError that names each bad line. */
export function bindComponent(kernel: Kernel, component: Component, file: ConfigFile): Binding {
  const schema = schemaFor(kernel, component, file);
  const bound = bindConfig(file, schema, { home: kernel.home.root, onSecret: (secret) => kernel.logBook.hide(secret) });
  return { file, schema, ...bound };
}
