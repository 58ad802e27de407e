// How the components connect, as far as they say so themselves. `keelson check` and the console draw on it.
import { messageOf } from '../../common/errors.js';
import type { Container } from '../container.js';
import type { Wiring } from '../definition.js';
import { isInput } from '../host/input.js';
import { isOutput } from '../host/output.js';
import type { Slot } from '../lifecycle/slot.js';
import { componentStatus, type ComponentStatus } from './status.js';

/** A component whose settings are bound, and how it connects. */
export interface Wired {
  slot: Slot;
  config: Record<string, unknown>;
  wiring: Wiring;
  /** Why its wiring is unknown. */
  error?: string;
}

export function wiredComponents(container: Container): Wired[] {
  return container.deployer.bundles.slots().flatMap((slot) => {
    const { wiring } = slot.wanted.component;
    const config = slot.binding?.config;
    if (!wiring || !config) return [];
    try {
      return { slot, config, wiring: wiring(config, slot.name) };
    } catch (error) {
      return { slot, config, wiring: {}, error: messageOf(error) };
    }
  });
}

/** A component's instance, with its settings and its wiring. */
export interface WiredComponent {
  role: 'input' | 'output' | 'other';
  pid: string;
  name: string;
  status: ComponentStatus;
  /** Left out if its file has never been valid. */
  config: Record<string, unknown> | undefined;
  wiring: Wiring;
}

/** Every component, also those that have failed or say nothing of their wiring. */
export function wiringsOf(container: Container): WiredComponent[] {
  const wired = new Map(wiredComponents(container).map(({ slot, wiring }) => [slot, wiring]));
  return container.deployer.bundles.slots().map((slot) => {
    const { name, wanted, binding } = slot;
    const { component } = wanted;
    const routes = isOutput(component) ? [component.output.routeId ?? name] : [];
    return {
      role: isInput(component) ? 'input' : isOutput(component) ? 'output' : 'other',
      pid: component.pid,
      name,
      status: componentStatus(container.kernel, slot),
      config: binding?.config,
      wiring: wired.get(slot) ?? { routes },
    };
  });
}
