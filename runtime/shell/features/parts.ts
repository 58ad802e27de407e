// A feature's files as the running container sees them.
import { idOfFile, isConfigFileName } from '../../config/config-file.js';
import type { Container } from '../../container/container.js';
import { isInput } from '../../container/host/input.js';
import type { Slot } from '../../container/lifecycle/slot.js';
import { readerOf } from '../pids.js';

export function isInputFile(container: Container, name: string): boolean {
  const component = isConfigFileName(name) && readerOf(container, idOfFile(name))?.component;
  return component ? isInput(component) : false;
}

/** There is none for a table, or while the file's bundle is stopped. */
export function slotOfFile({ deployer }: Container, name: string): Slot | undefined {
  return deployer.bundles.slots().find(({ wanted: { entry } }) => entry && `${entry.id}.cfg` === name);
}

/** Does the work, and gives the warnings that the components of these files have logged meanwhile. */
export async function warningsDuring(
  { kernel }: Container,
  names: Iterable<string>,
  work: () => Promise<void>,
): Promise<string[]> {
  const ids = [...names].map(idOfFile);
  const warnings = new Set<string>();
  const unfollow = kernel.logBook.history.follow(({ level, logger, message }) => {
    if ((level === 'warn' || level === 'error') && ids.includes(logger)) warnings.add(`${logger}: ${message}`);
  });
  await work().finally(unfollow);
  return [...warnings];
}
