import type { Command } from '../../container/command.js';
import type { Session } from '../session.js';
import { bundleFileCommands } from './bundle-files.js';
import { bundleCommands, serviceCommands } from './bundle.js';
import { configEditCommands } from './config-edit.js';
import { configCommands } from './config.js';
import { deadLetterCommands } from './dlq.js';
import { featureCommands } from './feature.js';
import { logCommands } from './log.js';
import { previewCommand } from './preview.js';
import { queueCommands } from './queue.js';
import { routeCommands } from './route.js';
import { shellCommands } from './shell.js';
import { sourceCommand } from './source.js';
import { topCommand } from './top.js';
import { trafficCommands } from './traffic.js';

export function builtInCommands(session: Session): Command[] {
  const { container } = session.host;
  return [
    ...bundleCommands(container),
    ...bundleFileCommands(container),
    ...configCommands(session),
    ...configEditCommands(session),
    ...featureCommands(session),
    ...serviceCommands(container),
    ...logCommands(container),
    ...routeCommands(container),
    ...trafficCommands(container),
    previewCommand(container),
    topCommand(container),
    ...queueCommands(container),
    ...deadLetterCommands(container),
    ...shellCommands(session),
    sourceCommand(session),
  ];
}
