// What the shell and the console show of bundles, components, cfg files and services.
import type { z } from 'zod';
import { maskedEntries } from '../../config/describe.js';
import { formatDiagnostic } from '../../config/diagnostic.js';
import { schemaToShow } from '../lifecycle/binding.js';
import type { Deployment } from '../load/bundle-catalog.js';
import type { Deployer } from '../lifecycle/deployer.js';
import type { Kernel } from '../kernel.js';
import { describeStartFailure, type StartFailure } from '../lifecycle/start-failure.js';
import type { Slot } from '../lifecycle/slot.js';
import { wantedOf } from '../lifecycle/wanted.js';
import { VERSION } from '../version.js';

/** Karaf's names. `Resolved` is stopped. */
export type State = 'Active' | 'Starting' | 'Waiting' | 'Failure' | 'Resolved';

/** One instance of a component, and what it has registered. */
export interface ComponentStatus {
  id: string;
  label: string;
  /** Its cfg file without `.cfg`, if it has one. */
  config: string | undefined;
  state: State;
  /** Why it does not run; or, if it is active, why its latest change was refused. */
  startFailure: string | undefined;
  /** Why it cannot work at the moment. */
  problem: string | undefined;
  warnings: string[];
  routes: string[];
  provides: string[];
  uses: string[];
  commands: string[];
}

/** A bundle, as `bundle:list` and `bundle:diag` show it. */
export interface BundleStatus {
  id: number;
  name: string;
  version: string;
  description: string | undefined;
  location: string;
  shipped: boolean;
  state: State;
  /** Everything that is wrong with it, also while an earlier version is active. */
  diagnostics: string[];
  components: ComponentStatus[];
}

/** A cfg file, with its secrets masked. */
export interface ConfigStatus {
  id: string;
  /** What its component has as `ctx.storageId`. */
  storageId: string;
  path: string;
  /** As the file has them, with secrets masked. */
  entries: { key: string; value: string }[];
  /** Left out if no deployed bundle reads this file. */
  bundle: string | undefined;
  schema: z.ZodObject | undefined;
  /** Why the file as it is now has not taken effect. */
  startFailure: string | undefined;
}

/** A service, as `service:list` shows it. */
export interface ServiceStatus {
  name: string;
  providedBy: string;
  usedBy: string[];
}

/** What a service named `notice.NAME` holds: a line for whoever starts the container, which is never logged. */
export interface Notice {
  onScreen: string;
  /** For output that goes to a pipe or a file, and so may be kept. */
  elsewhere: string;
}

export function noticesOf({ services }: Kernel): Notice[] {
  return services.list().flatMap(({ name, item }) => (name.startsWith('notice.') ? item.resolve<Notice>(name) : []));
}

export function bundleStatus(kernel: Kernel, deployment: Deployment): BundleStatus {
  const { id, name, location, startFailure, stopFault } = deployment;
  const definition = deployment.loaded?.definition;
  const components = [...deployment.slots.values()].map((slot) => componentStatus(kernel, slot));
  const running = components.some(({ state }) => state === 'Active');
  const refused = (isRunning: boolean) =>
    isRunning ? 'the previous version keeps running, since the change was refused: ' : '';
  const diagnostics = [
    startFailure && `${location}: ${refused(running)}${shown(kernel, startFailure)}`,
    stopFault && `${location}: ${stopFault}`,
    ...components.flatMap((component) => [
      component.startFailure && `${component.label}: ${refused(component.state === 'Active')}${component.startFailure}`,
      component.problem && `${component.label}: ${component.problem}`,
    ]),
    ...kernel.router.routes.stalls(components.flatMap(({ routes }) => routes)),
  ].filter((line) => typeof line === 'string');
  const { version = deployment.isShipped ? VERSION : '0.0.0', description } = definition ?? {};
  return {
    id,
    name,
    version,
    description,
    location,
    shipped: deployment.isShipped,
    state: stateOf(deployment, components),
    diagnostics,
    components,
  };
}

function stateOf(deployment: Deployment, components: readonly ComponentStatus[]): State {
  const { stopped, stopFault, startFailure, code } = deployment;
  if (stopped) return stopFault ? 'Failure' : 'Resolved';
  const running = components.some(({ state }) => state === 'Active');
  if (startFailure && !running) return startFailure.kind === 'waiting' ? 'Waiting' : 'Failure';
  const worst = (['Failure', 'Waiting', 'Starting'] as const).find((state) =>
    components.some((component) => component.state === state),
  );
  return worst ?? (code ? 'Active' : 'Starting');
}

export function componentStatus(kernel: Kernel, slot: Slot): ComponentStatus {
  const { id, label, wanted, active, startFailure, binding } = slot;
  const notActive = !startFailure ? 'Starting' : startFailure.kind === 'waiting' ? 'Waiting' : 'Failure';
  return {
    id,
    label,
    config: wanted.entry?.id,
    state: active ? 'Active' : notActive,
    startFailure: startFailure && shown(kernel, startFailure),
    problem: active?.problem,
    warnings: [
      ...(binding?.warnings.map(formatDiagnostic) ?? []),
      ...(active?.warnings.recent ? [kernel.logBook.mask(`${active.label}: ${active.warnings.recent}`)] : []),
    ],
    routes: active?.routes.map((route) => route.id) ?? [],
    provides: active?.provisions.map(({ name }) => name) ?? [],
    uses: [...(active?.uses.keys() ?? [])],
    commands: active?.commands.map(({ name }) => name) ?? [],
  };
}

export function configStatuses(kernel: Kernel, { bundles, configs }: Deployer): ConfigStatus[] {
  const slots = bundles.slots();
  // A stopped bundle has no slots, but its schemas still tell what may be shown.
  const readers = bundles.loaded().flatMap((code) => wantedOf(code, configs));
  return configs.all().map(({ id, path, content }) => {
    const slot = slots.find(({ wanted }) => wanted.entry?.id === id);
    const component = (slot?.wanted ?? readers.find(({ entry }) => entry?.id === id))?.component;
    const unreadable = content instanceof Error;
    const schema = component && (unreadable ? component.schema : schemaToShow(kernel, component, content));
    return {
      id,
      storageId: slot?.storageId ?? id,
      path,
      entries: unreadable ? [] : maskedEntries(content, schema),
      bundle: slot?.wanted.code.definition.name,
      schema,
      startFailure: unreadable ? content.message : slot?.startFailure && shown(kernel, slot.startFailure),
    };
  });
}

export function serviceStatuses({ services }: Kernel, deployer: Deployer): ServiceStatus[] {
  return services.list().map(({ name, owner }) => ({
    name,
    providedBy: owner.label,
    usedBy: deployer
      .activations()
      .filter(({ uses }) => uses.has(name))
      .map(({ label }) => label),
  }));
}

function shown({ logBook }: Kernel, startFailure: StartFailure): string {
  return logBook.mask(describeStartFailure(startFailure));
}
