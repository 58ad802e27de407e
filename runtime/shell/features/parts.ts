// A feature's files as the running container sees them.
import { isConfigFileName } from '../../config/config-file.js';
import type { Container } from '../../container/container.js';
import { isInput } from '../../container/host/input.js';
import type { Slot } from '../../container/lifecycle/slot.js';
import { readerOf } from '../pids.js';

export function idOfFile(name: string): string {
  return name.slice(0, -'.cfg'.length);
}

export function isInputFile(container: Container, name: string): boolean {
  const component = isConfigFileName(name) && readerOf(container, idOfFile(name))?.component;
  return component ? isInput(component) : false;
}

/** There is none for a table, or while the file's bundle is stopped. */
export function slotOfFile({ deployer }: Container, name: string): Slot | undefined {
  return deployer.bundles.slots().find(({ wanted: { entry } }) => entry && `${entry.id}.cfg` === name);
}
