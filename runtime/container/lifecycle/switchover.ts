import type { Owner } from '../../routing/scope.js';
import type { Activation } from './activation.js';
import type { Kernel } from '../kernel.js';

/**
 * Puts the `incoming` versions in the place of the `outgoing` ones, all in one turn of the event loop. If any name is
 * taken it throws, and nothing has changed. The outgoing versions then have to be withdrawn and retired.
 */
export function switchOver(kernel: Kernel, incoming: readonly Activation[], outgoing: readonly Activation[]): void {
  const { router, services, commands, queues } = kernel;
  const leaves = (owner: Owner) => outgoing.includes(owner as Activation);
  const routes = incoming.flatMap((activation) => activation.routes);
  const provisions = incoming.flatMap((activation) => activation.provisions);
  const offered = incoming.flatMap((activation) => activation.commands);
  const claims = incoming.flatMap((activation) => activation.queues);

  router.routes.checkInstall(routes, leaves);
  services.checkInstall(provisions, leaves);
  commands.checkInstall(offered, leaves);
  queues.claims.checkInstall(claims, leaves);

  services.install(provisions);
  commands.install(offered);
  for (const activation of incoming) activation.goLive();
  queues.install(claims);
  router.install(routes);
}
