import { hashOf, hashOfSettings } from '../../config/hash.js';
import type { Deployer } from '../lifecycle/deployer.js';
import type { Binding } from '../lifecycle/binding.js';

/** Hashes of the settings that run, which a refused change leaves as they are. No secret goes into them. */
export interface ConfigHashes {
  /** Of all components together. */
  whole: number;
  /** By the component's ID. Those of a deployed bundle include its version. */
  components: Map<string, number>;
}

const hashes = new WeakMap<Binding, number>();

export function configHashes({ bundles }: Deployer): ConfigHashes {
  const components = new Map<string, number>();
  for (const { id, active, binding } of bundles.slots()) {
    if (!active || !binding) continue;
    if (!hashes.has(binding)) hashes.set(binding, hashOfSettings(binding.file, binding.schema));
    const { isDeployed, definition } = active.code;
    // A bundle's `start`, its formats and a component may share one ID.
    components.set(id, hashOf([hashes.get(binding), isDeployed && definition.version, components.get(id)].map(String)));
  }
  return { whole: hashOf([...components].map(([id, hash]) => `${id} ${hash}`)), components };
}
