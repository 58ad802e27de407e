import type { Command } from '../../container/command.js';
import type { Session } from '../session.js';
import { bundleCommands } from './bundle.js';
import { routeCommands } from './route.js';

export function builtInCommands(session: Session): Command[] {
  const { container } = session.host;
  return [...bundleCommands(container), ...routeCommands(container)];
}
