// The Java classes that an adapter names, and the functions that bundles register in their place.
import { createRequire } from 'node:module';
import type { Context } from 'keelson';
import type { Adapter, RuleElement } from './adapter.js';
import type { CommonBaseEvent } from '../cbe/cbe.js';

/** The service `gla.parser.CLASS` or `gla.substitution.CLASS`: an exported function that a worker thread can load. */
export interface ClassService {
  /** `ctx.module` of the bundle that exports it. */
  module: string;
  export: string;
}

/** Gets a record and the sensor's properties. Nothing or an empty list skips the record, and a throw flags it. */
export type StaticParser = (
  record: string,
  properties: Readonly<Record<string, string>>,
) => CommonBaseEvent | CommonBaseEvent[] | undefined;

/** Gets what a rule has substituted, and returns the text to go on with. With nothing, the rule fails. */
export type SubstitutionExtension = (text: string) => string | undefined;

/** By service name. */
export type Classes = Readonly<Record<string, ClassService>>;

/** These only supply a missing year, which every time format does here. */
export const YEAR_EXTENSION =
  /^com\.ibm\.etools\.logging\.adapter\.parsers\.(Syslog|AIX|InformixMessageLog)TimeFormatExtension$/;

export const parserService = (className: string) => `gla.parser.${className}`;
export const extensionService = (className: string) => `gla.substitution.${className}`;

/** Waits for each class that the adapter names, and restarts the connector with it. */
export function useClasses(ctx: Context, adapter: Adapter): Classes {
  const names = adapter.contexts.flatMap(({ parser }) =>
    'className' in parser
      ? [parserService(parser.className)]
      : parser.roots.flatMap(extensionsIn).map(extensionService),
  );
  return Object.fromEntries(
    names.map((name) => {
      const service = ctx.use<Partial<ClassService> | undefined>(name);
      if (typeof service?.module !== 'string' || typeof service.export !== 'string') {
        throw new Error(`the service ${name} must be { module: ctx.module, export: 'NAME' }`);
      }
      return [name, { module: service.module, export: service.export }];
    }),
  );
}

function extensionsIn({ elements, attributes }: RuleElement): string[] {
  const own = attributes.flatMap(({ rules }) => rules.map(({ extensionClass }) => extensionClass));
  return [...own.filter((name) => name !== '' && !YEAR_EXTENSION.test(name)), ...elements.flatMap(extensionsIn)];
}

const loaded = new Map<string, unknown>();

/** Loads the functions into the adapter's thread, which serves one version of one connector. */
export function loadClasses(classes: Classes): void {
  for (const [name, service] of Object.entries(classes)) {
    const found = (createRequire(import.meta.url)(service.module) as Record<string, unknown>)[service.export];
    if (typeof found !== 'function') throw new Error(`the bundle behind ${name} exports no function ${service.export}`);
    loaded.set(name, found);
  }
}

export function classNamed<Loaded>(service: string): Loaded {
  return loaded.get(service) as Loaded;
}
