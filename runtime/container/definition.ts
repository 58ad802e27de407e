import type { z } from 'zod';
import type { Format } from '../codec/format.js';
import type { Itinerary } from '../routing/itinerary.js';
import type { Command } from './command.js';
import type { Context } from './context.js';

/** A part of a bundle that runs when its cfg file exists, and that starts and restarts alone. */
export interface Component<Schema extends z.ZodObject = z.ZodObject> {
  pid: string;
  description?: string;
  /** Its fixed limits, by what they limit, for the reference. */
  limits?: Readonly<Record<string, string>>;
  /** It runs once for each `PID-NAME.cfg`, rather than for `PID.cfg`. */
  instances?: boolean;
  schema: Schema;
  /** The keys whose value names a format. That format's own keys are then known in the file too. */
  formatKeys?: readonly string[];
  /**
   * What its batch routes make of a batch depends on nothing but its settings, so under load they may run in worker
   * threads. There `start` runs again, and `ctx` has only `name`, `config`, `signal`, `format`, `dropped` and `batchRoute`.
   */
  pure?: boolean;
  /** From `defineInput` and `defineOutput`. */
  endpoint?: Endpoint<z.output<Schema>>;
  /** How it connects to other routes, for `keelson check`, which does not start it. */
  wiring?(this: void, config: z.output<Schema>, name: string): Wiring;
  /** Where its settings make it keep data, for `keelson backup`. Its `dataFolder`, queues and states need no mention. */
  storage?(this: void, config: z.output<Schema>, home: string): readonly Storage[];
  /** Runs in place of `start` where the component is not started: it reads its files and uses its services. */
  check?(this: void, ctx: Context<z.output<Schema>>): unknown;
  start(ctx: Context<z.output<Schema>>): unknown;
}

/**
 * Names the source of an input or the destination of an output; the order of several does not count. A new instance
 * takes over the checkpoints and backlog of a removed one with the same. Default: all the settings in its file.
 */
export type Endpoint<Config> = { of(config: Config, home: string): string | readonly string[] }['of'];

/** A place where a component keeps data: on this machine, or in a `service` that needs a backup of its own. */
export type Storage = LocalStorage | { service: string };

/** A file or folder that a setting names. */
export interface LocalStorage {
  /** The setting. A restore changes it if the path lies outside the home, and leaves in `PATH.was` the former path from the former home. */
  key: string;
  /** Absolute. */
  path: string;
  /** What stands before the path in the setting, such as `sqlite:`. */
  prefix?: string;
  /** The files in the folder that are the component's own. Default: all. */
  files?: readonly string[];
}

/** How a component connects to others, as far as its settings tell. */
export interface Wiring {
  /** The route IDs that it registers for others to name. */
  routes?: readonly string[];
  /** The services that it provides. */
  services?: readonly string[];
  /** Where it sends records. */
  paths?: readonly WiredPath[];
}

/** One way on which a component sends records. */
export interface WiredPath extends Itinerary {
  /** One of its routes. Left out for records that the component itself brings in. */
  from?: string;
  /** Which records take this path, such as `category security`, and what happens on it, such as `memory buffer`. */
  note?: string;
}

/** What a bundle's module exports as its default. */
export interface Bundle<Schema extends z.ZodObject = z.ZodObject> {
  name: string;
  version?: string;
  description?: string;
  /** The settings of `start`, from `etc/PID.cfg`. Without that file the schema's defaults apply. */
  config?: { pid: string; schema: Schema };
  start?(ctx: Context<z.output<Schema>>): unknown;
  components?: readonly Component[];
  formats?: readonly Format[];
  /** More verbs for the `keelson` command, from a shipped bundle. They run without a container; a throw exits with 1. */
  verbs?: readonly Command[];
}

/** Gives a bundle the types of its settings. Export the result as the module's default. */
export function defineBundle<Schema extends z.ZodObject>(bundle: Bundle<Schema>): Bundle<Schema> {
  return bundle;
}

/** Gives a component the types of its settings. List the result among a bundle's `components`. */
export function defineComponent<Schema extends z.ZodObject>(component: Component<Schema>): Component<Schema> {
  return component;
}

/** Bundles are not type-checked before they load, so the usual slips get a message here. */
export function checkBundle(exported: unknown): Bundle {
  if (typeof exported !== 'object' || exported === null) {
    throw new Error('it has no `export default defineBundle({ name, start })`');
  }
  const bundle = exported as Bundle;
  if (typeof bundle.name !== 'string' || !/^[^\s/\\]+$/.test(bundle.name)) {
    throw new Error('the bundle needs a `name` without blanks or slashes');
  }
  if (typeof bundle.start !== 'function' && !bundle.components?.length && !bundle.formats?.length) {
    throw new Error(`bundle ${bundle.name} has no \`start\`, \`components\` or \`formats\``);
  }
  for (const { pid, schema } of [...(bundle.config ? [bundle.config] : []), ...(bundle.components ?? [])]) {
    if (typeof pid !== 'string' || !/^[\w.-]+$/.test(pid) || typeof schema?.shape !== 'object') {
      throw new Error(
        `each configuration of bundle ${bundle.name} needs a \`pid\` and a \`schema\` made by z.object()`,
      );
    }
  }
  return bundle;
}
